"""Runs commands under the user's policy, in the sandbox where one works."""

import asyncio
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from experts.errors import Mistake
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.gate import Gate
from experts.sandbox import bubblewrap, seatbelt
from experts.sandbox.allow_list import is_listed
from experts.sandbox.policy import Confinement, confine, project_only
from experts.sandbox.process import Process, end_survivors, execute
from experts.secrets import keyless_env
from experts.text import ROOM, clip

__all__ = ["CommandResult", "Process", "Shell", "end_survivors"]

_SANDBOX = seatbelt if sys.platform == "darwin" else bubblewrap
_LONGEST_COMMAND = 100_000  # bytes; Linux takes 128 KB in one argument
_MOST_SPILLS = 10  # per task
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
_OFFLINE = re.compile(
    r"network is unreachable|name resolution|could not resolve|couldn't (?:resolve|connect)|name or service not known"
    r"|connection refused|failed to (?:connect|establish)|nodename nor servname|no such host|dns error"
    r"|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED|UnknownHostException)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Shell:
    """One per run. `approve(task_id, command)` asks the user; None means that there is nobody to ask."""

    def __init__(self, policy: CommandPolicy, approve: Callable[[str, str], Awaitable[bool]] | None = None) -> None:
        self.policy = policy
        self._approve = approve
        self._testing = asyncio.Lock()
        self._program = ""
        self._why_not: str | None = None  # empty if there is a sandbox; None until the self-test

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

    async def run(
        self,
        command: str,
        access: Access,
        *,
        approved: bool = False,
        network: bool = False,
        timeout: float | None = None,
        on_process: Callable[[Process], None] | None = None,
    ) -> CommandResult:
        """`approved` marks a command of the user's own: no question is asked and the role does not limit it."""
        if re.search(r"[\0\ud800-\udfff]", command) or len(command.encode()) > _LONGEST_COMMAND:
            raise Mistake("The command is over 100 KB or is not plain text. Write a script file and run that.")
        if not approved and not await self.permits(command):
            await self._ask(command, access.task_id)
        gate = Gate(access)
        box = await self._confinement(gate, approved, network or self.policy.network)
        env = keyless_env() | _UNATTENDED | {"PWD": str(gate.folder)} | (box.env if box else {})
        with _outbox(gate, None if approved else box) as outbox:
            argv = [*(_SANDBOX.wrap(self._program, box) if box else []), self._interpreter, "-c", "--", command]
            code, output = await execute(argv, gate.folder, env, timeout or self.policy.command_timeout, on_process)
        shown = clip(output, ROOM)
        notes = [_spill(gate, output) if shown != output else "", _hint(box, shown, outbox) if box else ""]
        return CommandResult(code, "\n".join(filter(None, [shown, *notes])), timed_out=code is None)

    async def confined(self, argv: list[str], access: Access) -> list[str] | None:
        """A program of the user's, such as a commit hook, wrapped as a check would be. None with no sandbox."""
        box = await self._confinement(Gate(access), approved=True, network=self.policy.network)
        return [*_SANDBOX.wrap(self._program, box), *argv] if box else None

    async def _ask(self, command: str, task_id: str) -> None:
        if self.policy.commands == "deny":
            raise Mistake("Commands are turned off (--commands deny).")
        if self._approve is None:
            listed = ", ".join(self.policy.allow_commands)
            others = f"Only these may run, with no chaining or redirection: {listed}." if listed else "Do without it."
            raise Mistake(f"The command was not run: it needs approval, and there is nobody to ask. {others}")
        if not await self._approve(task_id, command):
            raise Mistake("The user refused this command. Find another way, or ask them.")

    async def _confinement(self, gate: Gate, approved: bool, network: bool) -> Confinement | None:
        edits = approved or gate.access.role.edits_freely
        if self.policy.commands == "allow":
            return project_only(gate) if not edits and await self.sandboxed() else None
        if not await self.sandboxed():
            return None
        # A task's commands share a temp folder. Its checks have another, so they cannot lean on what it left there.
        temp = self._temp(f"{gate.access.task_id} {approved}")
        more = self.policy.sandbox_writable
        return await asyncio.to_thread(confine, gate, temp, edits=edits, network=network, also_writable=more)

    async def _self_test(self) -> str:
        self._program = _SANDBOX.find() or ""
        if not self._program:
            return "bubblewrap is not installed" if _SANDBOX is bubblewrap else "sandbox-exec is missing"
        inside, outside = self._temp("inside"), self._temp("outside")
        box = Confinement(inside, self._temp("self-test"), writable=[inside], read_only=[outside])
        script = 'echo > made; (echo > "$0/made") 2>/dev/null; exit 0'
        argv = [*_SANDBOX.wrap(self._program, box), "/bin/sh", "-c", script, str(outside)]
        code, output = await execute(argv, inside, keyless_env(), 20, None)
        if code == 0 and (inside / "made").exists() and not (outside / "made").exists():
            return ""
        return output.strip().partition("\n")[0][:200] or "it failed its self-test"

    def _temp(self, key: str) -> Path:
        path = Path(self._scratch.name).resolve() / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]
        path.mkdir(parents=True, exist_ok=True)
        return path

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="rooroo-", ignore_cleanup_errors=True)

    @cached_property
    def _interpreter(self) -> str:
        return shutil.which("bash") or "/bin/sh"


def _task_folder(gate: Gate) -> Path | None:
    """The task's folder, if the navigator has created it."""
    folder = gate.home / gate.task_folder
    return folder if folder.is_dir() and folder.resolve() == folder else None


@contextmanager
def _outbox(gate: Gate, box: Confinement | None) -> Iterator[str | None]:
    """Open a subfolder for artifacts. The task's folder itself holds the engine's state, so it stays read-only."""
    folder = _task_folder(gate)
    if not box or not folder or (folder / "out").is_symlink() or (folder / "out").is_file():
        yield None
        return
    (folder / "out").mkdir(exist_ok=True)
    name = f"{gate.task_folder}out/"
    box.writable += [folder / "out", *([gate.folder / name] if gate.folder / ".rooroo" in box.aliases else [])]
    try:
        yield name
    finally:
        with suppress(OSError):
            (folder / "out").rmdir()  # only if it is empty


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


def _hint(box: Confinement, output: str, outbox: str | None) -> str:
    if not box.network and _OFFLINE.search(output):
        return "[The sandbox has no network. The user can allow it with `network = true` in .rooroo/config.toml.]"
    if "read-only file system" not in output.lower():
        return ""
    if box.folder in box.read_only:
        return f"[Your role's commands cannot change the project. They can write in {outbox or '$TMPDIR'}.]"
    return (
        "[In the sandbox, .git, .rooroo, memory-bank and all outside the workspace and $TMPDIR are read-only. "
        "rooroo makes the commits. The user can open a folder with `sandbox_writable` in .rooroo/config.toml.]"
    )
