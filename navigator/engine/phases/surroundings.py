"""What a briefing says of an expert's commands."""

from experts.models.options import is_agent
from experts.permissions.hosts import in_words
from experts.roles.role import Role
from navigator.engine.services import Services


async def limits_of_commands(services: Services, role: Role, model: str | None = None) -> list[str]:
    if "command" not in role.groups or not (around := await services.surroundings()):
        return []
    is_outside = is_agent(services.models.name_for(role.slug, model))  # it times its own commands
    ending = "" if is_outside else f", and are ended after {around.timeout_seconds:g} s"
    facts = [f"Commands can reach {in_words(around.network)}{ending}."]
    if services.repo:  # on a read-only .git, a stash fails and prints nothing
        facts.append("Use git only to read: do not stash, check out or commit.")
    return facts
