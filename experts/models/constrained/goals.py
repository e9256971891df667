"""Tells what kind of work a goal asks for, by its English words. A small model sorts goals worse than this."""

import re
from collections.abc import Collection

_CLAUSE_START = r"(?:^|[.,;:!?] |\b(?:and|then|please|you|let's) )"
_NEEDS_TOOLS = re.compile(
    r"(?:^|[.,;:] |\b(?:and|then|please|you) )"
    r"(?:(?:re)?(?:run|generate|build)|install|explain|tell|show|check|review|find out"
    r"|(?:describe|summari[sz]e|list)(?!.*(?:\.md|readme))) "
    r"|\b(?:delete|remove|rename|move) (?:the file )?`?[\w./-]+\.\w+|(?:n't|not) change anything|\bchange nothing",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"^(?:what|why|how|which|I wonder)\b|\?$", re.IGNORECASE)
_REQUEST = re.compile(r"\b(?:(?:can|could|would|will) (?:you|we)|mind \w+ing)\b", re.IGNORECASE)
_ORDER = re.compile(r"\b(?:fix|repair|add|make|update|set|use|remove|rename|should|must|want|need)\b", re.IGNORECASE)
_POINTS_ELSEWHERE = re.compile(
    r"\b(?:agreed|discussed|decided|chose|mentioned|promised|asked for|attached|pasted"
    r"|(?:I|we|you|they|he|she) (?:picked|sent|gave|told|emailed)|(?:sent|gave|told|emailed) (?:me|us|you)"
    r"|(?:to|at|use|with) (?:the|our|my) (?:new|right|correct|usual|latest))\b",
    re.IGNORECASE,
)
_NEW_FILE = re.compile(
    r"\b(?:write|create|make|add|start) (?:me )?an? (?:\w+ ){0,2}(?:script|file|module|program|page|test)\b",
    re.IGNORECASE,
)
_MOVES = re.compile(rf"{_CLAUSE_START}move ", re.IGNORECASE | re.MULTILINE)
_REMOVES = re.compile(
    rf"{_CLAUSE_START}(?:remove|delete|drop|take out|merge|inline|combine|clean up|rename|change the name) "
    r"|\brid of\b|\b(?:can|should) go\b",
    re.IGNORECASE | re.MULTILINE,
)
_REWORKS = re.compile(
    rf"{_CLAUSE_START}(?:replace|rewrite|translate|split|cut|shorten|tidy|sort) "
    r"|\b(?:in place of|no longer|should stop)\b",
    re.IGNORECASE | re.MULTILINE,
)
_TAKEN_OUTRIGHT = re.compile(
    r"\b(?:rename|remove|delete) (?:(?:the|unused|old|function|method|class|constant|helper) )*"
    r"`?(\w+)(?:\(\))?`?(?: function| method| class)?(?= to | in | from | and |[.,;]? *$|[.,;] )",
    re.IGNORECASE | re.MULTILINE,
)
_OF_DEFINITIONS = re.compile(
    r"\b(?:function|method|helper|class|(?:unused|dead|obsolete)\b(?! (?:import|variable|param|arg|line|comment)))",
    re.IGNORECASE,
)
_KEEPS = re.compile(r"\b(?:keep|leave|but not|except|don't|do not)\b.*?(?:[.;] |$)", re.IGNORECASE | re.MULTILINE)


def needs_tools(goal: str) -> bool:
    """Whether it takes more than writing files: a command, the removal of a file, or an answer."""
    sentences = re.split(r"(?<=[.!?])\s+", goal.strip())
    questions = [sentence for sentence in sentences if _QUESTION.search(sentence)]
    wants_a_change = _REQUEST.search(goal) or any(map(_ORDER.search, set(sentences).difference(questions)))
    return bool(_NEEDS_TOOLS.search(goal) or (questions and not wants_a_change))


def points_elsewhere(goal: str) -> bool:
    """Whether it may rest on a fact that it does not state, such as an amount that was agreed."""
    return bool(_POINTS_ELSEWHERE.search(goal))


def creates(goal: str) -> bool:
    return bool(re.search(r"\b(?:create|write|start|new|make an?)\b", goal, re.IGNORECASE))


def wants_a_new_file(goal: str) -> bool:
    return bool(_NEW_FILE.search(goal))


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
    may_be_any = _REMOVES.search(goal) and _OF_DEFINITIONS.search(goal)
    return names.intersection(re.findall(r"\w+", goal)) or (names if may_be_any else set())


def must_go(names: set[str], goal: str) -> set[str]:
    """Those of the names that it renames or removes outright."""
    if re.search(r"\b(?:alias|deprecat|old name|compatib)", goal, re.IGNORECASE):
        return set()
    return may_go(names, goal).intersection(_TAKEN_OUTRIGHT.findall(goal))
