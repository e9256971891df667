"""The `rooroo` command. Each command imports what it needs only when it runs, which keeps start-up short."""

import gc
import os
import sys
from typing import NoReturn

import typer

from experts.errors import explain
from experts.secrets import NO_PLUGINS
from navigator.cli.commands import deliver, inspect, maintenance, project, run, serve, tasks
from navigator.cli.display.output import complain
from navigator.cli.help import GroupedCommands, GroupedOptions
from navigator.cli.options import Command, with_shared_flags

app = typer.Typer(
    name="rooroo",
    cls=GroupedCommands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(group: typer.Typer, *commands: Command, heading: str | None = None, settings: bool = False) -> None:
    """A function such as `show_memory` becomes the subcommand `show`."""
    for command in commands:
        name = command.__name__.partition("_")[0]
        group.command(name, cls=GroupedOptions, rich_help_panel=heading)(with_shared_flags(command, settings))


app.callback(invoke_without_command=True)(with_shared_flags(run.prompt, settings=True, hidden=True))
_add(app, run.run, run.batch, run.resume, run.revise, run.brainstorm, run.analyze, heading="Do work", settings=True)
_add(app, inspect.status, inspect.show, inspect.diff, inspect.log, deliver.report, deliver.pr, heading="See results")
_add(app, tasks.add, tasks.answer, tasks.tell, tasks.retry, tasks.cancel, tasks.undo, heading="Change tasks")
_add(app, project.init, heading="Set up and maintain")
_add(app, maintenance.doctor, heading="Set up and maintain", settings=True)
_add(app, inspect.check, maintenance.clean, heading="Set up and maintain")
_add(app, serve.worker, heading="Serve", settings=True)
_add(app, serve.mcp, heading="Serve")

memory = typer.Typer(help="The memory bank: what one task learns and a later one needs.", no_args_is_help=True)
_add(memory, project.init_memory)
_add(memory, run.update_memory, settings=True)
_add(memory, project.show_memory, project.search_memory)
app.add_typer(memory, name="memory", rich_help_panel="Set up and maintain")

roles = typer.Typer(help="The roles and teams that this project can use.", no_args_is_help=True)
_add(roles, project.list_roles, project.show_role, project.export_roles)
app.add_typer(roles, name="roles", rich_help_panel="Set up and maintain")


def main() -> NoReturn:
    gc.set_threshold(50_000, 20, 20)  # imports make many objects and no garbage, so collect less often
    os.environ.setdefault(*NO_PLUGINS)  # pydantic would read every installed package's metadata for plugins
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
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
        return f"{error.format_message()} See `{context.command_path if context else 'rooroo'} --help`."
    return explain(error)
