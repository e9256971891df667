"""The `rooroo` command. Each command imports what it needs only when it runs, which keeps start-up short."""

import gc
import os
import sys
from typing import NoReturn

import typer

from experts.environment import NO_PLUGINS
from experts.errors import explain
from navigator.cli.commands import deliver, inspect, maintenance, project, run, serve, tasks
from navigator.cli.display.output import complain
from navigator.cli.help import GroupedCommands, GroupedOptions
from navigator.cli.options import Command, with_shared_flags

_SET_UP = "Set up and maintain"
# By heading in --help. A function such as `show_memory` becomes the command `show`.
_COMMANDS: dict[str, tuple[Command, ...]] = {
    "Do work": (run.run, run.batch, run.resume, run.revise, run.brainstorm, run.analyze),
    "See results": (inspect.status, inspect.show, inspect.diff, inspect.log, deliver.report, deliver.pr),
    "Change tasks": (tasks.add, tasks.answer, tasks.tell, tasks.retry, tasks.cancel, tasks.undo),
    "Finish by hand": (tasks.apply, tasks.done),
    _SET_UP: (project.init, maintenance.doctor, inspect.check, maintenance.clean),
    "Serve": (serve.serve, serve.worker, serve.mcp),
}
_MEMORY: list[Command] = [project.init_memory, run.update_memory, project.show_memory, project.search_memory]
_ROLES: list[Command] = [project.list_roles, project.show_role, project.export_roles]
_TAKE_SETTINGS = [*_COMMANDS["Do work"], run.update_memory, maintenance.doctor, serve.serve, serve.worker]


def build_app(first_argument: str = "") -> typer.Typer:
    """If the first argument names a command, the app has only that one, since building them all slows the start."""
    app = typer.Typer(
        name="rooroo",
        cls=GroupedCommands,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = {command: heading for heading, group in _COMMANDS.items() for command in group}
    named = {command: heading for command, heading in commands.items() if command.__name__ == first_argument}
    app.callback(invoke_without_command=True)(with_shared_flags(run.prompt, settings=not named, hidden=True))
    for command, heading in (named or commands).items():
        _add(app, command, heading)
    if not named:
        _add_group(app, "memory", _MEMORY, "The memory bank: what one task learns and a later one needs.")
        _add_group(app, "roles", _ROLES, "The roles and teams that this project can use.")
    return app


def _add(app: typer.Typer, command: Command, heading: str | None = None) -> None:
    register = app.command(command.__name__.partition("_")[0], cls=GroupedOptions, rich_help_panel=heading)
    register(with_shared_flags(command, settings=command in _TAKE_SETTINGS))


def _add_group(app: typer.Typer, name: str, commands: list[Command], description: str) -> None:
    group = typer.Typer(help=description, no_args_is_help=True)
    for command in commands:
        _add(group, command)
    app.add_typer(group, name=name, rich_help_panel=_SET_UP)


def main() -> NoReturn:
    gc.set_threshold(10_000, 20, 20)  # imports make many objects and no garbage, so collect less often
    os.environ.setdefault(*NO_PLUGINS)  # pydantic would read every installed package's metadata for plugins
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app = build_app(*sys.argv[1:2])
        code = app(standalone_mode=False) or 0
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:  # as in `rooroo log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except Exception as error:
        if os.environ.get("ROOROO_DEBUG"):
            raise
        complain(_explain(error))
        code = 2
    gc.freeze()  # the process is ending, and a last collection would take a tenth of a second
    sys.exit(code)


def _explain(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        problem = error.format_message()
        problem += "" if problem.endswith((".", "?")) else "."
        return f"{problem} See `{context.command_path if context else 'rooroo'} --help`."
    return explain(error)
