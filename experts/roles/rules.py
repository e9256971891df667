"""Gathers the project's rules files for a role's prompt."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from experts.errors import UserError
from experts.roles import project_files
from experts.roles.role import Role
from experts.text import some_of

MAX_RULES_BYTES = 32_000
MAX_FILES = 200
_CLUTTER = re.compile(r"(\.(bak|backup|old|orig|log|tmp|temp|cache|lock|pid|swp|swo|pyc)|~|^thumbs\.db)$|^[.#]", re.I)


def rules_for(root: Path, role: Role) -> str:
    """The role's own rules, then those for everyone, each under its path. Empty if there are none."""
    sections, cut, room = [], [], MAX_RULES_BYTES
    for place, text in _texts(root, role):
        section = f"# Rules from {place}\n{text}".encode()
        if len(section) > room:
            cut.append(place)
        if room > 0:
            sections.append(section[:room].decode(errors="ignore"))
        room -= len(section) + 2
    if cut:
        sections.append(f"(These rules did not fit. Read them if they bear on your task: {some_of(cut, 5)}.)")
    return "\n\n".join(sections)


def _texts(root: Path, role: Role) -> Iterator[tuple[str, str]]:
    seen = set()  # people link or copy one set of rules to each tool's name for it
    for choices in _places(role):
        for path, text in next(filter(None, (_read(root, root / choice) for choice in choices)), []):
            if text not in seen:
                seen.add(text)
                yield os.fsencode(path.relative_to(root)).decode(errors="replace"), text


def _read(root: Path, place: Path) -> list[tuple[Path, str]]:
    """The place's files and their text, without those that are empty, binary or unreadable."""
    found = []
    for path in _files(root, place):
        with suppress(UserError):
            text = project_files.read(root, path).strip()
            if text and "\0" not in text:
                found.append((path, text))
    return found


def _places(role: Role) -> Iterator[tuple[str, ...]]:
    """Where rules may be, in prompt order. In each tuple, only the first place that has rules is used."""
    for slug in (role.slug, *role.rules_as):
        yield f".roo/rules-{slug}", f".roorules-{slug}", f".clinerules-{slug}"
    yield "AGENTS.md", "CLAUDE.md"
    yield ".roo/rules", ".roorules", ".clinerules"
    yield (".rooroo/rules",)


def _files(root: Path, place: Path) -> list[Path]:
    if not os.path.isdir(place):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        return [place] if os.path.isfile(place) else []  # noqa: PTH113
    found: list[Path] = []
    visited = set()
    for folder, folders, names in os.walk(place, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or len(found) >= MAX_FILES or not project_files.is_safe(root, Path(folder)):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in names if not _CLUTTER.search(name)]
    return sorted(found, key=lambda path: (path.name.lower(), path))[:MAX_FILES]
