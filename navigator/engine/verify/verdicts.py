"""What a gate can say of a candidate."""

from dataclasses import dataclass

from experts.steps import Cause


@dataclass(frozen=True)
class Pass:
    pass


@dataclass(frozen=True)
class SendBack:
    """The expert can fix it. The first line of the text is also shown to the user."""

    cause: Cause
    text: str


@dataclass(frozen=True)
class Edited:
    """The gate has changed the work, which is now a new candidate."""


Verdict = Pass | SendBack | Edited
