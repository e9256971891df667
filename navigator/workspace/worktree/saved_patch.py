"""A task's unlanded work, kept in its folder as a patch whose first line names its base."""

from pathlib import Path

from experts import disk
from navigator.workspace.isolation import CHANGES_PATCH, WORK_PATCH, task_folder

_BASE = b"Base: "  # `git apply` skips this line. In one file, patch and base cannot disagree after a crash.


def write(root: Path, task_id: str, base: str, patch: bytes) -> None:
    file = task_folder(root, task_id) / WORK_PATCH
    if patch:
        file.parent.mkdir(parents=True, exist_ok=True)
        disk.replace(file, _BASE + base.encode() + b"\n" + patch)
    else:
        discard(root, task_id)


def read(root: Path, task_id: str) -> tuple[str | None, bytes]:
    try:
        data = (task_folder(root, task_id) / WORK_PATCH).read_bytes()
    except FileNotFoundError:
        return None, b""
    if not data.startswith(_BASE):
        return None, data
    first, _, patch = data.partition(b"\n")
    return first.removeprefix(_BASE).decode(errors="replace").strip(), patch


def discard(root: Path, task_id: str) -> None:
    (task_folder(root, task_id) / WORK_PATCH).unlink(missing_ok=True)


def retire(root: Path, task_id: str) -> None:
    """The work has landed or been dropped: keep it only for people to read."""
    if patch := read(root, task_id)[1]:
        disk.replace(task_folder(root, task_id) / CHANGES_PATCH, patch)
    discard(root, task_id)
