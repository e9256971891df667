"""Reads from a transcript what the expert has said of its work, and what it has asked to remember."""

import re
from collections.abc import Iterable
from itertools import pairwise

from experts.envelope import Envelope
from experts.steps import Answer, Briefing, Call, Ending, Note, Refusal, Step, ToolResult, outcome_of, this_turn
from experts.tools.memory import Remember


def describe_work(steps: list[Step]) -> str:
    """This turn's reports of Done, in order. After a send-back, a model often reports only its last fix."""
    reports: list[str] = []
    for step in this_turn(steps):
        report = outcome_of(step)
        if isinstance(report, Envelope) and report.status == "Done" and report.message:
            reports = [earlier for earlier in reports if earlier not in report.message] + [report.message]
        elif isinstance(step, Refusal | Note) and step.cause == "unchanged-files":
            del reports[-1:]  # the model was told that its next report replaces this one
        elif isinstance(step, Answer) and step.rejects:
            reports.clear()
    return "\n\nThen:\n".join(reports)


def remembered(steps: list[Step], undone_turns: int) -> list[Remember]:
    """What it asked the bank to keep. Earlier turns count too, unless they failed, were rejected or were undone."""
    kept: list[Remember] = []
    turn_start, is_undone = 0, False
    for step, following in pairwise(steps):
        match step:
            case Briefing():
                turn_start, is_undone = len(kept), step.turn <= undone_turns
            case Call(effect="remember") if isinstance(following, ToolResult) and not (following.failed or is_undone):
                kept.append(Remember.model_validate(step.arguments))
            case Answer(rejects=True) | Ending(arguments={"status": "Failed"}):
                del kept[turn_start:]
    return kept


def without_mentions(text: str, paths: Iterable[str]) -> str:
    """The text without the sentences that name any of these files."""
    names = [rf"(?<![\w.-]){re.escape(path.rpartition('/')[2])}(?![\w-])" for path in paths]
    if not names:
        return text
    sentences = re.split(r"(?<=[.!?] )|(?<=\n)", text)
    return "".join(sentence for sentence in sentences if not re.search("|".join(names), sentence)).strip()
