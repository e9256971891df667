"""Writes the generated parts of the manual from the code: python -m tests.manual"""

import ast
import inspect
import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

from experts.models.endpoint import PROVIDERS
from navigator.cli.main import build_app
from navigator.config.loader import KEYS
from navigator.config.settings import Settings
from navigator.machine import TABLE, Phase
from navigator.tasks.commands import UserCommand
from navigator.tasks.events import RunEvent

DOCS = Path(__file__).parent.parent / "docs"


def _commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            _commands(command, f"{prefix} {name}") if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
        )


def _typed(command):
    """Each argument and option, as it is typed."""
    typed = []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            name = parameter.metavar or parameter.name.upper()
            typed.append(name if parameter.required else f"[{name}]")
        elif not parameter.hidden:
            value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
            typed.append(f"[{'|'.join(parameter.opts)}{value}]")
    return typed


def _wrapped(text, indent=""):
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


def commands():
    root = typer.main.get_command(build_app())
    found = dict(_commands(root, "rooroo"))
    shared = _typed(found["rooroo resume"])
    everywhere = [one for one in shared if all(one in _typed(command) for command in found.values())]
    sections = {}
    for name, command in found.items():
        typed = _typed(command)
        runs = set(shared) <= set(typed)
        own = [one for one in typed if one not in (shared if runs else everywhere)]
        usage = " ".join([name, *own, *["[SETTINGS]"] * runs])
        heading = root.commands[name.split()[1]].rich_help_panel
        switches = (one for one in command.params if getattr(one, "is_flag", False) and one.opts != ["--json"])
        notes = [f"`{one.opts[0]}`: {one.help}" for one in switches if f"[{one.opts[0]}]" not in shared]
        text = _wrapped(" ".join(["  " + command.help, *notes]), "  ")
        sections.setdefault(heading, []).append(f"- `{usage}`\\\n{text}")
    flags = ", ".join(f"`{one[1:-1].split()[0]}`" for one in shared if one not in everywhere)
    sections["Settings"] = [_wrapped(f"These [settings](settings.md#every-setting) have a flag: {flags}.")]
    return "\n\n".join(f"## {heading}\n\n" + "\n".join(lines) for heading, lines in sections.items())


def _field_docstrings(model):
    """pydantic could read them, but would then parse the source at each start."""
    docstrings = {}
    for base in model.__mro__[: model.__mro__.index(BaseModel)]:
        for field, below in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                docstrings[field.target.id] = inspect.cleandoc(below.value.value).replace("\n", " ")
    return docstrings


def settings():
    meanings = _field_docstrings(Settings)
    rows = ["| Key | Meaning |", "|---|---|"]
    for key, name in sorted(KEYS.items()):
        assert name in meanings, f"write a docstring under the field {name}"
        default = Settings.model_fields[name].get_default(call_default_factory=True)
        rows.append(f"| `{key}` | {meanings[name]}{f' Default: `{default}`.' if default else ''} |")
    return "\n".join(rows)


def providers():
    return "\n".join(f"- `{'` or `'.join(one.key_variables)}`: `{one.default_model}`" for one in PROVIDERS.values())


def events():
    return _wrapped(", ".join(f"`{event.event_type}`" for event in RunEvent.__subclasses__()) + ".")


def requests():
    calls = []
    for command in get_args(UserCommand):
        fields = dict(command.model_fields)
        name = fields.pop("command").default
        arguments = (f"{field.alias or key}{'' if field.is_required() else '?'}" for key, field in fields.items())
        calls.append(f"`{name}({', '.join(arguments)})`")
    return _wrapped(", ".join(calls) + ".")


def diagram():
    """The transition table as a Mermaid state diagram."""
    arrows = {}
    for phase, row in TABLE.items():
        for event, (target, action) in row.items():
            arrows.setdefault((phase, target), []).append(f"{event.name} → {action.name}".lower().replace("_", " "))
    lines = ["stateDiagram-v2", *(f"    {phase.name}: {phase.value} {phase.name.title()}" for phase in Phase)]
    lines.append(f"    [*] --> {Phase.DECIDE.name}")
    lines += [f"    {start.name} --> {end.name}: {'<br>'.join(labels)}" for (start, end), labels in arrows.items()]
    return "\n".join(["```mermaid", *lines, "```"])


PARTS = {part.__name__: part for part in (commands, settings, providers, events, requests, diagram)}


def regenerated(text):
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{PARTS[m[2]]()}\n{m[3]}", text, flags=re.S
    )


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        if (text := regenerated(page.read_text())) != page.read_text():
            page.write_text(text)
