"""The destination of a copy: uncommitted edits in the user's folder. The index and the refs stay as they are."""

from collections.abc import Collection
from pathlib import Path

from experts import disk
from experts.text import some_of
from navigator.workspace.edit_log import EditLog, Step
from navigator.workspace.folder.store import Store
from navigator.workspace.git import files, landing, objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Head, Repo
from navigator.workspace.isolation import CannotLand, Owner
from navigator.workspace.worktree.checkout import Slot
from navigator.workspace.worktree.destination import Destination, Result

# A user who keeps saving other files must not keep the work out for ever.
MOST_RECHECKS = 2
_LOGS = (".log", ".out")
_WRITING = ".rooroo/.landing"  # names the task whose edits are being written


class ToFolder(Destination):
    description = "You work in a private copy of the user's folder. Your edits reach the user when you are done."
    hooks = None
    can_hold = False

    def __init__(self, store: Store, owner: Owner) -> None:
        self._store, self._repo, self._owner = store, store.repo, owner
        self._seen, self._rechecks = Head("HEAD", None), 0  # the user's HEAD at the latest look
        if store.origin and owner.work.base is None:
            owner.work.begun_in = landing.under_way(store.origin)

    def tip(self, edited: Collection[str] = (), onto: str | None = None) -> Head:
        if edited and self._store.origin:  # the files are half merged now, and `--abort` would drop the edits
            landing.require_at_rest(self._store.origin, apart_from=self._owner.work.begun_in)
        head = Head(self._seen.ref, onto) if onto else self._store.snapshot()
        assert head.commit
        if self._store.origin and not onto:
            now = self._store.origin.head()
            if edited and _has_switched(self._store.origin, self._seen, now):
                advice = "Check out the branch that should get this work, then run again."
                raise CannotLand(f"You have switched to {now.name} during the run. {advice}")
            self._seen = now
        commit = self._store.with_files(head.commit, edited)
        return head if commit == head.commit else Head(head.ref, commit)

    def show(self, slot: Slot, base: str, ref: str, has_edits: bool) -> None:
        slot.show_origin()  # so that `git diff` shows what the user has not committed

    def base_for_editing(self, slot: Slot, base: str, path: str) -> str:
        """A file that was only lent becomes part of the base as it is now, so that the edit can be merged into it."""
        if files.mode_of(slot.top / path) or files.blocker(slot.top, path):
            return base
        wider = self._store.with_files(base, [path])
        if wider != base:
            files.write(slot.top, {path: files.read(self._repo.top, path)})
        return wider

    def land(self, result: Result, message: str, hold: bool) -> bool:
        if result.edits:
            tip = self.tip(result.edits).commit
            assert tip
            moved = objects.edits(self._repo.git, result.base, tip) if tip != result.base else {}
            if moved and (self._rechecks < MOST_RECHECKS or not moved.keys().isdisjoint(result.edits)):
                self._rechecks += 1
                return False
            versions = objects.load(self._repo.git, (blob for edit in result.edits.values() for blob in edit))
            prefix = self._repo.prefix
            steps = {path.removeprefix(prefix): (versions[e.old], versions[e.new]) for path, e in result.edits.items()}
            if blocked := in_the_way(self._repo.root, steps):
                if self.tip(result.edits).commit != tip:  # saved just now
                    return False
                raise CannotLand(f"It would overwrite your {some_of(blocked, 5)}. Move that, then run again.")
            newer = [path.removeprefix(prefix) for path in moved if not self._is_log(path)]
            if newer != self._owner.work.saved_meanwhile:
                self._owner.work.saved_meanwhile = newer
                self._owner.save()  # first, so that a kill cannot leave the work landed and verified
            self._write(steps)
        self._owner.work.landed = True
        return True

    def _is_log(self, path: str) -> bool:
        """A committed file of such a name is what some test expects."""
        origin = self._store.origin
        return path.endswith(_LOGS) and not (origin and origin.git.find(f"HEAD:{path}"))

    def _write(self, steps: dict[str, Step]) -> None:
        root = self._repo.root
        disk.replace(root / _WRITING, self._owner.id.encode())
        try:
            EditLog(root, self._owner.id).write(steps)
        finally:
            settle(root)


def _has_switched(origin: Repo, before: Head, now: Head) -> bool:
    """The work follows the user's new commits, and to a branch that they have just made, but not to other work."""
    if before.ref != "HEAD":
        return now.ref != before.ref and origin.resolve(before.ref) not in (None, now.commit)
    if before.commit is None or before.commit == now.commit:
        return False
    return now.ref != "HEAD" or not origin.contains(before.commit)


def in_the_way(root: Path, steps: dict[str, Step]) -> list[str]:
    """The user's files that these edits would destroy."""
    leaving = {path for path, (_, after) in steps.items() if after is None}
    found = [path for path, step in steps.items() if files.read(root, path) not in step]
    return sorted({*found, *filter(None, (files.obstacle(root, path, leaving) for path in steps.keys() - leaving))})


def is_writing(root: Path) -> bool:
    return (root / _WRITING).exists()


def settle(root: Path) -> None:
    """Take back a landing that was cut short, so that a task has an edit log only if all its edits have arrived."""
    if not is_writing(root):
        return
    log = EditLog(root, (root / _WRITING).read_text())
    steps = {path: steps[0] for path, steps in log.steps.items()}
    files.drop_drafts(root, steps)
    now = {path: files.read(root, path) for path in steps}
    halfway = {path for path, step in steps.items() if _is_halfway(now[path], *step)}
    if not steps or halfway or any(now[path] == before for path, (before, _) in steps.items()):
        written = {path: before for path, (before, after) in steps.items() if now[path] == after or path in halfway}
        files.write(root, written, log.permissions)
        log.file.unlink(missing_ok=True)
    (root / _WRITING).unlink()


def _is_halfway(now: Version | None, before: Version | None, after: Version | None) -> bool:
    """Writing takes two steps where a mode changes, and where a link comes or goes."""
    if not after or now in (before, after):
        return False
    return now.data == after.data if now else files.LINK in (after.mode, before and before.mode)
