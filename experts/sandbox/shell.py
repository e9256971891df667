"""Runs commands under the user's policy, in the sandbox where one works."""

import asyncio
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from experts.errors import Mistake
from experts.folders import user_folder
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.gate import Gate
from experts.sandbox import bubblewrap, copies, seatbelt, soundness
from experts.sandbox.allow_list import is_listed
from experts.sandbox.obstacles import Obstacle, recognise
from experts.sandbox.policy import (
    Confinement,
    add_view,
    confine,
    expose,
    exposed_paths,
    overlay_tool_homes,
    project_only,
)
from experts.sandbox.process import Process, end_survivors, execute
from experts.sandbox.untracked import Untracked, command_env, survey
from experts.sandbox.view import Abilities, Overlay, Purpose, View
from experts.secrets import is_secret_file
from experts.text import ROOM, clip

__all__ = ["CommandResult", "Launch", "Obstacle", "Process", "Shell", "Surroundings", "end_survivors"]

_SANDBOX = seatbelt if sys.platform == "darwin" else bubblewrap
_LONGEST_COMMAND = 100_000  # bytes; Linux takes 128 KB in one argument
_MOST_SPILLS = 10  # per task
_SHORTEST_MASKED = 8
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",  # or a time-out loses what was printed
    "PYTHONDONTWRITEBYTECODE": "1",  # a .pyc passes for fresh if its source changed within the second
}
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX")


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    timed_out: bool = False
    obstacle: Obstacle | None = None  # set if it seems to have failed because of its surroundings
    advice: str = ""  # names the setting that removes the obstacle; also the last line of `output`

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


@dataclass(frozen=True)
class Launch:
    """How to start a program so that it sees what a task's commands see."""

    argv: list[str]
    folder: Path
    env: dict[str, str]
    box: Confinement | None

    @property
    def sandboxed(self) -> bool:
        return self.box is not None


@dataclass(frozen=True)
class Surroundings:
    """What an expert should know about its commands."""

    sandboxed: bool
    network: bool
    timeout_seconds: float


