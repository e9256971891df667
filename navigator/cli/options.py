"""The flags that several commands share. Their values stay text here, and the config loader validates them."""

import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from experts.errors import UserError
from experts.secrets import learn
from navigator.cli import completion
from navigator.cli.display.output import note, warn
from navigator.config.kept_flags import FOR_ONE_COMMAND
from navigator.config.layout import Layout
from navigator.config.paths import find_root

if TYPE_CHECKING:
    from experts.roles.catalog import Catalog
    from experts.roles.team import Team
    from navigator.config.loader import Config
    from navigator.memory.bank import Bank
    from navigator.tasks import commands
    from navigator.tasks.board import Board

# By heading in --help: the name, its placeholder (None for a switch), and the help.
_Groups = dict[str, list[tuple[str, str | None, str]]]
_WORKSPACE: _Groups = {"Options": [("workspace", "DIR", "The project's folder. Default: found from the current one.")]}
_SETTINGS: _Groups = {
    "Common settings": [
        ("model", "NAME", "A litellm model name, `local` for the embedded model, or agent/NAME."),
        ("verify", "CMD", "The project's check. Work counts as done only when it passes."),
        ("team", "NAME", "The set of roles: rooroo, flow, requirements, adaptive or your own."),
        ("jobs", "N", "How many tasks run at once."),
        ("max_usd", "X", "The most dollars that this run may spend. Default: 20."),
        ("yes", None, "Approve plans and approval gates. Never answers a question."),
        ("trust", None, "Approve the project's config, MCP servers and queued checks."),
        ("json", None, "Print JSON events, one a line."),
    ],
    "Models": [
        ("api_base", "URL", "Where the model is served."),
        ("escalate_to", "NAME", "Retry a failed task once on this model."),
        ("transport", "KIND", "How to reach the model: auto, direct or litellm."),
        ("tool_calls", "KIND", "auto, native, or constrained for models without usable tool calling."),
        ("handoff_tokens", "N", "The context size at which an expert continues in a fresh one."),
    ],
    "Checks and review": [
        ("protect", "GLOB", "Paths that no task may change. Can be repeated."),
        ("review", None, "Have a reviewer read each change before it lands."),
        ("examine", None, "Have an examiner write tests from the goal alone, and run them on each change."),
        ("proof", "LEVEL", "off, report, hold or require: what becomes of doubtful or unproved work."),
        ("allow_red", None, "Tolerate the tests that fail before any work, and no others."),
        ("check_jobs", "N", "How many checks run at once."),
    ],
    "Delivery": [
        ("isolation", "KIND", "copy (edits arrive when done), worktree (commits) or inplace (edits at once)."),
        ("branch", "NAME", "Land on this branch. With {id} in it, each task or plan gets its own."),
        ("pr", None, "At the end, push the branches and open pull requests."),
        ("notify", "CMD", "Gets a JSON event on stdin when a task waits or fails, and at the end."),
    ],
    "Limits": [
        ("deadline", "TIME", "How long this run may take, such as 90m or 5h."),
        ("max_tokens", "N", "The most tokens that this run may use."),
        ("max_steps", "N", "The most model calls for one task."),
        ("soft_budget", None, "Allow a token or dollar cap with agent/NAME, which may overshoot it."),
        ("commands", "POLICY", "Whether experts may run commands: auto (in a sandbox), ask, allow or deny."),
        ("command_timeout", "SECONDS", "The time limit of one command."),
    ],
    "Cluster": [
        ("temporal", "HOST:PORT", "Run experts on this Temporal server's workers."),
        ("remote", "GIT_URL", "The git remote that is shared with the workers."),
    ],
}

Command = Callable[..., Any]
TaskId = Annotated[
    str,
    typer.Argument(metavar="ID", help="An id, a unique part of one, or `last`.", autocompletion=completion.task_ids),
]
OptionalTaskId = Annotated[
    str | None, typer.Argument(metavar="ID", help="Default: every task.", autocompletion=completion.task_ids)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass
class Invocation:
    """Every command's first argument: the shared flags, and the workspace and config that they select."""

    flags: dict[str, Any]
    context: typer.Context

    @cached_property
    def root(self) -> Path:
        override = self.flags.get("workspace")
        return find_root(Path.cwd(), Path(override) if override is not None else None)

    @property
    def layout(self) -> Layout:
        return Layout(self.root)

    @property
    def setting_flags(self) -> dict[str, Any]:
        return {name: value for name, value in self.flags.items() if name != "workspace"}

    @cached_property
    def config(self) -> "Config":
        from navigator.config.loader import load_config

        learn(self.root)
        return load_config(self.root, self.setting_flags)

    @cached_property
    def catalog(self) -> "Catalog":
        from experts.roles.catalog import Catalog

        return Catalog(self.root)

    @property
    def team(self) -> "Team":
        return self.catalog.team(self.config.settings.team)

    @property
    def at_prompt(self) -> bool:
        return "prompt" in self.context.meta

    def typed(self, command: str) -> str:
        """A `rooroo ...` command as the user must type it: at the prompt, or in a shell with the same --workspace."""
        if self.at_prompt:
            return "proceed" if re.match("rooroo (resume|batch)", command) else command.removeprefix("rooroo ")
        workspace = self.flags.get("workspace")
        return f"{command} --workspace {shlex.quote(workspace)}" if workspace else command

    def board(self, lenient: bool = False) -> "Board":
        """With `lenient`, a broken config gives a warning and the default team, in place of an error."""
        from navigator.tasks.board import Board

        root = self.root
        try:
            team = self.config.settings.team
        except UserError as error:
            if not lenient:
                raise
            warn(f"{error} Going on without the config.")
            return Board(root).load()
        return Board(root, team).load()

    @cached_property
    def bank(self) -> "Bank":
        from navigator.memory.bank import Bank

        return Bank(self.root, note)

    async def send(self, command: "commands.Command", by_user: bool = True) -> "commands.Result":
        """Have the running engine apply it, or apply it here."""
        from navigator.tasks.applying import Workspace
        from navigator.tasks.sending import send

        settings = self.config.settings
        return await send(self.layout, lambda: Workspace(self.board(), self.bank, settings), command, by_user)


def with_shared_flags(command: Command, settings: bool, hidden: bool = False) -> Command:
    """Replace the command's `Invocation` parameter with --workspace and the settings' flags.

    typer reads a command's options from its signature, so the wrapper gets a signature that lists them.
    """
    groups = _WORKSPACE | _SETTINGS if settings else _WORKSPACE
    options = [(heading, *option) for heading, group in groups.items() for option in group]
    names = [name for _, name, _, _ in options]

    @wraps(command)
    def called(context: typer.Context, **arguments: Any) -> Any:
        given = {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
        # Flags before the command's name count too, as in `rooroo --workspace DIR status`.
        context.obj = {**(context.obj or {}), **given}
        return command(Invocation(dict(context.obj), context), **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("context", keyword, annotation=typer.Context)]
    parameters += [own.replace(kind=keyword) for own in list(inspect.signature(command).parameters.values())[1:]]
    for heading, name, placeholder, text in options:
        kind = bool | None if placeholder is None else list[str] | None if name == "protect" else str | None
        flag = f"--{name.replace('_', '-')}"
        if placeholder is None and name not in FOR_ONE_COMMAND:  # it stays with the work, until it is turned off
            flag += f"/--no-{flag[2:]}"
        option = typer.Option(flag, metavar=placeholder, help=text, hidden=hidden, rich_help_panel=heading)
        parameters.append(inspect.Parameter(name, keyword, annotation=Annotated[kind, option], default=None))
    called.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    called.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return called
