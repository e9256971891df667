"""Turns a goal into its first queue entry, by the team's data and with no model call."""

import re

from experts.envelope import Triage
from experts.errors import UserError
from experts.roles.catalog import DEFAULT_TEAM, Catalog
from experts.roles.intent import is_question, role_for
from experts.roles.team import Team
from experts.roles.team_file import CHOSEN_ROLE
from navigator.config.settings import Settings
from navigator.store.ids import new_id
from navigator.store.queue.entry import Entry, Route

_ANSWER = "Answer this, and record what you find. Nothing is built after you."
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
    if role and role not in team.roles and (own_team := catalog.team_of(role)):
        needs_approval = any(stage.role == role and stage.approval for stage in own_team.pipelines.get("goal", ()))
        if needs_approval or "team" not in settings.model_fields_set:
            team = own_team
    if pipeline:
        route = pipeline_route(catalog, team.name, pipeline, goal, role)
    elif memory := memory_route(catalog, team.name, goal):
        route = memory
    else:
        is_named = role is not None
        role = role or role_for(goal, team.routes)
        if role is None and team.triage_unmatched:
            route = Route(team=team.name, goal=goal)
        else:
            route = _goal_route(catalog, team, goal, role, is_named)
    route.verify, route.protect = settings.verify, tuple(settings.protect)
    first = route.stage.role if route.stage else role or team.triage
    return Entry(task_id=new_id(), expert=first, goal=goal.strip(), notes=notes, route=route)


def after_triage(catalog: Catalog, route: Route, goal: str, triage: Triage) -> tuple[str, Route]:
    """The role that triage chose, and the route that the task continues on."""
    team = catalog.team(route.team)
    name = {"complex": team.planner, "brainstorm": team.brainstorm}.get(triage.route) or triage.expert or team.default
    role = catalog.role(name, team).slug
    if not team.triage_unmatched or route.pipeline:
        return role, route
    # The pipeline is how such a team handles large goals. A plan would get around its approvals.
    chosen = _goal_route(catalog, team, goal, None if triage.route == "complex" else role)
    chosen.verify, chosen.protect, chosen.after, chosen.hops = route.verify, route.protect, route.after, route.hops
    return chosen.stage.role if chosen.stage else role, chosen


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


def _goal_route(catalog: Catalog, team: Team, goal: str, role: str | None, is_named: bool = False) -> Route:
    """Whether the goal goes down the team's pipeline, or to `role` alone. `is_named` says that the user chose it."""
    stages = team.pipelines.get("goal", ())
    roles = [stage.role for stage in stages]
    if not stages:
        return Route(team=team.name, goal=goal)
    if role is None or (role == team.planner and role in roles):  # the later stages review and verify its plan
        return Route(team=team.name, pipeline="goal", goal=goal, stages=stages, at=roles.index(role) if role else 0)
    first = stages[0]
    # Where work needs approval, a question must not turn into work, nor change approved files unasked.
    if first.approval and is_question(goal) and not catalog.role(role, team).edits_freely:
        answer = first.model_copy(update={"brief": _ANSWER, "approval": "on-change"})
        return Route(team=team.name, pipeline="question", goal=goal, stages=(answer,) if role == first.role else ())
    if role == first.role and (first.approval or not is_named):
        return Route(team=team.name, pipeline="goal", goal=goal, stages=stages)
    return Route(team=team.name, goal=goal)
