"""The `rooroo` command. Each command imports what it needs only when it runs, which keeps start-up short."""

import gc
import os
import sys
from typing import NoReturn

import typer

from experts.errors import explain
from experts.secrets import NO_PLUGINS
from navigator.cli.commands import inspect, maintenance, mcp, pr, project, report, run, tasks, worker
from navigator.cli.display.output import complain
from navigator.cli.options import with_settings, with_workspace

app = typer.Typer(
    name="rooroo",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(invoke_without_command=True)(with_settings(run.prompt, hidden=True))
app.command()(with_settings(run.run))
app.command()(with_settings(run.revise))
app.command()(with_settings(run.resume))
app.command()(with_settings(run.batch))
app.command()(with_settings(run.brainstorm))
app.command()(with_settings(run.analyze))
app.command()(with_workspace(inspect.status))
app.command()(with_workspace(inspect.show))
app.command()(with_workspace(inspect.log))
app.command()(with_workspace(inspect.diff))
app.command()(with_workspace(inspect.check))
app.command()(with_workspace(tasks.add))
app.command()(with_workspace(tasks.answer))
app.command()(with_workspace(tasks.tell))
app.command()(with_workspace(tasks.retry))
app.command()(with_workspace(tasks.cancel))
app.command()(with_workspace(tasks.undo))
app.command()(with_workspace(pr.pr))
app.command()(with_workspace(report.report))
app.command()(with_workspace(project.init))
app.command("doctor")(with_settings(maintenance.run_doctor))
app.command()(with_workspace(maintenance.clean))
app.command()(with_settings(worker.worker))
app.command()(with_workspace(mcp.mcp))

memory = typer.Typer(help="The memory bank: what one task learns and a later one needs.", no_args_is_help=True)
memory.command("init")(with_workspace(project.init_memory))
memory.command("update")(with_settings(run.update_memory))
memory.command("show")(with_workspace(project.show_memory))
memory.command("search")(with_workspace(project.search_memory))
app.add_typer(memory, name="memory")

roles = typer.Typer(help="The roles and teams that this project can use.", no_args_is_help=True)
roles.command("list")(with_workspace(project.list_roles))
roles.command("show")(with_workspace(project.show_role))
roles.command("export")(with_workspace(project.export_roles))
app.add_typer(roles, name="roles")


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
    if hasattr(error, "format_message"):  # typer's own usage errors
        context = getattr(error, "ctx", None)
        return f"{error.format_message()} See `{context.command_path if context else 'rooroo'} --help`."
    return explain(error)
