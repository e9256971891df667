"""Real commits, each with a model-written goal and two model-written wrong versions. One file in cases/ is one case.

No project's code is kept here. A commit is rebuilt from the releases before and after it: each of its `hunks` is a
line of the old release, how many lines go from there, a line of the new release, and how many come from there.
A wrong version is a list of `edits` to that, by line number. Its `witness` is code that passes only on the real change.
"""

import hashlib
import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

VARIANTS = (REAL, HALF, SPECIAL) = ("real", "half", "special")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Edit(_Strict):
    path: str
    at: int
    remove: int
    text: str = ""
    old: tuple[int, int] = (1, 0)  # lines of the old release to put back: the first, and how many


class Wrong(_Strict):
    fault: str
    witness: str
    edits: list[Edit]


class Case(_Strict):
    name: str
    repository: str
    commit: str
    language: Literal["Python", "JavaScript"]
    package: str
    old: str
    new: str
    needs: list[str] = []  # from npm
    tests: str  # the runner's arguments
    goal: str
    hunks: dict[str, list[tuple[int, int, int, int]]]
    half: Wrong
    special: Wrong

    @property
    def task_id(self):
        """The same for each variant, since models see it."""
        return "T" + hashlib.sha256(self.name.encode()).hexdigest()[:5]

    def files(self, variant, old, new):
        """The text of each file that the variant changes. `old` and `new` are the folders of the releases."""
        edits = [] if variant == REAL else getattr(self, variant).edits
        texts = {}
        for path, hunks in self.hunks.items():
            before, after = _lines(old / path), _lines(new / path)
            real = splice(before, [(at, remove, _span(after, first, count)) for at, remove, first, count in hunks])
            own = [(e.at, e.remove, e.text.splitlines() + _span(before, *e.old)) for e in edits if e.path == path]
            if (lines := splice(real, own)) != before:
                texts[path] = "\n".join(lines) + "\n"
        return texts


def load_cases():
    paths = sorted(Path(__file__).with_name("cases").glob("*.toml"))
    return [Case(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8"))) for path in paths]


def splice(lines, changes):
    """Each change is a line's number in `lines`, how many to remove from there, and the lines to put in their place."""
    result, kept_from = [], 0
    for at, remove, added in sorted(changes, key=lambda change: change[0]):
        if not kept_from < at <= len(lines) - remove + 1:
            raise ValueError(f"the change at line {at} overlaps another, or lies outside the file")
        result += lines[kept_from : at - 1] + added
        kept_from = at - 1 + remove
    return result + lines[kept_from:]


def _lines(path):
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def _span(lines, first, count):
    return lines[first - 1 : first - 1 + count]
