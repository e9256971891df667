"""A team: which roles work together, and how a goal travels between them."""

from pydantic import BaseModel, ConfigDict


class Stage(BaseModel):
    """One step of a pipeline."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    role: str
    brief: str = ""  # what this step does with the goal
    approval: bool = False  # the user approves its result before the next step starts
    reviews_plan: bool = False  # the previous step's plan is queued only once this step is done
    rechecks: bool = False  # runs again after the work that it passes on


class Team(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    description: str = ""
    roles: tuple[str, ...]
    default: str  # takes work that names no role
    planner: str = "rooroo-planner"
    triage: str = "rooroo-navigator"
    brainstorm: str = "rooroo-idea-sparker"
    routes: dict[str, tuple[str, ...]] = {}  # role -> keywords that send a goal straight to it
    # "goal" replaces triage. "memory", "memory-role" and "analyze" serve those commands.
    pipelines: dict[str, tuple[Stage, ...]] = {}
    escalation: tuple[str, ...] = ()  # a task that the first role fails climbs this chain and comes back down
