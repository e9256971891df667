"""Finds the files that a goal names, and divides each into parts that a small model can read and write whole."""

import os
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field, replace

from experts.constrained.definitions import Definition, definitions_in
from experts.errors import Mistake
from experts.file_text import decode, lines_of
from experts.models.protocol import Json
from experts.permissions.path_guard import PathGuard
from experts.permissions.walk import Walk
from experts.secrets import mask
from experts.tools.reading import load
from experts.tools.syntax import syntax_note

MOST_FILES = 4
# In characters. The model reads about 80 a second, and writes far fewer.
SHORT_MODULE = 1500
LONGEST_PART = 4000
LONGEST_DOCSTRING = 120
SEARCHED = 4000  # of a goal, for names
MOST_ENTRIES = 2000  # of the project, among which a file is looked for
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\w\.[A-Za-z]\w*+(?!\()")


@dataclass(frozen=True)
class Part:
    """A whole file, or some of its lines. A part with no lines is a place for new text."""

    label: str  # what the model calls it
    path: str
    file: tuple[str, ...] = field(compare=False)  # every line of the file
    start: int
    end: int
    is_named: bool = field(default=False, compare=False)  # by the goal, so the model is shown it from the start
    name: str = ""  # of the definition that it is
    hidden: range = range(0)  # the lines of a long docstring, which the model neither reads nor writes

    @property
    def shown(self) -> list[int]:
        return [number for number in range(self.start, self.end) if number not in self.hidden]

    @property
    def lines(self) -> str:
        return "\n".join(self.file[number] for number in self.shown)

    @property
    def text(self) -> str:
        """As the model sees it: a method starts at the margin."""
        return textwrap.dedent(self.lines) if self.start else self.lines

    @property
    def fits(self) -> bool:
        return len(self.lines) <= LONGEST_PART

    @property
    def is_whole(self) -> bool:
        return (self.start, self.end) == (0, len(self.file))

    def fault_in(self, text: str) -> str:
        """Why this text cannot take its place, if it cannot."""
        if error := syntax_note(self.path, "\n".join(self.file), self.file_with(text)):
            return error
        if self.hidden and self._docstring_line(text) is None:
            return f"It must define {self.name}, without a docstring: the one that it has will be kept."
        return ""

    def file_with(self, text: str) -> str:
        return "\n".join([*self.file[: self.start], self._placed(text), *self.file[self.end :]]) + "\n"

    def edit(self, text: str) -> Json:
        """The arguments for edit_file. `old` takes in the lines above, until it occurs only once."""
        if not self.file:
            return {"path": self.path, "old": "", "new": text + "\n"}
        whole = "\n".join(self.file)
        for first in range(self.start, -1, -1):
            old = "\n".join(self.file[first : self.end])
            if old.strip() and whole.find(old) == whole.rfind(old):
                break
        return {"path": self.path, "old": old, "new": "\n".join([*self.file[first : self.start], self._placed(text)])}

    def _placed(self, text: str) -> str:
        if self.start and self.start == self.end:
            return f"\n\n{text}"
        margin = self.file[self.start].removesuffix(self.text.partition("\n")[0]) if self.start else ""
        lines = (textwrap.indent(textwrap.dedent(text), margin) if margin else text).split("\n")
        if self.hidden and (line := self._docstring_line(text)):
            lines[line:line] = self.file[self.hidden.start : self.hidden.stop]
        return "\n".join(lines)

    def _docstring_line(self, text: str) -> int | None:
        """Where in the text the hidden docstring belongs: in its own definition, or in the one that renames it."""
        found = definitions_in(textwrap.dedent(text))
        own = [each for each in found if each.name == self.name.rpartition(".")[2]]
        owner = next(iter(own or [each for each in found if each.body > each.lines.start]), None)
        if owner is None or owner.docstring or owner.body == owner.lines.start:
            return None
        above = text.split("\n")[: owner.body]
        return max(number for number, line in enumerate(above, 1) if line.strip()[:1] not in ("", "#"))


def named_in(goal: str, guard: PathGuard) -> list[Part]:
    """The parts of each file that the goal names. A file that does not exist is one empty part."""
    goal = goal[:SEARCHED]
    found: dict[str, list[Part]] = {}
    for name in dict.fromkeys(_FILE_NAME.findall(goal)):
        with suppress(Mistake, OSError):
            path = _locate(name, guard)
            place = guard.readable(path)
            if not place.exists():
                found[path] = [Part(f"a new file {path}", path, (), 0, 0)]
            elif text := decode(load(place, path)):
                found[path] = divide(path, text.content, goal)
    existing_first = sorted(found.values(), key=lambda parts: not parts[0].file)
    return [part for parts in existing_first[:MOST_FILES] for part in parts]


def divide(path: str, content: str, goal: str) -> list[Part]:
    """A long Python module falls into its definitions. Any other file is one part."""
    defined = defined_in(path, content) if path.endswith(".py") and len(content) > SHORT_MODULE else []
    if not defined:
        file = tuple(lines_of(content))
        return [Part(path, path, file, 0, len(file), is_named=True)]
    words, file, parts = set(re.findall(r"\w+", goal)), defined[0].file, []
    for part in defined:
        parts.append(replace(part, is_named=part.name.rpartition(".")[2] in words))
        if part.hidden and parts[-1].is_named:
            parts.append(Part(f"the docstring of {part.label}", path, file, part.hidden.start, part.hidden.stop))
    top = Part(f"the imports of {path}", path, file, 0, _end_of(file, range(defined[0].start)))
    new = Part(f"a new definition in {path}", path, file, len(file), len(file))
    return [*([top] if top.end else []), *parts, new]


def defined_in(path: str, content: str) -> list[Part]:
    """One part for each of a Python module's definitions."""
    file, parts = tuple(lines_of(content)), dict[str, Part]()
    for definition in definitions_in(content):
        name, lines = definition.name, definition.lines
        label = f"{name} in {path}"
        label += f" at line {lines.start + 1}" if label in parts else ""
        hidden = _long_docstring(file, definition)
        parts[label] = Part(label, path, file, lines.start, _end_of(file, lines), name=name, hidden=hidden)
    return list(parts.values())


def can_rewrite(part: Part, guard: PathGuard) -> bool:
    """Whether the role may change it, and the model would see it exactly: with no secret and no stray byte."""
    try:
        guard.writable(part.path)
    except (Mistake, OSError):
        return False
    quoted = part.edit("")["old"]
    return part.fits and mask(quoted).encode(errors="replace").decode() == quoted


def _long_docstring(file: tuple[str, ...], definition: Definition) -> range:
    """One that is a whole body stays in view, since the header alone would not parse."""
    docstring = definition.docstring
    is_long = sum(len(file[number]) for number in docstring) > LONGEST_DOCSTRING
    return docstring if is_long and docstring.stop < _end_of(file, definition.lines) else range(0)


def _end_of(file: tuple[str, ...], lines: range) -> int:
    """Without the blank lines at their end."""
    return next((number + 1 for number in reversed(lines) if file[number].strip()), lines.start)


def _locate(name: str, guard: PathGuard) -> str:
    """The name as a path from the project's top, or else the only path that ends with it."""
    path = guard.name(name)
    if os.path.lexists(guard.place(path)):
        return path
    matches = [found.name for found in Walk(guard, ".", MOST_ENTRIES) if found.name.endswith(f"/{path}")]
    if len(matches) > 1:
        raise Mistake(f"Several files are called {name}.")
    return matches[0] if matches else path
