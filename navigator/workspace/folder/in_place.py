"""`--isolation inplace`: tasks that edit the user's own folder. Their checks run in a copy of it."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from experts.sandbox.shell import Shell, own_access
from experts.secrets import mask_bytes
from navigator.workspace.edit_log import EditLog, Record
from navigator.workspace.folder.copies import Copies
from navigator.workspace.folder.store import Store, TooLargeToCopy
from navigator.workspace.git import commits, files, objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Head, in_thread
from navigator.workspace.isolation import (
    CHANGES_PATCH,
    NO_FILES,
    Change,
    Checkout,
    Files,
    Isolation,
    Owner,
    WorkDir,
    is_cache,
    is_engine_path,
)
from navigator.workspace.worktree.nowhere import Nowhere
from navigator.workspace.worktree.tree import PrivateCopy

_OPEN = ".rooroo/inplace/open"  # an empty file for each task that has edits not yet in its edit log


class InPlace(Isolation):
    most_jobs = 1  # two tasks' edits could not be told apart

    def __init__(self, copies: Copies, shell: Shell, tampered: Callable[[], Mapping[str, list[str]]] = dict) -> None:
        """`tampered` gives the protected files that unfinished tasks have changed here, which no check may rely on."""
        self._copies, self._shell, self._tampered = copies, shell, tampered
        self.store, self._root = copies.store, copies.store.repo.root
        self._turn = asyncio.Lock()

    async def open(self, owner: Owner) -> "UsersFolder":
        await self._turn.acquire()
        try:
            await self._copies.recover()
            await in_thread(recover, self.store)
            edits = EditLog(self._root, owner.id)
            if not owner.work.landed and (lost := edits.reverted()):
                owner.work.lost = lost
                owner.save()
                edits.record(("forget", path, None) for path in lost)
        except BaseException:
            self._turn.release()
            raise
        return UsersFolder(self, edits, owner, self._turn.release)

    @asynccontextmanager
    async def checkout(
        self, commit: str | None = None, branch: str | None = None, command: str = ""
    ) -> AsyncIterator[Checkout]:
        async with self.copy({}, {}, command, "") as copy:
            yield copy or Checkout(self._root, "", "")

    @asynccontextmanager
    async def copy(self, before: Files, after: Files, command: str, message: str) -> AsyncIterator[Checkout | None]:
        """The folder with `before` as its base, and `after` on top. None if `command` would not work in a copy."""
        await self._copies.recover()
        async with AsyncExitStack() as stack:
            copy = None
            with suppress(TooLargeToCopy):
                head, commit = await in_thread(self._commits, before, after, message)
                copy = await stack.enter_async_context(self._copies.slots.checkout(head, commit))
            is_sound = copy and not (
                command and await self._shell.unsound(command, own_access(copy.folder, self._root))
            )
            yield copy if is_sound else None

    async def copy_without(self, edits: EditLog, owner: Owner) -> PrivateCopy:
        """Not in a thread, since the task goes on editing the folder. No commit in its history has these edits."""
        repo, head, origin = self.store.repo, self.store.snapshot(), self.store.origin
        tree = edits.snapshot.partition(" ")[0] if edits.snapshot else head.tree  # a command may be half-way
        assert tree
        if before := {**edits.noted, **{path: steps[0][0] for path, steps in edits.steps.items()}}:
            tree = objects.tree_with_versions(repo.git, tree, before, repo.prefix)
        commit = objects.fixed_commit(repo.git, tree, origin.head().commit if origin else None, "Before the task")
        return await PrivateCopy.open(self._copies.slots, Nowhere(Head(head.ref, commit)), owner)

    async def try_committing(self, branch: str | None = None) -> None:
        """Nothing is committed."""

    async def close(self) -> None:
        """The copies are not its own."""

    def _commits(self, before: Files, after: Files, message: str) -> tuple[Head, str]:
        repo, head = self.store.repo, self.store.snapshot()
        assert head.commit
        untampered: dict[str, Version | None] = {}
        for task_id, paths in self._tampered().items():
            log = EditLog(self._root, task_id)
            untampered |= {path: log.without(path)[0] for path in paths if path in log.steps}
        commit = head.commit
        for versions, text in (({**untampered, **before}, "Before the task"), (after, message or "The task's work")):
            if versions:
                tree = objects.tree_with_versions(repo.git, commit, versions, repo.prefix)
                commit = commits.make(repo, tree, [commit], text)
        return head, commit


class UsersFolder(WorkDir):
    """The edit log has either file writes or a command pending, never both."""

    description = "You edit the user's folder."
    has_hooks = can_hold = False

    def __init__(self, in_place: InPlace, edits: EditLog, owner: Owner, release: Callable[[], None]) -> None:
        self.folder, self.left_out = edits.root, {}
        self._in_place, self._store, self._edits, self._work = in_place, in_place.store, edits, owner.work
        self._marker = self.folder / _OPEN / owner.id
        self._release: Callable[[], None] | None = release
        self._opening = os.urandom(8)  # the user may edit other files between two, so no verdict outlasts one

    async def begin_turn(self) -> None:
        """The folder is always ready."""

    def note_read(self) -> None:
        """It cannot vanish."""

    def note(self, path: Path) -> None:
        file = self.folder / path
        file = file.parent.resolve() / file.name
        for target in dict.fromkeys([file, file.resolve()]):  # a link may be deleted, or written through
            if not target.is_relative_to(self.folder):
                continue
            name = target.relative_to(self.folder).as_posix()
            if name in self._edits.noted or is_engine_path(name) or is_cache(name):
                continue
            if self._edits.snapshot:
                _settle(self._edits, self._store)
            self._begin([*self._edits.permissions_of([name]), ("before", name, files.read(self.folder, name))])

    def note_command(self) -> None:
        if not self._edits.snapshot:
            self._edits.settle_notes()
            with suppress(TooLargeToCopy):
                self._begin([("snapshot", f"{self._store.snapshot().tree} {_now(self._store)}", None)])

    def note_result(self) -> None:
        """At once, so that what the user saves afterwards is not taken for the task's."""
        _settle(self._edits, self._store)

    async def changes(self, named: Collection[str] = ()) -> list[Change]:
        await in_thread(self.note_result)
        return self._edits.changes()

    async def tree_id(self, only: Collection[str] | None = None) -> str:
        chosen = self._edits.steps if only is None else set(only)
        edits = sorted((path, steps) for path, steps in self._edits.steps.items() if path in chosen)
        return hashlib.sha256(self._opening + ascii(edits).encode()).hexdigest()

    async def patch(self) -> str:
        return files.without_binary_data(await in_thread(self._edits.patch)).decode(errors="replace")

    async def versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        before, after = self._edits.steps[path][0][0], files.read(self.folder, path)
        return before.data if before else None, after.data if after else None

    @asynccontextmanager
    async def checkout(
        self, only: Collection[str] | None = None, command: str = "", message: str = "", extra: Files = NO_FILES
    ) -> AsyncIterator[Checkout | None]:
        before = await in_thread(self._before)
        after = {path: files.read(self.folder, path) for path in before if only is None or path in only}
        async with self._in_place.copy(before, {**after, **extra}, command, message) as copy:
            may_use_folder = only is None and command and not extra
            yield copy or (Checkout(self.folder, "", await self.tree_id()) if may_use_folder else None)

    async def copy_of_base(self, owner: Owner) -> WorkDir:
        return await self._in_place.copy_without(self._edits, owner)

    async def settle(self) -> None:
        """In place, work is never on a snapshot."""

    async def try_pre_commit(self) -> None:
        """No hook runs."""

    async def adopt(self, tree: str) -> None:
        """No gate edits the user's folder."""

    async def commit(self, message: str, hold: bool = False) -> bool:
        if patch := await in_thread(self._edits.patch):
            # The edit log is the durable record, and `diff` reads that.
            self._edits.file.with_name(CHANGES_PATCH).write_bytes(mask_bytes(patch))
        self._work.landed = True  # saved with the task's outcome; a crash before that only repeats the checks
        return True

    async def close(self) -> None:
        if release := self._release:
            self._release = None
            try:
                await self.changes()
                self._marker.unlink(missing_ok=True)
            finally:
                release()

    def _before(self) -> Files:
        """The files that the task has edited, or is about to, without its edits."""
        return {**self._edits.noted, **{path: self._edits.without(path)[0] for path in list(self._edits.steps)}}

    def _begin(self, records: list[Record]) -> None:
        self._marker.parent.mkdir(parents=True, exist_ok=True)
        self._marker.touch()
        self._edits.record(records)


