"""Turns a goal into its first queue entry, by the team's data and with no model call."""

import re

from experts.errors import UserError
from experts.roles.catalog import DEFAULT_TEAM, Catalog
from experts.roles.team import Team
from experts.roles.team_file import CHOSEN_ROLE
from navigator.config.settings import Settings
from navigator.store.ids import new_id
from navigator.store.queue.entry import Entry, Route

_MEMORY_REQUEST = re.compile(r"(?:umb|update (?:the )?memory[ -]bank)(?: for (.{1,100}?))?[.! ]*", re.I)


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
        route = _goal_route(team, goal, role)
    route.verify, route.protect = settings.verify, tuple(settings.protect)
    first = route.stage.role if route.stage else role or team.triage
    return Entry(task_id=new_id(), expert=first, goal=goal.strip(), notes=notes, route=route)


def memory_route(catalog: Catalog, team: str, goal: str) -> Route | None:
    """The route for "UMB" and "update memory bank [for ROLE]"; None for any other goal."""
    if not (request := _MEMORY_REQUEST.fullmatch(" ".join(goal.split()))):
        return None
    if not request[1]:
        return pipeline_route(catalog, team, "memory", goal)
    name = re.sub(r"^the | (role|mode)$", "", request[1], flags=re.I)
    try:
        role = catalog.role(name, catalog.team(team)).slug
    except UserError:
        if " " in name:  # "... for the new login page" is an ordinary goal
            return None
        raise
    return pipeline_route(catalog, team, "memory-role", goal, role)


def pipeline_route(catalog: Catalog, team_name: str, name: str, goal: str, role: str | None = None) -> Route:
    team = catalog.team(team_name)
    if role and role not in team.roles:
        team = catalog.team_of(role) or team
    stages = team.pipelines.get(name) or catalog.team(DEFAULT_TEAM).pipelines.get(name)
    if not stages:  # the default team has every pipeline but memory-role
        raise UserError(
            f"The {team.name} team updates the memory bank as a whole, so {role} has no part of its own. "
            "Run `rooroo memory update` with no role."
        )
    if role and any(stage.role == CHOSEN_ROLE for stage in stages):
        # If the chosen role is also the validating one, it runs once, and keeps that stage's approval.
        approval = next(stage.approval for stage in stages if stage.role in (role, CHOSEN_ROLE))
        chosen = {"role": role, "approval": approval}
        others = (stage for stage in stages if stage.role != role)
        stages = tuple(each.model_copy(update=chosen) if each.role == CHOSEN_ROLE else each for each in others)
    elif role:
        able = ", ".join(dict.fromkeys(stage.role for stage in stages))
        stages = tuple(stage for stage in stages if stage.role == role)
        if not stages:
            raise UserError(f"{role} has no step in the {team.name} team's `{name}`. Name no role, or one of {able}.")
    return Route(team=team.name, pipeline=name, goal=goal, stages=stages)


def _goal_route(team: Team, goal: str, role: str | None) -> Route:
    """A named role works alone. Only the planner joins the pipeline, whose later stages review and verify its plan."""
    stages = team.pipelines.get("goal", ())
    roles = [stage.role for stage in stages]
    if stages and (role is None or (role == team.planner and role in roles)):
        return Route(team=team.name, pipeline="goal", goal=goal, stages=stages, at=roles.index(role) if role else 0)
    return Route(team=team.name, goal=goal)
