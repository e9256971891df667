"""Runs commands under the user's policy, in the sandbox where one works."""

import asyncio
import io
import os
import re
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from experts.errors import Mistake, RunError
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.files import Files
from experts.permissions.path_guard import PathGuard
from experts.results.outcomes import Results
from experts.results.recorder import recording
from experts.roles.role import Role
from experts.sandbox import soundness
from experts.sandbox.allow_list import is_listed
from experts.sandbox.confinement import Confinement
from experts.sandbox.launcher import Launch, Launcher, task_folder
from experts.sandbox.leftovers import Leftovers
from experts.sandbox.lent_files import LentFiles
from experts.sandbox.obstacles import Obstacle, recognise
from experts.sandbox.policy import exposed_paths, project_top
from experts.sandbox.process import Process, end_survivors, execute
from experts.sandbox.services import Services, failure
from experts.sandbox.session import Session
from experts.sandbox.untracked import outermost
from experts.sandbox.view import Purpose
from experts.secrets import is_secret_file, mask
from experts.text import ROOM, clip, decode

__all__ = ["CommandResult", "Obstacle", "Process", "Shell", "Surroundings", "end_survivors"]

_LONGEST_COMMAND = 100_000  # bytes; Linux takes 128 KB in one argument
_NO_TASK = ".run"
_MOST_SPILLS = 10  # per task
_SHORTEST_MASKED = 8


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    timed_out: bool = False
    obstacle: Obstacle | None = None  # set if it seems to have failed because of its surroundings
    advice: str = ""  # names the setting that removes the obstacle; also the last line of `output`
    tests: Results | None = None  # None if they were not asked for, or could not be read

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


@dataclass(frozen=True)
class Surroundings:
    """What an expert should know about its commands."""

    sandboxed: bool
    network: bool | list[str]  # as in the setting
    timeout_seconds: float
    own_ports: bool = False  # each command has a network of its own, so checks cannot collide on a port


@dataclass(frozen=True)
class _Order:
    """One command, and how to run it."""

    command: str
    access: Access
    purpose: Purpose
    network: bool
    read_tests: bool
    seconds: float
    on_process: Callable[[Process], None] | None
    session: Session | None
    services: str
    is_hook: bool


def own_access(folder: Path, home: Path, fills_cache: bool = False) -> Access:
    """For the user's commands that belong to no task."""
    role = Role(slug="rooroo-navigator", name="Navigator", prompt="", groups=("read", "edit", "command"))
    return Access(role=role, folder=folder, home=home, task_id=_NO_TASK, fills_cache=fills_cache)


