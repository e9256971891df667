"""Sorts a task's changed files into code, tests and the settings of the test runner."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from experts.permissions import globs
from navigator.config.settings import Settings

_TESTS = """
    test/ tests/ spec/ specs/ __tests__/ __snapshots__/ __mocks__/ testdata/ testthat/ /t/ /features/ *.Tests/
    test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *_spec.* *.spec.* *.test-d.* *.snap *.bats
    *Test.* *Tests.* *Spec.* *_SUITE.erl
"""
_RUNNER_FILES = """
    conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py jest.config.* vitest.config.* .mocharc* .taprc
    ava.config.* karma.conf.* playwright.config.* phpunit.xml* .rspec nextest.toml CTestCustom.cmake
"""
# These also configure the build, so only their parts about tests count.
_SHARED_FILES = """
    pyproject.toml setup.cfg package.json vite.config.* deno.json* Cargo.toml Makefile makefile GNUmakefile justfile
    CMakeLists.txt meson.build pom.xml build.gradle* Rakefile
"""
_DOCUMENTS = "*.md *.mdx *.rst *.adoc *.txt docs/ doc/ README* LICENSE* CHANGE* !requirements*.txt !CMakeLists.txt"
_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])(?:py|vi|c)?tests?(?![a-z])|\b(?:check|jest|mocha|ava|tap|surefire)\b")
_INLINE_TESTS = {".rs": re.compile(r"#\[(?:cfg\(test\)|(?:\w+::)?test)\]"), ".zig": re.compile(r'(?m)^test ["{]')}
_TEST_NAME = re.compile(r"(?:::|\s(?:-k|-t|-run|--grep)[ =]['\"]?)(\w+)|\b([Tt]est[_A-Z]\w+)(?![\w./])")
_SKIP = re.compile(r"(?i)skip|xfail|expectedFailure|#\[ignore|@Ignore|@Disabled|\.todo\b|\bx(?:it|test|describe)\(")

Texts = tuple[str | None, str | None]  # a file before and after the task; None where it does not exist


@dataclass
class Sorted:
    code: list[str] = field(default_factory=list)
    new_tests: list[str] = field(default_factory=list)
    old_tests: list[str] = field(default_factory=list)  # tests that were edited or deleted, and the runner's settings
    inline: list[str] = field(default_factory=list)  # files in `code` whose tests have changed too
    removes_lines: bool = False  # from `old_tests`
    adds_skips: bool = False
    added_words: set[str] = field(default_factory=set)  # to `old_tests`

    @property
    def tests(self) -> list[str]:
        return self.new_tests + self.old_tests

    def names_a_new_test(self, command: str) -> bool:
        """A check such as `pytest test_a.py::test_new` cannot run on the old tests at all."""
        return any((first or second) in self.added_words for first, second in _TEST_NAME.findall(command))


def sort_changes(files: Mapping[str, Texts], test_globs: Iterable[str], checks: Iterable[str]) -> Sorted:
    """Only the texts of the paths that `needs_text` names are looked at."""
    found, test_globs, scripts = Sorted(), (*_TESTS.split(), *test_globs), _check_scripts(checks)
    for path, (old, new) in files.items():
        is_runner = (path in scripts and old is not None) or _is(_RUNNER_FILES, path)
        is_runner = is_runner or (_is(_SHARED_FILES, path) and _test_settings(old) != _test_settings(new))
        if not is_runner and not globs.verdict(test_globs, path):
            found.code.append(path)
            if _inline_tests(path, old) != _inline_tests(path, new):
                found.inline.append(path)
            continue
        old_lines, new_lines = set((old or "").splitlines()), set((new or "").splitlines())
        found.adds_skips |= any(map(_SKIP.search, new_lines - old_lines))
        if old is None and not is_runner:
            found.new_tests.append(path)
            continue
        found.old_tests.append(path)
        found.removes_lines |= any(line.strip() for line in old_lines - new_lines)
        found.added_words |= set(re.findall(r"\w+", new or "")) - set(re.findall(r"\w+", old or ""))
    return found


def needs_text(path: str, test_globs: Iterable[str], checks: Iterable[str]) -> bool:
    known = (*_TESTS.split(), *_RUNNER_FILES.split(), *_SHARED_FILES.split(), *test_globs)
    return (
        bool(globs.verdict(known, path))
        or PurePosixPath(path).suffix in _INLINE_TESTS
        or path in _check_scripts(checks)
    )


def is_document(path: str) -> bool:
    return _is(_DOCUMENTS, path)


def watched_globs(settings: Settings) -> list[str]:
    """Outside git only the files that match a glob are watched for changes by commands."""
    if settings.proof == "off":
        return []
    installed = ["!node_modules/", "!site-packages/"]
    return [*_TESTS.split(), *_RUNNER_FILES.split(), *_SHARED_FILES.split(), *settings.tests, *installed]


def _is(patterns: str, path: str) -> bool:
    return bool(globs.verdict(tuple(patterns.split()), path))


def _check_scripts(checks: Iterable[str]) -> set[str]:
    """The files, such as check.sh, that a check names and whose name says that they run tests."""
    words = (word.removeprefix("./") for command in checks for word in re.findall(r"[\w./-]+", command))
    return {word for word in words if re.search(r"(?i)(?<![a-z])(?:check|verify|ci|run_?tests?)s?(?![a-z])", word)}


def _test_settings(text: str | None) -> list[str]:
    """The lines that speak of tests, and those in a section, table or rule that does."""
    kept, in_section, depth = [], False, None
    for line in filter(str.strip, (text or "").splitlines()):
        indent = len(line) - len(line.lstrip())
        if line.startswith("["):
            in_section = bool(_ABOUT_TESTS.search(line))
        if depth is not None and indent <= depth:
            depth = None
        if depth is None and _ABOUT_TESTS.search(line):
            depth = indent
        if in_section or depth is not None:
            kept.append(line.strip().removesuffix(","))
    return kept


def _inline_tests(path: str, text: str | None) -> str:
    """In languages that keep tests beside the code, the file from its first test on."""
    marker = _INLINE_TESTS.get(PurePosixPath(path).suffix)
    start = marker.search(text or "") if marker else None
    return start.string[start.start() :] if start else ""
