"""The commands that hand finished work to other people."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from experts.errors import UserError
from experts.text import quoted
from navigator.cli.display.output import say, say_json, warn
from navigator.cli.hints import command_to_run
from navigator.cli.options import AsJson, Invocation, OptionalTaskId
from navigator.config.layout import write_text

_FORMATS = {"html": "html", "md": "md", "markdown": "md", "junit": "junit", "xml": "junit"}


def pr(call: Invocation, task_id: OptionalTaskId = None, as_json: AsJson = False) -> int:
    """Push a task's branch, and open or update its pull request."""
    from navigator.cli.display.deliveries import as_json_fields, print_deliveries
    from navigator.delivery.pull_requests import PullRequests
    from navigator.tasks import conversation

    board = call.board(lenient=True)
    tasks = list(board.plan(conversation.find(board, task_id).plan_id) if task_id else board.tasks.values())
    if not any(task.branch for task in tasks):
        which = f"{quoted(task_id)} has no" if task_id else "No task has a"
        raise UserError(f"{which} branch of its own. Run with --branch NAME, or push your own branch with git.")
    deliveries = PullRequests(board.layout.root, call.config, warn).deliver(board, tasks)
    if as_json:
        say_json(as_json_fields(deliveries))
    elif not deliveries:
        say("Nothing to push: no finished work is on a branch that is still unmerged.")
    print_deliveries(deliveries, as_json)
    return 2 if any(delivery.error for delivery in deliveries) else 0


def report(
    call: Invocation,
    kind: Annotated[
        str | None,
        typer.Option("--format", metavar="KIND", help="html, md or junit. Default: by --output's ending, else html."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: .rooroo/report.html; stdout (-) for the others."),
    ] = None,
) -> None:
    """Write up every task as a web page, Markdown or JUnit XML."""
    from navigator.report import render

    if kind is not None and kind.lower() not in _FORMATS:
        raise UserError(f"--format {kind!r} is not a kind of report. Use html, md or junit.")
    kind = _FORMATS.get((kind or Path(output or "").suffix[1:]).lower(), "html")
    board = call.board()
    to_workspace = kind == "html" and not output
    if to_workspace and not board.layout.folder.is_dir():
        raise UserError(f'{call.root} has no tasks to report on. Start with `rooroo run "goal"`.')
    again = f"rooroo {command_to_run(call, board.tasks.values())}"
    text = {"html": render.html, "md": render.markdown, "junit": render.junit}[kind](board, again)
    if board.errors:
        warn(f"the queue has errors, so tasks may be missing. {board.errors[0]}")
    if not to_workspace and output in (None, "", "-"):
        sys.stdout.buffer.write(text.encode())  # UTF-8 in any locale
        return
    path = Path(output) if output else board.layout.folder / "report.html"
    try:
        if to_workspace:
            board.layout.create()
            write_text(path, text)
            path.chmod(0o600)  # it quotes the transcripts, which other users may not read
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Name another file with --output.") from None
    say(str(path))
