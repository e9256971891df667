"""A brief map of the project, for a task's first request."""

from experts.permissions.gate import Gate
from experts.permissions.walk import Walk
from experts.secrets import mask

_BYTES = 1500
_MORE = "(and more: use list_files)"


def project_map(gate: Gate) -> str:
    """One line a folder, from the top down."""
    walk = Walk(gate, ".", limit=400, per_folder=100)
    folders: dict[str, list[str]] = {}
    for name, _ in walk:
        parent = name[: name.rstrip("/").rfind("/") + 1]
        if name.isprintable() and not parent.startswith("."):
            folders.setdefault(parent, []).append(name.removeprefix(parent))
    lines, room, partial = [], _BYTES - len(_MORE), walk.partial
    for parent, names in folders.items():
        line = mask(f"{parent or './'}: {_some(names, 160 if parent else 700)}")
        room -= len(line.encode()) + 1
        if room < 0:
            partial = True
            break
        lines.append(line)
    return "\n".join(lines + [_MORE] * partial) or "(no files yet)"


def _some(names: list[str], room: int) -> str:
    shown: list[str] = []
    for name in sorted(names, key=lambda name: (name.startswith("."), not name.endswith("/"))):
        room -= len(name.encode()) + 1
        if room < 0:
            return " ".join([*shown, "..."])
        shown.append(name)
    return " ".join(shown)
