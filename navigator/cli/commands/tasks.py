"""The commands that change tasks with no model call."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from experts.errors import UserError
from experts.text import quoted
from navigator.cli import completion
from navigator.cli.commands.run import GoalFile, GoalWords, read_goal
from navigator.cli.display.output import label, say_json, say_prose, with_labels
from navigator.cli.hints import command_to_run
from navigator.cli.options import AsJson, Invocation, TaskId
from navigator.config.last_run import LastRun
from navigator.store.lock import navigator_is_running, sole_navigator

if TYPE_CHECKING:
    from navigator.store.task import Task
    from navigator.tasks.board import Board

Words = Annotated[list[str], typer.Argument(metavar="TEXT", help="What the expert will read.")]


def add(
    call: Invocation,
    goal: GoalWords = None,
    file: GoalFile = None,
    expert: Annotated[
        str | None,
        typer.Option("--expert", metavar="ROLE", help="Default: the developer.", autocompletion=completion.roles),
    ] = None,
    task_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Default: a generated one.")] = None,
    after: Annotated[
        list[str] | None,
        typer.Option("--after", metavar="ID", help="Wait for this task.", autocompletion=completion.task_ids),
    ] = None,
    verify: Annotated[str | None, typer.Option("--verify", metavar="CMD", help="This task's own check.")] = None,
    as_json: AsJson = False,
) -> None:
    """Queue one task."""
    from navigator.tasks import actions

    board = call.board().require_sound()
    task = actions.add(board, actions.new_entry(board, read_goal(goal, file), expert, task_id, after or [], verify))
    _confirm(call, [task], as_json, f"Queued {label(task.id)} for {task.role}. {_what_runs(call, task)}")


def answer(call: Invocation, task_id: TaskId, text: Words, as_json: AsJson = False) -> None:
    """Answer a task's question."""
    from navigator.tasks import actions

    board = call.board()
    task = _only_member(board, task_id, "waiting")
    question = actions.answer(board, call.bank, task, " ".join(text))
    is_yes_or_no = question.kind in ("approval", "check")
    reading = f" That counts as {'yes' if question.agreed else 'no'}." if is_yes_or_no else ""
    _confirm(call, [task], as_json, f"Answered {label(task.id)}.{reading} {_what_runs(call, task)}")


def tell(call: Invocation, task_id: TaskId, text: Words, as_json: AsJson = False) -> None:
    """Send a message to a pending or running task."""
    from navigator.tasks import actions, conversation

    board = call.board()
    readers = actions.tell(board, conversation.find(board, task_id), " ".join(text))
    said = f"{', '.join(label(reader.id) for reader in readers)} will read it before going on."
    if any(reader.question for reader in readers):
        said += " This does not answer an open question."
    elif not navigator_is_running(board.layout):
        said += f" {_what_runs(call, readers[0])}"
    _confirm(call, readers, as_json, said)


def retry(
    call: Invocation,
    task_id: TaskId,
    hint: Annotated[str | None, typer.Option("--hint", metavar="TEXT", help="Advice for the expert.")] = None,
    model: Annotated[str | None, typer.Option("--model", metavar="NAME", help="Another model for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a failed or cancelled task again."""
    from navigator.tasks import actions

    board = call.board()
    task = actions.retry(board, _only_member(board, task_id, "failed"), hint, model)
    _confirm(call, [task], as_json, f"{label(task.id)} is pending again. {_what_runs(call, task)}")


def cancel(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Cancel a task, or the rest of its plan."""
    from navigator.tasks import actions, conversation

    board = call.board()
    task = conversation.find(board, task_id)
    ended = actions.cancel(board, call.bank, task)
    lines = [f"Cancelled {label(other.id)}." for other in ended] or [f"{task.id} was already cancelled."]
    lines += [f"Its edits are kept; see `rooroo diff {quoted(label(other.id))}`." for other in ended if other.changes]
    if ended and LastRun.of(call.root).flags.get("temporal") and not navigator_is_running(board.layout):
        lines.append(f"A worker may go on with it until you run `rooroo {command_to_run(call, ended)}`.")
    _confirm(call, ended or [task], as_json, "\n".join(lines))


def undo(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Take back the changes of a task, or of a goal and its plan."""
    import asyncio

    from navigator.tasks import actions, conversation

    board = call.board()
    task = conversation.find(board, task_id)
    if task_id == "last" and (advice := conversation.last_change_instead(board, task)):
        raise UserError(f"The last goal, {label(task.id)}, changed nothing. {advice}")
    board.layout.create()
    with sole_navigator(board.layout):
        board.load().forget_runners()  # a run may have ended since the first load
        said = asyncio.run(actions.undo(board, call.bank, board.tasks[task.id]))
    _confirm(call, [task], as_json, said)


def _only_member(board: "Board", task_id: str, status: str) -> "Task":
    """A finished goal stands for the task of its plan that has this status, if there is exactly one."""
    from navigator.tasks import conversation

    task = conversation.find(board, task_id)
    members = [member for member in board.family([task.id]) if member.status == status]
    return members[0] if task.status == "done" and len(members) == 1 else task


def _what_runs(call: Invocation, task: "Task") -> str:
    command = call.typed(f"rooroo {command_to_run(call, [task])}")
    return f"`{command}` runs it."


def _confirm(call: Invocation, tasks: "list[Task]", as_json: bool, text: str) -> None:
    from navigator.tasks.effects import list_queued
    from navigator.tasks.summary import Summary

    board = call.board()
    list_queued(board, call.bank)
    if as_json:
        summary = Summary(blocked=board.blocked())
        say_json({"tasks": [summary.describe(board.tasks.get(task.id, task)) for task in tasks]})
    else:
        say_prose(with_labels(text, sys.stdout))
