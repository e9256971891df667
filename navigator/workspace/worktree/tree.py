"""One task in its worktree, from its saved work to its commit."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from experts.errors import Mistake
from navigator.workspace.git import commits, files, merge, objects
from navigator.workspace.git.destination import Destination
from navigator.workspace.git.hooks import Hooks
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, in_thread
from navigator.workspace.isolation import Candidate, CannotLand, Change, HookRefused, LeftOut, Work
from navigator.workspace.message import with_trailers
from navigator.workspace.worktree import build_output, saved_patch
from navigator.workspace.worktree.checkout import Slot
from navigator.workspace.worktree.pool import tip_or_empty_commit


class Worktree:
    """Implements `WorkDir`.

    The slot is claimed from the expert's first edit until the next capture. During that time the folder holds the
    newest work, and a later run rescues it after a crash. At all other times the saved patch holds all the work.
    """

    def __init__(
        self,
        slot: Slot,
        destination: Destination,
        hooks: Hooks,
        task_id: str,
        work: Work,
        save: Callable[[], None],
        give_back: Callable[[Slot], None],
        signoff: bool,
    ) -> None:
        self.folder = slot.folder
        self.has_hooks = bool(hooks.present)
        self.left_out: LeftOut = {}
        self._slot, self._repo, self._destination = slot, slot.repo, destination
        self._hooks, self._signoff = hooks, signoff
        self._id, self._work, self._save, self._give_back = task_id, work, save, give_back
        self._base = self._tree = ""
        self._saved = ("", "")  # the saved patch's base and tree; they lag while the work is on a snapshot
        self._edits: dict[str, Edit] = {}  # from `_base` to `_tree`, by git's paths
        self._patch = b""
        self._written: set[str] = set()  # by file tools
        self._stamps: dict[str, int] = {}  # of the files that the work adds, before the checks
        self._claimed = self._closed = self._hook_edited = self._on_snapshot = False

    async def start(self, head: Head) -> None:
        tip = await in_thread(tip_or_empty_commit, self._repo, head.commit)
        saved = await in_thread(saved_patch.load, self._slot.git, self._repo, self._id, self._work.base, tip)
        lost = saved_patch.unsaved(self._repo.root, self._id)
        if lost is None and self._work.has_patch and not saved:
            lost = []
        if lost is not None:
            self._work.lost = lost
            self._save()
        if saved:
            await in_thread(self._replace_work, saved[1], saved[0])
        else:
            self._base, self._tree = tip, head.tree or await in_thread(self._repo.tree_of, tip)
            self._saved, self._work.has_patch = (self._base, self._tree), False
            await in_thread(self._check_out)
        self._record_base()
        self._claim()  # a resumed tool call may edit the folder without a new note

    def note(self, path: Path) -> None:
        file = self.folder / path
        file = file.parent.resolve() / file.name
        self._claim()
        if file.is_relative_to(self._slot.top):
            name = file.relative_to(self._slot.top).as_posix()
            if not objects.below(name, self._slot.submodules()):
                self._slot.note(name)
                self._written.add(name)
                saved_patch.mark_unsaved(self._repo.root, self._id, self._short_path(name))

    def note_command(self) -> None:
        self._claim()
        saved_patch.mark_unsaved(self._repo.root, self._id)

    async def changes(self) -> list[Change]:
        await in_thread(self._capture)
        return [
            Change.between(self._short_path(path), bool(old), bool(new)) for path, (old, new) in self._edits.items()
        ]

    async def candidate(self) -> Candidate:
        await in_thread(self._capture)
        return Candidate(self.folder, self._base, self._tree)

    async def patch(self) -> str:
        return files.without_binary_data(self._patch).decode(errors="replace")

    async def original(self, path: str) -> bytes | None:
        old = self._edits[self._repo.prefix + path].old
        return await in_thread(self._slot.git.run, "cat-file", "blob", old.sha) if old else None

    async def conflict_hunks(self, path: str) -> str:
        return files.conflict_hunks(files.read(self.folder, path)).decode(errors="replace")

    async def catch_up(self, onto: str | None = None) -> list[str]:
        def move() -> list[str]:
            self._capture()
            target = onto or self._tip()
            if target != self._base:
                self._hook_edited &= not self._on_snapshot  # edits made on a snapshot are dropped here
                self._replace_work(self._merged(target)[0], target, save=onto is None)
            self._on_snapshot = onto is not None
            return [
                self._short_path(path) for path in self._edits if files.has_markers(files.read(self._slot.top, path))
            ]

        conflicts = await in_thread(move)
        self._record_base()
        return conflicts

    async def settle(self) -> None:
        await in_thread(self._set_work, self._tree, self._base)
        self._on_snapshot = False

    async def merges_cleanly(self, onto: str | None) -> bool:
        await in_thread(self._capture)
        return await in_thread(lambda: not self._merged(onto or self._tip())[1])

    async def snapshot(self) -> str:
        await in_thread(self._capture)
        return await in_thread(commits.make, self._repo, self._tree, [self._base], f"Work on {self._id}")

    async def adopt(self, commit: str) -> None:
        """Make the work equal to a snapshot or a tree."""
        await in_thread(self._capture)
        tree = await in_thread(self._repo.tree_of, commit)
        await in_thread(self._replace_work, tree, self._base)

    @asynccontextmanager
    async def part(self, paths: Collection[str]) -> AsyncIterator[Candidate]:
        await in_thread(self._capture)
        tree = await in_thread(self._tree_with_only, paths)
        try:
            await in_thread(self._slot.check_out, tree)
            yield Candidate(self.folder, self._base, tree)
        finally:
            await in_thread(self._check_out)

    async def restore(self, paths: list[str]) -> None:
        kept = {change.path for change in await self.changes()} - set(paths)
        await in_thread(lambda: self._replace_work(self._tree_with_only(kept), self._base, not self._on_snapshot))

    async def drop_build_output(
        self, check: Callable[[Candidate], Awaitable[bool]], keep: Collection[str] = ()
    ) -> list[str]:
        for paths in build_output.suspects(self._slot.top, self.folder, self._stamps):
            suspects = set(map(self._short_path, paths)) - set(keep)
            if not suspects:
                continue
            # A formatter also rewrites files, so only a file that the check makes from nothing counts.
            async with self.part(set(map(self._short_path, self._edits)) - suspects) as without:
                passed = await check(without)
                built = sorted(path for path in suspects if passed and files.mode_of(self.folder / path))
            if built:
                await self.restore(built)
                return built
        return []

    async def tidy(self) -> None:
        await in_thread(self._capture if self._claimed else self._sweep)

    async def run_hooks(self, message: str) -> str | None:
        await in_thread(self._capture)
        self._refuse_unfit_files()
        if not (self._edits and self.has_hooks):
            return message
        slot = self._slot
        await in_thread(self._sweep)
        await in_thread(slot.set_head, self._base)
        try:
            try:
                staged = await self._hooks.pre_commit(slot.top, self._tree)
            except HookRefused:
                await in_thread(self._keep_hook_edits)
                raise
            if staged and not self._hook_edited:  # once per edit, or a hook that stamps the time never settles
                self._hook_edited = True
                await in_thread(self._add_staged, staged)
                return None
            return await self._hooks.edit_message(slot.top, await self._with_trailers(message))
        finally:
            await in_thread(self._check_out)

    async def commit(self, message: str) -> bool:
        await in_thread(self._capture)
        self._refuse_unfit_files()
        head = await in_thread(self._destination.tip)
        tip = await in_thread(tip_or_empty_commit, self._repo, head.commit)
        if (self._edits or self._on_snapshot) and not await in_thread(self._base_equals, tip):
            return False
        if self._on_snapshot:  # the saved patch must say what lands
            await in_thread(self._set_work, self._tree, tip)
        if self._edits and not await self._move_branch(head, await self._with_trailers(message)):
            return False
        self._work.landed = True
        self._save()
        saved_patch.retire(self._repo.root, self._id)
        if self._work.commit and "post-commit" in self._hooks.present:
            await in_thread(self._slot.set_head, self._work.commit)
            with suppress(HookRefused):  # as in git, post-commit cannot change the outcome
                await self._hooks.run("post-commit", self._slot.top)
        return True

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            # If this fails the slot stays claimed and out of the pool, and its work is rescued later.
            await in_thread(self._capture)
            self._give_back(self._slot)

    def _short_path(self, path: str) -> str:
        """Turn git's path into the workspace's."""
        return path.removeprefix(self._repo.prefix)

    def _claim(self) -> None:
        if not self._claimed:
            self._slot.claim(self._id, self._base)
            self._claimed = True

    def _capture(self) -> None:
        """Save the expert's edits, then drop the claim so that a check's output is never rescued as work."""
        if not self._claimed:
            return
        tree = self._slot.capture()
        if tree != self._tree:
            self._set_work(tree, self._base)
            self._hook_edited = False
        saved_patch.mark_saved(self._repo.root, self._id)
        self._slot.claim_file.unlink(missing_ok=True)
        self._claimed = False
        self.left_out = {self._short_path(path): reason for path, reason in self._slot.left_out.items()}
        self._stamp()

    def _set_work(self, tree: str, base: str, save: bool = True) -> None:
        """The folder is not touched."""
        edits, patch = objects.edits_and_patch(self._slot.git, base, tree, self._repo.prefix)
        if save:
            saved_patch.write(self._repo.root, self._id, base, patch)
            self._saved, self._work.has_patch = (base, tree), bool(patch)
        self._base, self._tree, self._edits, self._patch = base, tree, edits, patch

    def _replace_work(self, tree: str, base: str, save: bool = True) -> None:
        """Replace the saved work, then the folder, so that a crash in between loses nothing."""
        self._set_work(tree, base, save)
        self._check_out()

    def _check_out(self) -> None:
        self._slot.check_out(self._tree)
        self._slot.set_head(self._base, staged=self._base if self._edits else None)
        self._stamp()

    def _sweep(self) -> None:
        self._slot.sweep()
        self._stamp()

    def _stamp(self) -> None:
        added = (path for path, edit in self._edits.items() if not edit.old and path not in self._written)
        self._stamps = build_output.stamp(self._slot.top, added)

    def _tree_with_only(self, paths: Collection[str]) -> str:
        wanted = {path: edit.new for path, edit in self._edits.items() if self._short_path(path) in paths}
        return objects.tree_with(self._slot.git, self._base, wanted)

    def _tip(self) -> str:
        return tip_or_empty_commit(self._repo, self._destination.tip().commit)

    def _base_equals(self, commit: str) -> bool:
        return commit == self._base or self._slot.git.succeeds("diff-tree", "--quiet", self._base, commit, "--")

    def _merged(self, target: str) -> tuple[str, list[str]]:
        # From the saved work: on a snapshot, a change that both tasks made is missing from `_edits`.
        base, tree = self._saved
        return merge.trees(self._repo, base, target, tree)

    def _record_base(self) -> None:
        if self._work.base != self._saved[0]:
            self._work.base = self._saved[0]
            self._save()

    def _keep_hook_edits(self) -> None:
        """A hook that refuses has often fixed the files that it complains of."""
        self._slot.sweep(keep_edits=True)
        self._set_work(self._slot.capture(), self._base, not self._on_snapshot)

    def _add_staged(self, patch: bytes) -> None:
        tree = objects.patched(self._slot.git, self._tree, patch)
        if tree is None:
            raise HookRefused("pre-commit", "staged changes that git cannot apply", "")
        edits = objects.edits(self._slot.git, self._tree, tree)
        lent = self._hooks.lent()  # `git add -A` in a hook stages these too, unless git ignores them
        users = {path for path, edit in edits.items() if not edit.old and (path in lent or objects.below(path, lent))}
        allowed = {path: edit.new for path, edit in edits.items() if self._slot.can_land(path) and path not in users}
        self._set_work(objects.tree_with(self._slot.git, self._tree, allowed), self._base, not self._on_snapshot)

    def _refuse_unfit_files(self) -> None:
        if scripts := sorted(self._repo.filter_scripts.intersection(self._edits)):
            raise Mistake(f"git runs {scripts[0]} as a filter, outside the sandbox, so only the user may change it.")
        if inside := self._slot.filled_submodules():
            raise Mistake(f"{inside[0]} is a submodule, so the files written there cannot land and must be deleted.")

    async def _with_trailers(self, message: str) -> str:
        trailers = commits.trailers(self._id, self._work)
        if self._signoff:
            trailers["Signed-off-by"] = await in_thread(commits.committer, self._repo)
        return with_trailers(message, trailers)

    async def _move_branch(self, head: Head, message: str) -> bool:
        parents = [head.commit] if head.commit else []
        commit = await in_thread(commits.make_signed, self._repo, self._tree, parents, message)
        self._record_commit(commit)
        try:
            moved = await in_thread(self._destination.advance, head, commit, self._edits)
        except CannotLand:
            self._record_commit(None)
            raise
        if not moved:
            self._record_commit(None)
        return moved

    def _record_commit(self, commit: str | None) -> None:
        self._work.commit = commit
        self._save()
