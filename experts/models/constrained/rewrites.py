"""Finds what a small model leaves out when it writes a file again, and puts it back where that is safe."""

import re
from difflib import SequenceMatcher
from itertools import dropwhile

DEFINES = r"\b(?:def|class|function|func|fn) "
CLAUSE_START = r"(?:^|[.,;:] |\b(?:and|then|please) )"
_DEFINITION = re.compile(
    rf"^(?:[ \t]*@.*\n){{0,9}}[ \t]*(?:(?:async|export|pub) )*{DEFINES}(\w+) ?[(:{{<]", re.MULTILINE
)
_TOP_LEVEL_NAME = re.compile(r"^(?:import |(?:export )?(?:const|let|var) |(?=\w+ ?[:=]))(\w+)", re.MULTILINE)
_TAKING_AWAY = re.compile(
    rf"{CLAUSE_START}(?:(?:re)?move|delete|rename|replace|merge|inline|combine|rewrite|translate|drop|split|cut|shorten"
    r"|tidy|clean up|sort|take out|change the name) |\b(?:rid|in place) of\b",
    re.IGNORECASE | re.MULTILINE,
)


def defined_names(text: str) -> list[str]:
    return _DEFINITION.findall(text)


def with_definitions(old: str, new: str, goal: str) -> str:
    """Puts back each function, class and method that the goal does not remove."""
    old_parts, parts = _parts(old), _parts(new)
    may_go = _may_go(set(defined_names(old)), goal)
    dropped = [key for key in old_parts if key and key not in parts and may_go.isdisjoint(key)]
    is_stray_method = len(parts) > 1 and list(parts)[1][0] == "" and len(list(old_parts)[-1]) == 1
    if not dropped or len(parts) == 1 or is_stray_method:
        return new
    if not may_go and old_parts.keys() & parts.keys() == {()}:  # the model wrote only the addition
        old_lines = set(old.split("\n"))
        return _joined([old, "\n".join(dropwhile(lambda line: line in old_lines, new.split("\n")))])
    order, place = list(parts), 0
    for key in old_parts:
        if key in dropped:
            order.insert(place, key)
        if key in order:
            place = order.index(key) + 1
    return _joined([parts.get(key, "") if parts.get(key, "").strip() else old_parts.get(key, "") for key in order])


def with_lines(old: str, new: str, goal: str) -> str:
    """Puts back lines that are gone with nothing in their place, except statements inside a function."""
    if _TAKING_AWAY.search(goal) or not new.strip():
        return new
    before, after, is_code = old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n"), bool(defined_names(old))
    for change, start, end, place, _ in reversed(SequenceMatcher(None, before, after, autojunk=False).get_opcodes()):
        gone = list(filter(str.strip, before[start:end]))
        if change != "delete" or not set(gone).isdisjoint(after):
            continue
        are_comments = all(line.lstrip().startswith(("#", "//", '"""')) for line in gone)
        if not is_code or are_comments or not gone[0][0].isspace():
            after[place:place] = before[start:end]
    return "\n".join(after) + "\n"


def loses_too_much(old: str, new: str, goal: str) -> bool:
    """Whether a name is gone that the goal does not remove or, in a text with no names, most of the lines."""
    names, kept = ({*defined_names(text), *_TOP_LEVEL_NAME.findall(text)} for text in (old, new))
    if names - kept - _may_go(names, goal):
        return True
    if names & kept or not names.isdisjoint(re.findall(r"\w+", goal)):
        return False
    lines = set(filter(str.strip, old.split("\n")))
    return len(lines.intersection(new.split("\n"))) < len(lines) / 2


def _may_go(names: set[str], goal: str) -> set[str]:
    """If the goal takes something away: the names that it mentions, or else any."""
    return (names.intersection(re.findall(r"\w+", goal)) or names) if _TAKING_AWAY.search(goal) else set()


def _parts(text: str) -> dict[tuple[str, ...], str]:
    """Each definition with all that follows it up to the next, by its class and name. What precedes them has no key."""
    found = list(_DEFINITION.finditer(text))
    ends = [*(definition.start() for definition in found), len(text)]
    parts: dict[tuple[str, ...], str] = {(): text[: ends[0]]}
    outer, key = "", tuple[str, ...]()
    for definition, end in zip(found, ends[1:], strict=True):
        is_inner = definition[0][0].isspace()
        outer = outer if is_inner else definition[1]
        own_key = (outer, definition[1]) if is_inner else (outer,)
        key = key if own_key in parts else own_key  # a name that is defined again stays with the part before it
        parts[key] = parts.get(key, "") + text[definition.start() : end]
    return parts


def _joined(parts: list[str]) -> str:
    text = ""
    for part in parts:
        if text and not text.endswith(("\n\n", ":\n", "{\n")):
            text = text.rstrip() + ("\n\n" if part[:1].isspace() else "\n\n\n")
        text += part
    return text.rstrip() + "\n"
