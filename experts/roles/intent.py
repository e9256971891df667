"""Reads what a goal asks for from its wording. Where the wording leaves doubt, no role is chosen."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

# These patterns match the output of `_words`: lower case, with a space before and after each word.
_WISH = "(i|we)( would| d)? (want|need|like)( you)? to"
_COURTESY = re.compile(f"^( (please|now|ok|also|let s|help me( to)?|(can|could|would|will) you|{_WISH}))+(?= )")
_QUESTION_WORDS = "what|which|who|where|when|why|how"
_AUXILIARIES = "is|are|was|were|has|does|should|must|can|isn|aren|doesn"
_CONJUNCTIONS = f"{_QUESTION_WORDS}|that|if|whether|because|so|while|unless|until|and"
_QUESTION = re.compile(f" ({_QUESTION_WORDS}|{_AUXILIARIES}|do (i|we|you)|explain|describe|analy[sz]e) ")
# "Debug output is too noisy" opens with a keyword, but as a noun.
_STATEMENT = re.compile(rf"( (?!({_CONJUNCTIONS}|{_AUXILIARIES}) )\S+){{1,4}} ({_AUXILIARIES}|needs|fails|failed) ")
_SUBORDINATE = re.compile(rf"(?<=\S) (?!and )({_CONJUNCTIONS}) ")


def role_for(goal: str, routes: Mapping[str, Sequence[str]]) -> str | None:
    """The only role that the goal's keywords ask for. None if there is none, or if there are several."""
    sentences = _sentences(goal)
    roles = _opened_by(sentences[0], routes)
    for role, keywords in routes.items():
        anywhere = [_words(keyword) for keyword in keywords if not _must_open(keyword)]
        if any(_in_main_clause(keyword, sentence) for keyword in anywhere for sentence in sentences):
            roles.add(role)
    if not roles:
        return None
    # "Design and build a cache" asks for two things.
    later = [sentence[joint.end() :] for sentence in sentences for joint in re.finditer(" (and|then)(?= )", sentence)]
    roles.update(*(_opened_by(clause, routes) for clause in [*sentences[1:], *later]))
    return roles.pop() if len(roles) == 1 else None


def is_question(goal: str) -> bool:
    """Whether the goal asks for an answer. "Can you add a timer?" asks for work."""
    first = _sentences(goal)[0]
    request = _COURTESY.sub("", first)
    return bool(_QUESTION.match(request)) or (request == first and goal.rstrip().endswith(("?", "？")))


def _opened_by(clause: str, routes: Mapping[str, Sequence[str]]) -> set[str]:
    """The roles with the longest `^` keyword that opens this clause."""
    request = _COURTESY.sub("", clause)
    if _STATEMENT.match(request):
        return set()
    openers = [(role, _words(word)) for role, keywords in routes.items() for word in keywords if _must_open(word)]
    found = [(role, words) for role, words in openers if request.startswith(words)]
    longest = max((words for _, words in found), key=len, default=None)
    return {role for role, words in found if words == longest}


def _in_main_clause(keyword: str, sentence: str) -> bool:
    before, found, _ = sentence.partition(keyword)
    return bool(found) and not _SUBORDINATE.search(f"{before} ")


def _must_open(keyword: str) -> bool:
    return keyword.strip().startswith("^")


def _sentences(goal: str) -> list[str]:
    opening = goal.strip()[:2000]  # what follows in a long goal is detail, such as a pasted log
    return [_words(sentence) for sentence in re.split(r"[.!?;]\s|\n\s*\n", opening)]


def _words(text: str) -> str:
    """The words with spaces around each, for whole-word search. A file name or CJK character is one word."""
    text = unicodedata.normalize("NFKC", text)
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[./][^\W\u3040-\u9fff]+)*[+#]*", text.casefold())
    return f" {' '.join(words)} "
