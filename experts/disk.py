"""Writes that survive a crash at any instant."""

import os
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def replace(path: Path, data: bytes, sync: bool = True, only_if: Callable[[], bool] = lambda: True) -> bool:
    """Replace the file atomically, keeping its mode and owner. Without `sync`, a power cut may lose the write.

    `only_if` is called just before the rename, to catch an editor's save. If it says no, the result is False.
    """
    draft = path.with_name(f".{path.name[:50]}.{threading.get_native_id()}.rooroo-draft")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:  # "x" never follows a symlink left under this name
            if path.exists():
                status = path.stat()
                with suppress(OSError):
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            file.write(data)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if not only_if():
            draft.unlink()
            return False
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if sync:
        sync_folder(path.parent)
    return True


def replace_if_unchanged(path: Path, old: bytes | None, new: bytes) -> bool:
    """Replace the file only if it still holds the old bytes. Editors take no locks, so check before and after."""
    drop_drafts(path)
    if old is None:
        return replace(path, new, only_if=lambda: not path.exists())
    with path.open("r+b", buffering=0) as replaced:  # opening for writing fails on a read-only file
        if not replace(path, new, only_if=lambda: path.read_bytes() == old):
            return False
        theirs = replaced.read()
    # A program that had the old file open may have written to it during the rename.
    if not theirs.startswith(old):
        replace(path, theirs)
        return False
    if theirs != old:
        append(path, theirs.removeprefix(old))
    return True


def drop_drafts(*paths: Path) -> None:
    """Delete the temporary files that a killed replace() of these paths left behind."""
    shortened = {(path.parent, path.name[:50]) for path in paths}
    for folder in {folder for folder, _ in shortened}:
        for draft in folder.glob(".*.rooroo-draft"):
            if (folder, draft.name[1:].rsplit(".", 2)[0]) in shortened:
                draft.unlink(missing_ok=True)


def append(path: Path, data: bytes, sync: bool = True) -> None:
    """Add bytes to the end of the file. If the disk fills up, the partial write is removed."""
    with path.open("ab", buffering=0) as file:
        start = file.tell()
        try:
            written = 0
            while written < len(data):
                written += file.write(data[written:])
            if sync:
                os.fsync(file.fileno())
        except OSError:
            file.truncate(start)
            raise


def sync_folder(folder: Path) -> None:
    """Make a rename in this folder survive a power cut."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
