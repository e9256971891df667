"""Moves the user's branch forward by one commit, touching only that commit's paths."""

import errno
import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from experts import disk
from experts.errors import UserError
from experts.sandbox.copies import remove
from experts.text import some_of
from navigator import locks
from navigator.workspace.git import files, objects
from navigator.workspace.git.objects import Blob, Edit
from navigator.workspace.git.repo import Git, Head, Repo, join, split
from navigator.workspace.isolation import CannotLand

INDEX_PATIENCE = 2.0  # seconds: editors run short git commands all the time
_OUR_MARK = "held-by-rooroo"
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def fast_forward(repo: Repo, head: Head, new: str, edits: Mapping[str, Edit]) -> bool:
    """Move from `head` to its child `new`. False if the tip has moved; CannotLand if anything would be lost.

    Files move first, each by one rename, then the index, then the branch. Every step is safe to repeat,
    so a landing that was interrupted is finished by running it again.
    """
    with _landing_lock(repo) as git:
        _finish(repo, git)
        return _advance(repo, git, head, new, edits)


def move_ref(repo: Repo, ref: str, old: str | None, new: str) -> bool:
    """Move a branch that is not checked out. False if it is no longer at `old`. Raises CannotLand."""
    with _landing_lock(repo) as git:
        _finish(repo, git)
        _work_folder(repo).mkdir()
        disk.replace(_work_folder(repo) / "ref.json", json.dumps([ref, new]).encode())
        moved = git.attempt("update-ref", "-m", "rooroo: land", ref, new, old or "")
        _finish(repo, git)
    if moved.returncode and repo.resolve(ref) == old:
        raise CannotLand(f"{git.failure('update-ref', moved)}. Fix that, then run again.")
    return not moved.returncode


def finish(repo: Repo) -> None:
    """Complete the landing that a killed run left, and clear its locks."""
    if _work_folder(repo).exists():
        with suppress(CannotLand), _landing_lock(repo) as git:
            _finish(repo, git)


def _work_folder(repo: Repo) -> Path:
    """Holds a landing's intent and its temporary index and files. It exists only during a landing."""
    return repo.git_dir / "rooroo" / "landing"


@contextmanager
def _landing_lock(repo: Repo) -> Iterator[Git]:
    with locks.held(repo.git_dir / "rooroo" / "landing.flock", locks.PATIENCE) as lock:
        if lock is None:
            raise CannotLand(f"Another rooroo is landing work in {repo.top}. Run again when it has ended.")
        yield repo.git.using(lock=lock)


def _finish(repo: Repo, git: Git) -> None:
    folder, index_lock = _work_folder(repo), repo.git_dir / "index.lock"
    if not folder.exists():
        return
    if files.read(repo.git_dir, index_lock.name) in [(mode, _OUR_MARK.encode()) for mode in (files.LINK, files.PLAIN)]:
        index_lock.unlink()
    if (folder / "ref.json").exists():
        ref, new = json.loads((folder / "ref.json").read_bytes())
        _clear_ref_locks([repo.common_dir / f"{ref}.lock"], new, folder / "ref.json")
    if (folder / "intent.json").exists():
        ref, old, new, edits = json.loads((folder / "intent.json").read_bytes())
        _clear_ref_locks([repo.common_dir / f"{ref}.lock", repo.git_dir / "HEAD.lock"], new, folder / "intent.json")
        edits = {path: Edit(*(Blob(*blob) if blob else None for blob in edit)) for path, edit in edits.items()}
        # If the user has moved on since, the task finds that out when it next tries to land.
        with suppress(CannotLand):
            if git.succeeds("cat-file", "-e", new):
                _advance(repo, git, Head(ref, old), new, edits)
    remove(folder)


def _clear_ref_locks(paths: list[Path], new: str, intent: Path) -> None:
    """Remove ref locks left by our own killed git: newer than the intent, for our commit, and not changing."""
    for lock in paths:
        with suppress(FileNotFoundError):
            made = lock.stat().st_mtime_ns
            if made >= intent.stat().st_mtime_ns and lock.read_bytes().strip() in (b"", new.encode()):
                time.sleep(0.2)
                if lock.stat().st_mtime_ns == made:
                    lock.unlink()


def _advance(repo: Repo, git: Git, head: Head, new: str, edits: Mapping[str, Edit]) -> bool:
    folder = _work_folder(repo)
    folder.mkdir(exist_ok=True)
    try:
        with _index_lock(repo):
            if (folder / "intent.json").exists():  # a killed run may have moved the files
                _keep_off_new_branch(repo, git, head, new, edits)
            _require_branch(repo, head, now := repo.head())
            if now.commit != head.commit:
                return False
            if blocked := _in_the_way(repo, edits):
                raise CannotLand(
                    f"It would overwrite your uncommitted {some_of(blocked, 5)} "
                    f"in {repo.top}. Commit, stash or move that, then run again."
                )
            disk.replace(folder / "intent.json", json.dumps([head.ref, head.commit, new, edits]).encode())
            try:
                _check_out(repo, git, {path: edit.new for path, edit in edits.items()}, new)
                git.run("update-ref", "-m", "rooroo: land", head.ref, new, head.commit or "")
            except (UserError, OSError) as error:
                if repo.head().commit == new:
                    return True
                with suppress(UserError, OSError):
                    _check_out(repo, git, {path: edit.old for path, edit in edits.items()}, new)
                raise CannotLand(f"{error}. Fix that, then run again.") from error
            _keep_off_new_branch(repo, git, head, new, edits)
            return True
    finally:
        remove(folder)


