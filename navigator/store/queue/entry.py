"""One entry of the queue, under the key names that rooroo writes."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from experts.envelope import Plan
from experts.roles.team import Stage


class Route(BaseModel):
    """A task's position in its team's pipeline, and the settings that it inherits from its goal."""

    team: str
    after: tuple[str, ...] = ()  # the finished tasks that led to this one, oldest first
    verify: str | None = None  # the project's check, which holds for this goal in later runs too
    protect: tuple[str, ...] = ()
    pipeline: str | None = None
    goal: str = ""  # the goal that started the pipeline
    stages: tuple[Stage, ...] = ()
    at: int = 0  # index of this task's stage; on a detour, of the stage to continue with
    detour: bool = False
    hops: int = 0
    plan: Plan | None = None  # held until this stage has reviewed it

    @property
    def stage(self) -> Stage | None:
        return self.stages[self.at] if self.stages and not self.detour else None

    @property
    def updates_memory(self) -> bool:
        return self.pipeline in ("memory", "memory-role")


class Entry(BaseModel):
    # Unknown keys are kept, because other tools share the queue.
    model_config = ConfigDict(extra="allow", populate_by_name=True, serialize_by_alias=True)

    task_id: Annotated[str, Field(alias="taskId")]
    expert: Annotated[str, Field(alias="suggested_mode")] = "rooroo-developer"
    goal: Annotated[str | None, Field(alias="goal_for_expert")] = None
    context_file_path: str | None = None
    dependencies: list[str] = []
    plan_id: str | None = None
    auto_proceed_plan: bool = True
    verify: str | None = None
    model: str | None = None
    # The engine's own keys.
    notes: Annotated[str | None, Field(alias="rooroo_notes")] = None
    source: Annotated[str | None, Field(alias="rooroo_source")] = None
    route: Annotated[Route | None, Field(alias="rooroo_route")] = None
    rooroo_issue: int | None = None  # not to be trusted as it stands: read it with issues.issue_number()
    rooroo_issue_url: str | None = None  # the same: it counts only if the number does

    @property
    def updates_memory(self) -> bool:
        return self.route is not None and self.route.updates_memory

    @model_validator(mode="before")
    @classmethod
    def _set_aside_foreign_model(cls, keys: Any) -> Any:
        """Other tools use "model" for values that are not a model's name. Keep those as an unknown key."""
        if isinstance(keys, dict) and not isinstance(keys.get("model"), str | None):
            return {"other_model" if key == "model" else key: value for key, value in keys.items()}
        return keys
