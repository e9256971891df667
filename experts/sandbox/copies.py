"""Keeps copies of the checkout's dependencies, for machines that cannot mount overlays."""

import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

# Scripts and import hooks, in which installers record the checkout's absolute path.
_HOLDS_PATHS = re.compile(r".*(/\.?bin/[^/]+|\.pth|\.egg-link|/__?editable_[^/]*\.py|/direct_url\.json)", re.DOTALL)
LARGE_BYTES, LARGE_COUNT = 500_000_000, 50_000


def is_large(folder: Path) -> bool:
    size = 0
    for count, path in enumerate(folder.rglob("*")):
        with suppress(OSError):
            size += path.lstat().st_size
        if size > LARGE_BYTES or count > LARGE_COUNT:
            return True
    return False


def mirror(source: Path, target: Path, moved: tuple[Path, Path] | None) -> None:
    """Make `target` equal to `source`, copying only what differs. `moved` is a path to replace, and its new value."""
    wanted = source.lstat()
    present = target.lstat() if os.path.lexists(target) else None
    if stat.S_ISDIR(wanted.st_mode):
        if not (present and stat.S_ISDIR(present.st_mode)):
            remove(target)
            target.mkdir(parents=True)
        names = {child.name for child in source.iterdir()} - {".git"}
        for extra in [child for child in target.iterdir() if child.name not in names]:
            remove(extra)
        for name in names:
            with suppress(FileNotFoundError, PermissionError):
                mirror(source / name, target / name, moved)
    elif not present or (present.st_mtime_ns, present.st_mode) != (wanted.st_mtime_ns, wanted.st_mode):
        remove(target)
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


def relocate(text: str, old: Path, new: Path) -> str:
    return re.sub(rf"(?<![\w.-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)


def remove(path: Path) -> None:
    """Delete a file or a folder, even one with no permissions, such as overlayfs leaves. Symlinks are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for child in list(path.iterdir()):
        remove(child)
    path.rmdir()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
