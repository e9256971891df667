"""The destination of a worktree: one commit on a branch."""

import os
from collections.abc import Collection

from navigator.workspace.git import commits, objects
from navigator.workspace.git.destination import AnyBranch
from navigator.workspace.git.hooks import Hooks
from navigator.workspace.git.repo import Head, Repo
from navigator.workspace.isolation import CannotLand, Owner
from navigator.workspace.message import with_trailers
from navigator.workspace.worktree.checkout import Slot
from navigator.workspace.worktree.destination import Destination, Result
from navigator.workspace.worktree.held import HeldWork


class ToBranch(Destination):
    description = "You work in a git worktree; the engine commits for you."

    def __init__(self, repo: Repo, branch: AnyBranch, hooks: Hooks, owner: Owner, signoff: bool) -> None:
        self.hooks, self.can_hold = hooks, owner.work.branch is None
        self._repo, self._branch, self._owner, self._signoff = repo, branch, owner, signoff
        self._held = HeldWork(repo, owner.held)
        self._ref = ""

    def tip(self, edited: Collection[str] = (), onto: str | None = None) -> Head:
        head = Head(self._ref, onto) if onto else self._branch.tip()
        self._ref = head.ref
        commit = self._held.on(head.commit) or objects.empty_commit(self._repo.git)
        return head if commit == head.commit else Head(head.ref, commit)

    def show(self, slot: Slot, base: str, ref: str, has_edits: bool) -> None:
        slot.set_head(base, base if has_edits else None, ref)

    def base_for_editing(self, slot: Slot, base: str, path: str) -> str | None:
        # A file that the user has and git ignores is private, however it is edited.
        is_users = os.path.lexists(self._repo.top / path)
        return None if is_users or objects.below(path, slot.submodules()) else base

    def full_message(self, message: str) -> str:
        trailers = commits.trailers(self._owner.id, self._owner.work)
        if self._signoff:
            trailers["Signed-off-by"] = self._repo.people["committer"]
        return with_trailers(message, trailers)

    def land(self, result: Result, message: str, hold: bool) -> bool:
        repo, work, head = self._repo, self._owner.work, self._branch.tip()
        parent = self._held.on(head.commit)
        tip = parent or objects.empty_commit(repo.git)
        if (result.edits or parent != head.commit) and not objects.same_tree(repo.git, result.base, tip):
            return False
        if hold and result.edits:
            work.held_message = self.full_message(message)
            return True
        if result.edits:
            commit = commits.make_signed(repo, result.tree, [parent] if parent else [], self.full_message(message))
            self._record(commit)
            parent = commit
        if parent and parent != head.commit and not hold and not self._advance(head, parent, result):
            return False
        work.landed = True
        return True

    def _advance(self, head: Head, new: str, result: Result) -> bool:
        repo = self._repo
        edits = (
            objects.edits(repo.git, head.commit or objects.empty_commit(repo.git), new)
            if self._held.any
            else result.edits
        )
        try:
            has_moved = self._branch.advance(head, new, edits)
        except CannotLand:
            self._record(None)
            raise
        if not has_moved:
            self._record(None)
        return has_moved

    def _record(self, commit: str | None) -> None:
        self._owner.work.commit = commit
        self._owner.save()
