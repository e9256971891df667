"""Splits a task's patch by file. This needs no git, since a task that runs in place may have none."""

import codecs
import os
import re
from collections.abc import Iterator
from typing import NamedTuple


class FilePatch(NamedTuple):
    name: str  # after a rename, the new name
    header: list[str]  # git's lines about the file, such as its mode
    hunks: list[str]

    @property
    def is_binary(self) -> bool:
        return "GIT binary patch" in self.header


def files_in(patch: bytes) -> Iterator[FilePatch]:
    for section in re.split(rb"(?m)^diff --git ", patch)[1:]:
        names, _, body = section.partition(b"\n")
        if renamed := re.search(rb"(?m)^rename to (.*)", body):
            name = _unquoted(renamed[1])
        else:
            name = _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")  # a/NAME b/NAME
        lines = body.decode(errors="replace").removesuffix("\n").split("\n")
        start = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
        yield FilePatch(name, lines[:start], lines[start:])


def _unquoted(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
