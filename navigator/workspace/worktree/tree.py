"""One task in its worktree, from its saved work to its commit."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from experts.errors import Mistake
from navigator.workspace.git import files, landing, objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.hooks import Hooks
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, in_thread
from navigator.workspace.isolation import WORK_PATCH, CannotLand, Change, Work, task_folder
from navigator.workspace.worktree import saved_patch
from navigator.workspace.worktree.checkout import Claim, Slot
from navigator.workspace.worktree.pool import tip_or_nothing


class Worktree:
    """While the slot is claimed, its folder is the truth about the work. At all other times the saved patch is."""

    def __init__(
        self,
        slot: Slot,
        head: Head,
        hooks: Hooks,
        task_id: str,
        work: Work,
        save: Callable[[], None],
        give_back: Callable[[Slot], None],
    ) -> None:
        self.folder = slot.folder
        self._slot, self._repo, self._head, self._hooks = slot, slot.repo, head, hooks
        self._id, self._work, self._save, self._give_back = task_id, work, save, give_back
        self._base = ""
        self._tree: str | None = None  # the work as last saved
        self._edits: dict[str, Edit] = {}
        self._claimed = self._closed = self._hook_edited = False

    async def start(self) -> None:
        await in_thread(self._lay_out)
        self._record_base()
        self._claim(True)

    def note(self, path: Path) -> None:
        file = self.folder / path
        file = file.parent.resolve() / file.name
        if file.is_relative_to(self._slot.top):
            name = file.relative_to(self._slot.top).as_posix()
            if not objects.below(name, self._slot.submodules()):
                self._slot.note(name)
        self._claim(True)

    def note_command(self) -> None:
        self._claim(True)

    async def changes(self) -> list[Change]:
        await in_thread(self._capture)
        self._claim(False)  # what the checks are about to make must not be rescued as work
        named = ((path.removeprefix(self._repo.prefix), edit) for path, edit in self._edits.items())
        return [Change.between(path, edit.old is not None, edit.new is not None) for path, edit in named]

    async def tidy(self) -> None:
        await in_thread(self._slot.sweep)
        self._claim(True)

    async def catch_up(self) -> list[str]:
        conflicts = await in_thread(self._catch_up)
        self._record_base()
        return conflicts

    async def land(self, message: str) -> bool:
        if inside := self._slot.filled_submodules():
            raise Mistake(f"{inside[0]} is a submodule, so files there cannot land. Delete them, or report Failed.")
        if self._tree is None:
            await self.changes()
        if self._edits:
            approved = await self._run_hooks(message) if self._hooks.present else message
            if approved is None or not await self._commit(approved):
                if not self._claimed:
                    await self.tidy()
                return False
        self._claim(False)
        self._work.landed = True
        self._save()
        saved_patch.retire(self._repo.root, self._id)
        self._slot.holds = None if self._hooks.present else self._work.commit
        if self._work.commit and "post-commit" in self._hooks.present:
            await in_thread(self._slot.show, self._work.commit)
            with suppress(Mistake):  # as in git, it cannot change the outcome
                await self._hooks.run("post-commit", self._slot.top)
        return True

    async def restore(self, paths: list[str]) -> None:
        def put_back() -> None:
            self._capture()
            unwanted = {self._repo.prefix + path for path in paths}
            kept = {path: edit.new for path, edit in self._edits.items() if path not in unwanted}
            self._become(objects.tree_with(self._slot.git, self._base, kept), self._base)

        await in_thread(put_back)

    async def snapshot(self) -> str:
        """A commit, on no branch, that holds the folder as it is."""
        return await in_thread(lambda: landing.commit(self._repo, self._capture(), self._base, f"Work on {self._id}"))

    async def adopt(self, commit: str) -> None:
        """Make the folder equal to a snapshot."""

        def take_over() -> None:
            self._capture()
            self._become(self._slot.git.line("rev-parse", "--verify", f"{commit}^{{tree}}"), self._base)

        await in_thread(take_over)

    async def close(self) -> None:
        def put_away() -> None:
            if self._claimed:
                self._capture()
                self._claim(False)

        if not self._closed:
            self._closed = True
            # If this fails the slot stays claimed and out of the pool, and its work is rescued later.
            await in_thread(put_away)
            self._give_back(self._slot)

    def _lay_out(self) -> None:
        git, root = self._slot.git, self._repo.root
        if self._work.base is None:
            saved_patch.discard(root, self._id)  # from an earlier attempt
        base, patch = saved_patch.read(root, self._id)
        base = base or self._work.base
        # A shallow clone, or a history that was rewritten, may lack the base.
        usable = patch and base and git.holds("cat-file", "-e", f"{base}^{{commit}}")
        self._base = base if usable and base else tip_or_nothing(self._repo, self._head.commit)
        self._slot.check_out(self._base, self._base)
        if not patch:
            return
        spare = self._slot.home / "patched"
        patching = git.using(GIT_INDEX_FILE=spare)
        patching.run("read-tree", self._base)
        apply = ("apply", "--cached", "--whitespace=nowarn", f"--directory={self._repo.prefix}")
        if not patching.holds(*apply, feed=patch) and not patching.holds(*apply, "--check", "-R", feed=patch):
            raise CannotLand(
                f"{task_folder(root, self._id) / WORK_PATCH} does not apply to {self._base[:12]}. "
                f"Fetch its base, {base}, and run again; or delete the patch to drop that work."
            )
        self._become(patching.line("write-tree"), self._base)

    def _capture(self) -> str:
        if self._tree and not self._claimed:
            return self._tree  # nothing has edited the folder since the last capture
        tree = self._slot.capture()
        if tree != self._tree:
            self._keep(tree, self._base)
        return tree

    def _keep(self, tree: str, base: str) -> None:
        edits, patch = objects.edits_and_patch(self._slot.git, base, tree, self._repo.prefix)
        saved_patch.write(self._repo.root, self._id, base, patch)
        self._tree, self._edits = tree, edits

    def _become(self, tree: str, base: str) -> None:
        """Replace the saved work, then the folder: a crash in between loses nothing."""
        self._claim(False)
        self._keep(tree, base)
        moved, self._base = base != self._base, base
        self._slot.check_out(tree, base if moved else None)
        self._claim(True)

    def _catch_up(self) -> list[str]:
        self._capture()
        head = self._repo.head()
        if head.ref == self._head.ref:  # otherwise `land` says why the task has to wait
            self._head = head
        tip = tip_or_nothing(self._repo, self._head.commit)
        if tip != self._base:
            self._become(objects.replay(self._slot.git, self._edits, self._base, tip)[0], tip)
        marked = (path for path in self._edits if files.has_markers(files.read(self._slot.top, path)))
        return [path.removeprefix(self._repo.prefix) for path in marked]

    async def _run_hooks(self, message: str) -> str | None:
        """The message as the hooks leave it. None if they changed the work, which then has to be checked again."""
        slot, draft = self._slot, self._slot.top / ".COMMIT_EDITMSG"  # where a confined hook can write
        await in_thread(slot.sweep)
        self._claim(False)
        await in_thread(slot.show, self._base)
        try:
            await self._hooks.run("pre-commit", slot.top)
        except Mistake:
            await in_thread(slot.sweep, True)  # such a hook often mends the files that it complains of
            await in_thread(slot.show, self._base, self._base)
            self._claim(True)
            raise
        staged = await in_thread(slot.git.using(GIT_INDEX_FILE=slot.admin / "index").line, "write-tree")
        if staged != self._tree and not self._hook_edited:  # once: a hook that stamps the time would never settle
            self._hook_edited = True
            await in_thread(self._become, staged, self._base)
            return None
        try:
            files.write(slot.top, {draft.name: Version(files.PLAIN, f"{message}\n".encode(errors="replace"))})
            await self._hooks.run("prepare-commit-msg", slot.top, str(draft), "message")
            await self._hooks.run("commit-msg", slot.top, str(draft))
            return draft.read_text("utf-8", errors="replace")
        finally:
            draft.unlink(missing_ok=True)
            await in_thread(slot.sweep)

    async def _commit(self, message: str) -> bool:
        if self._base != await in_thread(tip_or_nothing, self._repo, self._head.commit):
            return False
        commit = await in_thread(landing.commit, self._repo, self._tree, self._head.commit, message)
        self._work.commit = commit
        self._save()
        try:
            if await in_thread(landing.fast_forward, self._repo, self._head, commit, self._edits):
                return True
        except CannotLand:
            self._forget_commit()
            raise
        self._forget_commit()
        return False

    def _forget_commit(self) -> None:
        self._work.commit = None
        self._save()

    def _record_base(self) -> None:
        if self._work.base != self._base:
            self._work.base = self._base
            self._save()

    def _claim(self, claimed: bool) -> None:
        if claimed != self._claimed:
            self._slot.claim(Claim(self._id, self._base) if claimed else None)
            self._claimed = claimed
