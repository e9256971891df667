"""Finds the rules that hold for only part of the project, once an expert works there."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath

from experts.errors import Mistake
from experts.permissions.globs import verdict
from experts.permissions.path_guard import HOME_FOLDERS, PathGuard
from experts.rules.files import FOLDER_PLACES, Reader, RulesFile
from experts.rules.prompt import sections_of
from experts.rules.room import fit, room_for
from experts.rules.scoped import scoped_rules
from experts.secrets import mask
from experts.steps import Call, MoreRules, Step

MAX_WORDS = 200  # of a command, that are tried as paths
_OPENING = "The project has more rules for where you are working. A folder's rules hold for everything below it."
# What is in these folders was not written by the user.
_FOREIGN = {*HOME_FOLDERS, "node_modules", "site-packages", "vendor", ".venv"}


class LocalRules:
    def __init__(self, guard: PathGuard, in_prompt: str) -> None:
        self._guard, self._in_prompt = guard, f"{in_prompt}\n"
        # The user's own files come first, committed or not. A worker has only the task's copy of the project.
        home = guard.access.home
        self._readers = [Reader(root, home) for root in dict.fromkeys((home, guard.access.folder))]
        self._scoped = cache(scoped_rules)

    def due(self, steps: list[Step], window: int | None) -> MoreRules | None:
        """The rules for the paths of the latest reply's calls, unless this context has had them."""
        latest = takewhile(lambda step: step.kind not in ("reply", "briefing", "handoff"), reversed(steps))
        names = sorted({name for step in latest if isinstance(step, Call) for name in self._names_in(step)})
        found: dict[str, RulesFile] = {}
        for reader in self._readers:
            for file in self._files_for(reader, names):
                found |= {one.name: one for one in reader.with_imports(file) if one.name not in found}
        if not found:
            return None
        context = takewhile(lambda step: step.kind not in ("briefing", "handoff"), reversed(steps))
        given = {name for step in context if isinstance(step, MoreRules) for name in step.files}
        files = [one for one in found.values() if one.name not in given and f"\n{one.text}\n" not in self._in_prompt]
        if not files:
            return None
        text, cut = fit(sections_of(files), room_for(window))
        return MoreRules(text=mask(f"{_OPENING}\n\n{text}"), files=[file.name for file in files], cut=cut)

    def _names_in(self, call: Call) -> Iterator[str]:
        """Models also read and edit through commands, so each word of one counts if it is an existing path."""
        words = re.findall(r"[\w@.+/-]+", str((call.arguments or {}).get("command", "")))[:MAX_WORDS]
        for path in filter(None, [call.path, *words]):
            with suppress(Mistake):
                name = self._guard.name(path)
                if path == call.path or os.path.lexists(self._guard.place(name)):
                    self._guard.readable(name)
                    yield name

    def _files_for(self, reader: Reader, names: list[str]) -> Iterator[RulesFile]:
        paths = [path for path in map(PurePosixPath, names) if _FOREIGN.isdisjoint(path.parts)]
        for folder in sorted({folder for path in paths for folder in (path, *path.parents) if folder.parts}):
            if os.path.isdir(reader.root / folder):  # noqa: PTH112 - unlike Path.is_dir, it never raises
                files = (file for places in FOLDER_PLACES for file in reader.first_of(places, str(folder)))
                yield from (file for file in files if not self._guard.hidden(file.name, is_folder=False))
        for file, patterns in self._scoped(reader) if paths else ():
            if any(verdict(patterns, str(path)) for path in paths):
                yield file
