"""Runs a model's turn with the expert that suits the model."""

from collections.abc import Callable

from experts.agent.expert import Equipment
from experts.agent.loop import Loop
from experts.assignment import Assignment
from experts.envelope import Outcome
from experts.models.tool_calls import NoToolCalls
from experts.steps import Step


async def work(
    assignment: Assignment,
    equipment: Equipment,
    record: Callable[[Step], None],
    on_text: Callable[[str], None] | None = None,
    inbox: Callable[[], list[Step]] | None = None,
) -> Outcome:
    loop = Loop(assignment, equipment, record, on_text, inbox or list)
    try:
        return await loop.work()
    except NoToolCalls:  # at the first request, or when a small fallback model takes over
        rest = assignment.model_copy(update={"steps": loop.conversation.steps})
    from experts.constrained.expert import ConstrainedExpert

    return await ConstrainedExpert(rest, equipment, record, on_text, inbox or list).work()
