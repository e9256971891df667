"""Turns a team file into a Team whose every reference names a real role."""

from collections.abc import Callable
from typing import Any

from experts.envelope import listed
from experts.errors import UserError
from experts.roles.parsing import parse, settings, validated
from experts.roles.team import Stage, Team
from experts.text import suggest

PIPELINES = ("goal", "memory", "memory-role", "analyze")
CHOSEN_ROLE = "{role}"


def read_team(name: str, text: str, place: str, slug_of: Callable[[str, Team], str]) -> Team:
    team = validated(Team, _spelled_out(name, settings(parse(text, place), place), place), place)
    if team.name.lower() != name:
        raise UserError(f"{place}: a team's name is its file's name. Remove `name`, or rename the file.")
    try:
        return _resolved(team, lambda role: slug_of(role, team))
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _spelled_out(name: str, data: dict[str, Any], place: str) -> dict[str, Any]:
    """Fills in the short forms: one item for a list, a role's name for a stage, the first role as the default."""
    if "roles" in data:
        roles = listed(data["roles"])
        if not roles or not isinstance(roles, list):
            raise UserError(f"{place}: `roles` must list at least one role.")
        data = {"default": roles[0], **data, "roles": roles}
    routes = settings(data.get("routes", {}), f"{place}: `routes`")
    pipelines = settings(data.get("pipelines", {}), f"{place}: `pipelines`")
    return {
        "name": name,
        **data,
        "escalation": listed(data.get("escalation", [])),
        "routes": {role: words.split(",") if isinstance(words, str) else words for role, words in routes.items()},
        "pipelines": {purpose: _stages(purpose, listed(stages), place) for purpose, stages in pipelines.items()},
    }


def _stages(purpose: str, stages: Any, place: str) -> list[Stage]:
    if purpose not in PIPELINES:
        fix = suggest(purpose, PIPELINES) or f" Use one of {', '.join(PIPELINES)}."
        raise UserError(f"{place}: nothing runs a pipeline called `{purpose}`.{fix}")
    if not stages or not isinstance(stages, list):
        raise UserError(f"{place}: the `{purpose}` pipeline must list at least one stage.")
    made = []
    for number, stage in enumerate(stages, 1):
        where = f"{place}: stage {number} of `{purpose}`"
        made.append(validated(Stage, {"role": stage} if isinstance(stage, str) else settings(stage, where), where))
    return made


def _resolved(team: Team, slug: Callable[[str], str]) -> Team:
    def resolved(purpose: str, stage: Stage) -> Stage:
        chosen_later = purpose == "memory-role" and stage.role == CHOSEN_ROLE
        return stage if chosen_later else stage.model_copy(update={"role": slug(stage.role)})

    changes = {
        "roles": tuple(dict.fromkeys(map(slug, team.roles))),
        **{job: slug(getattr(team, job)) for job in ("default", "planner", "triage", "brainstorm", "reviewer")},
        "routes": {slug(role): keywords for role, keywords in team.routes.items()},
        "pipelines": {key: tuple(resolved(key, stage) for stage in stages) for key, stages in team.pipelines.items()},
        "escalation": tuple(dict.fromkeys(map(slug, team.escalation))),
    }
    return team.model_copy(update=changes)