class Shell:
    """One per run. `approve(task_id, command)` asks the user; None means that there is nobody to ask."""

    def __init__(self, policy: CommandPolicy, approve: Callable[[str, str], Awaitable[bool]] | None = None) -> None:
        self.policy = policy
        self._approve = approve
        self._testing = asyncio.Lock()
        self._program = ""
        self._why_not: str | None = None  # empty if there is a sandbox; None until the self-test
        self._overlays: bool | None = None
        self._surveys: dict[Path, Untracked] = {}

    async def sandboxed(self) -> bool:
        """Whether a sandbox works on this machine."""
        async with self._testing:
            if self._why_not is None:
                self._why_not = await self._self_test()
        return not self._why_not

    async def warning(self) -> str | None:
        mode = self.policy.commands
        if mode in ("allow", "deny") or (mode == "auto" and await self.sandboxed()):
            return None
        if self._approve is None:
            cause = "--commands ask has nobody to ask" if mode == "ask" else f"No sandbox works here ({self._why_not})"
            return (
                f"{cause}, so experts can run only the commands in allow_commands "
                f"({', '.join(self.policy.allow_commands) or 'none'}). --commands allow runs any command, unconfined."
            )
        if await self.sandboxed():
            return None
        return f"No sandbox works here ({self._why_not}), so commands need your approval and then run unconfined."

    async def permits(self, command: str) -> bool:
        """Whether the command would run with no question."""
        mode = self.policy.commands
        if mode in ("allow", "deny"):
            return mode == "allow"
        return is_listed(command, self.policy.allow_commands) or (mode == "auto" and await self.sandboxed())

    async def surroundings(self) -> Surroundings:
        sandboxed = (await self.abilities()).sandbox
        return Surroundings(sandboxed, self.policy.network or not sandboxed, self.policy.command_timeout)

    async def abilities(self) -> Abilities:
        if self.policy.commands == "allow" or not await self.sandboxed():
            return Abilities()
        async with self._testing:
            if self._overlays is None:
                self._overlays = _SANDBOX is bubblewrap and await self._overlay_test()
        return Abilities(sandbox=True, mounts=_SANDBOX is bubblewrap, overlays=self._overlays)

    async def view(self, access: Access) -> View | None:
        return View.of(Gate(access), await self.abilities())

    async def unsound(self, command: str, access: Access) -> str | None:
        """Why this check would not test the code in the task's folder, and the fix. None if it would."""
        if (view := await self.view(access)) is None:
            return None
        why = await asyncio.to_thread(lambda: soundness.problem(command, view, self.untracked(view.checkout)))
        return f"The check `{command}` would run your checkout's code and not the task's: {why}." if why else None

    def untracked(self, checkout: Path | None) -> Untracked:
        """Surveyed once in a run. Blocks."""
        if checkout and checkout not in self._surveys:
            self._surveys[checkout] = survey(checkout)
        return self._surveys[checkout] if checkout else Untracked()

    async def run(
        self,
        command: str,
        access: Access,
        *,
        approved: bool = False,
        network: bool = False,
        setup: bool = False,
        timeout: float | None = None,
        on_process: Callable[[Process], None] | None = None,
    ) -> CommandResult:
        """`approved` marks a command of the user's own: no question is asked and the role does not limit it.

        What a `setup` command installs is kept for all later commands in the same worktree.
        """
        if re.search(r"[\0\ud800-\udfff]", command) or len(command.encode()) > _LONGEST_COMMAND:
            raise Mistake("The command is over 100 KB or is not plain text. Write a script file and run that.")
        if not approved and not await self.permits(command):
            await self._ask(command, access.task_id)
        purpose: Purpose = "setup" if setup else "check" if approved else "expert"
        seconds = timeout or self.policy.command_timeout
        async with self.prepared([self._interpreter, "-c", "--", command], access, purpose, network) as launch:
            code, output = await execute(launch.argv, launch.folder, launch.env, seconds, on_process)
        output = _mask_exposed(output, exposed_paths(access.home, self.policy.expose))
        shown = clip(output, ROOM)
        obstacle, advice = self.obstacle(launch, code, shown)
        notes = [_spill(Gate(access), output) if shown != output else "", f"[{advice}]" if advice else ""]
        return CommandResult(code, "\n".join(filter(None, [shown, *notes])), code is None, obstacle, advice)

    @asynccontextmanager
    async def prepared(
        self, argv: list[str], access: Access, purpose: Purpose = "check", network: bool = False
    ) -> AsyncIterator[Launch]:
        """Lend the checkout's dependencies to the folder, and wrap a program, such as a commit hook, in the sandbox."""
        can, gate = await self.abilities(), Gate(access)
        has_sandbox = can.sandbox or (not _may_edit(gate, purpose) and await self.sandboxed())
        with ExitStack() as undo:
            arguments = (gate, purpose, can, has_sandbox, network or self.policy.network, undo)
            preparing = asyncio.create_task(asyncio.to_thread(self._prepare, *arguments))
            try:
                box, env = await asyncio.shield(preparing)
            finally:
                await asyncio.wait([preparing])  # after a cancellation too, or `undo` would race with the thread
            yield Launch([*(_SANDBOX.wrap(self._program, box) if box else []), *argv], gate.folder, env, box)

    def obstacle(self, launch: Launch, code: int | None, output: str) -> tuple[Obstacle | None, str]:
        return recognise(launch.box, code, output, seatbelt=_SANDBOX is seatbelt)

    async def confined(self, argv: list[str], access: Access) -> list[str] | None:
        """A program of the user's, such as a commit hook, wrapped as a check would be. None with no sandbox."""
        if not (await self.abilities()).sandbox:
            return None
        more = self.policy.sandbox_writable
        box = confine(Gate(access), self._temp("hook"), edits=True, network=self.policy.network, also_writable=more)
        return [*_SANDBOX.wrap(self._program, box), *argv]

    async def _ask(self, command: str, task_id: str) -> None:
        if self.policy.commands == "deny":
            raise Mistake("Commands are turned off (--commands deny).")
        if self._approve is None:
            listed = ", ".join(self.policy.allow_commands)
            others = f"Only these may run, with no chaining or redirection: {listed}." if listed else "Do without it."
            raise Mistake(f"The command was not run: it needs approval, and there is nobody to ask. {others}")
        if not await self._approve(task_id, command):
            raise Mistake("The user refused this command. Find another way, or ask them.")

    def _prepare(
        self, gate: Gate, purpose: Purpose, can: Abilities, has_sandbox: bool, network: bool, undo: ExitStack
    ) -> tuple[Confinement | None, dict[str, str]]:
        exposed = [] if purpose == "expert" else exposed_paths(gate.home, self.policy.expose)
        env = command_env() | _UNATTENDED | {"PWD": str(gate.folder)}
        if view := View.of(gate, can):
            view.open(gate, purpose, self.untracked(view.checkout), exposed, undo)
            env |= _search_paths(env, view)
        if not has_sandbox:
            return None, env
        if can.sandbox:
            temp, more = self._temp_for(gate, purpose, undo), self.policy.sandbox_writable
            box = confine(gate, temp, edits=_may_edit(gate, purpose), network=network, also_writable=more)
        else:
            box = project_only(gate)
        if purpose == "expert":
            _open_outbox(gate, box, undo)
        expose(box, exposed, view)
        if can.overlays:
            overlay_tool_homes(box)
        if view and can.sandbox:
            add_view(box, view, may_write_git=purpose != "expert")
        if not network and can.sandbox:
            env["UV_NO_SYNC"] = "1"  # or `uv run` tries to rebuild the project, which takes a download
        return box, env | box.env | {"PWD": str(box.folder)}

    def _temp_for(self, gate: Gate, purpose: Purpose, undo: ExitStack) -> Path:
        """A task's commands share a temp folder. Each check gets a new one, so it cannot depend on leftovers."""
        if purpose == "expert":
            return self._temp(gate.access.task_id)
        temp = self._temp(os.urandom(8).hex())
        undo.callback(shutil.rmtree, temp, ignore_errors=True)
        return temp

    async def _overlay_test(self) -> bool:
        """Older versions of bubblewrap cannot mount overlays, nor can any on some file systems."""
        with suppress(OSError):
            user_folder("cache").mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=user_folder("cache").resolve(), ignore_cleanup_errors=True) as name:
                folder = Path(name)
                for part in ("lower/old", "upper", "work"):
                    (folder / part).mkdir(parents=True)
                lower = folder / "lower"
                box = Confinement(lower, self._temp("self-test"), overlays={lower: Overlay([lower], folder)})
                argv = [*_SANDBOX.wrap(self._program, box), "/bin/sh", "-c", "rmdir old && mkdir old"]
                return (await execute(argv, folder, command_env(), 20, None))[0] == 0
        return False

    async def _self_test(self) -> str:
        self._program = _SANDBOX.find() or ""
        if not self._program:
            return "bubblewrap is not installed" if _SANDBOX is bubblewrap else "sandbox-exec is missing"
        inside, outside = self._temp("inside"), self._temp("outside")
        box = Confinement(inside, self._temp("self-test"), writable=[inside], read_only=[outside])
        script = 'echo > made; (echo > "$0/made") 2>/dev/null; exit 0'
        argv = [*_SANDBOX.wrap(self._program, box), "/bin/sh", "-c", script, str(outside)]
        code, output = await execute(argv, inside, command_env(), 20, None)
        if code == 0 and (inside / "made").exists() and not (outside / "made").exists():
            return ""
        return output.strip().partition("\n")[0][:200] or "it failed its self-test"

    def _temp(self, key: str) -> Path:
        path = Path(self._scratch.name).resolve() / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]
        path.mkdir(parents=True, exist_ok=True)
        return path

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="rooroo-", dir=_SANDBOX.TEMP_PARENT, ignore_cleanup_errors=True)

    @cached_property
    def _interpreter(self) -> str:
        return shutil.which("bash") or "/bin/sh"


