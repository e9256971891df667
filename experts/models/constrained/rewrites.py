"""Puts back what a small model leaves out when it writes a file again."""

import re
from difflib import SequenceMatcher

DEFINES = r"\b(?:def|class|function|func|fn) "
_DEFINITION = re.compile(rf"^(?:[ \t]*@.*\n)*[ \t]*(?:(?:async|export|pub) )*{DEFINES}(\w+) ?[(:{{<]", re.MULTILINE)
_COMMENT_OR_BLANK = re.compile(r'\s*(?:(?:#|//).*|""".*""")?\s*')
_TAKING_AWAY = re.compile(
    r"\b(?:(?:re)?mov|delet|renam|replac|merg|inlin|combin|rewrit|translat)(?:e|es|ing)\b"
    r"|\b(?:drop|split|cut|shorten|tidy|clean up|sort|rid of|in place of)\b",
    re.IGNORECASE,
)


def defined_names(text: str) -> list[str]:
    return _DEFINITION.findall(text)


def with_dropped_parts(old: str, new: str, goal: str) -> str:
    new = with_definitions(old, new, goal)
    return new if _TAKING_AWAY.search(goal) else _with_lines(old, new)


def is_another_text(old: str, new: str, goal: str) -> bool:
    """Whether prose or data has lost most of its lines, although the goal takes nothing away."""
    lines, kept = list(filter(str.strip, old.splitlines())), set(new.splitlines())
    if len(lines) < 3 or defined_names(old) or _TAKING_AWAY.search(goal):
        return False
    return sum(line in kept for line in lines) < len(lines) / 2


def _with_lines(old: str, new: str) -> str:
    """Puts back lines that are gone with nothing in their place. In code, only comments."""
    before, after, is_code = old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n"), bool(defined_names(old))
    for change, start, end, place, _ in reversed(SequenceMatcher(None, before, after, autojunk=False).get_opcodes()):
        gone = before[start:end]
        is_moved = any(line.strip() and line in after for line in gone)
        if change == "delete" and not is_moved and (not is_code or all(map(_COMMENT_OR_BLANK.fullmatch, gone))):
            after[place:place] = gone
    return "\n".join(after) + "\n" if new.strip() else new


def with_definitions(old: str, new: str, goal: str) -> str:
    """Puts back each function, class and method that the goal does not remove."""
    old_head, *old_parts = _parts(old)
    head, *parts = _parts(new)
    may_go = set(defined_names(new))
    if _TAKING_AWAY.search(goal):
        may_go |= set(defined_names(old)).intersection(re.findall(r"\w+", goal)) or set(defined_names(old))
    if not parts or may_go.issuperset(defined_names(old)):
        return new
    place = 0
    for part in old_parts:
        name, names = defined_names(part)[0], [defined_names(kept)[0] for kept in parts]
        if name in names[place:]:
            place = names.index(name, place) + 1
        elif name not in may_go:
            parts.insert(place, part)
            place += 1
    return _joined([head if head.strip() else old_head, *parts])


def _parts(text: str) -> list[str]:
    """What precedes the first definition, and then each definition with all that follows it up to the next."""
    starts = [found.start() for found in _DEFINITION.finditer(text)]
    return [text[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]


def _joined(parts: list[str]) -> str:
    text = ""
    for part in parts:
        is_indented = part.startswith((" ", "\t"))
        if text and not text.endswith(("\n\n", ":\n", "{\n")):
            text = text.rstrip() + ("\n\n" if is_indented else "\n\n\n")
        text += part
    return text.rstrip() + "\n"