def _keep_off_new_branch(repo: Repo, git: Git, head: Head, new: str, edits: Mapping[str, Edit]) -> None:
    """`git switch -c` does not wait for index.lock. Its branch starts at the old commit, so put the old files back."""
    now = repo.head()
    if now.ref != head.ref and now.commit == head.commit:
        edited_since = _in_the_way(repo, edits)
        _check_out(repo, git, {path: edit.old for path, edit in edits.items() if path not in edited_since}, new)


def under_way(repo: Repo) -> str | None:
    """The git operation that the user is in the middle of."""
    return next((operation for name, operation in _UNDER_WAY.items() if (repo.git_dir / name).exists()), None)


def require_at_rest(repo: Repo, apart_from: str | None = None) -> None:
    if (operation := under_way(repo)) not in (None, apart_from):
        raise CannotLand(f"A git {operation} is under way in {repo.top}. Finish or abort it, then run again.")


def _require_branch(repo: Repo, wanted: Head, now: Head) -> None:
    require_at_rest(repo)
    if now.ref != wanted.ref:
        raise CannotLand(
            f"{repo.top} was switched from {wanted.name} to {now.name} during the run. "
            "Check out the branch that should get this work, then run again."
        )


@contextmanager
def _index_lock(repo: Repo) -> Iterator[None]:
    """Take git's index.lock. It is a symbolic link to our mark, so that a later run can tell that it is ours."""
    lock, deadline = repo.git_dir / "index.lock", time.monotonic() + INDEX_PATIENCE
    while True:
        try:
            if repo.enabled("core.symlinks", True):
                lock.symlink_to(_OUR_MARK)
            else:
                with lock.open("x") as file:
                    file.write(_OUR_MARK)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise CannotLand(f"Another git command holds {lock}. Run again when it has ended.") from None
            time.sleep(0.02)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _in_the_way(repo: Repo, edits: Mapping[str, Edit]) -> list[str]:
    """The paths whose staged or present content is neither the tip's nor the new commit's."""
    parents = {folder for path in edits for folder in files.folders_above(path)}
    as_folders = tuple(f"{path}/" for path in edits)
    wanted = {path.partition("/")[0] for path in edits}
    only = [f":(literal){name}" for name in wanted] if len(wanted) < 50 else []
    staged: dict[str, Blob | None] = {}
    blocked, sparse = set(), set()
    for item in split(repo.git.run("ls-files", "-z", "-t", "--stage", "--", *only)):
        about, _, path = item.partition("\t")
        if path in edits:
            tag, mode, sha, stage = about.split()
            staged[path] = Blob(mode, sha) if stage == "0" else Blob("unmerged", "")
            if tag == "S":
                sparse.add(path)
        elif path in parents or path.startswith(as_folders):
            blocked.add(path)  # a staged file where we need a folder, or the reverse
    leaving = {path for path, edit in edits.items() if edit.new is None}
    for path, edit in edits.items():
        if staged.get(path) not in edit or not _holds_either(repo, path, edit, path in sparse):
            blocked.add(path)
        elif edit.new and (found := files.obstacle(repo.top, path, leaving)):
            blocked.add(found)
    return sorted(blocked)


def _holds_either(repo: Repo, path: str, edit: Edit, may_be_absent: bool) -> bool:
    """Whether the user's file is the edit's old version or its new one."""
    version = files.read(repo.top, path)
    if version is None:
        return may_be_absent or None in edit
    modes_count = repo.enabled("core.filemode", True)
    names = [blob.sha for blob in edit if blob and (blob.mode == version.mode or not modes_count)]
    if not names or files.blob_name(version.data, len(names[0])) in names:
        return bool(names)
    # Line endings or a filter may be all the difference.
    return version.mode != files.LINK and repo.git.line("hash-object", "--", path) in names


def _check_out(repo: Repo, git: Git, blobs: Mapping[str, Blob | None], like: str) -> None:
    folder, index = _work_folder(repo), repo.git_dir / "index"
    draft, drafts = folder / "index", folder / "files"
    for stale in (draft, folder / "index.lock"):
        stale.unlink(missing_ok=True)
    if index.exists():
        shutil.copy2(index, draft)  # keeps the index's time, which git compares with each file's
    git = git.using("core.sparseCheckout=false", "index.sparse=false", GIT_INDEX_FILE=draft)
    objects.put(git, blobs, like)
    written = [path for path, blob in blobs.items() if blob]
    options = ("--force", f"--prefix={drafts}/", "-z", "--stdin")
    git.run("checkout-index", *options, feed=join(written))
    for path in blobs.keys() - written:
        files.delete(repo.top, path, keep=repo.root)
    for path in written:
        files.make_room(repo.top / path)
        try:
            (drafts / path).replace(repo.top / path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            files.write(repo.top, {path: files.read(drafts, path)})
    git.attempt("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    draft.replace(index)
