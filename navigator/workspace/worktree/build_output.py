"""Finds the files in a task's work that may be a check's build output."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from navigator.workspace.git import files

_LONG_AGO = 946_684_800  # the year 2000: zip files cannot hold a date before 1980


def stamp(top: Path, paths: Iterable[str]) -> dict[str, int]:
    """Each file's modification time. Binary files are backdated first, so that `make` builds them again."""
    stamps = {}
    for path in paths:
        version = files.read(top, path)
        if version and version.mode != files.LINK:
            if not version.is_text:
                os.utime(top / path, (_LONG_AGO, _LONG_AGO))
            stamps[path] = (top / path).stat().st_mtime_ns
    return stamps


def suspects(top: Path, workspace: Path, stamps: Mapping[str, int]) -> list[list[str]]:
    """The groups of files to run the check without: those that it wrote again, then those that `make` may skip."""
    present = [path for path in stamps if files.mode_of(top / path)]
    rewritten = [path for path in present if (top / path).lstat().st_mtime_ns != stamps[path]]
    uses_make = any((workspace / name).is_file() for name in ("Makefile", "makefile", "GNUmakefile"))
    return [rewritten, present] if uses_make and present != rewritten else [rewritten]