def _task_folder(gate: Gate) -> Path | None:
    """The task's folder, if the navigator has created it."""
    folder = gate.home / gate.task_folder
    return folder if folder.is_dir() and folder.resolve() == folder else None


def _may_edit(gate: Gate, purpose: Purpose) -> bool:
    return purpose != "expert" or gate.access.role.edits_freely


def _open_outbox(gate: Gate, box: Confinement, undo: ExitStack) -> None:
    """Open a subfolder for artifacts. The task's folder itself holds the engine's state, so it stays read-only."""
    folder = _task_folder(gate)
    if not folder or (folder / "out").is_symlink() or (folder / "out").is_file():
        return
    (folder / "out").mkdir(exist_ok=True)
    undo.callback(_remove_if_empty, folder / "out")
    box.outbox = f"{gate.task_folder}out/"
    box.writable.append(folder / "out")
    if gate.folder / ".rooroo" in box.aliases:
        box.writable.append(gate.folder / box.outbox)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _search_paths(env: dict[str, str], view: View) -> dict[str, str]:
    """Where the worktree is not mounted at the checkout's path, point PATH and its like at the worktree."""
    changed = {}
    for name in _SEARCH_PATHS:
        if view.moved and name in env:
            pairs = [(entry, copies.relocate(entry, *view.moved)) for entry in env[name].split(os.pathsep)]
            changed[name] = os.pathsep.join(new if os.path.lexists(new) else old for old, new in pairs)
    return changed


def _mask_exposed(output: str, exposed: list[Path]) -> str:
    """Every long value in an exposed .env file is masked, even one that does not look like a secret."""
    for path in exposed:
        if is_secret_file(path.name):
            from dotenv import dotenv_values

            with suppress(OSError, ValueError):
                for name, value in dotenv_values(path, interpolate=False).items():
                    if value and len(value) >= _SHORTEST_MASKED:
                        output = output.replace(value, f"[secret:{name}]")
    return output


def _spill(gate: Gate, output: str) -> str:
    if not (folder := _task_folder(gate)):
        return ""
    name = f".output-{os.urandom(4).hex()}.log"
    try:
        for old in sorted(folder.glob(".output-*.log"), key=lambda path: -path.lstat().st_mtime_ns)[_MOST_SPILLS - 1 :]:
            old.unlink()
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(output)
    except OSError:
        return ""  # the command has run, and its result matters more than the copy
    return f"[More of the output is in {gate.task_folder}{name}]"
