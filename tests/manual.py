"""Writes the generated parts of the manual from the code: python -m tests.manual"""

import re
from pathlib import Path

import typer

from navigator.cli.main import build_app
from navigator.machine import TABLE, Phase

DOCS = Path(__file__).parent.parent / "docs"


def _commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            _commands(command, f"{prefix} {name}") if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
        )


def _rows(command):
    """Each argument and option, as it is typed, with its help."""
    rows = []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            rows.append((parameter.metavar or parameter.name.upper(), parameter.help or ""))
        elif not parameter.hidden:
            value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
            rows.append((", ".join(parameter.opts) + value, parameter.help or ""))
    return rows


def _table(rows):
    lines = ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in row)) for row in rows]
    return "\n".join(["| | |", "|---|---|", *lines]) if lines else ""


def commands():
    root = typer.main.get_command(build_app())
    found = dict(_commands(root, "rooroo"))
    shared = _rows(found["rooroo resume"])
    everywhere = [row for row in shared if all(row in _rows(command) for command in found.values())]
    parts = ["## `rooroo`", root.help, _table(_rows(root)), "Every command also takes:", _table(everywhere)]
    for name, command in found.items():
        rows = _rows(command)
        runs = all(row in rows for row in shared)
        own = [row for row in rows if row not in (shared if runs else everywhere)]
        parts += [
            f"## `{name}`",
            command.help + (" It takes the [run options](#run-options)." if runs else ""),
            _table(own),
        ]
    parts += ["## Run options", "Each is also a [setting](configuration.md)."]
    return "\n\n".join(filter(None, [*parts, _table([row for row in shared if row not in everywhere])]))


def diagram():
    """The transition table as a Mermaid state diagram."""
    arrows = {}
    for phase, row in TABLE.items():
        for event, (target, action) in row.items():
            arrows.setdefault((phase, target), []).append(f"{event.name} → {action.name}".lower().replace("_", " "))
    lines = ["stateDiagram-v2", *(f"    {phase.name}: {phase.value} {phase.name.title()}" for phase in Phase)]
    lines.append(f"    [*] --> {Phase.DECIDE.name}")
    lines += [f"    {start.name} --> {end.name}: {'<br>'.join(labels)}" for (start, end), labels in arrows.items()]
    return "\n".join(lines)


PARTS = {"commands": commands, "diagram": lambda: f"```mermaid\n{diagram()}\n```"}


def regenerated(text):
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{PARTS[m[2]]()}\n{m[3]}", text, flags=re.S
    )


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        if (text := regenerated(page.read_text())) != page.read_text():
            page.write_text(text)
