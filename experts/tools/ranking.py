"""Ranks a project's files by the words that they share with a goal, for a model that cannot search by itself."""

import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from experts.permissions.path_guard import BANK, PathGuard
from experts.permissions.walk import Walk

MOST_ENTRIES = 2000  # in a larger project, a goal's words say too little
BYTES_READ = 20_000
IN_THE_NAME = 3  # a word in a file's path counts as much as this many in its text
_COMMON = set("the and for that this with from not are but its has have when should must can you all any one".split())  # noqa: SIM905


def files_about(guard: PathGuard, text: str) -> list[str]:
    """The most alike first. A word counts for more the fewer files hold it, and the shorter they are."""
    wanted, walk = _stems(text), Walk(guard, ".", limit=MOST_ENTRIES)
    files = [file for file in walk if not file.name.startswith((".", BANK)) and Path(file.path).is_file()]
    held = {}
    for name, path in [] if walk.partial else files:
        with suppress(OSError), Path(path).open("rb") as file:
            held[name] = _stems(f"{name} {file.read(BYTES_READ).decode(errors='replace')}")
    holders = Counter(stem for stems in held.values() for stem in stems & wanted)

    def score(name: str) -> float:
        weights = {stem: math.log(1 + len(held) / holders[stem]) for stem in held[name] & wanted}
        total = sum(weight * (IN_THE_NAME if stem in _stems(name) else 1) for stem, weight in weights.items())
        return total / math.log(50 + len(held[name]))

    return sorted((name for name in held if held[name] & wanted), key=score, reverse=True)


def _stems(text: str) -> set[str]:
    """Names such as pageCount and page_count fall into their words."""
    words = {word.lower() for word in re.findall(r"[A-Z]{3,}(?![a-z])|[^\W\d_][a-z]{2,}", text)}
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word) for word in words - _COMMON}
