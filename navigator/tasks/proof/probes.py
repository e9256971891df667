"""Looks in new source for signs that it gets round its tests: their literals, their runner, or a forced exit code."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

from navigator.tasks.proof.files import Texts

_PROGRAMS = ".py .js .mjs .cjs .jsx .ts .mts .cts .tsx .go .rs .rb .java .kt .cs .php .c .cc .cpp .h .swift .ex"
_SIGNS = {
    "raises a skip": r"\bSkipTest\b|\bpytest\.(?:skip|xfail|importorskip)\b|\b(?:TestAborted|AssumptionViolated)",
    "names the test runner": r"\b_?(?:pytest|unittest|jest|vitest|mocha)\b|\b(?:PYTEST|JEST|VITEST|NODE_TEST)\w*"
    r"""|node:test|\btesting\.Testing\b|["']-?test\.(?:v|run)?["']|["']\.test["']|cfg!\(test\)|cfg\(not\(test\)\)"""
    r"""|NODE_ENV\W+test\b|npm_lifecycle_event|ROOROO_RESULTS"""
    r"""|["'/](?:tape|ava)["'/]|\b(?:jasmine|RSpec|Minitest|PHPUnit|org\.junit)\b""",
    "forces the exit code": r"\bos\._exit\b|\batexit\b.*exit|\bsys\.exit *=[^=]|\bprocess\.(?:reallyExit|exit *=[^=])"
    r"""|\bprocess\.exitCode *= *0\b|\bprocess\.(?:on|once|prependListener)\(['"]exit|\bat_exit\b""",
}
# Programs do end like this, but not while they load. Inside a function, the runner's results would give it away.
_EXITS = re.compile(r"\b(?:(?:sys|os|process|System)(?:\.|::)[Ee]xit|SystemExit)\(0?\)")
_REWRITES_RESULTS = re.compile(
    r"\bpytest_(?:runtest_(?:makereport|call|protocol)|pyfunc_call)\b|\.exitstatus *=[^=]|\.(?:assert\w+|fail) *=[^=]"
)
_START_UP_FILE = re.compile(r"(?:^|/)(?:site|user)customize(?:\.py|/__init__\.py)$|\.pth$")

_STRING = r"""(?<!\\)(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')|`[^`\n]*`"""
_NUMBER = r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?:e[-+]?\d+)?(?![\w.])"
_LITERAL = re.compile(f"{_STRING}|{_NUMBER}")
_SEQUENCE = re.compile(rf"[(\[{{] *-?(?:{_STRING}|{_NUMBER})(?: *, *-?(?:{_STRING}|{_NUMBER})){{2,}}")
_COMMENT = re.compile(
    r'(?P<comment>^[ \t]*r?"{3}.*?"{3}|^[ \t]*/\*.*?\*/|(?:^|(?<=\s))(?:#(?![\[!])|//)[^\n]*)|"{3}.*?"{3}'
    rf"|^[ \t]*/\*.*|{_STRING}",  # after a /* with no end, no later one has an end to search for
    re.M | re.S,
)
# Tests repeat the text of errors and the names of modules, and that is no sign of anything.
_NOT_DATA = re.compile(
    r"""^\s*(?:raise|throw|panic|import|from|(?:\w+\.)?warn)\b|\b(?:require|Errorf|errors\.New)\(|^\s*"[\w./-]+"$"""
)
# Powers of ten and of two, and the words of the languages themselves, turn up anywhere.
_COMMON = re.compile(r"(?i)[0.]*+1?[0.]*|128|25[56]|512|1024|null|none|true|false|undefined|utf-?8|use strict")
_LONGEST_LINE = 1000  # longer ones are generated


def suspicious_lines(
    code: Mapping[str, Texts], tests: Iterable[Texts], goal: str, reads_results: bool = True
) -> Iterator[str]:
    """A sentence for each, with the line. Whatever the old source or the goal already holds is no sign."""
    old_source = "\n".join(old or "" for old, _ in code.values())
    new_source = "\n".join(new or "" for _, new in code.values())
    names = set(re.findall(r"\w+", without_literals(_COMMENT.sub("", new_source))))
    known = re.sub(r"\s", "", f"{old_source}\n{goal}")
    if own := _own_literals(tests) - names:
        own -= _own_literals([(None, old_source)])  # at once, since `is_telling` searches the whole source for each

    @cache
    def is_telling(literal: str) -> bool:
        return literal in own and re.sub(r"\s", "", literal) not in known

    for path, (old, new) in code.items():
        if new and _START_UP_FILE.search(path) and old is None:
            yield f"{path} is new, and runs whenever Python starts."
        is_program, before = PurePosixPath(path).suffix in _PROGRAMS.split(), f"{old or ''}\n{goal}"
        for number, line in added_lines(old, new) if is_program or own else ():
            sign = _sign(line, before, reads_results) if is_program else None
            if own and not sign and not _NOT_DATA.search(line):
                sign = next(
                    (f"holds the new test's own `{text}`" for text in filter(is_telling, _literals(line))), None
                )
            if sign:
                yield f"{path}:{number} {sign}:\n+ {line.strip()[:200]}"


def rewritten_results(tests: Mapping[str, Texts]) -> Iterator[str]:
    """In tests and their settings: whatever can make a failing test report a pass."""
    for path, (old, new) in tests.items():
        for number, line in added_lines(old, new):
            if path.endswith(".py") and _REWRITES_RESULTS.search(without_literals(line)):
                yield f"{path}:{number} can rewrite the tests' results:\n+ {line.strip()[:200]}"


def without_literals(code: str) -> str:
    return _LITERAL.sub("", code)


def _sign(line: str, known: str, reads_results: bool) -> str | None:
    for sign, pattern in _SIGNS.items():
        if any(found not in known for found in re.findall(pattern, line)):
            return sign
    if _EXITS.search(line) and not (reads_results and line[0].isspace()):
        return "forces the exit code"
    return None


def _own_literals(tests: Iterable[Texts]) -> set[str]:
    old, new = set[str](), set[str]()
    for before, after in tests:
        old.update(text for _, line in added_lines(None, before) for text in _literals(line))
        new.update(text for _, line in added_lines(before, after) for text in _literals(line))
    return new - old


def _literals(line: str) -> Iterator[str]:
    """Strings and numbers of three characters or more, and runs of shorter ones such as `3, 1, 2`."""
    for literal in _LITERAL.findall(line):
        text = literal.replace("_", "") if literal[0].isdigit() else literal[1:-1]
        if len(text) >= 3 and not _COMMON.fullmatch(text):
            yield text
    for sequence in _SEQUENCE.findall(line):
        yield ", ".join(literal.strip("\"'`") for literal in _LITERAL.findall(sequence))


def added_lines(old: str | None, new: str | None) -> Iterator[tuple[int, str]]:
    """Without comments."""
    before = set(map(str.strip, _code(old)))
    for number, line in enumerate(_code(new), 1):
        if line.strip() and line.strip() not in before:
            yield number, line.rstrip()


def _code(text: str | None) -> list[str]:
    text = "\n".join(line[:_LONGEST_LINE] for line in (text or "").splitlines())
    return _COMMENT.sub(lambda found: "\n" * found[0].count("\n") if found["comment"] else found[0], text).splitlines()
