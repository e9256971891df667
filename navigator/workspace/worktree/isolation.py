"""`--isolation worktree`: tasks that start from a branch, and end as a commit on it."""

import asyncio
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from experts.sandbox.git_folder import top_of
from experts.sandbox.shell import Shell
from navigator.workspace.git import commits, landing, objects
from navigator.workspace.git.destination import AnyBranch, CheckedOut, NamedBranch
from navigator.workspace.git.hooks import Hooks
from navigator.workspace.git.joining import Joins
from navigator.workspace.git.repo import Head, Repo, in_thread
from navigator.workspace.isolation import Branch, Checkout, Isolation, Owner, Work
from navigator.workspace.worktree import saved_patch
from navigator.workspace.worktree.pool import Pool
from navigator.workspace.worktree.slots import SetUp, Slots
from navigator.workspace.worktree.to_branch import ToBranch
from navigator.workspace.worktree.tree import PrivateCopy


class Worktrees(Isolation):
    most_jobs = None

    def __init__(
        self, repo: Repo, shell: Shell, set_up: SetUp | None, notify: Callable[[str], None], signoff: bool = False
    ) -> None:
        self._repo, self._shell, self._notify, self._signoff = repo, shell, notify, signoff
        self._slots = Slots(Pool.of_worktrees(repo), set_up)
        self._starting = asyncio.Lock()
        self._ready: tuple[CheckedOut, Hooks] | None = None
        self._joins: Joins = {}
        self._joining = threading.Lock()  # tasks that start together must not each work out the same merge

    @property
    def has_leftovers(self) -> bool:
        return self._slots.pool.folder.exists() or (self._repo.git_dir / "rooroo/landing").exists()

    async def recover(self) -> tuple[CheckedOut, Hooks]:
        """Finish what a killed run left, and read the branch and the hooks. `open` calls this."""
        async with self._starting:
            if not self._slots.is_open and await self._slots.open():
                self._notify("Recovered the worktrees of a run that was cut short.")
            if self._ready is None:
                await in_thread(landing.finish, self._repo)
                hooks = await in_thread(Hooks, self._repo, self._slots.pool.folder / "hooks", self._shell)
                if warning := await hooks.skip_if_untrusted():
                    self._notify(warning)
                self._ready = await in_thread(CheckedOut, self._repo), hooks
            return self._ready

    async def open(self, owner: Owner) -> PrivateCopy:
        checked_out, hooks = await self.recover()
        work = owner.work
        await reconcile(self._repo, owner.id, work, owner.save)
        if not (work.identity or work.landed):
            work.identity = secrets.token_hex(12)  # saved with the base, and again before the branch moves
        branch: AnyBranch = checked_out
        if work.branch:
            branch = NamedBranch(self._repo, work.branch.name, work.branch.start)
            if work.branch.builds_on and not work.landed:
                await in_thread(self._join, branch, work.branch)
        destination = ToBranch(self._repo, branch, hooks, owner, self._signoff)
        return await PrivateCopy.open(self._slots, destination, owner)

    @asynccontextmanager
    async def checkout(
        self, commit: str | None = None, branch: str | None = None, command: str = ""
    ) -> AsyncIterator[Checkout]:
        checked_out, _ = await self.recover()
        head = await in_thread((NamedBranch(self._repo, branch) if branch else checked_out).tip)
        tip = Head(head.ref, head.commit or await in_thread(objects.empty_commit, self._repo.git))
        async with self._slots.checkout(tip, commit) as checkout:
            yield checkout

    async def unseen(self) -> list[str]:
        return await self._repo.uncommitted()

    async def try_committing(self, branch: str | None = None) -> None:
        repo = self._repo
        if repo.enabled("commit.gpgsign", False):
            await in_thread(lambda: commits.make_signed(repo, objects.empty_tree(repo.git), [], "Try signing"))
        _, hooks = await self.recover()
        if "pre-commit" in hooks.present:
            async with self.checkout(branch=branch) as tip:
                await hooks.run("pre-commit", top_of(tip.folder))

    async def close(self) -> None:
        self._ready = None
        await self._slots.close()

    def _join(self, destination: NamedBranch, branch: Branch) -> None:
        """Only once, since the user may merge and delete the other branches afterwards."""
        if not (branch.joined and self._repo.resolve(branch.ref)):
            with self._joining:
                destination.include(*branch.builds_on, known=self._joins)
            branch.joined = True


async def reconcile(repo: Repo, task_id: str, work: Work, save: Callable[[], None]) -> None:
    """Find out whether this task's commit has reached its branch: in a killed run, or with a later task's."""

    def landed_as() -> str | None:
        tip = work.branch.ref if work.branch else "HEAD"
        if found := commits.find(repo, task_id, work, saved_patch.latest(repo.root, task_id), tip):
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
