"""The commands that only read. They work during a run."""

import sys
from typing import Annotated

import typer

from experts.errors import UserError
from navigator.cli.options import AsJson, Invocation, TaskId
from navigator.cli.output import complain, note, one_line, say, say_json
from navigator.cli.running import read_queue_file


def status(call: Invocation, as_json: AsJson = False) -> int:
    """List the tasks, with plans as trees."""
    from navigator.cli.views import print_status
    from navigator.summary import Summary

    board = call.board()
    summary = Summary(list(board.tasks.values()), board.blocked())
    if as_json:
        say_json({"tasks": [summary.describe(task) for task in summary.tasks]})
    elif summary.tasks or not board.errors:
        print_status(summary)
    board.require_sound()
    return 0


def show(
    call: Invocation,
    task_id: TaskId,
    conversation: Annotated[bool, typer.Option("--conversation", help="Include every step.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a task's briefing, report, checks and changes."""
    from navigator.cli.views import details_of, print_details

    board = call.board()
    details = details_of(board, board.find(task_id), conversation)
    say_json(details) if as_json else print_details(details)


def log(
    call: Invocation,
    task_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this task's events.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new events.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the activity log."""
    import time

    from navigator.store.activity import Activity
    from navigator.store.layout import Layout

    wanted = call.board().find(task_id).id if task_id else None
    activity, offset = Activity(Layout(call.root).activity), 0
    while True:
        events, offset = activity.read(offset)
        for event in (event for event in events if wanted in (None, event.task_id)):
            if as_json:
                print(event.to_json())
            else:
                details = " ".join(f"{key}={value}" for key, value in event.details.items() if value not in (None, []))
                say(one_line(f"{event.timestamp[:19]} {event.event_type} {event.task_id or '-'} {details}", 300))
        if not follow:
            return
        sys.stdout.flush()
        time.sleep(0.2)


def diff(call: Invocation, task_id: TaskId) -> None:
    """Print what one task changed, as a patch."""
    import asyncio

    from navigator.workspace.undo import diff as patch_of

    task = call.board().find(task_id)
    patch = asyncio.run(patch_of(call.root, task.id, task.work)) if task.work else b""
    if not patch:
        note(f"{task.id} has changed nothing.")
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
    from navigator.board import Board
    from navigator.intake import Intake
    from navigator.summary import Summary

    board, source, warnings = Board(call.root), None, []
    try:
        warnings += call.config.warnings
        board.team_name, source = call.config.settings.team, read_queue_file(call, file)
        board.load(Intake(board, source, []).reading)
    except UserError as error:
        board.errors.append(str(error))
    ids = source.ids if source else [task_id for task_id in board.tasks if task_id in board.queued]
    summary = Summary([board.tasks[task_id] for task_id in ids if task_id in board.tasks], board.blocked())
    warnings += [*board.warnings, *board.catalog.warnings]
    if as_json:
        say_json({"tasks": list(map(summary.describe, summary.tasks)), "warnings": warnings, "errors": board.errors})
    elif not board.errors:
        for task in summary.tasks:
            say(f"{summary.status(task):<9} {task.id}  {task.role}  {one_line(task.goal, 80)}")
        say(f"The queue is sound: {len(summary.tasks)} task(s).")
    for warning in warnings:
        note(f"Warning: {warning}")
    for fault in board.errors:
        complain(fault)
    return 2 if board.errors else 0
