"""Roo Code's custom modes, read as roles and written from them."""

import re
from typing import Any, get_args

from pydantic import BaseModel, Field

from experts.errors import UserError
from experts.roles.parsing import parse, settings, validated
from experts.roles.role import Group, OneOrMany, Role
from experts.roles.role_file import make_role
from experts.text import suggest

# Added to exported prompts, which mention rooroo tools that an editor does not have.
EDITOR_NOTE = (
    "In this editor: to report or to submit a plan, finish with that summary or task list. To ask, ask the user. "
    "To set next_role, switch to that mode. Your task folder is .rooroo/tasks/<task name>/ and your plan folder is "
    ".rooroo/plans/<plan name>/."
)
_ARTIFACTS = r"^\.rooroo/(tasks|plans)/"
_GROUPS_WITHOUT_TOOLS = ("browser", "modes")
# Role settings that a mode has no key for are stored under `rooroo`, which Roo Code ignores.
_EXTRAS = set(Role.model_fields) - {"slug", "name", "description", "prompt", "groups"}


class _Mode(BaseModel):
    slug: str
    name: str = ""
    definition: str = Field(alias="roleDefinition", pattern=r"\S")
    instructions: str = Field("", alias="customInstructions")
    when_to_use: str = Field("", alias="whenToUse")
    description: str = ""
    groups: OneOrMany[Any]
    rooroo: dict[str, Any] = {}


def modes_in(text: str, place: str) -> list[Any]:
    data = parse(text, place)
    modes = data.get("customModes", data) if isinstance(data, dict) else data
    if modes is not None and not isinstance(modes, list):
        raise UserError(f"{place}: expected a list of modes under `customModes`.")
    return modes or []


def from_mode(data: Any, place: str, base: Role | None = None) -> Role:
    """The mode as a role. Workflow settings come from `base`, the role that the mode replaces."""
    mode = validated(_Mode, settings(data, place), place)
    groups, pattern = _groups(mode.groups, place)
    extras = {key: value for key, value in mode.rooroo.items() if key in _EXTRAS}
    texts = (mode.definition, mode.instructions.replace(EDITOR_NOTE, ""))
    fields = {
        "slug": mode.slug.strip(),
        "name": mode.name,
        "description": mode.when_to_use or mode.description,
        "prompt": "\n\n".join(text.strip() for text in texts if text.strip()),
        "groups": groups,
        **({} if "edit" in groups else {"must_write": []}),
    }
    if "writes" in extras and _file_regex(exported := make_role({**fields, **extras}, place, base)) == pattern:
        return exported
    # People edit fileRegex, so it overrides the exported `writes` when the two differ.
    return make_role({**fields, **extras, "writes": pattern}, place, base)


def to_mode(role: Role) -> dict[str, Any]:
    pattern = _file_regex(role)
    mode = {
        "slug": role.slug,
        "name": role.name,
        "roleDefinition": role.prompt,
        "whenToUse": role.description,
        "customInstructions": EDITOR_NOTE,
        "groups": [[group, {"fileRegex": pattern}] if group == "edit" and pattern else group for group in role.groups],
        "rooroo": role.model_dump(mode="json", include=_EXTRAS, exclude_defaults=True),
    }
    return {key: value for key, value in mode.items() if value or key == "groups"}


def _file_regex(role: Role) -> str | None:
    if role.writes is None or "edit" not in role.groups:
        return None
    return "|".join(dict.fromkeys([*role.writes, *(f"^{re.escape(folder)}" for folder in role.owns), _ARTIFACTS]))


def _groups(entries: tuple[Any, ...], place: str) -> tuple[list[str], str | None]:
    """The groups, and the regex that limits edits. An unreadable limit is an error, so it cannot be lost."""
    groups, pattern = [], None
    for entry in entries:
        name, options = entry if isinstance(entry, list) and len(entry) == 2 else (entry, {})
        if not isinstance(name, str) or not isinstance(options, dict):
            raise UserError(f"{place}: write a group as `read`, or as `[edit, {{fileRegex: '\\.md$'}}]`.")
        if (name := name.strip().lower()) in _GROUPS_WITHOUT_TOOLS:
            continue
        if name not in get_args(Group):
            fix = suggest(name, get_args(Group)) or " Use read, edit, command or mcp."
            raise UserError(f"{place}: unknown group {name!r}.{fix}")
        if name in groups:
            raise UserError(f"{place}: the group {name} is listed twice. Keep one.")
        if name == "edit":
            if unknown := options.keys() - {"fileRegex", "description"}:
                raise UserError(f"{place}: unknown edit option `{unknown.pop()}`. Use fileRegex.")
            pattern = options.get("fileRegex") or None
        groups.append(name)
    return groups, pattern