def recover(store: Store) -> None:
    """Record what the tool did that a killed run left unfinished."""
    for marker in (store.repo.root / _OPEN).glob("*"):
        _settle(EditLog(store.repo.root, marker.name), store)
        marker.unlink()


def _now(store: Store) -> int:
    """By the clock that files get their times from, which is coarser than ours."""
    (clock := store.home / "clock").touch()
    return clock.stat().st_ctime_ns


def _settle(edits: EditLog, store: Store) -> None:
    """Record what the pending file writes or command did."""
    edits.settle_notes()
    if edits.snapshot:
        records: list[Record] = [("snapshot", "", None)]
        for path, old in _changed_since(store, edits.snapshot).items():
            records += [("before", path, old), ("after", path, files.read(edits.root, path))]
        edits.record(records)


def _changed_since(store: Store, snapshot: str) -> Files:
    """The paths that differ from the snapshot, each as it was then."""
    repo, (tree, _, taken) = store.repo, snapshot.partition(" ")
    try:
        now = store.snapshot().tree
    except TooLargeToCopy:
        return {}
    if not now or now == tree or not repo.git.find(tree):
        return {}
    edits = objects.edits(repo.git, tree, now)
    versions = objects.load(repo.git, (edit.old for edit in edits.values()))
    inside = {path.removeprefix(repo.prefix): e.old for path, e in edits.items() if path.startswith(repo.prefix)}
    found = {path: versions[old] for path, old in inside.items() if old in versions and not is_engine_path(path)}
    # A file that only stopped being ignored is not the task's, and undo must not delete it.
    return {path: old for path, old in found.items() if old or _is_new(repo.root / path, int(taken))}


def _is_new(file: Path, since: int) -> bool:
    with suppress(OSError):
        return file.lstat().st_ctime_ns >= since
    return False
