"""Writes a team's roles as Roo Code modes and Windsurf rules."""

from pathlib import Path
from typing import Any

from experts import disk
from experts.errors import UserError
from experts.roles import project_files
from experts.roles.catalog import Catalog
from experts.roles.role import Role
from experts.roles.roomodes import EDITOR_NOTE, to_mode
from experts.roles.team import Team
from experts.stamp import Stamp, sha256

MODES_FILE = "custom_modes.yaml"
WINDSURF_FOLDER = ".windsurf/rules/roo-modes"
# Each file ends with its own checksum, so any clone can tell an untouched export from a person's work.
_STAMPS = {
    ".yaml": Stamp("# Exported by rooroo: {}\n", sha256(16)),
    ".md": Stamp("<!-- Exported by rooroo: {} -->\n", sha256(16)),
}


def export(catalog: Catalog, team: Team, root: Path, force: bool) -> list[Path]:
    """Returns the files written. If any file may not be replaced, nothing is written."""
    staged = [stage.role for stage in team.pipelines.get("goal", ())]
    roles = [catalog.role(slug) for slug in dict.fromkeys([*team.roles, *staged, team.planner])]
    files = {
        root / MODES_FILE: _yaml({"customModes": [to_mode(role) for role in roles]}),
        **{root / WINDSURF_FOLDER / f"{role.slug}.md": _rule(role) for role in roles},
        root / WINDSURF_FOLDER / "_index.md": _index(team, roles),
    }
    for path in files:
        if not project_files.is_safe(root, path):
            raise UserError(f"{path.relative_to(root)} links to a secret or out of the workspace. Remove the link.")
    if not force and (theirs := [str(path.relative_to(root)) for path in files if not _replaceable(root, path)]):
        raise UserError(f"Someone wrote or changed {', '.join(theirs)}. Move it away, or replace it with --force.")
    try:
        (root / WINDSURF_FOLDER).mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            disk.replace(path, _STAMPS[path.suffix].add(text).encode())
    except OSError as error:
        raise UserError(f"Cannot export to {error.filename2 or error.filename}: {error.strerror}.") from None
    return list(files)


def _rule(role: Role) -> str:
    head = _yaml({"trigger": "model_decision", "description": role.description or role.name})
    return f"---\n{head}---\n\n# {role.name}\n\n{role.prompt}\n\n{EDITOR_NOTE}\n\n"


def _index(team: Team, roles: list[Role]) -> str:
    lines = ["---", "trigger: always_on", "---", "", f"# The {team.name} team", "", team.description, ""]
    lines += ["Work in one role at a time, and read its file in this folder first.", ""]
    lines += [f"- {role.name} (`{role.slug}.md`): {role.description}" for role in roles]
    if stages := team.pipelines.get("goal"):
        lines += ["", "Take a new goal through these steps:", ""]
        for number, stage in enumerate(stages, 1):
            lines.append(f"{number}. {stage.role}: {stage.brief}{' Wait for approval.' if stage.approval else ''}")
    return "\n".join(lines) + "\n\n"


def _yaml(data: dict[str, Any]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
            return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)


def _replaceable(root: Path, path: Path) -> bool:
    if not path.exists():
        return True
    text = project_files.read(root, path).rstrip() + "\n"
    return _STAMPS[path.suffix].unedited_body(text) is not None
