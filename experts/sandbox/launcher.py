"""Prepares the folder, environment and sandbox of each program."""

import asyncio
import hashlib
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from experts.folders import private_folder
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.hosts import Host
from experts.permissions.path_guard import PathGuard
from experts.sandbox import caches, copies, git_view, policy, selection, stand_ins, variables
from experts.sandbox.confinement import Confinement
from experts.sandbox.history import History
from experts.sandbox.network import Opening, opened
from experts.sandbox.scratch import Scratch
from experts.sandbox.selection import Choice
from experts.sandbox.toolchains import Toolchains
from experts.sandbox.untracked import Untracked, survey
from experts.sandbox.view import Abilities, Overlay, Purpose, View
from experts.secrets import mask_files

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


@dataclass
class _Machine:
    toolchains: Toolchains
    git_config: list[str]
    overlaid: list[Path] | None = None  # the lent folders that take writes, which are discarded
    _rules: dict[Path, Confinement] = field(default_factory=dict)

    def rules_for(self, program: Path) -> Confinement:
        if program not in self._rules:
            if program.is_absolute():
                self.toolchains.add_program(program)
            self._rules[program] = policy.machine_rules(self.toolchains)
        return self._rules[program]


class Launcher:
    def __init__(self, command_policy: CommandPolicy) -> None:
        self.policy = command_policy
        self._testing = asyncio.Lock()
        self._choice: Choice | None = None  # until the self-test
        self._overlays: bool | None = None
        self._lent: list[Path] = []
        self._looking = threading.Lock()  # guards what is found out once in a run
        self._surveys: dict[Path, Untracked] = {}
        self._machines: dict[Path, _Machine] = {}
        self._histories: dict[tuple[Path, bool], History] = {}

    async def choice(self) -> Choice:
        """The sandbox that works on this machine, if any."""
        async with self._testing:
            if self._choice is None:
                self._choice = await asyncio.to_thread(selection.choose, self._temp("self-test"))
        return self._choice

    async def sandboxed(self) -> bool:
        return (await self.choice()).sandbox is not None

    async def abilities(self) -> Abilities:
        if self.policy.commands == "allow" or not await self.sandboxed():
            return Abilities()
        choice = await self.choice()
        async with self._testing:
            if self._overlays is None:
                self._overlays = choice.mounts and await self._overlay_test()
        return Abilities(sandbox=True, mounts=choice.mounts, overlays=self._overlays)

    async def view(self, access: Access) -> View | None:
        return View.of(PathGuard(access), await self.abilities())

    def untracked(self, checkout: Path | None) -> Untracked:
        """Surveyed once in a run. Blocks."""
        if checkout and checkout not in self._surveys:
            self._surveys[checkout] = survey(checkout)
        return self._surveys[checkout] if checkout else Untracked()

    def lend(self, path: Path) -> None:
        """Let checks and hooks read a path of rooroo's own."""
        self._lent.append(path)

    @asynccontextmanager
    async def prepared(
        self,
        argv: list[str],
        access: Access,
        purpose: Purpose = "check",
        network: bool = False,
        add_rules: Callable[[Confinement], None] | None = None,
        more_hosts: list[Host] | None = None,
    ) -> AsyncIterator[Launch]:
        """Lend the checkout's dependencies to the folder, and wrap a program, such as a commit hook, in the sandbox."""
        can, guard = await self.abilities(), PathGuard(access)
        may_edit = purpose != "expert" or access.role.edits_freely
        choice = await self.choice() if can.sandbox or not may_edit else Choice()
        network = network or self.policy.network is True
        hosts = [*self.policy.hosts, *(more_hosts or [])]
        needs_opening = can.sandbox and not network and (hosts or more_hosts is not None)

        def prepare(undo: ExitStack, opening: Opening | None) -> Launch:
            exposed = [] if purpose == "expert" else policy.exposed_paths(guard.home, self.policy.expose)
            env = variables.passed(self.policy.pass_env) | _UNATTENDED | {"PWD": str(guard.folder)}
            if view := View.of(guard, can):
                stand_ins.put_back(view.top)
                view.open(guard, purpose, self.untracked(view.checkout), exposed, undo)
                env |= _search_paths(env, view)
            if not choice.sandbox:
                return Launch(argv, guard.folder, env, None)
            if can.sandbox:
                private = self._temp(os.urandom(8).hex())
                undo.callback(_discard, private)
                # A task's commands share a temp folder. Each check gets a new one, so it cannot depend on leftovers.
                temp = self._temp(access.owner) if purpose == "expert" else private / "tmp"
                temp.mkdir(exist_ok=True)
                box = Confinement(guard.folder, temp, network, can.mounts)
                self._lend_all(box, guard, view, private, Path(argv[0]), purpose, may_edit)
                caches.lend(box, guard, view, can, private, purpose, may_edit)
                if opening:
                    opening.add_rules(box, private)
            else:
                box = policy.project_only(guard)
            if purpose == "expert":
                _open_outbox(guard, box, undo)
            policy.expose(box, exposed, view)
            if can.sandbox:
                if add_rules:
                    add_rules(box)
                self._put_in_place(box, guard, view, can, undo)
            env |= box.env | {"PWD": str(box.folder)}
            wrapped = choice.command(box, argv, env)
            return Launch([*(opening.wrapper if opening else []), *wrapped], guard.folder, env, box)

        async with opened(hosts, private=can.mounts) if needs_opening else nullcontext() as opening:
            with ExitStack() as undo:
                preparing = asyncio.create_task(asyncio.to_thread(prepare, undo, opening))
                try:
                    launch = await asyncio.shield(preparing)
                finally:
                    await asyncio.wait([preparing])  # after a cancellation too, or `undo` would race with the thread
                yield launch

    def _lend_all(
        self,
        box: Confinement,
        guard: PathGuard,
        view: View | None,
        private: Path,
        program: Path,
        purpose: Purpose,
        may_edit: bool,
    ) -> None:
        assert self._choice
        is_expert, project = purpose == "expert", policy.project_top(guard.home)
        with self._looking:
            if project not in self._machines:
                self._machines[project] = _Machine(
                    Toolchains(variables.passed(), project), git_view.user_config(project)
                )
            machine = self._machines[project]
            policy.lend_machine(box, machine.rules_for(program), private / "homes")
        git_view.lend_user_config(box, machine.git_config, is_expert)
        box.lend([] if is_expert else self._lent)
        policy.lend_project(box, guard, view, edits=may_edit)
        policy.lend_settings(box, self.policy, guard.home)
        if git := git_view.repository(guard, view):
            key = git.own, guard.access.is_examined
            secret_files = [guard.home / name for name in box.secret_files]
            with self._looking:
                if key not in self._histories or self._histories[key].is_outdated(secret_files):
                    self._histories[key] = History(guard, git.top, git.own, secret_files)
            if view or self._choice.mounts:
                git_view.lend(box, git, self._histories[key], view, private, is_expert)
            else:
                git_view.lend_in_place(box, git, self._histories[key], is_expert)

    def _put_in_place(
        self, box: Confinement, guard: PathGuard, view: View | None, can: Abilities, undo: ExitStack
    ) -> None:
        if not can.mounts:
            if view:
                policy.hide_checkout(box, view)
                stand_ins.move_aside(box, view.top, undo)
            stand_ins.furnish_homes(box)
            return
        if view:
            policy.add_view(box, view)
        if can.overlays:
            machine = self._machines[policy.project_top(guard.home)]
            with self._looking:
                if machine.overlaid is None:
                    machine.overlaid = self._overlayable(policy.folders_in_homes(box))
            policy.discard_writes(box, machine.overlaid)

    async def _overlay_test(self) -> bool:
        """Older versions of bubblewrap cannot mount overlays, nor can any on some file systems."""
        with suppress(OSError):
            cache = private_folder("cache").resolve()
            with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as name:
                folder = Path(name)
                for part in ("lower/old", "upper", "work"):
                    (folder / part).mkdir(parents=True)
                overlays = {folder / "lower": Overlay([folder / "lower"], folder)}
                return await asyncio.to_thread(self._can_mount, overlays, "rmdir old && mkdir old")
        return False

    def _overlayable(self, folders: list[Path]) -> list[Path]:
        """An overlay cannot cover a folder with another file system mounted inside it."""
        if not folders or self._can_mount({folder: Overlay([folder]) for folder in folders}, "true"):
            return folders
        return [folder for folder in folders if self._can_mount({folder: Overlay([folder])}, "true")]

    def _can_mount(self, overlays: dict[Path, Overlay], script: str) -> bool:
        assert self._choice
        return not self._choice.fault(
            Confinement(next(iter(overlays)), self._temp("overlays"), overlays=overlays), script
        )

    def _temp(self, key: str) -> Path:
        path = self._scratch.path / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]
        path.mkdir(parents=True, exist_ok=True)
        return path

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()


def _discard(folder: Path) -> None:
    with suppress(OSError):
        copies.remove(folder)


def task_folder(guard: PathGuard) -> Path | None:
    """The task's folder, if the navigator has created it."""
    folder = guard.home / guard.task_folder
    return folder if folder.is_dir() and folder.resolve() == folder and not guard.access.is_blind else None


def _open_outbox(guard: PathGuard, box: Confinement, undo: ExitStack) -> None:
    """Open a subfolder for artifacts. The task's folder itself holds the engine's state, so it stays read-only."""
    folder = task_folder(guard)
    if not folder or (folder / "out").is_symlink() or (folder / "out").is_file():
        return
    (folder / "out").mkdir(exist_ok=True)
    undo.callback(copies.remove_if_empty, folder / "out")
    undo.callback(mask_files, folder / "out")  # .rooroo/ may be published, as the workflow for CI does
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
