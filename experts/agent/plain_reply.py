"""Finds the report in a reply that called no tool.

Missing one costs a single model call. Accepting a quotation lands unfinished work, so any doubt means no.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from experts.envelope import OUTCOMES, Envelope, Outcome, objects_in, placed_objects
from experts.errors import Mistake
from experts.models.protocol import Json, storable
from experts.tools.tool import parse

LONGEST_SIGN_OFF = 80

_OFFERS = re.compile(r"\b(?:report|envelope|summary|done|finished|completed?|plan|triage|decision)\b", re.IGNORECASE)
_FINISHED = re.compile(
    r"\b(?:\w+[^\We]ed|wrote|written|made|built|pass|passes|works|ready|all set|here|success\w*)\b", re.IGNORECASE
)
_UNFINISHED = re.compile(
    r"\b(?:not|cannot|unable|yet|until|once|when|if(?! you)|after|afterwards?|before|later|first|half\w*|part\w*|left"
    r"|still|missing|remain\w*|to ?do|will|would|should|must|need to|going to|about to|next|then|example|draft"
    r"|template|expected|let me(?! know))\b|n['’]t\b|['’]ll\b|\?",
    re.IGNORECASE,
)
_QUOTES = re.compile(
    r"\b(?:print|output|return|respon|repl[iy]|emit|logs?\b|logged|show|say|said|gave|give|contain|hold|format|what\b)",
    re.IGNORECASE,
)


def offered_outcome(text: str, finishes: Iterable[str], tool_output: Iterable[str]) -> tuple[str, Outcome] | None:
    """The finishing tool and the outcome that the reply offers as its own, if there is one."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    found = []
    for start, end, value in placed_objects(text):
        if storable(value) != value:
            continue
        for name in finishes:
            with suppress(Mistake):
                found.append((name, parse(OUTCOMES[name], value), value, start, end))
    # Envelopes that disagree, such as a quoted example beside the real one, are not guessed between.
    if len({(name, getattr(outcome, "status", None)) for name, outcome, *_ in found}) != 1:
        return None
    name, outcome, value, start, end = found[-1]
    if any(value in objects_in(output) for output in tool_output):
        return None
    before, after = _without_fence(text[:start], text[end:])
    is_alone = not (before + after).strip()
    return (name, outcome) if is_alone or _is_offered(outcome, value, before, after) else None


def _without_fence(before: str, after: str) -> tuple[str, str]:
    """The text around the object, less a code fence that holds nothing else."""
    head, fence, language = before.rpartition("```")
    if fence and language.strip().lower() in ("", "json") and after.lstrip().startswith("```"):
        return f"{head}\n", "\n" + after.lstrip().removeprefix("```")
    return before, after


def _is_offered(outcome: Outcome, value: Json, before: str, after: str) -> bool:
    same_line = before.rpartition("\n")[2].strip()
    lead_in = before.rstrip().rpartition("\n")[2]
    is_in_a_sentence = same_line[-1:] not in ("", ".", "!", ":") or after.partition("\n")[0].strip()
    is_in_a_listing = before.count("```") % 2 == 1 or same_line.startswith(">")
    if is_in_a_sentence or is_in_a_listing or not value.keys() <= type(outcome).model_fields.keys():
        return False
    if len(after.strip()) > LONGEST_SIGN_OFF or _QUOTES.search(f"{lead_in} {after}"):
        return False
    if lead_in.endswith(":") and not _OFFERS.search(lead_in):
        return False
    if not isinstance(outcome, Envelope) or outcome.status != "Done":
        return True
    prose = before + after
    return bool(_OFFERS.search(prose) or _FINISHED.search(prose)) and not _UNFINISHED.search(prose)
