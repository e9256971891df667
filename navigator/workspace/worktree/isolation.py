"""Tasks that work in pooled git worktrees, away from the user's files."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from experts.errors import UserError
from navigator import locks
from navigator.workspace.git import landing
from navigator.workspace.git.hooks import Confine, Hooks
from navigator.workspace.git.repo import Head, Repo, in_thread
from navigator.workspace.isolation import Work
from navigator.workspace.worktree import editable_install, saved_patch
from navigator.workspace.worktree.checkout import Slot
from navigator.workspace.worktree.pool import Pool, tip_or_nothing
from navigator.workspace.worktree.tree import Worktree


class Worktrees:
    def __init__(
        self,
        root: Path,
        repo: Repo,
        setup: Callable[[Path], Awaitable[None]] | None,
        notify: Callable[[str], None],
        confine: Confine | None = None,
    ) -> None:
        self._root, self._repo, self._setup, self._notify, self._confine = root, repo, setup, notify, confine
        self._pool = Pool(repo)
        self._free: list[Slot] = []
        self._starting = asyncio.Lock()
        self._head: Head | None = None  # its branch is the one that this run lands on
        self._hooks: Hooks | None = None

    async def recover(self) -> None:
        """Finish what a killed run left. Happens by itself before the first task opens."""
        async with self._starting:
            if self._hooks:
                return
            try:
                if not await in_thread(self._pool.take, locks.PATIENCE):
                    raise UserError(f"Another rooroo is using {self._pool.folder}. Run this again when it has ended.")
                if await in_thread(self._pool.empty):
                    self._notify("Recovered the worktrees of a run that was cut short.")
                self._head = await in_thread(self._repo.head)
                self._hooks = await in_thread(Hooks, self._repo, self._pool.folder / "hooks", self._confine)
                if warning := await self._hooks.vet(self._root):
                    self._notify(warning)
            except BaseException:
                self._pool.release()
                raise

    async def open(self, task_id: str, work: Work, save: Callable[[], None]) -> Worktree:
        await self.recover()
        assert self._hooks
        if work.undone:  # a fresh attempt
            work.base = work.commit = work.revert = None
            work.landed = work.undone = False
        await reconcile(self._repo, task_id, work, save)
        head = await self._tip()
        slot = await self._borrow(head)
        tree = Worktree(slot, head, self._hooks, task_id, work, save, self._free.append)
        try:
            if not work.landed:
                await tree.start()
        except BaseException:
            await tree.close()
            raise
        return tree

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """Lend a clean checkout of the tip."""
        await self.recover()
        head = await self._tip()
        slot = await self._borrow(head)
        try:
            tip = await in_thread(tip_or_nothing, self._repo, head.commit)
            await in_thread(slot.check_out, tip, tip)
            yield slot.folder
        finally:
            self._free.append(slot)

    async def editable_trap(self) -> str | None:
        return await in_thread(editable_install.explain, self._repo.root, self._repo.top)

    async def close(self) -> None:
        if self._hooks:
            self._hooks = None
            self._free.clear()
            try:
                await in_thread(self._pool.empty)
            finally:
                self._pool.release()

    async def _tip(self) -> Head:
        """If the user has left the run's branch, the tip that we last saw."""
        assert self._head
        if (head := await in_thread(self._repo.head)).ref == self._head.ref:
            self._head = head
        return self._head

    async def _borrow(self, head: Head) -> Slot:
        if self._free:
            return self._free.pop()
        slot = await in_thread(lambda: self._pool.add(tip_or_nothing(self._repo, head.commit)))
        if self._setup:
            await self._setup(slot.folder)
            await in_thread(slot.record_setup)
        return slot


async def reconcile(repo: Repo, task_id: str, work: Work, save: Callable[[], None]) -> None:
    """Find out whether a killed run landed this task."""

    def landed_as() -> str | None:
        if found := landing.find(repo, task_id, work.commit, work.base):
            return found
        # The user may have switched branch since.
        holders = work.commit and repo.git.attempt("for-each-ref", "--contains", work.commit, "refs/heads").stdout
        return work.commit if holders else None

    if not work.landed and (work.base or work.commit):
        found = await in_thread(landed_as)
        if found or work.commit:
            work.commit, work.landed = found, found is not None
            save()
    if work.landed:
        saved_patch.retire(repo.root, task_id)
