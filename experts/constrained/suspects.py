"""Ranks a project's Python definitions by how likely a goal or a failed check is about them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from experts.constrained.definitions import definitions_in
from experts.constrained.failures import frames_in
from experts.constrained.parts import MOST_ENTRIES, SEARCHED, Part, can_rewrite, defined_in
from experts.errors import Mistake
from experts.file_text import decode
from experts.permissions.path_guard import PathGuard
from experts.permissions.walk import Walk
from experts.tools.reading import load

MOST_BYTES = 8_000_000  # of source that is searched
MOST_MODULES = 40  # that are parsed
MOST_SUSPECTS = 16
PAGE = 1200  # characters of code in one prompt, unless its first definition is longer
TEST_LINES = 12  # above a test's failing line, whose names count as the check's
CALLEE = 0.6  # the share of a definition's score that passes to what it uses
CALL_DEPTH = 4
_TEST = re.compile(r"(?:^|/)(?:tests?/|test_[^/]*$|[^/]*_test\.py$|tests\.py$|conftest\.py$)")
_SCRIPT = re.compile(r"(?:python[\d.]*(?: -\w)* |pytest(?: -\w+)* |uv run |\./)([\w./-]+\.py)")  # that a command runs
_DEFINES = re.compile(r"^(?:[ \t]*(?:async def|def|class) (\w+)|(\w+) *[:=])", re.MULTILINE)
# A name that is called, follows a dot, is quoted as code, or has a shape that no word has.
_CODE = re.compile(r"\b\w+(?=\()|(?<=[.@`])\w+|\b(?=\w*(?:_|\w[A-Z]))\w+")


class Project:
    """Its Python modules, each parsed when a name in it is first looked up."""

    def __init__(self, guard: PathGuard) -> None:
        self.sources = dict(_sources(guard))
        self.tests = set(filter(is_test, self.sources))  # never suspects: a fix must not weaken its own check
        self._parsed: dict[str, list[Part]] = {}
        self._homes = defaultdict(set)
        for path, source in self.sources.items():
            for function, constant in _DEFINES.findall(source):
                self._homes[function or constant].add(path)

    def parts_of(self, path: str) -> list[Part]:
        if path not in self._parsed and path not in self.tests and len(self._parsed) < MOST_MODULES:
            self._parsed[path] = defined_in(path, self.sources[path])
        return self._parsed.get(path, [])

    def homes_of(self, name: str) -> list[str]:
        return sorted(self._homes.get(name, set()) - self.tests)

    def called(self, name: str) -> list[Part]:
        return [part for path in self.homes_of(name) for part in self.parts_of(path) if _own_name(part) == name]

    def path_of(self, traced: str) -> str | None:
        """A check runs in a copy of the project, so only the end of its path is the same."""
        matches = [path for path in self.sources if f"/{traced}".endswith(f"/{path}")]
        return None if "/lib/python" in traced else max(matches, key=len, default=None)


def pages_of(goal: str, output: str, guard: PathGuard) -> list[list[Part]]:
    """The likeliest first, in pages that each fill one prompt. `output` is a failed check's, after its command."""
    scores, pages = _scores(goal, output, guard), list[list[Part]]()
    for part, score in scores.most_common(MOST_SUSPECTS):
        if _is_only_a_header(part) or not can_rewrite(part, guard):
            continue
        last = pages[-1] if pages else []
        has_room = sum(len(each.label) + len(each.text) for each in [*last, part]) <= PAGE
        if last and has_room and score >= scores[last[0]] / 3:
            last.append(part)
        else:
            pages.append([part])
    return pages


