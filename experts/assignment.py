"""What crosses from the navigator to an expert and back, as plain data."""

import time
from typing import Literal

from pydantic import BaseModel, Field

from experts.models.protocol import Json, Usage
from experts.permissions.access import Access
from experts.sandbox.shell import Process


class Step(BaseModel):
    """One line of a transcript.

    briefing  opens a role's turn, in a fresh context
    handoff   opens a fresh context within that turn
    reply     the model's message
    call      a tool is about to run
    process   that tool has started a process
    result    what the tool gave back
    outcome   the expert has ended its turn; one of the next three may open it again
    refusal   the engine does not accept the outcome
    answer    the user's words
    note      anything else that the expert must know
    """

    kind: Literal["briefing", "handoff", "reply", "call", "process", "result", "outcome", "refusal", "answer", "note"]
    at: float = Field(default_factory=time.time)
    text: str = ""
    role: str | None = None
    turn: int | None = None
    message: Json | None = None
    usage: Usage | None = None
    call_id: str | None = None
    tool: str | None = None
    arguments: Json | None = None
    process: Process | None = None
    failed: bool = False  # for a reply: it was cut off. For an answer: it rejects the outcome
    edited: bool = False


class Assignment(BaseModel):
    access: Access
    system: str
    steps: list[Step]  # the transcript so far, which starts with a briefing
    model: str | None = None  # instead of the role's configured model
    max_steps: int = 100
    handoff_tokens: int = 50_000
    has_memory: bool = False
