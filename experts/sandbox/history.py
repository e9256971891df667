"""Keeps the content of hidden files out of the history that commands read.

Where a hidden file was ever committed, commands get a copy of the repository's objects from rooroo's cache, in which
a short notice stands in for each version of the file. Commits and trees keep their ids. The copy holds only what
refs and reflogs reach, so it also keeps an author and its examiner from each other's files.
"""

import hashlib
import json
import os
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from experts import disk
from experts.environment import git_env
from experts.errors import UserError
from experts.folders import private_folder, user_folder
from experts.permissions.credentials import is_credential
from experts.permissions.path_guard import PathGuard
from experts.sandbox import copies, hidden

_NOTICE = b"rooroo hides this file.\n"
_WORTH_RECORDING = 5000  # objects
_WORTH_NEW_TIPS = 200  # objects that the known tips do not reach
_LIST_OBJECTS = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing")


class History:
    """What earlier runs have read of a long history is not read again. Blocks."""

    def __init__(self, guard: PathGuard, top: Path, git_dir: Path, secret_files: list[Path]) -> None:
        self._guard, self._git_dir = guard, git_dir
        self._read_at = self._times()
        self._prefix = "" if guard.home == top or top not in guard.home.parents else f"{guard.home.relative_to(top)}/"
        self._folder = user_folder("cache").resolve() / "history" / _digest(os.fspath(git_dir), self._prefix)
        self._tips = sorted({*_lines(git_dir, "rev-list", "--no-walk", "--all", "--reflog", "--ignore-missing")})
        self._tips += _lines(git_dir, "rev-parse", "--tags")
        self.tracked: set[str] = set()  # the hidden files in the index
        self._suspects: dict[str, str] = {}  # by id, the path of each blob that may be a hidden file's
        self._read_history()
        self._blobs = self._hidden_blobs(secret_files)
        # None if the real objects may be read.
        self.store = self._make_store(git_dir) if self._blobs or guard.access.is_examined else None

    def is_outdated(self, secret_files: list[Path]) -> bool:
        """The user may change the rules during a run, or commit a hidden file. With a store, `top_up` finds that."""
        times = self._times()
        if times[0] != self._read_at[0]:
            return True
        if self.store and not self.store.is_dir():  # the cache was emptied, or a newer store has replaced it
            return True
        if self.store or times == self._read_at:
            return False
        # Every landing changes the index, so read only the commits that are new.
        count = self._note_suspects(_list_objects(self._git_dir, [], self._tips, "--all", "--reflog"))
        if count > _WORTH_NEW_TIPS or self._hidden_blobs(secret_files):
            return True
        self._read_at = times
        return False

    def is_hidden(self, name: str) -> bool:
        """Whether commands cannot read the file at this path from the top of the repository."""
        parts = name.split("/")
        if not hidden.DEPENDENCIES.isdisjoint(parts) or name == f"{self._prefix}.rooignore":
            return False
        return hidden.is_hidden(self._guard, self._prefix, name, False)

    def top_up(self, git_dir: Path, objects: Path) -> None:
        """Add to `objects` what the store lacks of this git folder's commits and index."""
        listing = dict(_list_objects(git_dir, [], self._tips, "--all", "--indexed-objects"))
        lacking = _of_type("missing", git_dir, listing, objects)
        hidden_since = _of_type(
            "blob", git_dir, [key for key in lacking if listing[key] and self.is_hidden(listing[key])]
        )
        self._copy(git_dir, objects, lacking, self._blobs | hidden_since)

    def _times(self) -> list[int | None]:
        return [
            file.stat().st_mtime_ns if file.exists() else None
            for file in (self._guard.home / ".rooignore", self._git_dir / "index")
        ]

    def _read_history(self) -> None:
        ignore_file = self._guard.home / ".rooignore"
        rules = os.fsdecode(ignore_file.read_bytes()) if ignore_file.is_file() else ""
        record = self._folder / f"{_digest(rules)}.json"
        tips, self._suspects = _read(record) or ([], {})
        if (
            tips != self._tips
            and self._note_suspects(_list_objects(self._git_dir, self._tips, tips)) > _WORTH_RECORDING
        ):
            private_folder("cache")
            self._folder.mkdir(parents=True, exist_ok=True)
            disk.replace(record, json.dumps([self._tips, self._suspects]).encode())

    def _note_suspects(self, listing: Iterable[tuple[str, str]]) -> int:
        """Returns the length of the listing."""
        count, named = 0, {}
        # Whether a credential is hidden changes when it is tracked or deleted, so that is decided in each run.
        is_suspect = cache(lambda name: name and (is_credential(name) or self.is_hidden(name)))
        for key, name in listing:
            count += 1
            if is_suspect(name):
                named[key] = name
        self._suspects |= {key: named[key] for key in _of_type("blob", self._git_dir, named)}
        return count

    def _hidden_blobs(self, secret_files: list[Path]) -> set[str]:
        git_dir, ignore_file = self._git_dir, self._guard.home / ".rooignore"
        blobs = {key for key, name in self._suspects.items() if self.is_hidden(name)}
        # A file that was staged once is among the objects, though no commit names it.
        paths = [os.fspath(file) for file in secret_files if os.access(file, os.R_OK) and file.is_file()]
        if paths := [path for path in paths if "\n" not in path]:
            staged = _lines(git_dir, "hash-object", "--no-filters", "--stdin-paths", feed=paths)
            blobs |= _of_type("blob", git_dir, staged)
        if not blobs and not ignore_file.is_file():
            return blobs
        entries = [entry.split(None, 3) for entry in items(git_dir, "ls-files", "-z", "--stage")]
        tracked = {name: key for mode, key, _, name in entries if mode != "160000"}
        self.tracked = set(filter(self.is_hidden, tracked))
        empty = {hashlib.new(kind, b"blob 0\0").hexdigest() for kind in ("sha1", "sha256")}
        public = {key for name, key in tracked.items() if name not in self.tracked} | empty
        return (blobs | {tracked[name] for name in self.tracked}) - public

    def _make_store(self, git_dir: Path) -> Path:
        private_folder("cache")
        store = self._folder / _digest(*sorted(self._blobs))
        for older in self._folder.glob("*/"):
            if older != store and older.is_dir():
                copies.remove(older)
        (store / "objects").mkdir(parents=True, exist_ok=True)
        tips = _read(store / "tips.json") or []
        if tips != self._tips:
            self._copy(git_dir, store / "objects", dict(_list_objects(git_dir, self._tips, tips)), self._blobs)
            disk.replace(store / "tips.json", json.dumps(self._tips).encode())
        return store / "objects"

    def _copy(self, git_dir: Path, objects: Path, listing: Iterable[str], left_out: set[str]) -> None:
        lacking = _of_type("missing", git_dir, listing, objects)
        for key in lacking & left_out:
            (objects / key[:2]).mkdir(exist_ok=True)
            (objects / key[:2] / key[2:]).write_bytes(zlib.compress(b"blob %d\0" % len(_NOTICE) + _NOTICE))
        if wanted := [key for key in listing if key in lacking and key not in left_out]:
            # git would write the pack among the user's objects first, so it goes through a file of our own.
            (objects / "pack").mkdir(exist_ok=True)
            pack = objects / "pack" / f"pack-{_digest(*wanted)}.pack"
            with pack.open("wb") as file:
                _git(git_dir, "pack-objects", "-q", "--window=0", "--stdout", feed=wanted, stdout=file.fileno())
            _git(git_dir, "index-pack", os.fspath(pack))


