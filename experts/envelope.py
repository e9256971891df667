"""How an expert ends its turn: a report, a triage decision, a plan, tests or a handoff."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Status = Literal["Done", "Failed", "NeedsClarification"]
_STATUSES = {"done": "Done", "failed": "Failed", "needsclarification": "NeedsClarification"}


def _status(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _STATUSES.get("".join(filter(str.isalpha, value)).lower(), value)


def listed(value: object) -> object:
    """Lets one item be written without brackets."""
    return [value] if isinstance(value, str) else value


Strings = Annotated[list[str], BeforeValidator(listed)]


class Arguments(BaseModel):
    """Arguments written by a model, where null and blank text stand for absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if any(isinstance(value, str) and "\0" in value for value in data.values()):
            raise ValueError("the text holds a NUL character")
        return {key: value for key, value in data.items() if value is not None and str(value).strip()}


class Envelope(Arguments):
    """End the task. Done is checked before it counts. Ask instead of guessing."""

    status: Annotated[Status, BeforeValidator(_status)]
    message: str = Field(default="", description="What you did or found; later tasks read it")
    output_artifact_paths: Strings = Field(default=[], description="Files that you made or changed")
    clarification_question: str | None = None
    error_details: str | None = None
    commit_message: str | None = Field(default=None, description="Only if the project has a convention for them")
    next_role: str | None = Field(default=None, description="Only if another role must continue")

    @model_validator(mode="after")
    def _require_question(self) -> "Envelope":
        if self.status == "NeedsClarification" and not self.question:
            raise ValueError("NeedsClarification needs a clarification_question")
        return self

    @property
    def question(self) -> str:
        return self.clarification_question or self.message


class Triage(Arguments):
    """Decide where the goal goes."""

    route: Literal["simple", "complex", "ambiguous", "brainstorm"]
    expert: str | None = Field(default=None, description="For simple: the role that does it")
    goal: str | None = Field(default=None, description="The goal restated with the user's answers")
    question: str | None = Field(default=None, description="For ambiguous: what to ask the user")

    @model_validator(mode="after")
    def _require_question(self) -> "Triage":
        if self.route == "ambiguous" and not self.question:
            raise ValueError("the ambiguous route needs a question")
        return self


class PlannedTask(Arguments):
    id: str = Field(description="A short name, unique in this plan")
    expert: str
    goal: str = Field(max_length=100_000)
    context: str | None = Field(
        default=None, max_length=100_000, description="Files to look at and what finished means"
    )
    dependencies: Strings = Field(default=[], description="Ids of the tasks that must finish first")
    verify: str | None = Field(default=None, description="A shell command that exits 0 only when the task is done")


class Plan(Arguments):
    """Hand in the plan."""

    summary: str
    tasks: list[PlannedTask] = Field(min_length=1, max_length=200)
    assumptions: Strings = []
    risks: Strings = []


class Requirement(Arguments):
    quote: str = Field(max_length=2000, description="One unbroken passage of the goal, word for word")
    command: str | None = Field(default=None, description="Exits 0 only if it is met. Leave out if nothing can test it")


class Tests(Arguments):
    """Hand in the tests."""

    requirements: list[Requirement] = Field(default=[], max_length=30)
    reason: str = Field(default="", description="Only if nothing can be tested: why")


class Handoff(Arguments):
    """Call only when asked to."""

    status: str
    remaining: str = "Not stated."
    context: str = "None."
    next_step: str = "Not stated."


Outcome = Envelope | Triage | Plan | Tests | Handoff
OUTCOMES: dict[str, type[Outcome]] = {
    "report": Envelope,
    "triage": Triage,
    "submit_plan": Plan,
    "submit_tests": Tests,
    "handoff": Handoff,
}


def objects_in(text: str) -> list[dict[str, Any]]:
    """The JSON objects in a text, fenced or among prose."""
    return [value for _, _, value in placed_objects(text)]


def placed_objects(text: str) -> list[tuple[int, int, dict[str, Any]]]:
    """Each JSON object in the text, after the offsets of its start and end."""
    decoder, found, start = json.JSONDecoder(strict=False), [], text.find("{")
    for _ in range(1000):  # each try may scan the whole text
        if start < 0:
            break
        try:
            value, end = decoder.raw_decode(text, start)
            found.append((start, end, value))
        except (ValueError, RecursionError):
            end = start + 1
        start = text.find("{", end)
    return found
