"""Reads and writes the versions of files, and finds their conflict markers."""

import hashlib
import os
import re
import stat
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from experts import disk
from navigator.workspace.version import EXECUTABLE as EXECUTABLE
from navigator.workspace.version import LINK as LINK
from navigator.workspace.version import PLAIN as PLAIN
from navigator.workspace.version import SUBMODULE as SUBMODULE
from navigator.workspace.version import Version as Version

MOST_MEGABYTES = 100  # no file above this lands or goes into a patch, and GitHub would refuse it
OURS, THEIRS = "branch tip", "this task"
_MARKERS = (f"\n<<<<<<< {OURS}".encode(), f"\n>>>>>>> {THEIRS}".encode())


def mode_of(file: Path) -> str | None:
    try:
        mode = file.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else PLAIN
    return LINK if stat.S_ISLNK(mode) else None


def blob_name(data: bytes, length: int = 40) -> str:
    """git's name for these bytes, in a repository whose names have this length."""
    return hashlib.new("sha1" if length == 40 else "sha256", b"blob %d\0" % len(data) + data).hexdigest()


def folders_above(path: str) -> list[str]:
    """For "a/b/c" or "a/b/c/", these are "a" and "a/b"."""
    return [path[:at] for at, letter in enumerate(path[:-1]) if letter == "/"]


def blocker(root: Path, path: str) -> str | None:
    """The file or link, if any, that stands where this path needs a folder."""
    return next((folder for folder in folders_above(path) if mode_of(root / folder)), None)


def read(root: Path, path: str) -> Version | None:
    file = root / path
    mode = mode_of(file)
    if mode is None or blocker(root, path):
        return None
    return Version(mode, os.fsencode(file.readlink()) if mode == LINK else file.read_bytes())


def obstacle(root: Path, path: str, leaving: Container[str]) -> str | None:
    """Another file that writing this path would destroy, if any. Files in `leaving` are being deleted anyway."""
    if found := blocker(root, path):
        return None if found in leaving else found
    if mode_of(root / path):
        return None
    inside = (file.relative_to(root).as_posix() for file in (root / path).rglob("*") if mode_of(file))
    return next((file for file in inside if file not in leaving), None)


def make_room(file: Path) -> None:
    """Create the file's parents, and remove empty folders at its path. Check `obstacle` first."""
    if file.is_dir() and not file.is_symlink():
        for folder, _, _ in os.walk(file, topdown=False):
            Path(folder).rmdir()
    file.parent.mkdir(parents=True, exist_ok=True)


def delete(root: Path, path: str, keep: Path | None = None) -> None:
    """Delete a file, and the folders that this leaves empty."""
    if blocker(root, path):
        return
    if mode_of(root / path):
        (root / path).unlink()
    with suppress(OSError):
        for folder in (root / path).parents:
            if folder in (root, keep):
                break
            folder.rmdir()


def write(root: Path, versions: Mapping[str, Version | None], permissions: Mapping[str, int] | None = None) -> None:
    """`permissions` are for files that are made anew. The others keep theirs."""
    drop_drafts(root, versions)
    for path in [path for path, version in versions.items() if version is None]:
        delete(root, path)
    for path, version in versions.items():
        if version is None:
            continue
        file = root / path
        make_room(file)
        if LINK in (version.mode, mode_of(file)):
            file.unlink(missing_ok=True)
        if version.mode == LINK:
            file.symlink_to(os.fsdecode(version.data))
            continue
        if permissions and path in permissions and not file.exists():
            file.touch(permissions[path])
        disk.replace(file, version.data)
        if mode_of(file) != version.mode:
            bits = stat.S_IMODE(file.stat().st_mode)
            file.chmod(bits | (bits & 0o444) >> 2 if version.mode == EXECUTABLE else bits & ~0o111)


def drop_drafts(root: Path, paths: Iterable[str]) -> None:
    """Those that a killed `write` has left."""
    disk.drop_drafts(*(root / path for path in paths))


def marked(ours: bytes | None, theirs: bytes | None) -> bytes:
    """Two whole texts between conflict markers."""
    first, second = (side.removesuffix(b"\n") + b"\n" if side else b"" for side in (ours, theirs))
    opening, closing = (
        marker[1:] + (b" (deleted this file)\n" if side is None else b"\n")
        for marker, side in zip(_MARKERS, (ours, theirs), strict=True)
    )
    return opening + first + b"=======\n" + second + closing


def has_markers(version: Version | None) -> bool:
    """Whether the file has conflict markers with our labels. A project's tests or docs may hold other markers."""
    return version is not None and any(m in version.data or version.data.startswith(m[1:]) for m in _MARKERS)


def conflict_hunks(version: Version | None) -> bytes:
    """Each conflict that a merge has marked, with its markers."""
    opening, closing = (marker[1:] for marker in _MARKERS)
    hunks = re.findall(rb"(?ms)^%s.*?^%s[^\n]*" % (opening, closing), version.data if version else b"")
    return b"\n...\n".join(hunks)


def without_binary_data(patch: bytes) -> bytes:
    parts = (one.partition(b"\nGIT binary patch\n") for one in re.split(rb"(?m)^(?=diff --git )", patch))
    return b"".join(head + b"\nBinary files differ\n" if mark else head for head, mark, _ in parts)
