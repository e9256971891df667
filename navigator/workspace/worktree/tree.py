"""One task in its private copy, from its saved work to its destination."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

from experts.errors import CopyVanished, Mistake
from navigator.workspace.git import commits, files, merge, objects
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, Repo, in_thread
from navigator.workspace.isolation import NO_FILES, Change, Checkout, Files, HookResult, Owner, WorkDir
from navigator.workspace.worktree import build_output, hook_runs, saved_patch
from navigator.workspace.worktree.checkout import Slot
from navigator.workspace.worktree.destination import Destination, Result
from navigator.workspace.worktree.nowhere import Nowhere
from navigator.workspace.worktree.slots import Slots


class PrivateCopy(WorkDir):
    """The slot is claimed from the start of the expert's turn until the next capture. During that time the folder holds
    the newest work, and a later run rescues it after a crash. At all other times the saved patch holds all the work.
    """

    def __init__(self, slots: Slots, slot: Slot, destination: Destination, owner: Owner) -> None:
        self.folder, self.description, self.can_hold = slot.folder, destination.description, destination.can_hold
        self.has_hooks = bool(destination.hooks and destination.hooks.present)
        self.left_out = {}
        self._slots, self._slot, self._repo = slots, slot, slot.repo
        self._destination, self._owner, self._id, self._work = destination, owner, owner.id, owner.work
        self._base = self._tree = self._ref = ""
        self._saved = ("", "")  # the saved patch's base and tree; they lag while the work is on a snapshot
        self._edits: dict[str, Edit] = {}  # from `_base` to `_tree`, by git's paths
        self._patch = b""
        # The merge queue tries a merge before it makes it, and a check sees the same commit as the next in line.
        self._merge = lru_cache(1)(partial(merge.trees, slot.repo))
        self._commit = lru_cache(1)(lambda tree, base, text: commits.make(slot.repo, tree, [base], text or owner.id))
        self._written: set[str] = set()  # by file tools
        self._stamps: dict[str, int] = {}  # of the files that the work adds, before the checks
        self._claimed = self._closed = self._on_snapshot = False
        self._runs_commands = False  # once it does, something may write in the folder at any time
        self._is_shown = False  # the folder holds the work, and its git is the one for the expert

    @classmethod
    async def open(cls, slots: Slots, destination: Destination, owner: Owner) -> "PrivateCopy":
        head = await in_thread(destination.tip)
        assert head.commit
        copy = cls(slots, await slots.borrow(head.commit), destination, owner)
        try:
            if not owner.work.landed:
                await in_thread(copy._load, head)
                copy._record_base()
        except BaseException:
            await copy.close()
            raise
        return copy

    async def begin_turn(self) -> None:
        if self._runs_commands:
            await in_thread(self._claim)  # an agent goes on without a new note

    def note_read(self) -> None:
        self._slot.require_whole()

    def note(self, path: Path) -> None:
        file = self.folder / path
        file = file.parent.resolve() / file.name
        self._claim()
        if not file.is_relative_to(self._slot.top):
            return
        name = file.relative_to(self._slot.top).as_posix()
        saved_patch.mark_unsaved(self._repo.root, self._id, self._short_path(name))
        self._written.add(name)
        self._slot.expect(name)
        if base := self._destination.base_for_editing(self._slot, self._base, name):
            self._slot.note(name)
            if base != self._base:
                self._base = base
                self._slot.claim(self._id, base)

    def note_command(self) -> None:
        self._runs_commands = True
        self._claim()
        saved_patch.mark_unsaved(self._repo.root, self._id)

    def note_result(self) -> None:
        """Nobody else edits here, so the next capture finds what the tool did."""

    async def changes(self, named: Collection[str] = ()) -> list[Change]:
        await self._save(named)
        return [
            Change.between(self._short_path(path), bool(old), bool(new)) for path, (old, new) in self._edits.items()
        ]

    def is_stored_in(self, repo: Repo) -> bool:
        return self._repo is repo

    async def current(self) -> Checkout:
        """The work in its own folder, for a worker to go on with."""
        await self._save()
        return Checkout(self.folder, self._base, self._tree, self._ref)

    async def tree_id(self, only: Collection[str] | None = None) -> str:
        await self._save()
        return self._tree if only is None else await in_thread(self._tree_with_only, only)

    async def patch(self) -> str:
        return files.without_binary_data(self._patch).decode(errors="replace")

    async def versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        old, new = self._edits[self._repo.prefix + path].old, files.read(self.folder, path)
        before = (await in_thread(self._repo.git.read, old.sha)).data if old else None
        return before, new.data if new else None

    async def conflict_hunks(self, path: str) -> str:
        return files.conflict_hunks(files.read(self.folder, path)).decode(errors="replace")

    async def catch_up(self, onto: str | None = None) -> list[str]:
        def move() -> list[str]:
            target = self._target(onto)
            if target != self._base:
                self._replace_work(self._merged(target)[0], target, save=onto is None)
            self._on_snapshot = onto is not None
            return [
                self._short_path(path) for path in self._edits if files.has_markers(files.read(self._slot.top, path))
            ]

        await self._save()
        conflicts = await in_thread(move)
        self._record_base()
        return conflicts

    async def settle(self) -> None:
        if self._on_snapshot:
            await in_thread(self._set_work, self._tree, self._base)
            self._on_snapshot = False

    async def merges_cleanly(self, onto: str | None) -> bool:
        await self._save()
        return await in_thread(lambda: not self._merged(self._target(onto))[1])

    async def snapshot(self, message: str = "") -> str:
        await self._save()
        return await in_thread(self._commit, self._tree, self._base, message)

    async def adopt(self, tree: str) -> None:
        await self._save()
        await in_thread(self._replace_work, tree, self._base)

    async def restore(self, paths: list[str]) -> bool:
        kept = {change.path for change in await self.changes()} - set(paths)
        await self.adopt(await self.tree_id(kept))
        return True

    @asynccontextmanager
    async def checkout(
        self, only: Collection[str] | None = None, command: str = "", message: str = "", extra: Files = NO_FILES
    ) -> AsyncIterator[Checkout]:
        def fill() -> str:
            git, tree = self._repo.git, self._tree if only is None else self._tree_with_only(only)
            if extra:
                tree = objects.tree_with_versions(git, tree, extra, self._repo.prefix)
            if tree != self._tree:
                self._slot.check_out(tree)
            has_edits = extra or (self._edits and (only is None or only))
            self._slot.set_head(self._commit(tree, self._base, message) if has_edits else self._base, ref=self._ref)
            return tree

        async with self._lent():
            yield Checkout(self.folder, self._base, await in_thread(fill), self._ref)

    async def copy_of_base(self, owner: Owner) -> "PrivateCopy":
        return await PrivateCopy.open(self._slots, Nowhere(Head(self._ref, self._saved[0])), owner)

    def maybe_built(self) -> list[set[str]]:
        groups = build_output.suspects(self._slot.top, self.folder, self._stamps)
        return [set(map(self._short_path, paths)) for paths in groups]

    async def run_hooks(self, message: str, take_staged: bool = True) -> HookResult:
        hooks = self._destination.hooks
        await self._save()
        self._refuse_unfit_files()
        if not (self._edits and hooks and hooks.present):
            return HookResult(message)
        base, message = Head(self._ref, self._base), await in_thread(self._destination.full_message, message)
        async with self._lent():
            return await hook_runs.before_commit(hooks, self._slot, base, self._tree, message, take_staged)

    async def try_pre_commit(self) -> None:
        if hooks := self._destination.hooks:
            async with self.checkout([]):
                await hooks.run("pre-commit", self._slot.top)

    async def commit(self, message: str, hold: bool = False) -> bool:
        await self._save()
        self._slot.require_whole()
        self._refuse_unfit_files()
        if self._on_snapshot and not await in_thread(self._leave_snapshot):
            return False
        self._work.base = self._saved[0]
        if not await in_thread(self._destination.land, Result(self._base, self._tree, self._edits), message, hold):
            return False
        self._owner.save()
        if self._work.landed:
            saved_patch.retire(self._repo.root, self._id)
        if self._work.commit and (hooks := self._destination.hooks):
            await hook_runs.after_commit(hooks, self._slot, Head(self._ref, self._work.commit))
        return True

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            # If this fails the slot stays claimed and out of the pool, and its work is rescued later.
            with suppress(CopyVanished):
                await self._save()
                self._slots.give_back(self._slot)

    def _load(self, head: Head) -> None:
        assert head.commit
        self._ref = head.ref
        saved = saved_patch.load(self._repo.git, self._repo, self._id, self._work.base, head.commit)
        lost = saved_patch.unsaved(self._repo.root, self._id)
        if lost is None and self._work.has_patch and not saved:
            lost = []
        if lost is not None:
            self._work.lost = lost
        self._base, self._tree = saved or (head.commit, head.tree or self._repo.tree_of(head.commit))
        self._saved, self._work.has_patch = (self._base, self._tree), bool(saved)
        if saved:
            self._edits, self._patch = objects.edits_and_patch(self._repo.git, *saved, self._repo.prefix)
        self._check_out()

    @asynccontextmanager
    async def _lent(self) -> AsyncIterator[None]:
        """While a check or a hook has the folder. Afterwards it holds the work again, and nothing else."""
        await self._save()
        self._slot.require_whole()
        self._is_shown = False
        try:
            yield
        finally:
            await in_thread(self._check_out)

    def _leave_snapshot(self) -> bool:
        """False if the destination is not what the snapshot foretold."""
        tip = self._target(None)
        if not objects.same_tree(self._repo.git, self._base, tip):
            return False
        self._base, self._saved, self._on_snapshot = tip, (tip, self._tree), False
        if saved_patch.read(self._repo.root, self._id)[1] != self._patch:  # it must say what lands
            self._set_work(self._tree, tip)
        return True

    def _short_path(self, path: str) -> str:
        """Turn git's path into the workspace's."""
        return path.removeprefix(self._repo.prefix)

    def _claim(self) -> None:
        self._slot.require_whole()
        if not self._claimed:
            self._slot.claim(self._id, self._base)
            self._claimed = True
        if self._runs_commands:
            self._slot.expect()
            if not self._is_shown:
                self._destination.show(self._slot, self._base, self._ref, bool(self._edits))
                self._is_shown = True

    async def _save(self, named: Collection[str] = ()) -> None:
        if self._claimed:
            await in_thread(self._capture, named)

    def _capture(self, named: Collection[str] = ()) -> None:
        """Save the expert's edits, then drop the claim so that a check's output is never rescued as work."""
        tree = self._slot.capture(named)
        saved_patch.keep_aside(self._repo.root, self._id, self._slot.not_stored)
        if (self._base, tree) != self._saved:
            self._set_work(tree, self._base)
        saved_patch.mark_saved(self._repo.root, self._id)
        self._slot.claim_file.unlink(missing_ok=True)
        self._claimed = False
        self.left_out = {self._short_path(path): why for path, why in self._slot.left_out.items()}
        dropped = {*self._work.discarded, *(path.rstrip("/") for path in self.left_out)}
        self._work.discarded = sorted(path for path in dropped if self._repo.prefix + path not in self._edits)
        self._stamp()

    def _set_work(self, tree: str, base: str, save: bool = True) -> None:
        """The folder is not touched."""
        edits, patch = objects.edits_and_patch(self._repo.git, base, tree, self._repo.prefix)
        if save:
            saved_patch.write(self._repo.git, self._repo, self._id, base, tree, patch)
            self._saved, self._work.has_patch = (base, tree), bool(patch)
        self._base, self._tree, self._edits, self._patch = base, tree, edits, patch

    def _replace_work(self, tree: str, base: str, save: bool = True) -> None:
        """Replace the saved work, then the folder, so that a crash in between loses nothing."""
        self._set_work(tree, base, save)
        self._is_shown = False
        self._check_out()

    def _check_out(self) -> None:
        self._slot.check_out(self._tree)
        self._stamp()

    def _stamp(self) -> None:
        added = (path for path, edit in self._edits.items() if not edit.old and path not in self._written)
        self._stamps = build_output.stamp(self._slot.top, added)

    def _tree_with_only(self, paths: Collection[str]) -> str:
        chosen = set(paths)
        wanted = {path: edit for path, edit in self._edits.items() if self._short_path(path) in chosen}
        if len(wanted) == len(self._edits):
            return self._tree
        return objects.tree_with(self._repo.git, self._base, {path: edit.new for path, edit in wanted.items()})

    def _target(self, onto: str | None) -> str:
        self._slot.require_whole()
        commit = self._destination.tip(self._edits, onto).commit
        assert commit
        return commit

    def _merged(self, target: str) -> tuple[str, list[str]]:
        # From the saved work: on a snapshot, a change that both tasks made is missing from `_edits`.
        base, tree = self._saved
        return self._merge(base, target, tree)

    def _record_base(self) -> None:
        if self._work.base != self._saved[0] or self._work.lost is not None:
            self._work.base = self._saved[0]
            self._owner.save()

    def _refuse_unfit_files(self) -> None:
        if scripts := sorted(self._repo.filter_scripts.intersection(self._edits)):
            raise Mistake(f"git runs {scripts[0]} as a filter, outside the sandbox, so only the user may change it.")
        if inside := self._slot.filled_submodules():
            raise Mistake(f"{inside[0]} is a submodule, so the files written there cannot land and must be deleted.")
