"""The commands that change tasks with no model call."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from experts.text import quoted
from navigator.cli import completion
from navigator.cli.commands.run import read_goal
from navigator.cli.display.output import label, say_json, say_prose
from navigator.cli.options import AsJson, Invocation, TaskId

if TYPE_CHECKING:
    from navigator.store.task import Task


def add(
    call: Invocation,
    goal: Annotated[list[str] | None, typer.Argument(metavar="GOAL", help="What you want done; - reads stdin.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read the goal from a file.")] = None,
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


def answer(
    call: Invocation,
    task_id: TaskId,
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    as_json: AsJson = False,
) -> None:
    """Answer a task's question."""
    from navigator.tasks import actions

    board = call.board()
    task = board.find(task_id)
    question = actions.answer(board, call.bank, task, " ".join(text))
    is_yes_or_no = question.kind in ("approval", "check")
    reading = f" That counts as {'yes' if question.agreed else 'no'}." if is_yes_or_no else ""
    _confirm(call, [task], as_json, f"Answered {label(task.id)}.{reading} {_what_runs(call, task)}")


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
    task = actions.retry(board, board.find(task_id), hint, model)
    _confirm(call, [task], as_json, f"{label(task.id)} is pending again. {_what_runs(call, task)}")


def cancel(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Cancel a task, or the rest of its plan."""
    from navigator.cli.hints import way_on
    from navigator.config.last_run import LastRun
    from navigator.store.lock import navigator_is_running
    from navigator.tasks import actions

    board = call.board()
    task = board.find(task_id)
    ended = actions.cancel(board, call.bank, task)
    lines = [f"Cancelled {label(other.id)}." for other in ended] or [f"{task.id} was already cancelled."]
    lines += [f"Its edits are kept; see `rooroo diff {quoted(label(other.id))}`." for other in ended if other.changes]
    if ended and LastRun.of(call.root).flags.get("temporal") and not navigator_is_running(board.layout):
        lines.append(f"A worker may go on with it until you run `rooroo {way_on(call, ended)}`.")
    _confirm(call, ended or [task], as_json, "\n".join(lines))


def undo(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Take back one task's changes."""
    import asyncio

    from navigator.store.lock import sole_navigator
    from navigator.tasks import actions

    board = call.board()
    task = board.find(task_id)
    board.layout.create()
    with sole_navigator(board.layout):
        said = asyncio.run(actions.undo(board, call.bank, board.store.load(task.id) or task))
    _confirm(call, [task], as_json, said)


def _what_runs(call: Invocation, task: "Task") -> str:
    from navigator.cli.hints import from_here, way_on

    return f"`{from_here(call, f'rooroo {way_on(call, [task])}')}` runs it."


def _confirm(call: Invocation, tasks: "list[Task]", as_json: bool, text: str) -> None:
    from navigator.tasks.summary import Summary

    if as_json:
        board = call.board()
        summary = Summary(blocked=board.blocked())
        say_json({"tasks": [summary.describe(board.tasks.get(task.id, task)) for task in tasks]})
    else:
        say_prose(text)
