"""Writes that survive a crash at any instant."""

import os
import stat
from pathlib import Path


def replace(path: Path, data: bytes, sync: bool = True) -> None:
    """Give the file these bytes or leave it as it was. An existing file keeps its mode.

    Without `sync`, the write outlasts this process but perhaps not a power cut.
    """
    draft = path.with_name(f".{path.name[:200]}.{os.getpid()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:  # never through a link that something left under this name
            file.write(data)
            file.flush()
            if path.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if sync:
        sync_folder(path.parent)


def append(path: Path, data: bytes, sync: bool = True) -> None:
    """Add bytes to the end of the file. If the disk fills up, the part that was written is taken back."""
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
    """Make a rename in this folder outlast a power cut."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
