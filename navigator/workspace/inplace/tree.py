"""Tasks that edit the user's own folder. git is started only for those that run a command."""

import os
from collections.abc import Callable
from pathlib import Path

from experts.errors import UserError
from navigator import locks
from navigator.workspace.git import files, landing
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.inplace.edit_log import EditLog, Record
from navigator.workspace.inplace.snapshots import GitSnapshots, ProtectedSnapshots, Snapshots
from navigator.workspace.isolation import CHANGES_PATCH, EDITS_LOG, Change, Work, is_cache, is_engine_path, task_folder


class InPlace:
    def __init__(self, root: Path, repo: Repo | None, protect: list[str] | None = None) -> None:
        self._root, self._repo, self._protect = root.resolve(), repo, protect or []
        self._folder = self._root / ".rooroo" / "inplace"
        self._open = self._folder / "open"  # an empty file for each task whose ledger a crash would leave unsettled
        self._lock: int | None = None
        self._snapshots: Snapshots | None = None

    async def open(self, task_id: str, work: Work, save: Callable[[], None]) -> "InPlaceTree":
        # Not in a thread: parallel jobs must not get past this before the recovery is over, and it is rare.
        if self._snapshots is None and not self.recover(locks.PATIENCE):
            raise UserError(f"Another rooroo is editing {self._root}. Wait for it to end, then run this again.")
        assert self._snapshots
        if work.undone:
            for name in (EDITS_LOG, CHANGES_PATCH):  # a fresh attempt
                (task_folder(self._root, task_id) / name).unlink(missing_ok=True)
            work.landed = work.undone = False
            save()
        return InPlaceTree(EditLog(self._root, task_id), self._snapshots, self._open / task_id, work)

    def recover(self, wait: float) -> bool:
        """Record what a killed run's tasks did, before anything else edits the folder. False beside a live run."""
        self._lock = locks.take(self._folder / "lock", wait)
        if self._lock is None:
            return False
        self._open.mkdir(exist_ok=True)
        (self._folder / ".gitignore").write_text("*\n")
        if self._repo:
            self._snapshots = GitSnapshots(self._repo, self._folder, self._lock)
        else:
            self._snapshots = ProtectedSnapshots(self._root, self._folder, self._protect)
        for marker in self._open.iterdir():
            _settle(EditLog(self._root, marker.name), self._snapshots)
            marker.unlink()
        if self._repo:
            landing.finish(self._repo)
        return True

    async def close(self) -> None:
        if self._lock is None:
            return
        try:
            if not any(self._open.glob("*")):
                for folder in [path for path in self._folder.glob("*") if path.is_dir()]:
                    await in_thread(files.remove_folder, folder)
        finally:
            os.close(self._lock)
            self._lock = self._snapshots = None


class InPlaceTree:
    """At any time the ledger waits for the outcome of either file writes or commands, never both."""

    def __init__(self, ledger: EditLog, snapshots: Snapshots, marker: Path, work: Work) -> None:
        self.folder = ledger.root
        self._ledger, self._snapshots, self._marker = ledger, snapshots, marker
        self._work = work
        self._marked = False

    def note(self, path: Path) -> None:
        file = self.folder / path
        file = file.parent.resolve() / file.name
        for target in [file, file.resolve()] if file.is_symlink() else [file]:  # it may be removed or written through
            if not target.is_relative_to(self.folder):
                continue
            name = target.relative_to(self.folder).as_posix()
            if name in self._ledger.noted or is_engine_path(name) or is_cache(name):
                continue
            if self._ledger.snapshot:
                _settle(self._ledger, self._snapshots)
            self._begin(("before", name, files.read(self.folder, name)))

    def note_command(self) -> None:
        if not self._ledger.snapshot and (snapshot := self._snapshots.take()):
            self._ledger.settle_notes()
            self._begin(("snapshot", snapshot, None))

    async def changes(self) -> list[Change]:
        if self._ledger.snapshot:
            await in_thread(_settle, self._ledger, self._snapshots)
        else:
            self._ledger.settle_notes()
        return self._ledger.changes()

    async def catch_up(self) -> list[str]:
        return []

    async def tidy(self) -> None:
        """The ledger was shut while the checks ran. What they made stays: the user may have made some of it."""

    async def land(self, message: str) -> bool:
        if patch := self._ledger.patch():
            # The ledger is the durable record, and `diff` reads that.
            self._ledger.file.with_name(CHANGES_PATCH).write_bytes(patch)
        self._work.landed = True  # saved with the task's outcome; a crash before that only repeats the checks
        return True

    async def restore(self, paths: list[str]) -> None:
        await self.changes()
        versions = {
            path: (await in_thread(self._ledger.without, path))[0] for path in paths if path in self._ledger.steps
        }
        await in_thread(files.write, self.folder, versions)
        self._ledger.record(("forget", path, None) for path in versions)

    async def close(self) -> None:
        await self.changes()
        if self._marked:
            self._marker.unlink(missing_ok=True)
            self._marked = False

    def _begin(self, record: Record) -> None:
        if not self._marked:
            self._marker.touch()
            self._marked = True
        self._ledger.record([record])


def _settle(ledger: EditLog, snapshots: Snapshots) -> None:
    ledger.settle_notes()
    if ledger.snapshot:
        records: list[Record] = [("snapshot", "", None)]
        for path, old in snapshots.changed_since(ledger.snapshot).items():
            records += [("before", path, old), ("after", path, files.read(ledger.root, path))]
        ledger.record(records)
