"""Lists a folder breadth first, without hidden or ignored entries."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from experts.errors import Mistake, UserError
from experts.permissions.files import Entry
from experts.permissions.globs import Globs, globs_in, verdict
from experts.permissions.path_guard import BANK, STATE, PathGuard

INSTALLED = frozenset({"node_modules", "__pycache__", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
Rules = tuple[tuple[str, Globs], ...]  # each .gitignore with its folder, innermost first


class Found(NamedTuple):
    name: str  # ends with a slash for a folder
    path: str  # where to read it; not a Path, since creating one for each entry would dominate the cost


class Walk:
    """Looks at up to `limit` entries, and sets `partial` if there are more."""

    def __init__(self, guard: PathGuard, path: str, limit: int, top_only: bool = False) -> None:
        self._guard, self._left, self._top_only = guard, limit, top_only
        self._start = guard.readable(path)
        name = guard.name(str(self._start))
        self._prefix = "" if name == "." else f"{name}/"
        self.partial = False

    def __iter__(self) -> Iterator[Found]:
        folders = deque([(self._prefix, self._start, self._rules_above())])
        while folders and self._left > 0:
            prefix, folder, rules = folders.popleft()
            entries = self._entries(prefix, folder)
            if ".gitignore" in entries:
                rules = (self._rule(prefix), *rules)
            for leaf, source, is_folder, is_link in sorted(
                entries.values(), key=_folders_first if self._top_only else None
            ):
                name = prefix + leaf
                if self._guard.hidden(name, is_folder) or leaf in INSTALLED or name == STATE:
                    continue
                shown = f"{name}/" if is_folder else name
                if name != BANK and _ignores(rules, shown):
                    continue
                yield Found(shown, source)
                if is_folder and not (is_link or self._top_only):
                    folders.append((shown, Path(source), ()) if name == BANK else (shown, folder / leaf, rules))
        self.partial |= bool(folders)

    def _entries(self, prefix: str, folder: Path) -> dict[str, Entry]:
        guard, listed = self._guard, []
        with suppress(OSError):
            listed = list(islice(guard.files.entries(folder), self._left + 1))
        if len(listed) > self._left:
            self.partial = True
            listed.pop()
            if (folder / ".gitignore").is_file():
                listed.append(Entry(".gitignore", f"{folder}/.gitignore", False, False))
        self._left -= len(listed)
        if not prefix and guard.home != guard.folder and (guard.home / BANK).is_dir():
            listed.append(Entry(BANK, "", True, False))
        entries = {}
        for entry in listed:
            with suppress(Mistake):
                is_elsewhere = entry.is_link or prefix + entry.leaf == BANK
                entries[entry.leaf] = self._followed(prefix, entry) if is_elsewhere else entry
        return entries

    def _followed(self, prefix: str, entry: Entry) -> Entry:
        source = self._guard.files.source(self._guard.readable(prefix + entry.leaf))
        return entry._replace(source=str(source), is_folder=os.path.isdir(source))  # noqa: PTH112 - never raises

    def _rules_above(self) -> Rules:
        """The parent folders' rules. Empty if they ignore the start folder, since it was asked for by name."""
        rules: Rules = ()
        prefix = ""
        for part in self._prefix.split("/")[:-1]:
            rules = (self._rule(prefix), *rules)
            prefix += f"{part}/"
            if part in (STATE, BANK) or _ignores(rules, prefix):
                return ()
        return rules

    def _rule(self, prefix: str) -> tuple[str, Globs]:
        try:
            return prefix, globs_in(self._guard.place(f"{prefix}.gitignore"))
        except (OSError, UserError):
            return prefix, ()


def _folders_first(entry: Entry) -> tuple[bool, bool, str]:
    """Names that start with a dot come last."""
    return entry.leaf.startswith("."), not entry.is_folder, entry.leaf


def _ignores(rules: Rules, name: str) -> bool:
    verdicts = (verdict(globs, name.removeprefix(prefix)) for prefix, globs in rules)
    return next((found for found in verdicts if found is not None), False)
