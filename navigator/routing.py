"""Turns a goal into its first queue entry, by the team's data and with no model call."""

import re

from experts.errors import UserError
from experts.roles.catalog import Catalog
from navigator.settings import Settings
from navigator.store.entry import Entry, Route
from navigator.store.ids import new_id

_MEMORY_REQUEST = re.compile(r"\s*(?:umb|update\s+(?:the\s+)?memory[\s-]+bank)(?:\s+for\s+([\w-]+))?[\s.!]*", re.I)


def entry_for(
    goal: str,
    catalog: Catalog,
    settings: Settings,
    *,
    expert: str | None = None,
    pipeline: str | None = None,
    notes: str | None = None,
) -> Entry:
    """With a `pipeline`, `expert` narrows it to that role."""
    if not goal.strip():
        raise UserError('The goal is empty. Say what you want done, as in `rooroo run "Fix the failing test"`.')
    team = catalog.team(settings.team)
    role = catalog.role(expert, team).slug if expert else None
    if role and role not in team.roles and "team" not in settings.model_fields_set:
        team = catalog.team_of(role) or team
    if pipeline:
        route = pipeline_route(catalog, team.name, pipeline, goal, role)
    elif memory := memory_route(catalog, team.name, goal):
        route = memory
    else:
        role = role or team.route_for(goal)
        has_pipeline = role is None and "goal" in team.pipelines
        route = pipeline_route(catalog, team.name, "goal", goal) if has_pipeline else Route(team=team.name, goal=goal)
    route.verify, route.protect = settings.verify, tuple(settings.protect)
    first = route.stages[0].role if route.stages else role or team.triage
    return Entry(task_id=new_id(), expert=first, goal=goal.strip(), notes=notes, route=route)


def memory_route(catalog: Catalog, team: str, goal: str) -> Route | None:
    """The route for "UMB" and "update memory bank [for ROLE]"; None for any other goal."""
    if not (request := _MEMORY_REQUEST.fullmatch(goal)):
        return None
    role = catalog.role(request[1], catalog.team(team)).slug if request[1] else None
    return pipeline_route(catalog, team, "memory-role" if role else "memory", goal, role)


def pipeline_route(catalog: Catalog, team: str, name: str, goal: str, role: str | None = None) -> Route:
    stages = catalog.team(team).pipelines.get(name) or catalog.team("rooroo").pipelines.get(name)
    if not stages:
        raise UserError(
            f"The {team} team has no {name} pipeline. Leave the role out, or name a team such as --team requirements."
        )
    if role and any(stage.role == "{role}" for stage in stages):
        stages = tuple(stage.model_copy(update={"role": role}) if stage.role == "{role}" else stage for stage in stages)
    elif role:
        stages = tuple(stage for stage in stages if stage.role == role)
        if not stages:
            raise UserError(f"{role} has no step in the {team} team's {name} pipeline. Leave --role out.")
    return Route(team=team, pipeline=name, goal=goal, stages=stages)
