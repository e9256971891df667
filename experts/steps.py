"""The kinds of line in a transcript."""

import time
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from experts.envelope import OUTCOMES, Outcome
from experts.models.images import Image
from experts.models.protocol import Json, Stop, Usage, storable
from experts.sandbox.process import Process

Effect = Literal["read", "edit", "execute", "remember"]
# "form" is a reply with no usable call or report. The others are the engine's reasons for not accepting one.
Cause = Literal[
    "form",
    "report",
    "claims",
    "unchanged-files",
    "unrunnable-check",
    "green-check",
    "conflict",
    "check",
    "proof",
    "skipped-test",
    "hook",
    "review",
    "examiner",
]

# Format 1 recorded only a tool's name.
_FORMAT_1_EFFECTS = {
    **dict.fromkeys(("read_file", "list_files", "search_files", "search_memory"), "read"),
    **dict.fromkeys(("write_file", "edit_file", "delete_file"), "edit"),
    "remember": "remember",
}

StorableJson = Annotated[Json, AfterValidator(storable)]


class Prompt(BaseModel):
    """What every request in one context starts with. Providers refuse a conversation if this changes under it."""

    model_config = ConfigDict(defer_build=True)

    system: str
    tools: str  # their schemas, as packed by experts.agent.prompt


class _Step(BaseModel):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True, defer_build=True)

    kind: str
    at: float = Field(default_factory=time.time)
    text: str = ""

    def to_json(self) -> Json:
        return {"kind": self.kind, **self.model_dump(exclude_defaults=True)}


class Briefing(_Step):
    """Starts a role's turn, in a fresh context."""

    kind: Literal["briefing"] = "briefing"
    role: str = ""
    turn: int = 1
    told: int = 0  # how many of the user's messages it holds


class FreshContext(_Step):
    """Starts a fresh context within a turn. The text is the handoff."""

    kind: Literal["handoff"] = "handoff"


class ModelReply(_Step):
    """If the provider stopped the reply, the text is its reason."""

    kind: Literal["reply"] = "reply"
    message: StorableJson = {}
    usage: Usage | None = None
    cut_off: bool = Field(default=False, validation_alias="failed", serialization_alias="failed")
    stop: Stop = "end"  # format 1 recorded only cut_off
    prompt: Prompt | None = None  # on the first reply of each context

    @property
    def is_empty(self) -> bool:
        has_content = self.message.get("tool_calls") or str(self.message.get("content") or "").strip()
        return not has_content and self.stop == "end" and not self.cut_off


class Call(_Step):
    """A tool is about to run. The text says what on, for people."""

    kind: Literal["call"] = "call"
    call_id: str = ""
    tool: str
    effect: Effect
    arguments: StorableJson | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, data: Any) -> Any:
        if isinstance(data, dict) and "effect" not in data:
            return {**data, "effect": _FORMAT_1_EFFECTS.get(str(data.get("tool")), "execute")}
        return data

    @property
    def path(self) -> str:
        """The file that the call reads or changes."""
        return str((self.arguments or {}).get("path", ""))


class ProcessStarted(_Step):
    kind: Literal["process"] = "process"
    call_id: str = ""
    process: Process


class AgentPrompted(_Step):
    """An outside agent is sent the messages that it has not seen, in this session of its own."""

    kind: Literal["session"] = "session"
    agent: str
    session: str


class ToolResult(_Step):
    kind: Literal["result"] = "result"
    call_id: str | None = None
    tool: str | None = None
    failed: bool = False
    edited: bool = False  # it may have changed files
    needs_network: bool = False  # a command failed because the sandbox has no network
    checksum: int | None = None  # of the call's file, as the expert now knows it
    warning: str = ""  # for the model, after the text
    image: Image | None = None


class Ending(_Step):
    """The expert has ended its turn. A refusal, an answer or a note opens the turn again."""

    kind: Literal["outcome"] = "outcome"
    tool: str
    arguments: StorableJson = {}
    usage: Usage | None = None
    overflowed: bool = Field(default=False, validation_alias="failed", serialization_alias="failed")  # forced a handoff

    @cached_property
    def outcome(self) -> Outcome:
        return OUTCOMES[self.tool].model_validate(self.arguments)


class Refusal(_Step):
    """The outcome is sent back."""

    kind: Literal["refusal"] = "refusal"
    cause: Cause = "report"
    advice: str = ""  # for the model only; the text is also shown to the user


class Answer(_Step):
    """The user's words."""

    kind: Literal["answer"] = "answer"
    rejects: bool = Field(default=False, validation_alias="failed", serialization_alias="failed")  # of the outcome
    told: int = 0  # how many of the user's messages the expert has now read


class Note(_Step):
    """Anything else that the expert must know. It is not held against the expert."""

    kind: Literal["note"] = "note"
    cause: Cause | None = None  # if it sends an outcome back
    image: Image | None = None


class MoreRules(_Step):
    """The project's rules for a place where the expert has begun to work."""

    kind: Literal["rules"] = "rules"
    files: list[str] = []
    cut: list[str] = []  # those of the files that did not fit


Step = Annotated[
    Briefing
    | FreshContext
    | ModelReply
    | Call
    | ProcessStarted
    | ToolResult
    | Ending
    | Refusal
    | Answer
    | Note
    | MoreRules
    | AgentPrompted,
    Field(discriminator="kind"),
]
STEP: TypeAdapter[Step] = TypeAdapter(Step, config=ConfigDict(defer_build=True))


def this_turn(steps: list[Step]) -> list[Step]:
    """The steps from the latest briefing on."""
    start = next((n for n in reversed(range(len(steps))) if isinstance(steps[n], Briefing)), 0)
    return steps[start:]


def outcome_of(step: Step) -> Outcome | None:
    return step.outcome if isinstance(step, Ending) else None


def usage_of(step: Step) -> Usage | None:
    return step.usage if isinstance(step, ModelReply | Ending) else None


def messages_read(steps: list[Step]) -> int:
    return max((step.told for step in this_turn(steps) if isinstance(step, Briefing | Answer)), default=0)
