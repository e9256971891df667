"""A task, as its state.json records it."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from experts.envelope import Envelope
from experts.models.protocol import Usage
from experts.permissions import globs
from experts.roles.team import Stage
from navigator.machine import Phase, Status, require_move
from navigator.memory.note import Note
from navigator.store.question import Question
from navigator.store.queue.entry import Entry
from navigator.workspace.isolation import Branch, Change, Work

FORMAT = 3

Evidence = Literal["unchanged", "tests-changed", "confirmed", "proved", "checked", "unchecked"]
VERIFIED = ("confirmed", "proved", "checked")
Standing = Literal["confirmed", "untested", "disputed"]


class Counts(BaseModel):
    passed: int
    failed: int
    skipped: int


class Check(BaseModel):
    command: str
    passed: bool
    output: str = ""
    flaky: bool = False  # it failed earlier on the same files
    tests: Counts | None = None  # None if only its exit code is known
    tolerated: list[str] | None = None  # it is as red as at the start: these tests, if they can be read

    @property
    def verifies(self) -> bool:
        return self.passed and self.tolerated != [] and (self.tests is None or self.tests.passed > 0)

    @property
    def ending(self) -> str:
        """How it ended, in words that can follow the command."""
        if not self.passed:
            return "FAILED"
        if self.tolerated is not None:
            return f"passed but for {len(self.tolerated)} known red" if self.tolerated else "is still red"
        return "passed" if self.verifies else "ran no test"


class Proof(BaseModel):
    """What running the checks on parts of the change has shown."""

    finding: Literal["proved", "tests-changed"] | None = None
    command: str | None = None  # the check that showed it
    files: list[str] = []  # for "tests-changed": the tests and runner settings that the check depends on
    reasons: list[str] = []  # for "tests-changed": what happened to the tests, with the old and the new lines
    skipped_while_red: list[str] = []  # failing tests that the task switched off
    signs: list[str] = []  # lines of new source that seem to get round the tests
    edited_tests: list[str] | None = None  # existing ones; None in the records of earlier releases
    exit_code_only: list[str] = []  # checks whose tests could not be read
    note: str = ""  # what could not be known


class Ran(BaseModel):
    """One run of a check."""

    at: int  # the transcript's length at the time
    check: Check


class Examined(BaseModel):
    """One requirement of the goal. It is disputed if the examiner's test of it fails, whoever is right."""

    quote: str
    status: Standing


class Findings(BaseModel):
    """What one gate found in its latest round. Each gate fills in its own fields."""

    passed: str | None = None  # the subject that it passed: a tree id, and whatever else it judged
    judged: str | None = None  # the subject that `proof` is about, passed or not
    checks: list[Check] = []
    red_on_base: list[str] = []  # checks that the task has waited for, since they failed without its changes too
    repairs: list[Entry] = []  # tasks to queue, for checks that an earlier task of the plan broke
    proof: Proof | None = None
    requirements: list[Examined] = []
    note: str = ""  # why the examiner could test none
    commit_message: str = ""  # as the hooks left it
    edited_at: int | None = None  # the transcript's length when the hooks last edited the work


class Attempt(BaseModel):
    """One try at a task, through its escalations. A retry starts a new one, and keeps only the edits."""

    first_turn: int = 1
    envelope: Envelope | None = None  # the report that ended it, or the question that it waits on
    last_report: str = ""  # the latest report of Done, even if it was sent back
    description: str = ""  # once done: the whole work, from all its reports
    escalations: int = 0
    model: str | None = None  # set when it is escalated to a stronger one
    relay: list[str] = []  # the roles that the task comes back down through after an escalation
    verdicts: dict[str, Findings] = {}  # by the gate's name
    results: dict[str, Ran] = {}  # by "tree command", until the task is done
    deferred_checks: list[str] = []  # left to the end of its plan
    passed_later: list[Check] = []  # those of them that passed there on this task's files
    red_before: list[str] | None = None  # checks that were red before the work started; None until that is known
    false_claims: list[str] = []  # files that it reported, and did not change
    by_user: bool = False  # `rooroo done` ended it

    def findings(self, gate: str) -> Findings:
        return self.verdicts.get(gate) or Findings()

    @property
    def checks(self) -> list[Check]:
        return [*self.findings("checks").checks, *self.passed_later]

    @property
    def proof(self) -> Proof:
        return self.findings("proof").proof or Proof()


