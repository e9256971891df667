"""Splits a task's patch by file. This needs no git, since a task that runs in place may have none."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class FilePatch(NamedTuple):
    name: str  # after a rename, the new name
    header: list[str]  # git's lines about the file, such as its mode
    hunks: list[str]

    @property
    def is_binary(self) -> bool:
        return "GIT binary patch" in self.header

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.hunks)

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.hunks)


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


def line_counts(patch: bytes) -> dict[str, Counter[str] | None]:
    """The lines "added" to and "removed" from each file, summed if it occurs twice. None for a binary file."""
    counts: dict[str, Counter[str] | None] = {}
    for file in files_in(patch):
        lines = counts.setdefault(file.name, Counter())
        if file.is_binary:
            counts[file.name] = None
        elif lines is not None:
            lines.update(added=file.added, removed=file.removed)
    return counts


def _unquoted(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
