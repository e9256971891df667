"""Copies, compares and removes the files of what is lent, in plain folders and in an overlay's layers."""

import math
import os
import re
import shutil
import stat
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path

# Scripts and import hooks, in which installers record the checkout's absolute path.
_HOLDS_PATHS = re.compile(
    r".*(/\.?bin/[^/]+|\.pth|\.egg-link|/__?editable_[^/]*\.py|/(direct_url|\.tox-info)\.json)", re.DOTALL
)
_OPAQUE = "user.overlay.opaque"
LARGE_BYTES, LARGE_COUNT = 500_000_000, 50_000


def is_large(source: Path) -> bool:
    size = 0
    for count, path in enumerate(chain([source], source.rglob("*"))):
        with suppress(OSError):
            size += path.lstat().st_size
        if size > LARGE_BYTES or count > LARGE_COUNT:
            return True
    return False


def mirror(source: Path, target: Path, moved: tuple[Path, Path] | None) -> None:
    """Make `target` equal to `source`, copying only what differs. `moved` is a path to replace, and its new value."""
    if source.is_symlink() or not source.is_dir():
        _mirror(source, target, moved, math.inf)
        return
    # A command can set a file's time of modification back, but not that of its last change.
    stamp = target.with_name(f"{target.name}.mirrored")
    _mirror(source, target, moved, stamp.stat().st_ctime_ns if stamp.exists() else 0)
    stamp.touch()


def _mirror(source: Path, target: Path, moved: tuple[Path, Path] | None, since: float) -> None:
    wanted = source.lstat()
    present = target.lstat() if os.path.lexists(target) else None
    if stat.S_ISDIR(wanted.st_mode):
        if not (present and stat.S_ISDIR(present.st_mode)):
            remove(target)
            target.mkdir(parents=True)
        elif ~present.st_mode & stat.S_IRWXU:
            target.chmod(present.st_mode | stat.S_IRWXU)
        names = {child.name for child in source.iterdir()} - {".git"}
        for extra in [child for child in target.iterdir() if child.name not in names]:
            remove(extra)
        for name in names:
            with suppress(FileNotFoundError, PermissionError):
                _mirror(source / name, target / name, moved, since)
    elif (
        not present
        or present.st_ctime_ns >= since
        or (present.st_mtime_ns, present.st_mode) != (wanted.st_mtime_ns, wanted.st_mode)
    ):
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        copy_file(source, target, moved)


def copy_file(source: Path, target: Path, moved: tuple[Path, Path] | None) -> None:
    if source.is_symlink():
        link = str(source.readlink())
        target.symlink_to(relocate(link, *moved) if moved else link)
    elif not source.is_file():
        return  # a socket or a pipe
    elif moved and _HOLDS_PATHS.fullmatch(str(source)) and b"\0" not in (data := source.read_bytes()):
        target.write_bytes(os.fsencode(relocate(os.fsdecode(data), *moved)))
    else:
        shutil.copyfile(source, target)
    shutil.copystat(source, target, follow_symlinks=False)


def times(path: Path) -> dict[str, int]:
    """When each file below this path was modified, by its name from there. Folders have 0. The path's name is empty."""
    found = {}
    todo = [""]
    while todo:
        name = todo.pop()
        with suppress(OSError):
            status = os.lstat(f"{path}/{name}" if name else path)
            found[name] = 0 if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns or 1
            if not found[name]:
                leaves = os.listdir(f"{path}/{name}")  # noqa: PTH208 - a Path for each file would dominate the cost
                todo += [f"{name}/{leaf}" if name else leaf for leaf in leaves if leaf != ".git"]
    return found


def put_into(layer: Path, name: str, file: Path) -> None:
    """Copy a file to this name in a folder, or remove the name if there is no such file. Symlinks are not followed."""
    folder = layer
    for part in name.split("/")[:-1]:
        folder /= part
        if folder.is_symlink() or not folder.is_dir():
            was_deleted = is_whiteout(folder)
            remove(folder)
            folder.mkdir()
            if sys.platform == "linux" and was_deleted:
                os.setxattr(folder, _OPAQUE, b"y")
    remove(layer / name)
    if os.path.lexists(file):
        copy_file(file, layer / name, None)


def is_whiteout(path: Path) -> bool:
    """Whether this is how an overlay records a deletion."""
    return not path.is_symlink() and path.is_char_device()


def is_opaque(folder: Path) -> bool:
    """Whether this folder of an overlay hides those below it, because it was deleted and made again."""
    with suppress(OSError):
        return sys.platform == "linux" and os.getxattr(folder, _OPAQUE) == b"y"
    return False


def relocate(text: str, old: Path, new: Path) -> str:
    return re.sub(rf"(?<![\w.-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)


def remove(path: Path) -> None:
    """Delete a file or a folder, even one with no permissions, such as overlayfs leaves. Symlinks are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        _remove_folder(os.fspath(path))


def _remove_folder(folder: str) -> None:
    """With strings, since a Path for each file would dominate the cost."""
    os.chmod(folder, 0o700)  # noqa: PTH101
    for entry in list(os.scandir(folder)):
        with suppress(FileNotFoundError):
            if entry.is_dir(follow_symlinks=False):
                _remove_folder(entry.path)
            else:
                os.unlink(entry.path)  # noqa: PTH108
    os.rmdir(folder)  # noqa: PTH106


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