class Task(BaseModel):
    format: int = FORMAT
    entry: Entry
    status: Status = Field(default="pending", frozen=True)  # `Board.set_status` changes it
    phase: Phase | None = None  # the latest that it entered
    role: str  # who holds it now: triage, replanning and escalation pass one task between roles
    turn: int = 1  # how many briefings its transcript must hold
    undone_turns: int = 0  # how many of the first turns the user has taken back
    handover: str = ""  # what the latest briefing says of the turns before it
    model: str | None = None  # from `retry --model`
    handoff_tokens: int | None = None
    attempt: Attempt = Field(default_factory=Attempt)
    questions: list[Question] = Field(default_factory=list)
    messages: list[str] = Field(default_factory=list)  # from `tell`, and the hints of its retries
    work: Work | None = None
    changes: list[Change] = Field(default_factory=list)
    inherited: list[str] = Field(default_factory=list)  # paths that earlier turns changed
    reviews: list[str] = Field(default_factory=list)  # what each turn of review.jsonl was about
    usage: Usage = Field(default_factory=Usage)
    children: list[str] = Field(default_factory=list)
    # Writes to the queue and the memory bank. They are saved here first, applied, and then cleared.
    pending_entries: list[Entry] = Field(default_factory=list)
    pending_notes: list[Note] = Field(default_factory=list)
    started_at: float | None = None  # None while the queue still owns the entry
    ended_at: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_formats(cls, data: Any) -> Any:
        for number, convert in enumerate((_from_format_1, _from_format_2), 1):
            if isinstance(data, dict) and data.get("format") == number:
                data = convert(data) | {"format": number + 1}
        return data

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
    def branch(self) -> Branch | None:
        return self.work.branch if self.work else None

    @property
    def is_held(self) -> bool:
        """Whether its finished work waits for the project's check to pass on the rest of its plan."""
        return self.work is not None and self.work.is_held

    @property
    def project_check(self) -> str | None:
        return self.entry.route.verify if self.entry.route else None

    @property
    def landed_commit(self) -> str | None:
        return self.work.commit if self.work and self.work.landed else None

    @property
    def changed_paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @property
    def stage(self) -> Stage | None:
        return self.entry.route.stage if self.entry.route else None

    @property
    def after(self) -> tuple[str, ...]:
        """The finished tasks that led to this one, oldest first."""
        return self.entry.route.after if self.entry.route else ()

    @property
    def end_time(self) -> float:
        """For sorting: 0 if it has not ended."""
        return self.ended_at or 0

    @property
    def protected(self) -> tuple[str, ...]:
        return self.entry.route.protect if self.entry.route else ()

    @property
    def protected_changes(self) -> list[str]:
        return [path for path in self.changed_paths if globs.matches(self.protected, path)]

    @property
    def updates_memory(self) -> bool:
        return self.entry.updates_memory

    @property
    def finished(self) -> bool:
        return self.status in ("done", "cancelled")

    @property
    def question(self) -> Question | None:
        return self.questions[-1] if self.status == "waiting" and self.questions else None

    @property
    def has_job(self) -> bool:
        return self.status == "running" or (self.question is not None and self.question.kind == "command")

    @property
    def dialogue(self) -> list[Question]:
        """The questions about the work itself, without those that only steer the run."""
        return [
            asked for asked in self.questions if asked.kind not in ("plan", "handoff", "idea") or asked.asks_for_change
        ]

    @property
    def envelope(self) -> Envelope | None:
        return self.attempt.envelope

    @property
    def checks(self) -> list[Check]:
        return self.attempt.checks

    @property
    def verified(self) -> bool:
        return self.status == "done" and self.evidence in VERIFIED

    @property
    def requirements(self) -> list[Examined]:
        return self.attempt.findings("examiner").requirements

    @property
    def evidence(self) -> Evidence:
        """How much the checks show. It means something only once the task has passed them."""
        proof, standings = self.attempt.proof, {requirement.status for requirement in self.requirements}
        if self.work and self.work.saved_meanwhile and proof.finding != "tests-changed":
            return "unchecked"
        if standings - {"untested"} == {"confirmed"} and proof.finding != "tests-changed" and not proof.signs:
            return "confirmed"
        if proof.finding and not (proof.finding == "proved" and proof.signs):
            return proof.finding
        if not (self.changes or self.attempt.by_user):
            return "unchanged"
        is_green = all(check.passed for check in self.checks)
        return "checked" if is_green and any(check.verifies for check in self.checks) else "unchecked"

    @property
    def description(self) -> str:
        return self.attempt.description or self.message or ""

    @property
    def message(self) -> str | None:
        return self.envelope.message if self.envelope else None

    def passed(self, command: str) -> bool:
        return any(check.passed and check.command == command for check in self.checks)

    def become(self, status: Status) -> None:
        require_move(self.status, status)
        self.__dict__["status"] = status
        self.started_at = self.started_at or time.time()
        self.ended_at = time.time() if status in ("done", "failed", "cancelled") else None

    def pass_to(self, role: str, handover: str) -> None:
        """Begin a new turn, in a fresh context."""
        self.role, self.handover, self.turn = role, handover, self.turn + 1
        self.inherited = self.changed_paths


def _from_format_1(data: dict[str, Any]) -> dict[str, Any]:
    attempt = {name: value for name, value in data.items() if name in ("envelope", "escalations", "relay", "checks")}
    attempt |= {"first_turn": data.get("turn", 1), "deferred_checks": data.get("owed_checks", [])}
    pending = {"pending_entries": data.get("owed_entries", []), "pending_notes": data.get("owed_notes", [])}
    return {**data, **pending, "attempt": attempt}


def _from_format_2(data: dict[str, Any]) -> dict[str, Any]:
    """What the gates found was in fields of the attempt."""
    if not isinstance(old := data.get("attempt", {}), dict) or not isinstance(passed := old.get("verdicts", {}), dict):
        return data  # it is damaged, and validation says so
    fields = {"checks": ("checks", "repairs"), "proof": ("proof",), "hooks": ("commit_message",), "review": ()}
    verdicts = {
        gate: {"passed": passed.get(gate), **{name: old[name] for name in names if name in old}}
        for gate, names in fields.items()
    }
    verdicts["checks"]["red_on_base"] = old.get("red_on_tip", [])
    return {**data, "attempt": {**old, "verdicts": verdicts}}
