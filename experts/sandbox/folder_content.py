"""Holds a small folder in memory, and writes it over an earlier version.

Each command gets such folders afresh. Making and deleting their files costs far more than writing over them.
"""

# A Path for each file would dominate the cost.
# ruff: noqa: PTH101, PTH102, PTH115, PTH123, PTH211
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from experts.sandbox.copies import remove


class File(NamedTuple):
    data: bytes
    mode: int = 0o644
    modified: int | None = None  # git compares its index's time with each file's


class Link(NamedTuple):
    target: str


Content: TypeAlias = dict[str, "File | Link | Content"]  # by name


def read(folder: str | Path, skipped: tuple[str, ...] = ()) -> Content:
    """Without the files whose names end in one of `skipped`, and those that vanish or cannot be read."""
    content: Content = {}
    for entry in list(os.scandir(folder)):
        with suppress(FileNotFoundError, PermissionError):
            if entry.is_dir(follow_symlinks=False):
                content[entry.name] = read(entry.path, skipped)
            elif entry.is_symlink():
                content[entry.name] = Link(os.readlink(entry))
            elif entry.is_file() and not entry.name.endswith(skipped):
                content[entry.name] = read_file(entry.path)
    return content


def read_file(path: str | Path) -> File:
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        return File(file.read(), stat.S_IMODE(status.st_mode), status.st_mtime_ns)


def put(content: Content, path: str, item: File | Link) -> None:
    """Add it under a name that may hold slashes, in place of whatever is in its way."""
    name, _, rest = path.partition("/")
    if rest:
        inner = content[name] = found if isinstance(found := content.get(name), dict) else {}
        put(inner, rest, item)
    else:
        content[name] = item


def write(folder: Path, content: Content) -> None:
    """Make the folder hold exactly this, whatever a command has done there."""
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir(parents=True)
    _write_in(os.fspath(folder), content)


def write_file(path: str | Path, file: File) -> None:
    """It is cut to length last, since ext4 sends a file to the disk at once if it is emptied and written again."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as stream:
        stream.truncate(stream.write(file.data))
        os.chmod(stream.fileno(), file.mode | stat.S_IWUSR)
        if file.modified is not None:
            os.utime(stream.fileno(), ns=(file.modified, file.modified))


def _write_in(folder: str, content: Content) -> None:
    os.chmod(folder, 0o755)
    kept = set()
    for entry in list(os.scandir(folder)):
        if _can_become(entry, content.get(entry.name)):
            kept.add(entry.name)
        else:
            remove(Path(entry))
    for name, item in content.items():
        path = f"{folder}/{name}"
        if isinstance(item, File):
            write_file(path, item)
        elif isinstance(item, Link):
            os.symlink(item.target, path)
        else:
            if name not in kept:
                os.mkdir(path)
            _write_in(path, item)


def _can_become(entry: os.DirEntry[str], item: "File | Link | Content | None") -> bool:
    if not isinstance(item, File):
        return isinstance(item, dict) and entry.is_dir(follow_symlinks=False)
    status = entry.stat(follow_symlinks=False)
    # A write to a hard link would reach another file.
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and bool(status.st_mode & stat.S_IWUSR)
