"""A team: which roles work together, and how a goal is routed between them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Stage(BaseModel):
    """One step of a pipeline."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    role: str
    brief: str = ""  # what this step does with the goal
    # The user approves its result before the next step starts. "on-change": only if it altered what was there.
    approval: bool | Literal["on-change"] = False
    reviews_plan: bool = False  # the previous step's plan is queued only once this step is done
    rechecks: bool = False  # runs again after the work that it passes on
    read_only: bool = False  # for this step, the role changes only artifacts and the folders that it owns
    updates_memory: bool = False  # in a memory update, this step also keeps the bank's top-level files


class Team(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    description: str = ""
    roles: tuple[str, ...]
    default: str  # takes work that names no role
    planner: str = "rooroo-planner"
    triage: str = "rooroo-navigator"
    brainstorm: str = "rooroo-idea-sparker"
    reviewer: str = "rooroo-reviewer"
    routes: dict[str, tuple[str, ...]] = {}  # role -> keywords that send a goal straight to it; "^" means first
    # "goal" replaces triage. "memory", "memory-role" and "analyze" serve those commands.
    pipelines: dict[str, tuple[Stage, ...]] = {}
    escalation: tuple[str, ...] = ()  # a task that the first role fails goes to each later role, then back
    triage_unmatched: bool = False  # a goal that no keyword routes goes to triage, even with a "goal" pipeline
    plan_files: bool = False  # a heavy plan gets a plan-X.md for each task, and a plan-verify.md
