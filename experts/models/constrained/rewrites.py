"""Finds what a small model leaves out when it writes a file again, and puts it back where that is safe."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from itertools import dropwhile

from experts.models.constrained import goals

SAME_LINE = 0.5  # the share of its characters that a changed line keeps
DEFINES = r"\b(?:def|class|function|func|fn) "
_DEFINITION = re.compile(
    rf"^(?:[ \t]*@.*\n){{0,9}}[ \t]*(?:(?:async|export|pub) )*{DEFINES}(\w+) ?[(:{{<]", re.MULTILINE
)
_TOP_LEVEL_NAME = re.compile(r"^(?:(?:export )?(?:const|let|var) |(?=\w+ ?[:=]))(\w+)", re.MULTILINE)
_PLACEHOLDER = re.compile(r"^(?:#|//) ?\.\.\..*\n", re.MULTILINE)  # as in "# ... the rest is unchanged"
_COMMENT_MARKS = {"#": ".py .sh .rb .yaml .yml .toml .env", "[#;]": ".ini .cfg", "//": ".js .ts .go .rs .c .java"}


def defined_names(text: str) -> list[str]:
    return _DEFINITION.findall(text)


def names_in(text: str) -> set[str]:
    """Its definitions and top-level variables."""
    return {*defined_names(text), *_TOP_LEVEL_NAME.findall(text)}


def restored(path: str, old: str, new: str, goal: str, elsewhere: Collection[str]) -> str:
    new = _PLACEHOLDER.sub(lambda line: line[0] if line[0] in old else "", new)
    new = _with_lines(old, with_definitions(old, new, goal, elsewhere), goal)
    marks = [mark for mark, suffixes in _COMMENT_MARKS.items() if path.endswith(tuple(suffixes.split()))]
    return _with_comments(old, new, marks[0]) if marks and not goals.is_about_comments(goal) else new


def with_definitions(old: str, new: str, goal: str, elsewhere: Collection[str] | None = None) -> str:
    """Puts back each function, class and method that the goal does not remove."""
    old_parts, parts = _parts(old), _parts(new)
    may_go = goals.may_go(set(defined_names(old)), goal, elsewhere)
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


def _with_lines(old: str, new: str, goal: str) -> str:
    """Puts back lines that are gone with nothing in their place, except statements inside a function."""
    if goals.takes_away(goal) or not new.strip():
        return new
    before, after, is_code = old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n"), bool(defined_names(old))
    meant = set(re.findall(r"\b[A-Z]\w{2,}|\w+_\w+", goal)) - set(re.findall(r"\w+", new))
    for change, start, end, place, _ in reversed(SequenceMatcher(None, before, after, autojunk=False).get_opcodes()):
        gone = list(filter(str.strip, before[start:end]))
        if change != "delete" or not set(gone).isdisjoint(after):
            continue
        if len(gone) == 1 and not is_code and meant.intersection(re.findall(r"\w+", gone[0])):  # such as a table's row
            continue
        are_comments = all(line.lstrip().startswith(("#", "//", '"""')) for line in gone)
        if not is_code or are_comments or not gone[0][0].isspace():
            after[place:place] = before[start:end]
    return "\n".join(after) + "\n"


def _with_comments(old: str, new: str, mark: str) -> str:
    """Puts back each comment whose line is still there, changed or not, unless it has a new comment."""
    before, after = old.split("\n"), new.split("\n")
    ends_in_one, is_one = re.compile(rf"(.*\S) +{mark} "), re.compile(rf'\s*(?:{mark}(.*)|""".+"""$)')
    commented = {code[1]: line for line in before if line not in after and (code := ends_in_one.match(line))}
    after = [commented.get(line, line) for line in after]
    places = {number: place for number, place in _places(before, after).items() if not is_one.match(before[number])}
    for number in reversed(range(len(before) - 1)):
        comment, place = is_one.match(before[number]), places.get(number + 1)
        if place is None or not comment or not after[place].strip():
            continue
        above, kept = after[place - 1] if place else "", {line.strip() for line in after if line.strip()}
        is_replaced = (is_one.match(above) or above.endswith('"""')) and above not in before
        is_uncommented = (comment[1] or "").strip() in kept
        if not (comment[0].strip() in kept or is_replaced or is_uncommented):
            after.insert(place, re.split(r"\S", after[place])[0] + comment[0].strip())
            places[number] = place
    return "\n".join(after)


def _places(before: list[str], after: list[str]) -> dict[int, int]:
    """Where each old line is among the new ones, or the line that it has become."""
    places = {}
    for _, start, end, first, last in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for number in range(start, end):
            likeness = {
                place: SequenceMatcher(None, before[number].strip(), after[place].strip()).ratio()
                for place in range(first, last)
            }
            if likeness and max(likeness.values()) >= SAME_LINE:
                first = places[number] = max(likeness, key=likeness.__getitem__)
    return places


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