def items(git_dir: Path, *arguments: str, feed: bytes = b"") -> list[str]:
    """The NUL-separated items that git prints."""
    return [item for item in _git(git_dir, *arguments, feed=feed).split("\0") if item]


def _list_objects(git_dir: Path, tips: list[str], known: list[str], *options: str) -> Iterator[tuple[str, str]]:
    """Each object's id and path, for those that the known commits do not reach."""
    with tempfile.TemporaryFile() as listing:  # there may be millions
        feed = [*tips, *(f"^{tip}" for tip in known)]
        _git(git_dir, *_LIST_OBJECTS, *options, "--stdin", feed=feed, stdout=listing.fileno())
        listing.seek(0)
        yield from (os.fsdecode(line[:-1]).partition(" ")[::2] for line in listing)


def _of_type(kind: str, git_dir: Path, keys: Iterable[str], objects: Path | None = None) -> set[str]:
    if not (keys := list(keys)):
        return set()
    lines = _git(git_dir, "cat-file", "--batch-check", "--buffer", feed=keys, objects=objects).splitlines()
    return {words[0] for words in map(str.split, lines) if words[1] == kind}


def _lines(git_dir: Path, *arguments: str, feed: list[str] | bytes = b"") -> list[str]:
    return [line for line in _git(git_dir, *arguments, feed=feed).split("\n") if line]


def _git(
    git_dir: Path,
    *arguments: str,
    feed: list[str] | bytes = b"",
    objects: Path | None = None,
    stdout: int = subprocess.PIPE,
) -> str:
    env = git_env() | {"GIT_DIR": os.fspath(git_dir), "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    env |= {"GIT_OBJECT_DIRECTORY": os.fspath(objects)} if objects else {}
    data = feed if isinstance(feed, bytes) else os.fsencode("".join(f"{line}\n" for line in feed))
    argv = ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments]
    ran = subprocess.run(argv, cwd="/", env=env, input=data, stdout=stdout, stderr=subprocess.PIPE)
    if ran.returncode:
        raise UserError(f"git {arguments[0]} failed in {git_dir}: {os.fsdecode(ran.stderr).strip()}")
    return os.fsdecode(ran.stdout or b"")


def _read(file: Path) -> Any:
    with suppress(FileNotFoundError, ValueError):
        return json.loads(file.read_bytes())
    return None


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:16]
