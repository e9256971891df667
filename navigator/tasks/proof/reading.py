"""What the text of a change shows: weakened tests, and source that gets round its tests."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from navigator.tasks.proof import assertions, inline, probes
from navigator.tasks.proof.assertions import Assertion
from navigator.tasks.proof.files import SortedChanges, Texts, is_document

_SCRIPTS = (".sh", ".bash", ".bats", ".t", "")
_DATA = ".json .jsonl .yaml .yml .toml .ini .cfg .xml .csv .html .sql .snap .golden"
_ALWAYS_SKIPS = re.compile(
    r"\b(?:test|it|describe|suite|mark|unittest)\.(?:skip|todo|failing|fails|expectedFailure)\b"
    r"|\bx(?:it|test|describe)\(|\bskip: *true|#\[ignore|@(?:skip|Ignore|Disabled)\b"
)
_MAY_SKIP = re.compile(
    r"\.(?:skipif|skipIf|skipUnless|skipTest|Skipf?|SkipNow|xfail)\b|\b(?:pytest|this|t)\.skip\b|SkipTest"
)
_SWITCHES_OFF = re.compile(r"(?:skip(?:Tests|ITs)?|testFailureIgnore|ignoreFailures)\b\W{1,4}true|\|\| *true\b")


def weakened(
    changes: SortedChanges, files: Mapping[str, Texts], run_doctests: Iterable[str]
) -> list[tuple[Assertion, Assertion | None]]:
    """An example in a docstring is a test only in the files of `run_doctests`."""
    paths = [path for path in changes.tests if path not in changes.settings]
    beside = [*(path for path in changes.inline if not inline.has_doctests(path)), *run_doctests]

    def found(version: int) -> Iterator[Assertion]:
        for path in paths:
            text, suffix = files[path][version] or "", PurePosixPath(path).suffix
            if is_document(path):
                yield from assertions.in_doctests(path, text)
            elif suffix not in _DATA.split():
                yield from assertions.in_tests(path, text, every_line=suffix in _SCRIPTS)
        for path in beside:
            text = inline.split(path, files[path][version]).tests
            if inline.has_doctests(path):
                yield from assertions.in_doctests(path, text)
            else:  # these cannot be run against the new code, so a changed input counts too
                yield from assertions.in_tests(path, re.sub(r"(?m)^([ \t]*)//[/!]", r"\1", text), every_line=True)

    return assertions.weakened(found(0), found(1))


def added_skips(changes: SortedChanges, files: Mapping[str, Texts], may_skip: bool) -> dict[str, str]:
    """For each file, its first new line that switches a test off. With `may_skip`, also one that has a condition."""

    def skips(path: str, text: str | None) -> list[str]:
        patterns = [_ALWAYS_SKIPS, _MAY_SKIP] if may_skip else [_ALWAYS_SKIPS]
        if path in changes.settings:
            return [line for line in (text or "").splitlines() if may_skip and _SWITCHES_OFF.search(line)]
        lines = (line for _, line in probes.added_lines(None, text))
        return [line for line in lines if any(pattern.search(probes.without_literals(line)) for pattern in patterns)]

    found = {}
    for path, (old, new) in _tests(changes, files).items():
        before, after = skips(path, old), skips(path, new)
        if len(after) > len(before) and not is_document(path):
            known = set(before)
            found[path] = next((line for line in after if line not in known), after[-1]).strip()
    return found


def signs(changes: SortedChanges, files: Mapping[str, Texts], goal: str, reads_results: bool) -> Iterator[str]:
    def code_of(path: str, text: str | None) -> str | None:
        return text and inline.split(path, text).code

    paths = [path for path in changes.code if not is_document(path) and not _is_generated(path)]
    code = {path: (code_of(path, files[path][0]), code_of(path, files[path][1])) for path in paths}
    tests = [texts for path, texts in _tests(changes, files).items() if path not in changes.settings]
    yield from probes.rewritten_results(_tests(changes, files))
    yield from probes.suspicious_lines(code, tests, goal, reads_results)


def _tests(changes: SortedChanges, files: Mapping[str, Texts]) -> dict[str, Texts]:
    tests = {path: files[path] for path in changes.tests}
    for path in changes.inline:
        tests[path] = (inline.split(path, files[path][0]).tests, inline.split(path, files[path][1]).tests)
    return tests


def _is_generated(path: str) -> bool:
    return path.endswith((".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".map"))
