"""Gathers a repository's refs in one file. A file for each, written for every command, is slow with hundreds."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from experts.sandbox.folder_content import Content, File, put

_PACKED = re.compile(rb"^([0-9a-f]{40,64}) (.+)$", re.MULTILINE)
_ID = re.compile(rb"[0-9a-f]{40,64}")
_IS_NO_REF = re.compile(rb"/\.|\.lock$|\s")


def packed(git_dir: Path, head: bytes) -> Content:
    """For a new git folder. The branch that `head` names keeps its own file, since build scripts read that."""
    loose = dict(_loose(os.fsencode(git_dir), b"refs"))  # first, as git does, in case it is packing them right now
    ids: dict[bytes, bytes] = {}
    with suppress(FileNotFoundError):
        ids = {name: key for key, name in _PACKED.findall((git_dir / "packed-refs").read_bytes())}
    content: Content = {"refs": {}}
    for name, value in loose.items():
        if _ID.fullmatch(value) and head.strip() != b"ref: " + name:
            ids[name] = value
        else:
            put(content, os.fsdecode(name), File(value + b"\n"))
    if ids:
        content["packed-refs"] = File(b"".join(b"%s %s\n" % (key, name) for name, key in ids.items()))
    return content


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
