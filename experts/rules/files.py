"""Reads rules files, with the files that they import."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from experts.errors import UserError
from experts.permissions.credentials import is_users_credential
from experts.permissions.globs import globs_in, matches
from experts.roles import project_files
from experts.roles.parsing import front_matter
from experts.text import printable

MAX_FILES = 200  # in one folder, and imported by one file
# Where a folder may have its rules. In each tuple, only the first place that has some is used.
FOLDER_PLACES = (("AGENTS.override.md", "AGENTS.md"), ("CLAUDE.md",), (".claude/CLAUDE.md",), ("CLAUDE.local.md",))

_CLUTTER = re.compile(r"(\.(bak|backup|old|orig|log|tmp|temp|cache|lock|pid|swp|swo|pyc)|~|^thumbs\.db)$|^[.#]", re.I)
# Code and comments are matched first, so that an @ inside them imports nothing.
_IMPORT = re.compile(
    r"^[ \t]*+(`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^[ \t]*+\1|\Z)|`[^`\n]*+`|<!--(?s:.*?)(?:-->|\Z)"
    r"|(?<![^\s(*_])@(?P<path>(?:\\ |[^\s`])+)",
    re.MULTILINE,
)
_ROO_PLACES = (".roo", ".clinerules")  # the rules there are read even if .rooignore lists them
_TEXT_SUFFIXES = ("", ".md", ".mdc", ".txt")
_PLAINLY_A_FILE = re.compile(r"(\.\.?|~)/.*|.*\.(md|mdc|txt)", re.I)  # unlike @param or @types/node


class RulesFile(NamedTuple):
    name: str  # relative to the workspace
    text: str


class Reader:
    """`left_out` gathers what it was meant to read and could not, each with the reason."""

    def __init__(self, root: Path, home: Path | None = None) -> None:
        """If `root` is a task's copy, the user's own folder, `home`, decides what is hidden."""
        self.root, self._home = root, home or root
        self.left_out: list[str] = []

    def first_of(self, places: tuple[str, ...], folder: str = "") -> list[RulesFile]:
        """The files of the first place that has any text."""
        return next(filter(None, (self.files_in(self.root / folder / place) for place in places)), [])

    def files_in(self, place: Path) -> list[RulesFile]:
        """The place is a file, or a folder that is read with its subfolders."""
        return [file for path in self._paths_in(place) if (file := self.read(path))]

    def read(self, path: Path) -> RulesFile | None:
        """None if the file is empty, binary, hidden or unreadable."""
        if project_files.is_safe(self.root, path) and self._is_hidden(path, unless_in=_ROO_PLACES):
            self.left_out.append(f"{self._name(path)} is hidden from experts, or links to a file that is.")
            return None
        try:
            text = project_files.read(self.root, path).strip()
        except UserError as problem:
            self.left_out.append(str(problem))
            return None
        if "\0" in text and path.suffix.lower() in _TEXT_SUFFIXES:  # as when PowerShell's >> has added UTF-16 to it
            self.left_out.append(f"{self._name(path)} is not text in one encoding. Save it as UTF-8.")
        return RulesFile(self._name(path), text) if text and "\0" not in text else None

    def with_imports(self, file: RulesFile) -> list[RulesFile]:
        """The file, and then each that it names as @path, directly or not."""
        found, names = [file], {file.name}
        for importer in found:
            for path in self._imports(importer):
                if (name := self._name(path)) in names:
                    continue
                if len(names) > MAX_FILES:
                    self.left_out.append(f"{file.name} imports more than {MAX_FILES} files.")
                    return found
                names.add(name)
                found += filter(None, [self.read(path)])
        return found

    def _imports(self, file: RulesFile) -> Iterator[Path]:
        for written in dict.fromkeys(filter(None, (match["path"] for match in _IMPORT.finditer(file.text)))):
            target = written.replace("\\ ", " ").replace("\\", "/").partition("#")[0].rstrip(".,;:!?)*_\"'")
            # A path starts at the file's own folder. People also write it from the workspace's.
            folders = ((self.root / file.name).parent, self.root)
            paths = (Path(os.path.normpath(folder / target)) for folder in folders)
            path = next(filter(os.path.isfile, paths), None)
            if path and path.is_relative_to(self.root) and not self._is_private(path):
                yield path
            elif path or _PLAINLY_A_FILE.fullmatch(target):
                self.left_out.append(f"{file.name} imports {target[:200]}, which is missing, private or outside.")

    def _is_private(self, path: Path) -> bool:
        """What the file tools hide must not reach a model through an import."""
        return not project_files.is_safe(self.root, path) or self._is_hidden(path)

    def _is_hidden(self, path: Path, unless_in: tuple[str, ...] = ()) -> bool:
        names = (self._name(path), path.resolve().relative_to(self.root.resolve()).as_posix())
        hidden = globs_in(self._home / ".rooignore")
        judged = (name for name in names if not name.startswith(unless_in))
        return any(matches(hidden, name) or is_users_credential(self._home, name) for name in judged)

    def _name(self, path: Path) -> str:
        return os.fsencode(path.relative_to(self.root)).decode(errors="replace")

    def _paths_in(self, place: Path) -> list[Path]:
        if not os.path.isdir(place):  # noqa: PTH112 - unlike Path.is_dir, it never raises
            return [place] if os.path.isfile(place) else []  # noqa: PTH113
        found: list[Path] = []
        visited = set()
        for folder, folders, names in os.walk(place, followlinks=True):
            real = os.path.realpath(folder)
            if not (is_safe := project_files.is_safe(self.root, Path(folder))):
                self.left_out.append(f"{self._name(Path(folder))} links out of the workspace.")
            if real in visited or len(found) > MAX_FILES or not is_safe:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += [Path(folder, name) for name in names if not _CLUTTER.search(name)]
        if len(found) > MAX_FILES:
            self.left_out.append(f"{self._name(place)} has more than {MAX_FILES} files.")
        return sorted(found, key=lambda path: (path.name.lower(), path))[:MAX_FILES]


def settings_of(file: RulesFile) -> dict[str, Any]:
    """The front matter, if any. Other tools accept values that are not valid YAML, such as a bare `**/*.py`."""

    def quote(line: re.Match[str]) -> str:
        return "{}'{}'".format(line[1], line[2].strip().replace("'", "''"))

    plain = printable(file.text).replace("\xa0", " ")
    quoted = re.sub(r"(?m)^([\w-]+:[ \t]++|[ \t]*+- ++)([^\"'|>\[\s].*)", quote, plain)
    for text in (plain, quoted):
        try:
            return front_matter(text, file.name)[0]
        except UserError:
            continue
    return {}
