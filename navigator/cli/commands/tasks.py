"""The commands that change tasks with no model call."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from navigator.cli import completion
from navigator.cli.commands.run import GoalFile, GoalWords, read_goal
from navigator.cli.display.output import say_json, say_prose, with_labels
from navigator.cli.hints import command_to_run
from navigator.cli.options import AsJson, Invocation, TaskId
from navigator.config.kept_flags import KeptFlags
from navigator.store.lock import engine_is_running

if TYPE_CHECKING:
    from navigator.tasks.commands import Result, UserCommand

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
    from navigator.tasks.commands import Add

    fields = {"goal": read_goal(goal, file), "expert": expert, "id": task_id, "after": after or [], "verify": verify}
    _confirm(call, [_send(call, Add, **fields)], as_json)


def answer(call: Invocation, task_id: TaskId, text: Words, as_json: AsJson = False) -> None:
    """Answer a task's question."""
    from navigator.tasks.commands import Answer

    _confirm(call, [_send(call, Answer, id=task_id, text=" ".join(text))], as_json)


def tell(call: Invocation, task_id: TaskId, text: Words, as_json: AsJson = False) -> None:
    """Send a message to a pending or running task."""
    from navigator.tasks.commands import Tell

    _confirm(call, [_send(call, Tell, id=task_id, text=" ".join(text))], as_json)


def retry(
    call: Invocation,
    task_ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="One or more tasks.", autocompletion=completion.task_ids)
    ],
    hint: Annotated[str | None, typer.Option("--hint", metavar="TEXT", help="Advice for the expert.")] = None,
    model: Annotated[str | None, typer.Option("--model", metavar="NAME", help="Another model for it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Queue failed or cancelled tasks again."""
    from navigator.tasks import actions, applying
    from navigator.tasks.commands import Retry

    board = call.board()
    tasks = {task.id: task for part in task_ids for task in applying.concerned(board, Retry(id=part))}
    for task in tasks.values():  # first, so that one wrong id changes nothing
        actions.require_retryable(task)
    _confirm(call, [_send(call, Retry, id=task_id, hint=hint, model=model) for task_id in tasks], as_json)


def cancel(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Cancel a task, or the rest of its plan."""
    from navigator.tasks.commands import Cancel

    result = _send(call, Cancel, id=task_id)
    if KeptFlags(call.layout).of(*result.tasks).get("temporal") and not engine_is_running(call.layout):
        result.message += f"\nA worker may go on with it until you run `rooroo {command_to_run(call, [])}`."
    _confirm(call, [result], as_json)


def undo(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Take back the changes of a task, or of a goal and its plan."""
    from navigator.tasks.commands import Undo

    _confirm(call, [_send(call, Undo, id=task_id)], as_json)


def apply(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Put an unfinished task's edits in your folder."""
    from navigator.tasks.commands import Apply

    _confirm(call, [_send(call, Apply, id=task_id)], as_json, says_what_runs=False)


def done(call: Invocation, task_id: TaskId, as_json: AsJson = False) -> None:
    """Record that you have finished a task, so that its dependents run."""
    from navigator.tasks.commands import Done

    _confirm(call, [_send(call, Done, id=task_id)], as_json)


def _send(call: Invocation, kind: "type[UserCommand]", /, **fields: object) -> "Result":
    import asyncio

    from navigator.tasks.commands import made

    return asyncio.run(call.send(made(kind, **fields)))


def _confirm(call: Invocation, results: "list[Result]", as_json: bool, says_what_runs: bool = True) -> None:
    from navigator.tasks.summary import Summary

    board = call.board()
    tasks = board.among(task_id for result in results for task_id in result.tasks)
    if as_json:
        summary = Summary(blocked=board.blocked())
        return say_json({"tasks": [summary.describe(task) for task in tasks]})
    text = " ".join(result.message for result in results)
    is_left = any(task.status == "pending" for task in tasks) and not all(result.will_run for result in results)
    if is_left and says_what_runs:
        text += f" `{call.typed(f'rooroo {command_to_run(call, tasks)}')}` runs it."
    return say_prose(with_labels(text, sys.stdout))