def likeness(goal: str, texts: dict[Part, str]) -> dict[Part, float]:
    """From 0 to 1: how many of the goal's words each text holds for its length, the rare ones counting most."""
    wanted = _stems(goal)
    shared = {part: sorted(wanted & _stems(text)) for part, text in texts.items()}
    spread = Counter(stem for stems in shared.values() for stem in stems)
    sums = {part: sum(1 / spread[stem] for stem in shared[part]) / math.log(8 + len(part.shown)) for part in texts}
    best = max(sums.values(), default=0) or 1
    return {part: total / best for part, total in sums.items()}


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def _scores(goal: str, output: str, guard: PathGuard) -> Counter[Part]:
    project, goal = Project(guard), goal[:SEARCHED]
    scripts = _SCRIPT.findall(output.partition("\n")[0])
    project.tests |= {path for name in scripts if (path := project.path_of(name))}
    frames = [(path, line) for traced, line in frames_in(output) if (path := project.path_of(traced))]
    tested = [
        "\n".join(project.sources[path].split("\n")[max(0, line - TEST_LINES) : line + 1])
        for path, line in frames[-10:]
        if path in project.tests
    ]

    scores = defaultdict[Part, float](float)
    for depth, (path, line) in enumerate(reversed([frame for frame in frames if frame[0] not in project.tests][-5:])):
        for part in project.parts_of(path):
            scores[part] += 6 / (1 + depth) if part.start <= line < part.end else 0
    check = _words("\n".join(tested)) or _CODE.findall(output[-SEARCHED:])
    for part, score in _mentioned(project, goal, check):
        scores[part] += score
    if max(scores.values(), default=0) < 1:  # only common words that happen to be names
        return Counter()
    scores = _with_callees(project, {part: score for part, score in scores.items() if score})
    alike = likeness(goal, {part: "\n".join(part.file[part.start : part.end]) for part in scores})
    return Counter({part: score * (1 + 3 * alike[part]) for part, score in scores.items()})


def _mentioned(project: Project, goal: str, check: list[str]) -> Iterator[tuple[Part, float]]:
    """A name counts for more if it is written as code, and if its file or class is mentioned too."""
    weights = defaultdict[str, float](float)
    for names, weight in ((_words(goal), 0.3), (_CODE.findall(goal), 2), (check, 1.5)):
        for name in dict.fromkeys(names):
            weights[name] += weight
    words = {*_words(goal), *check}
    for name in sorted(weights, key=lambda name: (-weights[name], len(project.homes_of(name)))):
        fit = {}
        for part in project.called(name):
            owner = part.name.rpartition(".")[0]
            fit[part] = (1 if not owner or owner in words else 0.3) * (2 if _module(part) in words else 1)
        for part, share in fit.items():
            yield part, weights[name] * share / math.sqrt(len(fit))


def _with_callees(project: Project, scores: dict[Part, float]) -> defaultdict[Part, float]:
    found, callers = defaultdict(float, scores), scores
    for _ in range(CALL_DEPTH):
        callees = defaultdict[Part, float](float)
        for caller in sorted(callers, key=lambda part: -callers[part])[:MOST_SUSPECTS]:
            for callee in _used_by(project, caller):
                callees[callee] = max(callees[callee], callers[caller] * CALLEE)
        callers = {part: score for part, score in callees.items() if score > found[part]}
        found |= callers
    return found


def _used_by(project: Project, caller: Part) -> Iterator[Part]:
    """A class uses its methods. Another module's name counts only if nothing else has that name."""
    neighbours, names = project.parts_of(caller.path), dict.fromkeys(_words(caller.lines))
    yield from (part for part in neighbours if _own_name(part) in names or part.name.startswith(f"{caller.name}."))
    for name in names:
        if len(project.homes_of(name)) == 1 and re.search(rf"\b{name}[(.]", caller.lines):
            yield from project.called(name)


def _sources(guard: PathGuard) -> Iterator[tuple[str, str]]:
    room = MOST_BYTES
    for found in Walk(guard, ".", MOST_ENTRIES):
        with suppress(Mistake, OSError):
            if found.name.endswith(".py") and room > 0:
                data = load(guard.files.source(guard.readable(found.name)), found.name)
                room -= len(data)
                if text := decode(data):
                    yield found.name, text.content


def _is_only_a_header(part: Part) -> bool:
    """Whether it is a class that has nothing but a docstring above its first method."""
    found = definitions_in(part.text)
    return not found or (part.text.startswith("class ") and found[0].docstring.stop == found[0].lines.stop)


def _own_name(part: Part) -> str:
    return part.name.rpartition(".")[2]


def _module(part: Part) -> str:
    path = PurePosixPath(part.path)
    return path.parent.name if path.stem == "__init__" else path.stem


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[^\W\d_]{3,}", text.lower())}