class Shell(Launcher):
    """One per run. `approve(task_id, command)` asks the user; None means that there is nobody to ask."""

    def __init__(self, policy: CommandPolicy, approve: Callable[[str, str], Awaitable[bool]] | None = None) -> None:
        super().__init__(policy)
        self._approve = approve
        self._leftovers = Leftovers()
        self.terminal: Callable[[str, str], Awaitable[bool]] | None = None  # can also ask outside any task
        self.on_command: Callable[[], None] = lambda: None  # called as each one starts
        self._asking = asyncio.Lock()
        self._consented: set[str] = set()
        self._latest_red: tuple[str, str, Confinement] | None = None  # the command, output and box of a user's check
        self._loopback = asyncio.Lock()  # held by the sandbox whose services use this machine's ports

    async def warning(self) -> str | None:
        mode = self.policy.commands
        if mode in ("allow", "deny") or (mode == "auto" and await self.sandboxed()):
            return None
        if self._approve is None:
            cause = "--commands ask has nobody to ask" if mode == "ask" else await self._no_sandbox()
            return (
                f"{cause}, so experts can run only the commands in allow_commands "
                f"({', '.join(self.policy.allow_commands) or 'none'}). --commands allow runs any command, unconfined."
            )
        if await self.sandboxed():
            return None
        return f"{await self._no_sandbox()}, so commands and checks need your approval and then run unconfined."

    async def require_consent(self, check: str, task_id: str = "") -> None:
        """A check runs a task's code. Where no sandbox works, raises RunError unless the user agrees to that."""
        async with self._asking:
            is_allowed = self.policy.commands == "allow" or is_listed(check, self.policy.allow_commands)
            if is_allowed or check in self._consented or await self.sandboxed():
                return
            ask = self.terminal or self._approve
            if ask is None or not await ask(task_id, check):
                raise RunError(
                    f"{await self._no_sandbox()}, so `{check}` would run a task's code with your full rights. "
                    "To accept that, pass --commands allow. `rooroo doctor` says how to get a sandbox."
                )
            self._consented.add(check)

    def lacking(self, root: Path, check: str | None = None) -> list[str]:
        """The lines of config that would lend the latest failed check what it lacked, if that was `check`. Blocks."""
        if self._latest_red is None or check not in (None, self._latest_red[0]):
            return []
        from experts.sandbox import diagnosis

        command, output, box = self._latest_red
        return diagnosis.settings_to_add(box, self.policy, PathGuard(own_access(root, root)), command, output)

    async def _no_sandbox(self) -> str:
        return f"No sandbox works here ({'; '.join((await self.choice()).refusals)})"

    async def permits(self, command: str) -> bool:
        """Whether the command would run with no question."""
        mode = self.policy.commands
        if mode in ("allow", "deny"):
            return mode == "allow"
        return is_listed(command, self.policy.allow_commands) or (mode == "auto" and await self.sandboxed())

    async def surroundings(self) -> Surroundings:
        can, user = await self.abilities(), self.policy
        return Surroundings(can.sandbox, not can.sandbox or user.network, user.command_timeout, can.mounts)

    async def unsound(self, command: str, access: Access) -> str | None:
        """Why this check would not test the code in the task's folder, and the fix. None if it would."""
        if (view := await self.view(access)) is None:
            return None
        why = await asyncio.to_thread(lambda: soundness.problem(command, view, self.untracked(view.checkout)))
        return f"The check `{command}` would run your checkout's code and not the task's: {why}." if why else None

    async def files(self, guard: PathGuard) -> Files:
        """What the task's commands see, for its file tools."""
        if (view := await self.view(guard.access)) is None:
            return Files()
        lent = await asyncio.to_thread(lambda: view.sources(guard, "expert", self.untracked(view.checkout)))
        return LentFiles(view, guard.access.owner, lent)

    async def discarded(self, access: Access) -> list[str]:
        """The paths, from the workspace, that the task's commands wrote and that will not be kept."""
        if (view := await self.view(access)) is None:
            return []
        guard = PathGuard(access)
        names = await asyncio.to_thread(lambda: view.discarded(guard, self.untracked(view.checkout)))
        return [os.path.relpath(view.top / name, guard.folder) for name in outermost(names)]

    async def run(
        self,
        command: str,
        access: Access,
        *,
        approved: bool = False,
        network: bool = False,
        setup: bool = False,
        read_tests: bool = False,
        timeout: float | None = None,
        on_process: Callable[[Process], None] | None = None,
        session: Session | None = None,
        is_hook: bool = False,
    ) -> CommandResult:
        """`approved` marks a command of the user's own, which the role does not limit.

        What a `setup` command installs is kept for all later commands in the same worktree. What a command leaves
        running ends with it, or else with its `session`.
        """
        if re.search(r"[\0\ud800-\udfff]", command) or len(command.encode()) > _LONGEST_COMMAND:
            raise Mistake("The command is over 100 KB or is not plain text. Write a script file and run that.")
        if approved:
            name = "git's commit hooks" if is_hook else command
            await self.require_consent(name, "" if access.task_id == _NO_TASK else access.task_id)
        else:
            await self.clear(command, access.task_id)
        purpose: Purpose = "setup" if setup else "check" if approved else "expert"
        seconds, services = timeout or self.policy.command_timeout, "" if setup else self.policy.services.strip()
        order = _Order(command, access, purpose, network, read_tests, seconds, on_process, session, services, is_hook)
        # A hook is never tried again, since it would edit its message or stage its changes twice.
        if purpose != "check" or is_hook or (view := await self.view(access)) is None:
            return await self._run_once(order)
        found = await asyncio.to_thread(self.untracked, view.checkout)
        ran, notes = await self._leftovers.run(command, view, found, lambda: self._run_once(order))
        return replace(ran, output=notes + ran.output)

    async def _run_once(self, order: _Order) -> CommandResult:
        shell, access, services = shutil.which("bash") or "/bin/sh", order.access, Services(order.services)

        def on_process(process: Process) -> None:
            services.process = process
            self.on_command()
            if order.on_process:
                order.on_process(process)

        with recording(self._temp("results")) if order.read_tests else nullcontext() as recorder:
            argv = recorder.argv(shell, order.command) if recorder else [shell, "-c", "--", order.command]
            writable = [recorder.folder] if recorder else []

            def add_rules(box: Confinement) -> None:
                box.writable += writable
                box.readable += [recorder.hooks] if recorder else []
                if order.is_hook:  # it runs from the user's checkout, and may find other scripts from there
                    box.readable.append(project_top(access.home.resolve()))

            @asynccontextmanager
            async def prepare(program: list[str]) -> AsyncIterator[Launch]:
                async with AsyncExitStack() as stack:
                    if order.services:
                        if self.policy.network is True or not (await self.abilities()).mounts:
                            await stack.enter_async_context(self._loopback)
                        program, folder = await stack.enter_async_context(services.before(shell, program))
                        writable.append(folder)
                    prepared = self.prepared(program, access, order.purpose, order.network, add_rules)
                    yield await stack.enter_async_context(prepared)

            if order.session:
                launch, code, output = await order.session.run(argv, prepare, order.seconds, on_process)
            else:
                async with prepare(argv) as launch:
                    code, output = await execute(launch.argv, launch.folder, launch.env, order.seconds, on_process)
            if services.failed_with is not None:
                output = failure(code, services.failed_with + output)
                if order.purpose == "expert":  # it may need commands to find out what it broke
                    ran = await self._run_once(replace(order, services=""))
                    return replace(ran, output=f"{output.rstrip()}\n[So this ran without them:]\n{ran.output}")
                code = 1 if code == 0 else code
            exposed, tests = exposed_paths(access.home, self.policy.expose), None
            if recorder:
                tests = await asyncio.to_thread(
                    recorder.results, output, lambda text: _mask_exposed(mask(text), exposed)
                )
                output = recorder.without_traces(output)
        output = _mask_exposed(output, exposed)
        shown = clip(output, ROOM)
        obstacle, advice = recognise(launch.box, code, shown)
        if code != 0 and order.purpose != "expert":
            box = launch.box or Confinement(launch.folder, network=True)
            self._latest_red = order.command, shown, replace(box, refused=[*box.refused])
        if launch.box:
            launch.box.refused.clear()  # a session's next command has the same box
        notes = [_spill(PathGuard(access), output) if shown != output else "", f"[{advice}]" if advice else ""]
        return CommandResult(code, "\n".join(filter(None, [shown, *notes])), code is None, obstacle, advice, tests)

    async def clear(self, command: str, task_id: str) -> None:
        """Raises Mistake unless the policy or the user lets the command run."""
        if await self.permits(command):
            return
        if self.policy.commands == "deny":
            raise Mistake("Commands are turned off (--commands deny).")
        if self._approve is None:
            listed = ", ".join(self.policy.allow_commands)
            others = f"Only these may run, with no chaining or redirection: {listed}." if listed else "Do without it."
            raise Mistake(f"The command was not run: it needs approval, and there is nobody to ask. {others}")
        if not await self._approve(task_id, command):
            raise Mistake("The user refused this command. Find another way, or ask them.")


def _mask_exposed(output: str, exposed: list[Path]) -> str:
    """Every long value in an exposed .env file is masked, even one that does not look like a secret."""
    names: dict[str, str] = {}  # by value
    for path in exposed:
        if is_secret_file(path.name) or path.suffix == ".env":
            from dotenv import dotenv_values

            with suppress(OSError):
                text = io.StringIO(decode(path.read_bytes())[0])
                for name, value in dotenv_values(stream=text, interpolate=False).items():
                    names |= {line: name for line in (value or "").splitlines() if len(line) >= _SHORTEST_MASKED}
    for value in sorted(names, key=len, reverse=True):  # one value may hold another
        output = output.replace(value, f"[secret:{names[value]}]")
    return output


def _spill(guard: PathGuard, output: str) -> str:
    if not (folder := task_folder(guard)):
        return ""
    name = f".output-{os.urandom(4).hex()}.log"
    try:
        for old in sorted(folder.glob(".output-*.log"), key=lambda path: -path.lstat().st_mtime_ns)[_MOST_SPILLS - 1 :]:
            old.unlink()
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(output)
    except OSError:
        return ""  # the command has run, and its result matters more than the copy
    return f"[More of the output is in {guard.task_folder}{name}]"
