"""All that is known about one task, as `show --json` and the MCP server give it."""

import asyncio
from typing import Any

from experts.errors import UserError
from navigator.report.patches import line_counts
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.tasks.board import Board
from navigator.tasks.briefing import context_of
from navigator.tasks.conversation import covered_by
from navigator.tasks.summary import Summary, cost
from navigator.workspace.undo import diff


def details_of(board: Board, task: Task, conversation: bool = False) -> dict[str, Any]:
    lines = line_counts(asyncio.run(diff(board.layout.root, task.id, task.work))) if task.work else {}
    summary = Summary(blocked=board.blocked())
    details = summary.describe(task) | {
        "phase": task.phase.name.lower() if task.phase is not None else None,
        "briefing": _briefing(board, task),
        "envelope": task.envelope.model_dump() if task.envelope else None,
        "questions": [{"question": asked.text, "answer": asked.answer} for asked in task.questions],
        "plan": [summary.describe(member) for member in covered_by(board, task)[1:]],
        "description": task.description,
        "messages": task.messages,
        "checks": [check.model_dump() for check in task.checks],
        "changes": [
            {"path": change.path, "kind": change.kind, **(lines.get(change.path) or {"added": None, "removed": None})}
            for change in task.changes
        ],
        "undone": bool(task.work and task.work.undone),
        "cost": cost(task.usage),
    }
    if conversation:
        steps = [step.to_json() for step in read_steps(board.store.folder(task.id))]
        for step in steps:
            step.pop("prompt", None)  # recorded only so that a resumed task sends the same one
        details["conversation"] = steps
    return details


def _briefing(board: Board, task: Task) -> str:
    try:
        return board.store.context(task.id)[0] or context_of(board, task)
    except UserError as error:
        return f"{task.goal}\n\nThe briefing cannot be made: {error}"
