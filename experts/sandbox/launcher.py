"""Finds out which sandbox works here, and prepares the folder, environment and wrapper of each program."""

import asyncio
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from experts.folders import user_folder
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.path_guard import PathGuard
from experts.sandbox import bubblewrap, copies, policy, seatbelt
from experts.sandbox.policy import Confinement
from experts.sandbox.process import execute
from experts.sandbox.untracked import Untracked, command_env, survey
from experts.sandbox.view import Abilities, Overlay, Purpose, View

_SANDBOX = seatbelt if sys.platform == "darwin" else bubblewrap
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
class Launch:
    """How to start a program so that it sees what a task's commands see."""

    argv: list[str]
    folder: Path
    env: dict[str, str]
    box: Confinement | None


class Launcher:
    def __init__(self, command_policy: CommandPolicy) -> None:
        self.policy = command_policy
        self._testing = asyncio.Lock()
        self._program = ""
        self._why_not: str | None = None  # empty if there is a sandbox; None until the self-test
        self._overlays: bool | None = None
        self._homes: list[Path] = []  # those that an overlay can cover
        self._surveys: dict[Path, Untracked] = {}

    async def sandboxed(self) -> bool:
        """Whether a sandbox works on this machine."""
        async with self._testing:
            if self._why_not is None:
                self._why_not = await self._self_test()
        return not self._why_not

    async def abilities(self) -> Abilities:
        if self.policy.commands == "allow" or not await self.sandboxed():
            return Abilities()
        async with self._testing:
            if self._overlays is None:
                self._overlays = _SANDBOX is bubblewrap and await self._overlay_test()
                folders = policy.home_folders() if self._overlays else []
                self._homes = [folder for folder in folders if await self._can_overlay(folder, None, "true")]
        return Abilities(sandbox=True, mounts=_SANDBOX is bubblewrap, overlays=self._overlays)

    async def view(self, access: Access) -> View | None:
        return View.of(PathGuard(access), await self.abilities())

    def untracked(self, checkout: Path | None) -> Untracked:
        """Surveyed once in a run. Blocks."""
        if checkout and checkout not in self._surveys:
            self._surveys[checkout] = survey(checkout)
        return self._surveys[checkout] if checkout else Untracked()

    @asynccontextmanager
    async def prepared(
        self,
        argv: list[str],
        access: Access,
        purpose: Purpose = "check",
        network: bool = False,
        add_rules: Callable[[Confinement], None] | None = None,
    ) -> AsyncIterator[Launch]:
        """Lend the checkout's dependencies to the folder, and wrap a program, such as a commit hook, in the sandbox."""
        can, guard = await self.abilities(), PathGuard(access)
        may_edit = purpose != "expert" or access.role.edits_freely
        has_sandbox = can.sandbox or (not may_edit and await self.sandboxed())
        network = network or self.policy.network

        def prepare(undo: ExitStack) -> Launch:
            exposed = [] if purpose == "expert" else policy.exposed_paths(guard.home, self.policy.expose)
            env = command_env() | _UNATTENDED | {"PWD": str(guard.folder)}
            if view := View.of(guard, can):
                view.open(guard, purpose, self.untracked(view.checkout), exposed, undo)
                env |= _search_paths(env, view)
            if not has_sandbox:
                return Launch(argv, guard.folder, env, None)
            if can.sandbox:
                temp, more = self._temp_for(guard, purpose, undo), self.policy.sandbox_writable
                box = policy.confine(guard, temp, edits=may_edit, network=network, also_writable=more)
            else:
                box = policy.project_only(guard)
            if purpose == "expert":
                _open_outbox(guard, box, undo)
            policy.expose(box, exposed, view)
            if add_rules and can.sandbox:
                add_rules(box)
            policy.discard_writes(box, self._homes)
            if view and can.sandbox:
                policy.add_view(box, view, may_write_git=purpose != "expert")
            env |= box.env | {"PWD": str(box.folder)}
            return Launch([*_SANDBOX.wrap(self._program, box), *argv], guard.folder, env, box)

        with ExitStack() as undo:
            preparing = asyncio.create_task(asyncio.to_thread(prepare, undo))
            try:
                launch = await asyncio.shield(preparing)
            finally:
                await asyncio.wait([preparing])  # after a cancellation too, or `undo` would race with the thread
            yield launch

    def _temp_for(self, guard: PathGuard, purpose: Purpose, undo: ExitStack) -> Path:
        """A task's commands share a temp folder. Each check gets a new one, so it cannot depend on leftovers."""
        if purpose == "expert":
            return self._temp(guard.access.task_id)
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
                return await self._can_overlay(folder / "lower", folder, "rmdir old && mkdir old")
        return False

    async def _can_overlay(self, lower: Path, scratch: Path | None, script: str) -> bool:
        """False too for a folder with another file system mounted inside it."""
        box = Confinement(lower, self._temp("self-test"), overlays={lower: Overlay([lower], scratch)})
        argv = [*_SANDBOX.wrap(self._program, box), "/bin/sh", "-c", script]
        return (await execute(argv, lower, command_env(), 20, None))[0] == 0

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


def task_folder(guard: PathGuard) -> Path | None:
    """The task's folder, if the navigator has created it."""
    folder = guard.home / guard.task_folder
    return folder if folder.is_dir() and folder.resolve() == folder else None


def _open_outbox(guard: PathGuard, box: Confinement, undo: ExitStack) -> None:
    """Open a subfolder for artifacts. The task's folder itself holds the engine's state, so it stays read-only."""
    folder = task_folder(guard)
    if not folder or (folder / "out").is_symlink() or (folder / "out").is_file():
        return
    (folder / "out").mkdir(exist_ok=True)
    undo.callback(copies.remove_if_empty, folder / "out")
    box.outbox = f"{guard.task_folder}out/"
    box.writable.append(folder / "out")
    if guard.folder / ".rooroo" in box.aliases:
        box.writable.append(guard.folder / box.outbox)


def _search_paths(env: dict[str, str], view: View) -> dict[str, str]:
    """Where the worktree is not mounted at the checkout's path, point PATH and its like at the worktree."""
    changed = {}
    for name in _SEARCH_PATHS:
        if view.moved and name in env:
            pairs = [(entry, copies.relocate(entry, *view.moved)) for entry in env[name].split(os.pathsep)]
            changed[name] = os.pathsep.join(new if os.path.lexists(new) else old for old, new in pairs)
    return changed
