"""What a gate can say of a candidate."""

from dataclasses import dataclass, field

from experts.steps import Cause
from navigator.store.task import Findings
from navigator.tasks.check_results import CheckRun


@dataclass(frozen=True, kw_only=True)
class _Verdict:
    findings: Findings = field(default_factory=Findings)
    tree: str | None = None  # the work as the gate has edited it


@dataclass(frozen=True)
class Pass(_Verdict):
    pass


@dataclass(frozen=True)
class Red(_Verdict):
    """A check has failed. Whose fault that is can be looked into once the base has landed."""

    command: str
    ran: CheckRun


@dataclass(frozen=True)
class SendBack(_Verdict):
    """The expert can fix it. The user may see the text; the advice is for the model alone."""

    cause: Cause
    text: str
    advice: str = ""


@dataclass(frozen=True)
class Wait(_Verdict):
    """It is not the task's fault, and only the user can fix it."""

    text: str
    refuses_all: str | None = None  # names the obstacle, if it would refuse any other task in the same way


@dataclass(frozen=True)
class NeedsApproval(_Verdict):
    """It passes if the user says yes to this text. Their yes holds for the same work and the same topic."""

    text: str
    topic: str


@dataclass(frozen=True)
class Edited(_Verdict):
    """`tree` is to be judged in its place. The text tells the user why."""

    text: str


@dataclass(frozen=True)
class Again(_Verdict):
    """Nothing stands against it, but it must line up and be judged again."""


Verdict = Pass | Red | SendBack | Wait | NeedsApproval | Edited | Again
