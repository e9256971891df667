"""Finds what is wrong with a draft without running it. A project's checks may never reach the faulty line."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from experts.models.constrained import goals, python_names
from experts.models.constrained.chat import prompt
from experts.models.constrained.rewrites import defined_names, names_in

_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}
_IMPORT = re.compile(r"^import (\w+)", re.MULTILINE)
_FROM_IMPORT = re.compile(r"^from \S+ import (.*)", re.MULTILINE)
_LITERAL = re.compile(r"\"([^\"\n]*)\"|'([^'\n]*)'|\b(\d+)")


def damage(path: str, old: str, new: str, goal: str, elsewhere: set[str]) -> str | None:
    """Why this text must not be written: it does not parse, or has lost a name or, with no names, most of its words."""
    if not new.strip():
        return prompt("no text", path=path)
    if (error := _parse_error(path, new)) and not (old and _parse_error(path, old)):
        return prompt("does not parse", path=path, error=error)
    names, kept = names_in(old), names_in(new)
    lost = names - kept - goals.may_go(names, goal, elsewhere)
    if not goals.takes_away(goal):
        lost |= set(_IMPORT.findall(old)) - _words(f"{new} {goal}")
    elif names.isdisjoint(_words(goal)):  # it may describe a variable or a setting in other words
        lost.intersection_update(defined_names(old))
    if lost:
        return prompt("lost", path=path, what=", ".join(sorted(lost)))
    if names & kept or not names.isdisjoint(_words(goal)):
        return None
    is_kept = len(_words(old) & _words(new)) >= len(_words(old)) / 2
    return None if is_kept else prompt("lost", path=path, what="most of its text")


def loose_ends(old: Mapping[str, str], new: Mapping[str, str], goal: str) -> dict[str, str]:
    """By file: it uses a name that nothing defines any more, or still defines one that was to move or go."""
    before, after = ({name for text in texts.values() for name in defined_names(text)} for texts in (old, new))
    arrived = {name for path in new for name in names_in(new[path]) - names_in(old.get(path, ""))}
    owners = "|".join(["self", *(re.escape(PurePosixPath(path).stem) for path in new)])
    used = rf"(?:(?<![\w.])|\b(?:{owners})\.)(\w+)\("
    named, faults = [path for path in new if path in goal] or list(new), {}
    for path, text in new.items():
        missing = (before - after) & {*re.findall(used, text), *_words(" ".join(_FROM_IMPORT.findall(text)))}
        if path.endswith(".py"):
            missing |= python_names.undefined(text) - python_names.undefined(old.get(path, ""))
        twice = arrived.intersection(defined_names(text), defined_names(old.get(path, "")))
        staying = goals.must_go(names_in(text) & names_in(old.get(path, "")), goal)
        if missing:
            faults[path] = prompt("undefined", path=path, names=", ".join(sorted(missing)))
        elif twice and goals.moves(goal):
            faults[path] = prompt("not moved", path=path, names=", ".join(sorted(twice)))
        elif staying and path in named:
            faults[path] = prompt("still there", path=path, names=", ".join(sorted(staying)))
    return faults


def is_a_guess(path: str, new: str, old: Mapping[str, str], goal: str) -> bool:
    """Whether it brings a word from nowhere (in code: a number or string), or only drops some that the goal lacks."""
    before, after = _words(old.get(path, "")), _words(new)
    if after < before:
        return (before - after).isdisjoint(_words(goal))
    is_code, known = path.endswith(".py") or defined_names(new), " ".join([goal, *old.values()]).lower()
    facts = map("".join, _LITERAL.findall(new)) if is_code else re.findall(r"\w(?:[\w.@/-]*\w)?", new)
    return not all(re.search(rf"(?<!\w){re.escape(fact.lower())}(?!\w)", known) for fact in facts if _words(fact))


def _parse_error(path: str, text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            _PARSERS.get(PurePosixPath(path).suffix, str)(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
