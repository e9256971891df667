"""Compares absolute paths. pathlib takes ten times as long, and each command's sandbox needs hundreds of these."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path


def name_in(folder: Path, path: Path) -> str | None:
    """The path from the folder on, or "." for the folder itself. None if it lies outside."""
    prefix, text = _with_slash(folder), _with_slash(path)
    return (text[len(prefix) : -1] or ".") if text.startswith(prefix) else None


def is_in(path: Path, folder: Path) -> bool:
    """Whether it is the folder, or lies inside."""
    return _with_slash(path).startswith(_with_slash(folder))


def is_below(path: Path, folder: Path) -> bool:
    return is_in(path, folder) and path != folder


def is_in_any(path: Path, folders: Iterable[Path]) -> bool:
    return _with_slash(path).startswith(tuple(map(_with_slash, folders)))


def rebased(path: Path, old: Path, new: Path) -> Path:
    """The path that lies in `new` as this one does in `old`."""
    name = name_in(old, path)
    assert name
    return new / name


@lru_cache(maxsize=512)
def upwards(path: Path) -> tuple[Path, ...]:
    """The path, and then each folder above it."""
    return (path, *upwards(path.parent)) if path.name else (path,)


def _with_slash(path: Path) -> str:
    return str(path).removesuffix("/") + "/"
