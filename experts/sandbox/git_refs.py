"""Copies a repository's refs into one file. A file for each, made anew for every command, is slow with hundreds."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PACKED = re.compile(rb"^([0-9a-f]{40,64}) (.+)$", re.MULTILINE)
_ID = re.compile(rb"[0-9a-f]{40,64}")
_IS_NO_REF = re.compile(rb"/\.|\.lock$|\s")


def copy(source: Path, target: Path, head: bytes) -> None:
    """Between two git folders. The branch that `head` names keeps its own file, since build scripts read that."""
    loose = dict(_loose(os.fsencode(source), b"refs"))  # first, as git does, in case it is packing them right now
    packed: dict[bytes, bytes] = {}
    with suppress(FileNotFoundError):
        packed = {name: key for key, name in _PACKED.findall((source / "packed-refs").read_bytes())}
    (target / "refs").mkdir()
    for name, content in loose.items():
        if _ID.fullmatch(content) and head.strip() != b"ref: " + name:
            packed[name] = content
        else:
            file = target / os.fsdecode(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content + b"\n")
    if packed:
        (target / "packed-refs").write_bytes(b"".join(b"%s %s\n" % (key, name) for name, key in packed.items()))


def _loose(git_dir: bytes, name: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each ref below this name, with its content."""
    with suppress(FileNotFoundError, PermissionError):  # another git may be deleting it
        for entry in list(os.scandir(git_dir + b"/" + name)):
            if _IS_NO_REF.search(inner := name + b"/" + entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _loose(git_dir, inner)
            elif entry.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError, PermissionError), open(entry, "rb", 0) as file:  # noqa: PTH123
                    yield inner, file.read().strip()
