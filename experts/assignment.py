"""The input of an expert's turn, as plain data that can be sent to a worker."""

from typing import Literal

from pydantic import BaseModel

from experts.permissions.access import Access
from experts.steps import Step

Purpose = Literal["attempt", "review", "examiner", "judge"]


class Assignment(BaseModel):
    access: Access
    system: str
    rules: str = ""  # the project's, which `system` holds too
    steps: list[Step]  # the transcript so far, which starts with a briefing
    goal: str = ""  # the briefing has it too; the constrained mode reminds the model of it
    may_draft: bool = False  # the constrained mode may ask for files without showing the role's prompt
    model: str | None = None  # instead of the role's configured model
    max_steps: int = 100
    steps_used: int = 0  # model calls that earlier turns of the task have taken from max_steps
    handoff_tokens: int | None = None  # None leaves it to the model's window
    has_memory: bool = False
    purpose: Purpose = "attempt"  # any other has a transcript of its own, and its edits never land
