"""Finds out whether a run could start, without changing a file."""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import AsyncIterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from experts import secrets
from experts.errors import BudgetReached, ContextOverflow, ModelUnavailable, RequestRejected, UserError
from experts.extras import install_command
from experts.models.budget import Budget
from experts.models.options import is_agent
from experts.permissions.hosts import in_words
from experts.sandbox import bubblewrap
from experts.sandbox.shell import Shell
from experts.tools.mcp.config import Server, read_servers
from navigator.cluster.connect import addresses
from navigator.config.layout import Layout
from navigator.config.loader import Config, load_config
from navigator.config.settings import Settings
from navigator.config.trust import Trust
from navigator.engine import consent
from navigator.engine.warnings import of_config
from navigator.maintenance import versions
from navigator.maintenance.finding import Finding
from navigator.maintenance.model_check import try_agent, try_model
from navigator.maintenance.trial_run import try_in_a_copy
from navigator.memory.files import Folder
from navigator.memory.sections import BLANKS
from navigator.store.lock import engine_is_running
from navigator.tasks.board import Board
from navigator.workspace import leftovers
from navigator.workspace.git.repo import Git, Repo, environment

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=[?&])[^=&\s]+=[^&\s\"]+")
_BUBBLEWRAP_ADDS = (
    "bubblewrap would add your checkout's own path for each task, which poetry and CMake need, dependencies with no "
    "copying, and a private /tmp, network and process list."
)


