"""Turns what the user typed into the request for a run."""

import asyncio
import sys

from navigator.cli.display.output import label, note, with_labels
from navigator.cli.options import Invocation
from navigator.engine.context import RunRequest
from navigator.tasks import conversation, goals
from navigator.tasks.board import Board
from navigator.tasks.commands import Cancel, Revise, Run, Tell
from navigator.tasks.view import View


def goal_request(
    call: Invocation,
    goal: str,
    expert: str | None = None,
    *,
    plan: bool = False,
    pipeline: str | None = None,
    queue_only: bool = False,
    follows: bool = False,
) -> RunRequest:
    """With `follows`, the goal is told of the recent ones."""
    board = call.board() if follows else Board(call.root)
    run = Run.model_construct(goal=goal, expert=expert, plan=plan, follows=follows)
    return RunRequest([goals.new(board, call.config.settings, run, pipeline)], queue_only=queue_only)


def continuing_request(call: Invocation, goal: str, expert: str | None, *, plan: bool, queue_only: bool) -> RunRequest:
    """For --continue. After Ctrl-C, the text corrects the interrupted task, unless a flag asks for a new one."""
    may_correct = not (expert or plan or queue_only) and View.of(call.layout, whole=False).stop[0] == 130
    correction = correction_request(call, goal) if may_correct else None
    return correction or goal_request(call, goal, expert, plan=plan, queue_only=queue_only, follows=True)


def correction_request(call: Invocation, text: str) -> RunRequest | None:
    """Give the text to the most recent goal's interrupted tasks, and continue that goal. None if there are none."""
    board = call.board()
    tasks = conversation.interrupted(board)
    if not tasks:
        return None
    for task in tasks:
        asyncio.run(call.send(Tell(id=task.id, text=text)))
        note(f"That goes to {label(task.id)}, which was interrupted.")
    return RunRequest([conversation.recent_goals(board)[-1].entry])


def revision_request(
    call: Invocation, task_id: str, text: str, expert: str | None, plan: bool, queue_only: bool
) -> RunRequest:
    board, revise = call.board(), Revise(id=task_id, text=text, expert=expert, plan=plan)
    entry = asyncio.run(goals.revision(board, call.config.settings, revise))
    if replaced := goals.replaced_by(board, revise):
        ended = asyncio.run(call.send(Cancel(id=replaced[0].id))).tasks
        note(with_labels(goals.replaced(ended), sys.stdout))
        entry = asyncio.run(goals.revision(board.load(), call.config.settings, revise))  # it says what was cancelled
    return RunRequest([entry], queue_only=queue_only)


def brainstorm_request(call: Invocation, topic: str) -> RunRequest:
    return goal_request(call, topic, call.team.brainstorm, follows=call.at_prompt)
