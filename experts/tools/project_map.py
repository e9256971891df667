"""A brief map of the project, for a task's first request."""

import heapq
from itertools import takewhile

from experts.errors import Mistake
from experts.permissions.gate import Gate
from experts.permissions.walk import Walk
from experts.secrets import mask

_BYTES = 1500
_MOST_FOLDERS = 40
_MORE = "(and more: use list_files)"
# A folder with one of these names is listed as if it were this many levels deeper.
_DEMOTED = {
    **dict.fromkeys(("test", "tests", "testing", "__tests__", "spec"), 2),
    **dict.fromkeys(("example", "examples", "sample", "samples", "demo", "demos", "doc", "docs", "benchmarks"), 6),
    **dict.fromkeys(("fixtures", "testdata", "assets", "vendor", "third_party"), 6),
}


def project_map(gate: Gate) -> str:
    """One line a folder. Source comes first, then tests, then examples and documents."""
    lines: list[str] = []
    folders, room, is_partial = [(0, "")], _BYTES - len(_MORE), False
    for _ in range(_MOST_FOLDERS):
        if not folders:
            break
        depth, folder = heapq.heappop(folders)
        names = _names_in(gate, folder)
        line = mask(f"{folder or './'}: {_some(names, 160 if folder else 700)}") if names else ""
        room -= len(line.encode()) + 1
        is_partial |= room < 0 or line.endswith(" ...")
        if room < 0:
            break
        lines.append(line)
        for name in names:
            if name.endswith("/") and not name.startswith(".") and not gate.place(folder + name).is_symlink():
                heapq.heappush(folders, (depth + 1 + _DEMOTED.get(name[:-1].lower(), 0), folder + name))
    if is_partial or folders:
        lines.append(_MORE)
    return "\n".join(filter(None, lines)) or "(no files yet)"


def _names_in(gate: Gate, folder: str) -> list[str]:
    try:
        walk = Walk(gate, folder or ".", limit=200)
    except Mistake:
        return []
    names = (found.name.removeprefix(folder) for found in walk)
    return [name for name in takewhile(lambda name: "/" not in name[:-1], names) if name.isprintable()]


def _some(names: list[str], room: int) -> str:
    shown: list[str] = []
    for name in sorted(names, key=lambda name: (name.startswith("."), not name.endswith("/"))):
        room -= len(name.encode()) + 1
        if room < 0:
            return " ".join([*shown, "..."])
        shown.append(name)
    return " ".join(shown)
