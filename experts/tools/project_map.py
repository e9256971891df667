"""A brief map of the project, for a task's first request."""

import heapq
from contextlib import suppress

from experts.errors import Mistake
from experts.permissions.path_guard import PathGuard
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


def project_map(guard: PathGuard) -> str:
    """One line a folder. Source comes first, then tests, then examples and documents."""
    lines: list[str] = []
    folders, room, is_partial = [(0, "")], _BYTES - len(_MORE), False
    for _ in range(_MOST_FOLDERS):
        if not folders:
            break
        depth, folder = heapq.heappop(folders)
        shown, subfolders = _listing(guard, folder, 160 if folder else 700)
        line = mask(f"{folder or './'}: {' '.join(shown)}") if shown else ""
        room -= len(line.encode()) + 1
        is_partial |= room < 0 or line.endswith(" ...")
        if room < 0:
            break
        lines.append(line)
        for name in subfolders:
            if not guard.place(folder + name).is_symlink():
                heapq.heappush(folders, (depth + 1 + _DEMOTED.get(name[:-1].lower(), 0), folder + name))
    if is_partial or folders:
        lines.append(_MORE)
    return "\n".join(filter(None, lines)) or "(no files yet)"


def _listing(guard: PathGuard, folder: str, room: int) -> tuple[list[str], list[str]]:
    """The names that fit in `room` bytes, and all of the subfolders to list later."""
    shown, subfolders = [], []
    with suppress(Mistake):
        names = (found.name.removeprefix(folder) for found in Walk(guard, folder or ".", limit=200, top_only=True))
        for name in filter(str.isprintable, names):
            room -= len(name.encode()) + 1
            if room >= 0:
                shown.append(name)
            if name.endswith("/") and not name.startswith("."):
                subfolders.append(name)
            elif room < 0:
                break
    return ([*shown, "..."] if room < 0 else shown), subfolders
