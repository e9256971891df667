"""Tells what a command made on the side from the task's work."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from experts.sandbox.untracked import is_environment
from experts.secrets import is_secret_file
from navigator.workspace.git import files

HUGE_MEGABYTES = 10  # a new file above this lands only if the report names it
_PROGRAM_HEADERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\x00")


def among(top: Path, new: Iterable[str], meant: Collection[str]) -> dict[str, str]:
    """The new files that nobody means to keep, each with the path to report: its own, or its environment's."""

    @cache
    def is_installed(folder: str) -> bool:
        return is_environment(top / folder)

    found = {}
    for path in new:
        folders = files.folders_above(path)
        environment = next(filter(is_installed, folders), None)
        if path in meant or (environment in meant if environment else any(folder in meant for folder in folders)):
            continue
        if environment:
            found[path] = f"{environment}/"
        elif is_secret_file(path.rpartition("/")[2]) or _is_program_or_huge(top / path):
            found[path] = path
    return found


def too_large(top: Path, paths: Iterable[str]) -> dict[str, str]:
    large = (path for path in paths if _size(top / path) > files.MOST_MEGABYTES * 1_000_000)
    why = f"it is larger than {files.MOST_MEGABYTES} MB, so split it or add a script that makes it"
    return dict.fromkeys(large, why)


def _is_program_or_huge(file: Path) -> bool:
    if not (size := _size(file)):
        return False
    with file.open("rb") as opened:
        return size > HUGE_MEGABYTES * 1_000_000 or opened.read(4) in _PROGRAM_HEADERS


def _size(file: Path) -> int:
    return file.stat().st_size if files.mode_of(file) in (files.PLAIN, files.EXECUTABLE) else 0
