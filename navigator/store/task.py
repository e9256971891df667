"""A task, as its state.json records it."""

import re
import time
from typing import Literal

from pydantic import BaseModel, Field

from experts.envelope import Envelope
from experts.models.protocol import Usage
from navigator.memory.note import Note
from navigator.store.queue.entry import Entry
from navigator.workspace.isolation import Change, Work

FORMAT = 1
_ASSENT = "y|yes|yep|yeah|sure|ok|okay|(i )?approved?|allow( it)?|lgtm|looks (good|fine)( to me)?|go ahead|proceed"
_YES = re.compile(f"({_ASSENT})( ({_ASSENT}|please|thanks|thank you))*")

# "blocked" is never stored: it follows from the dependencies.
Status = Literal["pending", "running", "waiting", "done", "failed", "cancelled"]
QuestionKind = Literal["question", "approval", "check", "landing"]


class Question(BaseModel):
    """Something that only the user can settle."""

    kind: QuestionKind
    text: str
    at: int  # the transcript's length when it was asked, which tells a question from its repeat
    command: str | None = None  # the check that needs approval
    answer: str | None = None

    @property
    def agreed(self) -> bool:
        """Only a plain yes counts: "yes, but ..." asks for a change."""
        return _YES.fullmatch(" ".join(re.findall(r"[\w?]+", self.answer or "")).lower()) is not None


class Check(BaseModel):
    command: str
    passed: bool
    output: str = ""


class Task(BaseModel):
    format: int = FORMAT
    entry: Entry
    status: Status = "pending"
    role: str  # who holds it now: triage, replanning and escalation pass one task between roles
    turn: int = 1  # how many briefings its transcript must hold
    undone_turns: int = 0  # how many of the first turns the user has taken back
    handover: str = ""  # what the latest briefing says of the turns before it
    relay: list[str] = Field(default_factory=list)  # the roles that it comes back down through after an escalation
    escalations: int = 0
    model: str | None = None
    handoff_tokens: int | None = None
    questions: list[Question] = Field(default_factory=list)
    envelope: Envelope | None = None
    checks: list[Check] = Field(default_factory=list)  # the latest round
    owed_checks: list[str] = Field(default_factory=list)  # left to the end of its plan
    work: Work | None = None
    changes: list[Change] = Field(default_factory=list)
    inherited: list[str] = Field(default_factory=list)  # paths that earlier turns changed
    usage: Usage = Field(default_factory=Usage)
    children: list[str] = Field(default_factory=list)
    # Effects outside this file. They are saved here first, applied, and then cleared.
    owed_entries: list[Entry] = Field(default_factory=list)
    owed_notes: list[Note] = Field(default_factory=list)
    started_at: float | None = None  # None while the queue still owns the entry
    ended_at: float | None = None

    @property
    def id(self) -> str:
        return self.entry.task_id

    @property
    def plan_id(self) -> str:
        """A task outside any plan heads its own, which its follow-ups join."""
        return self.entry.plan_id or self.id

    @property
    def goal(self) -> str:
        return self.entry.goal or f"See {self.entry.context_file_path}"

    @property
    def finished(self) -> bool:
        return self.status in ("done", "cancelled")

    @property
    def question(self) -> Question | None:
        return self.questions[-1] if self.status == "waiting" and self.questions else None

    @property
    def verified(self) -> bool:
        return self.status == "done" and bool(self.checks) and all(check.passed for check in self.checks)

    @property
    def message(self) -> str | None:
        return self.envelope.message if self.envelope else None

    def passed(self, command: str) -> bool:
        return any(check.passed and check.command == command for check in self.checks)

    def become(self, status: Status) -> None:
        self.status = status
        self.started_at = self.started_at or time.time()
        self.ended_at = time.time() if status in ("done", "failed", "cancelled") else None

    def pass_to(self, role: str, handover: str) -> None:
        """Begin a new turn, in a fresh context."""
        self.role, self.handover, self.turn = role, handover, self.turn + 1
        self.inherited = [change.path for change in self.changes]
