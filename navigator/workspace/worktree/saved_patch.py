"""A task's unlanded work, kept in its folder as a patch whose first line names its base."""

from pathlib import Path

from experts import disk
from experts.secrets import mask_bytes
from navigator.workspace.git import files, objects, redaction
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Git, Repo, join, split
from navigator.workspace.isolation import CHANGES_PATCH, WORK_PATCH, CannotLand, task_folder

_BASE = b"Base: "  # `git apply` skips this line. In one file, patch and base cannot disagree after a crash.
_UNSAVED = ".unsaved"  # exists while the worktree holds edits that the patch lacks, and lists those that are known


def write(git: Git, repo: Repo, task_id: str, base: str, tree: str, patch: bytes) -> None:
    """`patch` leads from the base to the tree. What is saved holds no known secret."""
    file = task_folder(repo.root, task_id) / WORK_PATCH
    if patch := redaction.masked_patch(git, base, tree, patch, repo.prefix):
        file.parent.mkdir(parents=True, exist_ok=True)
        disk.replace(file, _BASE + base.encode() + b"\n" + patch)
    else:
        file.unlink(missing_ok=True)


def read(root: Path, task_id: str) -> tuple[str | None, bytes]:
    try:
        data = (task_folder(root, task_id) / WORK_PATCH).read_bytes()
    except FileNotFoundError:
        return None, b""
    if not data.startswith(_BASE):
        return None, data
    first, _, patch = data.partition(b"\n")
    return first.removeprefix(_BASE).decode(errors="replace").strip(), patch


def latest(root: Path, task_id: str) -> bytes:
    """The unlanded patch, or else the one kept from finished work."""
    finished = task_folder(root, task_id) / CHANGES_PATCH
    return read(root, task_id)[1] or (finished.read_bytes() if finished.exists() else b"")


def load(
    git: Git, repo: Repo, task_id: str, recorded_base: str | None, tip: str, or_retired: bool = False
) -> tuple[str, str] | None:
    """The base and the tree of the saved work, if there is any."""
    named_base, patch = read(repo.root, task_id)
    if not patch and not (or_retired and (patch := latest(repo.root, task_id))):
        return None
    wanted = named_base or recorded_base
    # A shallow clone, a history that was rewritten, or an emptied cache may lack the base.
    base = wanted if wanted and git.find(f"{wanted}^{{commit}}") else tip
    tree = objects.patched(git, base, redaction.restored(git, patch), repo.prefix)
    if tree is None:
        raise CannotLand(
            f"{task_folder(repo.root, task_id) / WORK_PATCH} does not apply to {base[:12]}. Fetch its base, {wanted}, "
            "if that is a commit of yours; or delete the patch, and the expert is told to do that work again."
        )
    return base, tree


def keep_aside(root: Path, task_id: str, versions: dict[str, Version | None]) -> None:
    """Keep files that git cannot store, and that no patch can therefore hold."""
    masked = {path: kept and Version(kept.mode, mask_bytes(kept.data)) for path, kept in versions.items()}
    files.write(task_folder(root, task_id) / "not-stored", masked)


def mark_unsaved(root: Path, task_id: str, *paths: str) -> None:
    disk.append(task_folder(root, task_id) / _UNSAVED, join(paths), sync=False)


def mark_saved(root: Path, task_id: str) -> None:
    (task_folder(root, task_id) / _UNSAVED).unlink(missing_ok=True)


def unsaved(root: Path, task_id: str) -> list[str] | None:
    """None if the patch is complete. Otherwise the paths that file tools edited after it was saved."""
    marker = task_folder(root, task_id) / _UNSAVED
    return sorted(set(split(marker.read_bytes()))) if marker.exists() else None


def retire(root: Path, task_id: str) -> None:
    """The work has landed or been dropped: keep it only for people to read."""
    if patch := read(root, task_id)[1]:
        disk.replace(task_folder(root, task_id) / CHANGES_PATCH, patch)
    (task_folder(root, task_id) / WORK_PATCH).unlink(missing_ok=True)
    mark_saved(root, task_id)
