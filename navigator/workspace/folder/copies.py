"""`--isolation copy`: tasks that start from the user's folder as it is, and end as edits to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from experts.errors import StopRun, UserError
from navigator.workspace.folder import to_folder
from navigator.workspace.folder.store import Store, remove_old
from navigator.workspace.folder.to_folder import ToFolder
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.isolation import EDITS_LOG, Checkout, Isolation, Owner, task_folder
from navigator.workspace.worktree import saved_patch
from navigator.workspace.worktree.pool import Pool
from navigator.workspace.worktree.slots import SetUp, Slots
from navigator.workspace.worktree.tree import PrivateCopy


class Copies(Isolation):
    most_jobs = None

    def __init__(self, root: Path, repo: Repo | None, set_up: SetUp | None) -> None:
        self.store, self._root = Store(root, repo), root.resolve()
        self.slots = Slots(pool_of(self.store), set_up, keep_one=True)
        self._starting = asyncio.Lock()

    async def recover(self) -> None:
        """Finish what a killed run left. `open` calls this."""
        async with self._starting:
            if not self.slots.is_open:
                await in_thread(remove_old)
                await in_thread(self.store.create)
                await self.slots.open()
                to_folder.settle(self._root)

    async def open(self, owner: Owner) -> PrivateCopy:
        await self.recover()
        reconcile(self._root, owner)
        copy = await self._open(owner)
        try:
            # A task that goes on must see what the user has fixed since. A conflict waits for its report.
            if owner.work.has_patch and not owner.work.landed and await copy.merges_cleanly(None):
                await copy.catch_up()
        except BaseException:
            await copy.close()
            raise
        return copy

    async def _open(self, owner: Owner) -> PrivateCopy:
        try:
            return await PrivateCopy.open(self.slots, ToFolder(self.store, owner), owner)
        except StopRun:
            raise
        except UserError:  # the user may have pruned objects that the snapshot names
            self.store.forget()
            return await PrivateCopy.open(self.slots, ToFolder(self.store, owner), owner)

    @asynccontextmanager
    async def checkout(
        self, commit: str | None = None, branch: str | None = None, command: str = ""
    ) -> AsyncIterator[Checkout]:
        await self.recover()
        async with self.slots.checkout(await in_thread(self.store.snapshot), commit) as checkout:
            yield checkout

    async def try_committing(self, branch: str | None = None) -> None:
        """Nothing is committed."""

    async def close(self) -> None:
        await self.slots.close()


def pool_of(store: Store) -> Pool:
    return Pool(store.repo, store.origin, store.home / "slots", empty_folders=lambda: store.empty_folders)


def reconcile(root: Path, owner: Owner) -> None:
    """Find out whether a killed run landed this task."""
    if not owner.work.landed and (task_folder(root, owner.id) / EDITS_LOG).exists():
        owner.work.landed = True
        owner.save()
    if owner.work.landed:
        saved_patch.retire(root, owner.id)
