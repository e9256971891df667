"""Answers questions about the bank from an index, which it keeps up to date. The caller holds the bank's lock."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from navigator.memory import selection
from navigator.memory.files import Folder
from navigator.memory.index import FILE_NAME, Index


class Search:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._in_memory: Index | None = None

    def select(self, folders: list[Folder], goal: str, budget: int) -> str:
        return self._query(folders, lambda index: selection.select(index, goal, budget))

    def matching(self, folders: list[Folder], words: str, limit: int) -> str:
        return self._query(folders, lambda index: selection.render(index.matching(words, limit)))

    def _query(self, folders: list[Folder], ask: Callable[[Index], str]) -> str:
        """Use the cached index, else a rebuilt one, else one in memory."""
        cache = self._root / ".rooroo" / "cache"
        if not self._in_memory:
            for rebuild in (False, True):
                with suppress(OSError, sqlite3.Error, UnicodeError), closing(_open(cache, rebuild)) as index:
                    index.update(self._root, folders)
                    return ask(index)
            self._in_memory = Index(None)
        self._in_memory.update(self._root, folders)
        return ask(self._in_memory)


def _open(cache: Path, rebuild: bool) -> Index:
    if Path(os.path.realpath(cache)) != cache:
        raise OSError("the cache folder is behind a symlink")
    if not cache.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        (cache / ".gitignore").write_text("*\n")
    if rebuild or (cache / FILE_NAME).is_symlink():
        for path in cache.glob(f"{FILE_NAME}*"):
            path.unlink()
    return Index(cache / FILE_NAME)
