"""The commands that only read. They work during a run."""

import sys
import time
from typing import Annotated

import typer

from experts.errors import UserError
from navigator.cli.commands.run import read_queue_file
from navigator.cli.display.output import complain, count, label, note, say, say_json, say_prose, warn
from navigator.cli.hints import command_to_run, next_commands
from navigator.cli.options import AsJson, Invocation, OptionalTaskId, TaskId
from navigator.store.activity import Activity
from navigator.store.lock import engine_is_running


def status(call: Invocation, as_json: AsJson = False) -> int:
    """List the tasks, with plans as trees."""
    from navigator.cli.display.summary import print_status
    from navigator.tasks.summary import Summary
    from navigator.tasks.view import View

    board = call.board(lenient=True)
    summary = Summary(list(board.tasks.values()), board.blocked())
    if as_json:
        say_json({"tasks": [summary.describe(task) for task in summary.tasks]})
    elif summary.tasks or not board.errors:
        commands = []
        if engine_is_running(board.layout):  # the running engine picks up answers and retries
            commands = summary.next_commands("rooroo log --follow", label)
            if pause := View.of(board.layout, whole=False).pause:
                say_prose(f"Paused. {pause.details.get('reason')}\n")
        elif not all(task.finished for task in summary.tasks):
            commands = next_commands(call, summary, command_to_run(call, summary.tasks))
            _, summary.problem = View.of(board.layout, whole=False).stop
        elif any(task.is_held for task in summary.tasks):
            commands = summary.next_commands(name_of=label)
        print_status(summary, commands, call.typed)
        sys.stdout.flush()
    board.require_sound()
    return 0


def show(
    call: Invocation,
    task_id: TaskId,
    conversation: Annotated[bool, typer.Option("--conversation", help="Include every step.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a task's briefing, report, checks and changes."""
    from navigator.cli.display.show import print_details
    from navigator.report.task_json import details_of
    from navigator.tasks.conversation import find

    board = call.board(lenient=True)
    details = details_of(board, find(board, task_id), conversation)
    if as_json:
        say_json(details)
    else:
        print_details(details)


def log(
    call: Invocation,
    task_id: OptionalTaskId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the activity log."""
    from navigator.cli.display.progress import print_event
    from navigator.tasks.conversation import find

    wanted = find(call.board(lenient=True), task_id).id if task_id else None
    activity, offset = Activity(call.layout.activity), 0
    while True:
        events, offset = activity.read(offset)
        for event in events:
            if wanted and event.task_id != wanted:
                continue
            if as_json:
                print(event.to_json())
            else:
                print_event(event)
        if not follow:
            if not offset:
                note("Nothing is logged yet.")
            return
        sys.stdout.flush()
        time.sleep(0.2)


def diff(
    call: Invocation,
    task_id: TaskId,
    stat: Annotated[bool, typer.Option("--stat", help="Only count each file's changed lines.")] = False,
) -> None:
    """Print what a task changed, or a goal and its plan, as a patch."""
    import asyncio

    from navigator.cli.display.diff_stat import stat_lines
    from navigator.tasks import conversation

    board = call.board(lenient=True)
    task = conversation.find(board, task_id)
    patch = asyncio.run(conversation.patch_of(board, task))
    if not patch:
        so_far = "is running, and has saved no change yet" if task.status == "running" else "has changed nothing"
        advice = conversation.last_change_instead(board, task) if task_id == "last" else ""
        note(f"{label(task.id)} {so_far}. {advice}".strip())
    elif stat:
        say("\n".join(stat_lines(patch)))
    elif sys.stdout.isatty():
        say(patch.decode(errors="replace").rstrip("\n"))
    else:
        sys.stdout.buffer.write(patch)  # byte for byte, for `git apply`


def check(
    call: Invocation,
    file: Annotated[str | None, typer.Argument(help="Default: the workspace's queue; - reads stdin.")] = None,
    as_json: AsJson = False,
) -> int:
    """Validate a queue. No model, no writes."""
    from navigator.cli.display.summary import print_row
    from navigator.engine.warnings import of_config
    from navigator.tasks.board import Board
    from navigator.tasks.intake import Intake
    from navigator.tasks.summary import Summary

    board, source, warnings = Board(call.root), None, []
    try:
        warnings += of_config(board, call.config)
        board.team_name, source = call.config.settings.team, read_queue_file(call, file)
        board.load(Intake(board, source, []).reading)
    except UserError as error:
        board.errors.append(str(error))
    ids = source.ids if source else [task_id for task_id in board.tasks if task_id in board.queued]
    summary = Summary([board.tasks[task_id] for task_id in ids if task_id in board.tasks], board.blocked())
    warnings += [*board.warnings, *board.catalog.warnings]
    if as_json:
        tasks = list(map(summary.describe, summary.tasks))
        kind = source.reading.format if source else None
        say_json({"tasks": tasks, "warnings": warnings, "errors": board.errors, "format": kind})
    elif not board.errors:
        if source:
            say(f"Format: {source.reading.format}.")
        for task in summary.tasks:
            print_row(summary.status(task), f"{label(task.id)}  {task.role}", task.goal)
        say(f"The queue is sound: {count(len(summary.tasks), 'task')}.")
    warn(*warnings)
    for fault in board.errors:
        complain(fault)
    return 2 if board.errors else 0
