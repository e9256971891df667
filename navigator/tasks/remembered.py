"""Finds what an expert has asked to keep in the memory bank."""

from itertools import pairwise

from experts.steps import Answer, Briefing, Call, Ending, Step, ToolResult
from experts.tools.memory import Remember


def remembered(steps: list[Step], undone_turns: int) -> list[Remember]:
    """What the expert asked to keep. Earlier turns count too, unless they failed, were rejected or were undone."""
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
