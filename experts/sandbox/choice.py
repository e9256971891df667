"""Chooses which of the checkout's untracked paths a private copy may be lent."""

import filecmp
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from experts.permissions.path_guard import PathGuard
from experts.sandbox import copies
from experts.sandbox.untracked import Untracked, folders_above, is_environment
from experts.secrets import is_secret_file
from experts.text import decode

_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs")
_LARGEST_BRIEFING = 1_000_000  # bytes


def may_lend(guard: PathGuard, source: Path, top: Path) -> bool:
    if not os.path.lexists(source) or f"{top}/".startswith(f"{source}/"):
        return False
    is_folder = os.path.isdir(source)  # noqa: PTH112 - never raises
    if is_folder and is_environment(source):
        return True
    name = str(source).removeprefix(f"{guard.home}/")
    if not name.startswith("/") and guard.hidden(name, is_folder):
        return False
    return is_folder or not is_secret_file(source.name)


def outdated(found: Untracked, checkout: Path, top: Path) -> set[str]:
    """The ignored paths that were made from sources which are different in the copy."""
    names = {name for name, sources in found.made_from.items() if _any_differs(sources, checkout, top)}
    # The name of a Python extension module need not match that of any of its sources.
    modules = [name for name in found.needed if re.search(r"\.(cpython-[\w-]+|abi3)\.so$", name)]
    if modules and compiled_code_differs(checkout, top):
        names.update(modules)
    return names - found.listed


def compiled_code_differs(checkout: Path, top: Path) -> bool:
    sources = (name for name, time in copies.times(top).items() if time and name.endswith(_COMPILED))
    return _any_differs(sources, checkout, top)


def _any_differs(names: Iterable[str], checkout: Path, top: Path) -> bool:
    with suppress(OSError):
        return not all(filecmp.cmp(checkout / name, top / name) for name in names)
    return True


def named_in_briefing(guard: PathGuard, uncommitted: list[str], checkout: Path, top: Path) -> list[str]:
    """The uncommitted files that the briefing names, or that are in an uncommitted folder which it names."""
    if not uncommitted:
        return []
    text = _text(guard.home / guard.task_folder / "context.md")
    for link in re.findall(r"^- (.+)$", text.partition("## Links\n\n")[2].partition("\n\n")[0], re.MULTILINE):
        text += f"\n{_text(guard.home / link)}"
    text = text.replace(f"{guard.home}/", "")
    prefix = f"{guard.home}/".removeprefix(f"{checkout}/")

    def is_named(name: str) -> bool:
        short = name.removeprefix(prefix)
        if short not in text or os.path.lexists(top / name):
            return False
        return bool(re.search(rf"(?<![\w./-])(\./)?{re.escape(short)}/?(?![\w/-]|\.\w)", text))

    named = set(filter(is_named, {*uncommitted, *(folder for name in uncommitted for folder in folders_above(name))}))
    return [name for name in uncommitted if name in named or not named.isdisjoint(folders_above(name))]


def _text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _LARGEST_BRIEFING:
            return decode(path.read_bytes())[0]
    return ""
