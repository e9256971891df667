"""What a gate can say of a candidate."""

from dataclasses import dataclass

from experts.steps import Cause


@dataclass(frozen=True)
class Pass:
    pass


@dataclass(frozen=True)
class SendBack:
    """The expert can fix it. The user may see the text; the advice is for the model alone."""

    cause: Cause
    text: str
    advice: str = ""


@dataclass(frozen=True)
class Wait:
    """It is not the task's fault, and only the user can fix it."""

    text: str
    refuses_all: str | None = None  # names the obstacle, if it would refuse any other task in the same way


@dataclass(frozen=True)
class NeedsApproval:
    """It passes if the user says yes to this text, which must be the same each time."""

    text: str


@dataclass(frozen=True)
class Edited:
    """The gate has changed the work, which is now a new candidate."""


@dataclass(frozen=True)
class Stale:
    """The candidate was stacked on work that will not land before it, so nothing is known."""


Verdict = Pass | SendBack | Wait | NeedsApproval | Edited | Stale
