"""Patterns in gitignore syntax."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experts.errors import UserError
from experts.file_text import decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Globs = tuple[str, ...]
MOST_GROUPS = 500  # of choices in braces, counted as they multiply


def globs_in(path: Path) -> Globs:
    if not path.is_file():
        return ()
    with path.open("rb") as file:
        text = decode(file.read(1_000_000))
    if text is None:  # as when PowerShell's >> has added UTF-16 to it
        raise UserError(f"{path} is not text in one encoding, so its patterns cannot be read. Save it as UTF-8.")
    lines = text.content.splitlines()
    return tuple(line for line in lines if line.strip() and not line.startswith("#"))


def split_commas(text: str) -> list[str]:
    """The items of a list such as "*.md, *.{js,ts}". A comma inside braces separates nothing."""
    return [item.strip() for item in re.findall(r"(?:\{[^{}]*\}|[^,])+", text) if item.strip()]


def expand_braces(globs: Iterable[str]) -> Globs:
    """Gitignore syntax lacks {a,b}, so each choice becomes a pattern. Raises ValueError if there are too many."""
    pending, expanded, groups = list(globs)[::-1], [], 0
    while pending:  # the order stays, since a later `!` pattern overrides an earlier one
        glob = pending.pop()
        if not (group := re.search(r"(?<!\\)\{([^{},]*+,[^{}]*+)\}", glob)):
            expanded.append(glob)
            continue
        if (groups := groups + 1) > MOST_GROUPS:
            raise ValueError("should have fewer choices in braces")
        before, after = glob[: group.start()], glob[group.end() :]
        pending += [before + choice.strip() + after for choice in reversed(group[1].split(","))]
    return tuple(expanded)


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
