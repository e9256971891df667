"""Patterns in gitignore syntax."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experts.file_text import decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Globs = tuple[str, ...]


def globs_in(path: Path) -> Globs:
    if not path.is_file():
        return ()
    with path.open("rb") as file:
        text = decode(file.read(1_000_000))
    lines = text.content.splitlines() if text else []
    return tuple(line for line in lines if line.strip() and not line.startswith("#"))


def verdict(globs: Globs, name: str) -> bool | None:
    """True for a match, False if the last match is a `!` pattern, else None. End a folder's name with a slash."""
    return _compiled(globs, False).check_file(name).include if globs else None


def matches(globs: Globs, name: str) -> bool:
    """Also matches in another case or Unicode form, which some file systems treat as the same name."""
    return bool(globs) and (bool(verdict(globs, name)) or _compiled(globs, True).match_file(fold(name)))


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


@lru_cache(maxsize=256)
def _compiled(globs: Globs, folded: bool) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    usable: list[Any] = []
    for glob in map(fold, globs) if folded else globs:
        with suppress(ValueError, re.error):  # git skips a malformed pattern too
            usable += GitIgnoreSpec.from_lines([glob]).patterns
    return GitIgnoreSpec(usable)