class Doctor:
    def __init__(self, root: Path, flags: dict[str, object]) -> None:
        secrets.learn(root)
        self.exit_code = 0  # what a run would exit with, given the findings so far
        self.config: Config | None = None
        self._root = root
        self._config_fault = ""
        try:
            self.config = load_config(root, flags)
        except UserError as error:
            self._config_fault = str(error)
        self._settings = self.config.settings if self.config else Settings.model_validate({})
        self._servers: dict[str, Server] = {}
        self._config_is_usable = self.config is not None and not self._unapproved({})

    def settings(self) -> dict[str, dict[str, Any]]:
        """Each setting's value and where it came from. Empty if the config is broken."""
        values = self._settings.model_dump(mode="json", by_alias=True)
        for key in ("api_base", "remote"):
            values[key] = values[key] and _CREDENTIALS.sub("...", values[key])
        for options in values["model_options"].values():
            if "extra_headers" in options:
                options["extra_headers"] = dict.fromkeys(options["extra_headers"], "...")
        sources = self.config.sources if self.config else {}
        return {key: {"value": values[key], "source": source} for key, source in sources.items()}

    async def findings(self) -> AsyncIterator[Finding]:
        """Every check runs, whatever the others found. An error is reported under the name of its check's method."""
        configuration = (self._workspace, self._config, self._mcp, self._trust)
        commands = (self._git, self._versions, self._sandbox, self._worktree)
        for check in (*configuration, *commands, self._queue, self._memory, self._cluster, self._model):
            async for finding in _errors_as_findings(check.__name__.removeprefix("_"), check()):
                if finding.status == "problem":
                    self.exit_code = self.exit_code or (5 if finding.name in ("model", "tools") else 2)
                yield finding

    async def _workspace(self) -> AsyncIterator[Finding]:
        layout = Layout(self._root)
        folder = layout.folder if os.path.lexists(layout.folder) else self._root
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            yield Finding("workspace", "problem", f"{folder} is not a folder that you can write.", "Make it one.")
        elif engine_is_running(layout):
            fix = "Wait for it before you start another. `rooroo log --follow` shows what it does."
            yield Finding("workspace", "warning", f"A run is under way in {self._root}.", fix)
        else:
            yield Finding("workspace", "ok", str(self._root))

    async def _config(self) -> AsyncIterator[Finding]:
        if self.config is None:
            raise UserError(self._config_fault)
        for warning in (warnings := of_config(Board(self._root), self.config)):
            yield Finding("config", "warning", warning)
        if not warnings:
            yield Finding("config", "ok", "Every setting is valid.")

    async def _mcp(self) -> AsyncIterator[Finding]:
        self._servers = read_servers(self._root)
        if self._servers and not find_spec("mcp"):
            yield Finding("mcp", "warning", "The project's MCP servers will be left out.", install_command("mcp"))
        elif self._servers:
            yield Finding("mcp", "ok", f"Configured, and not started here: {', '.join(self._servers)}.")

    async def _trust(self) -> AsyncIterator[Finding]:
        if unapproved := self._unapproved(self._servers):
            listed = "".join(f"\n  {_CREDENTIALS.sub('...', item)}" for item in unapproved)
            fix = "If you trust it, give --trust to a run, or approve it when a run asks."
            yield Finding("trust", "problem", f"The project asks for things that you have not approved:{listed}", fix)

    def _unapproved(self, servers: dict[str, Server]) -> list[str]:
        if self.config is None or self._settings.trust:
            return []
        trust = Trust(self._root)
        return [request for request in consent.project_requests(self.config, servers) if not trust.knows(request)]

    async def _git(self) -> AsyncIterator[Finding]:
        if repo := Repo.find(self._root):
            unseen = await repo.uncommitted()
            note = " Tasks in worktrees will not see what is uncommitted." if unseen else ""
            yield Finding("git", "ok", f"On {repo.head().name}.{note}")
            return
        cause, fix = "This is not a git repository", "Run `git init`, and commit."
        if not shutil.which("git"):
            yield Finding("git", "problem", "git is not installed, and every run needs it.", "Install git.")
        elif self._settings.isolation == "worktree" or self._settings.temporal:
            yield Finding("git", "problem", f"{cause}, and these settings need worktrees.", fix)
        else:
            yield Finding("git", "warning", f"{cause}, so work arrives as edits, with no commits.", fix)

    async def _versions(self) -> AsyncIterator[Finding]:
        for finding in versions.findings(needs_gh=self._settings.pr):
            yield finding

    async def _sandbox(self) -> AsyncIterator[Finding]:
        policy = self._settings.commands
        shell = Shell(self._settings.model_copy(update={"commands": "auto"}))
        if policy == "allow":
            yield Finding("sandbox", "warning", "Commands run unconfined.", 'Set commands = "auto" to use a sandbox.')
        elif policy == "deny":
            yield Finding("sandbox", "ok", "Experts may run no commands.")
        elif sandbox := (choice := await shell.choice()).sandbox:
            network = in_words(self._settings.network)
            text = f"{sandbox.NAME} passed its self-test. Commands run in it, and can reach {network}."
            if choice.refusals:
                text += (
                    f"\n{_BUBBLEWRAP_ADDS} It does not work here ({choice.refusals[0]}). {bubblewrap.how_to_enable()}"
                )
            yield Finding("sandbox", "ok", text)
        else:
            install = "" if sys.platform == "darwin" else f"{bubblewrap.how_to_enable()}\nOr: "
            fix = f"{install}Approve each command and check at a terminal, or list them in allow_commands."
            yield Finding("sandbox", "warning", await shell.warning() or "", fix)

    async def _worktree(self) -> AsyncIterator[Finding]:
        repo, settings = Repo.find(self._root), self._settings
        if not self._config_is_usable:
            why_not = "the config is broken or not approved"
        elif not shutil.which("git") or (repo is None and settings.isolation == "worktree"):
            why_not = "it needs git"
        elif settings.temporal:
            why_not = "workers run it"
        elif engine_is_running(Layout(self._root)) or leftovers.hold_work(self._root):
            why_not = "a run is using the copies of the project, or has left some behind"
        elif repo and repo.head().commit is None:
            why_not = "there is no commit yet"
        else:
            async for finding in try_in_a_copy(self._root, repo, settings):
                yield finding
            return
        if settings.verify:
            yield Finding("check", "ok", f"`{settings.verify}` is set. It was not run, since {why_not}.")
        elif self.config:
            yield Finding("check", "warning", f"None is set, and none was looked for, since {why_not}.")

    async def _queue(self) -> AsyncIterator[Finding]:
        board = Board(self._root, self._settings.team)
        board.catalog.members(board.catalog.team(self._settings.team))
        board.load()
        for fault in board.errors[:10]:
            yield Finding("queue", "problem", fault)
        for warning in [*board.warnings, *board.catalog.warnings][:10]:
            yield Finding("queue", "warning", warning)
        if not board.errors:
            counts = Counter(task.status for task in board.tasks.values())
            yield Finding("queue", "ok", (", ".join(f"{n} {status}" for status, n in counts.items()) or "Empty") + ".")

    async def _memory(self) -> AsyncIterator[Finding]:
        warnings: list[str] = []
        folder = Folder(self._root, warnings.append)
        if not folder.path.is_dir():
            yield Finding("memory", "skipped", "There is no bank. `rooroo memory init` creates one.")
            return
        sizes = [len(folder.read(path)) for path in folder.files()]
        if missing := [name for name in BLANKS if not folder.named(name).exists()]:
            yield Finding("memory", "warning", f"The bank lacks {', '.join(missing)}.", "Run `rooroo memory init`.")
        for warning in warnings[:10]:
            yield Finding("memory", "warning", warning)
        if not missing and not warnings:
            yield Finding("memory", "ok", f"The bank has {len(sizes)} files, {sum(sizes):,} bytes.")

    async def _cluster(self) -> AsyncIterator[Finding]:
        if not (self._settings.temporal and self._config_is_usable):
            return
        address, url = addresses(self._settings)
        from navigator.cluster.git_remote import SharedRemote
        from navigator.cluster.temporal import TemporalServer

        remote = SharedRemote(Git(self._root, environment()), url)
        await remote.refs("HEAD")
        server = await TemporalServer.connect(address, await remote.queue())
        if await server.has_workers():
            yield Finding("cluster", "ok", f"The server and the remote answer, and {server.queue} has workers.")
        else:
            fix = f"rooroo worker --temporal {address} --remote {remote.shown}"
            yield Finding("cluster", "warning", f"No worker is taking tasks from {server.queue}.", fix)

    async def _model(self) -> AsyncIterator[Finding]:
        settings = self._settings
        if not self._config_is_usable:  # a key could go to the wrong server
            until = "approved (see --trust)" if self.config else "fixed"
            yield Finding("model", "skipped", f"No call is made until the config is {until}.")
        elif settings.temporal:
            yield Finding("model", "skipped", 'Workers call the model. On each, run: rooroo doctor --temporal ""')
        else:
            budget = Budget(settings.max_tokens, settings.max_usd)
            others = [*settings.models.values(), *settings.fallback_models, settings.escalate_to]
            for name in dict.fromkeys([settings.model, *filter(None, others)]):
                if name and is_agent(name):
                    findings = try_agent(settings, name, self._root, budget)
                else:
                    findings = try_model(settings, name, budget)
                async for finding in _errors_as_findings("model", findings):
                    yield finding


async def _errors_as_findings(name: str, findings: AsyncIterator[Finding]) -> AsyncIterator[Finding]:
    try:
        async for finding in findings:
            yield finding
    except (UserError, ModelUnavailable, RequestRejected, ContextOverflow, BudgetReached) as error:
        yield Finding(name, "problem", str(error))
    except OSError as error:
        yield Finding(name, "problem", str(error), "Check that this path exists and that you may use it.")
