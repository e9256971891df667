"""Tells what kind of work a goal asks for, by its English words. A small model sorts goals worse than this."""

import re
from collections.abc import Collection

_CLAUSE_START = r"(?:^|[.,;:!?] |\b(?:and|then|please|you|let's) )"
_NEEDS_TOOLS = re.compile(
    r"(?:^|[.,;:] |\b(?:and|then|please|you) )"
    r"(?:(?:re)?(?:run|generate|build)|install|explain|tell|show|check|review|find out) "
    r"|\b(?:delete|remove|rename|move) (?:the file )?`?[\w./-]+\.\w+"
    r"|(?:^|[.!] )(?:wh(?:at|y|ich|ere|en|o)|how|is|are|does|do|did|should)\b[^.!?]*(?:\.\w[^.!?]*)*\?\s*\Z",
    re.IGNORECASE,
)
_POINTS_ELSEWHERE = re.compile(
    r"\b(?:agreed|discussed|decided|chosen?|picked|mentioned|told|promised|asked for|sent|gave|attached|pasted"
    r"|(?:to|use|with) (?:the|our|my) (?:new|right|correct|usual|latest))\b",
    re.IGNORECASE,
)
_MOVES = re.compile(rf"{_CLAUSE_START}move ", re.IGNORECASE | re.MULTILINE)
_REMOVES = re.compile(
    rf"{_CLAUSE_START}(?:remove|delete|drop|take out|merge|inline|combine|clean up|rename|change the name) "
    r"|\brid of\b|\b(?:can|should) go\b",
    re.IGNORECASE | re.MULTILINE,
)
_REWORKS = re.compile(
    rf"{_CLAUSE_START}(?:replace|rewrite|translate|split|cut|shorten|tidy|sort) |in place of",
    re.IGNORECASE | re.MULTILINE,
)
_TAKEN_OUTRIGHT = re.compile(
    r"\b(?:rename|remove|delete) (?:(?:the|unused|old|function|method|class|constant|helper) )*"
    r"`?(\w+)(?:\(\))?`?(?: function| method| class)?(?= to | in | from | and |[.,;]? *$|[.,;] )",
    re.IGNORECASE | re.MULTILINE,
)
_KEEPS = re.compile(r"\b(?:keep|leave|but not|except|don't|do not)\b.*?(?:[.;] |$)", re.IGNORECASE | re.MULTILINE)


def needs_tools(goal: str) -> bool:
    """Whether it takes more than writing files: a command, the removal of a file, or an answer."""
    return bool(_NEEDS_TOOLS.search(goal))


def points_elsewhere(goal: str) -> bool:
    """Whether it may rest on a fact that it does not state, such as an amount that was agreed."""
    return bool(_POINTS_ELSEWHERE.search(goal))


def creates(goal: str) -> bool:
    return bool(re.search(r"\b(?:create|write|start|new|make an?)\b", goal, re.IGNORECASE))


def spares(path: str, goal: str) -> bool:
    name = rf"`?{re.escape(path)}`?"
    orders = rf"(?:don't|not|never|without) (?:touch|chang|edit|modify)\w* {name}|leave {name} (?:alone|as|un)"
    return bool(re.search(orders, goal, re.IGNORECASE))


def moves(goal: str) -> bool:
    return bool(_MOVES.search(goal))


def takes_away(goal: str) -> bool:
    return any(words.search(goal) for words in (_MOVES, _REMOVES, _REWORKS))


def is_about_comments(goal: str) -> bool:
    return bool(re.search(r"\b(?:comment|docstring|TODO|FIXME|typo|spell|translat)", goal, re.IGNORECASE))


def may_go(names: set[str], goal: str, elsewhere: Collection[str] | None = None) -> set[str]:
    """Which of a file's names it may lose. `elsewhere` holds those that the other files define, if that is known."""
    if elsewhere is not None and moves(goal) and not (_REMOVES.search(goal) or _REWORKS.search(goal)):
        return names.intersection(elsewhere)
    if not takes_away(goal):
        return set()
    names = names.difference(re.findall(r"\w+", " ".join(_KEEPS.findall(goal))))
    return names.intersection(re.findall(r"\w+", goal)) or (names if _REMOVES.search(goal) else set())


def must_go(names: set[str], goal: str) -> set[str]:
    """Those of the names that it renames or removes outright."""
    if re.search(r"\b(?:alias|deprecat|old name|compatib)", goal, re.IGNORECASE):
        return set()
    return may_go(names, goal).intersection(_TAKEN_OUTRIGHT.findall(goal))
