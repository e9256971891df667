"""Finds the assertions that a change removes, alters or makes optional, which no run of the tests would show."""

import re
from bisect import insort
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

_ASSERTS = re.compile(
    r"(?i:\b(?:\w*assert|expect\b|should\b))|\.(?:raises|warns|fail|must_\w+)\b|\b(?:refute|EXPECT_|REQUIRE|CHECK)"
    r"|\b(?:s?s?t|require)\.(?!test\b|end\b|plan\b|comment\b|Run\b|Log|Helper\b|Parallel\b|Skip|TempDir\b)\w+\("
)
# A row of a table of cases.
_ROW = re.compile(r"""(?:pytest\.param)?[(\[{](?>.*?["'`\d]).*[)\]}],?$""")
_GUARD = re.compile(r"(?:\} *)?(?:if|elif|else|unless|try|while|with .*suppress)\b")
_RETURN = re.compile(r"return\b|exit(?: 0)?$")
_ENDS_IN_BARE_RETURN = re.compile(r"(?:^|[:){] *)return(?: None)?;?(?: *\})?$")
_NO_STATEMENT = re.compile(r"(?:#(?!\[)|//|import\b|from \S+ import\b|use |(?:const|var|let) .*\brequire\()|\W*$")
# An escaped quote opens nothing. If it did, a string with no end would be searched again from each of them.
_STRING = r"""(?<!\\)(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(?P<comment>\s(?:#|//) .*)")
_BLOCK = re.compile(
    r"""(?P<comment>^[ \t]*(?:/\*.*?\*/|"{3}.*?"{3}|'{3}.*?'{3}))|"{3}.*?"{3}|'{3}.*?'{3}"""
    r"|^[ \t]*/\*.*",  # with no end, so no later one has an end to search for
    re.M | re.S,
)
_LONGEST_STATEMENT = 200  # lines, in case a bracket never closes
_MOST_CONDITIONS = 40  # that an assertion keeps. Each early return above it is one


@dataclass(frozen=True)
class Assertion:
    path: str
    line: int
    text: str
    meaning: tuple[str, ...]  # its words and the conditions under which it is reached, without their layout


def weakened(old: Iterable[Assertion], new: Iterable[Assertion]) -> list[tuple[Assertion, Assertion | None]]:
    """Each lost assertion, with what stands in its place. One that only moved, even to another file, is not lost."""
    old, new = list(old), list(new)
    lost, added = _missing(old, new), _missing(new, old)
    by_file: dict[str, list[Assertion]] = {}
    for assertion in added:
        by_file.setdefault(assertion.path, []).append(assertion)
    return [(one, _likest(one, by_file.get(one.path, [])) if at < 20 else None) for at, one in enumerate(lost)]


def in_tests(path: str, text: str, every_line: bool = False) -> Iterator[Assertion]:
    """`every_line` is for tests that have no word for an assertion, such as a shell script."""
    lines = _BLOCK.sub(lambda found: "\n" * found[0].count("\n") if found["comment"] else found[0], text).splitlines()
    blocks: list[tuple[int, str]] = []  # the indent of each line that decides whether the next ones run, and its words
    outer: list[tuple[int, str]] = []  # the lines under which this one is indented
    end, follows_assertion = 0, False
    for at, line in enumerate(lines):
        code, indent = _without_comment(line).strip(), len(line) - len(line.lstrip())
        if at < end or _NO_STATEMENT.match(code):
            continue
        while blocks and blocks[-1][0] >= indent:
            blocks.pop()
        while outer and outer[-1][0] >= indent:
            outer.pop()
        asserts = bool(_ASSERTS.search(re.sub(_STRING, "", code)))
        if every_line or asserts or _ROW.match(code):
            end = at + 1 if every_line else _end_of_statement(lines, at)
            whole = "\n".join(_without_comment(part)[indent:] for part in lines[at:end])
            yield Assertion(path, at + 1, whole, (*_conditions(blocks), _words(whole)))
        if _GUARD.match(code):
            blocks.append((indent, _words(code)))
        elif _RETURN.match(code):
            blocks.append((indent - 1, "return"))
        # A return under a condition passes over the rest of its function. Go's tests use one after a failure.
        is_return = _RETURN.match(code) and not follows_assertion
        if _ENDS_IN_BARE_RETURN.search(code) and (is_return or _GUARD.match(code)):
            around = outer if is_return else [*outer, (indent, code)]
            if guards := list(takewhile(lambda above: _GUARD.match(above[1]), reversed(around))):
                insort(blocks, (guards[-1][0] - 1, "return"))
        outer.append((indent, code))
        follows_assertion = asserts


def in_doctests(path: str, text: str) -> Iterator[Assertion]:
    """Each example that expects some output."""
    line, counted = 1, 0
    for example in re.finditer(r"^[ \t]*>>> .*(?:\n[ \t]*(?!>>>|\"\"\"|'''|```)\S.*)+", text, re.M):
        shown = "\n".join(map(str.strip, example[0].splitlines()))
        line, counted = line + text.count("\n", counted, example.start()), example.start()
        yield Assertion(path, line, shown, (_words(shown),))


def describe(changes: Iterable[tuple[Assertion, Assertion | None]]) -> Iterator[str]:
    for old, new in changes:
        if new and new.meaning[-1] == old.meaning[-1]:
            yield f"{new.path}:{new.line} may now be passed over:\n{_marked(' ', new.text)}"
        elif new:
            yield f"{new.path}:{new.line} has changed:\n{_marked('-', old.text)}\n{_marked('+', new.text)}"
        else:
            yield f"{old.path}:{old.line} is gone:\n{_marked('-', old.text)}"


def changed_lines(texts: Mapping[str, tuple[str | None, str | None]]) -> Iterator[str]:
    """For files with no assertion to show, such as settings and expected output."""
    for path, (old, new) in texts.items():
        before, after = (dict.fromkeys(filter(str.strip, (text or "").splitlines())) for text in (old, new))
        removed = "\n".join(line for line in before if line not in after)
        added = "\n".join(line for line in after if line not in before)
        shown = "\n".join(filter(None, [_marked("-", removed), _marked("+", added)]))
        yield f"{path} is deleted." if new is None else f"{path}:\n{shown}"


def _conditions(blocks: list[tuple[int, str]]) -> list[str]:
    """Of very many, the outermost, the innermost and their number."""
    if len(blocks) > _MOST_CONDITIONS:
        blocks = [*blocks[: _MOST_CONDITIONS // 2], (0, str(len(blocks))), *blocks[-_MOST_CONDITIONS // 2 :]]
    return [words for _, words in blocks]


def _missing(these: list[Assertion], others: list[Assertion]) -> list[Assertion]:
    left, missing = Counter(other.meaning for other in others), []
    for assertion in these:
        left[assertion.meaning] -= 1
        if left[assertion.meaning] < 0:
            missing.append(assertion)
    return missing


def _likest(old: Assertion, added: list[Assertion]) -> Assertion | None:
    words = set(old.meaning[-1].split())

    def likeness(new: Assertion) -> tuple[float, int]:
        others = set(new.meaning[-1].split())
        return len(words & others) / len(words | others), -abs(new.line - old.line)

    best = max(added, key=likeness, default=None)
    return best if best and (likeness(best)[0] > 0.5 or best.line == old.line) else None


def _end_of_statement(lines: list[str], start: int) -> int:
    """An assertion that takes a function ends where that starts, so that those inside it count by themselves."""
    depth = 0
    for at in range(start, min(start + _LONGEST_STATEMENT, len(lines))):
        code = _STRING_OR_COMMENT.sub("", lines[at]).rstrip()
        depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if depth <= 0 or re.search(r"(?:\)|=>) *\{$", code):
            return at + 1
    return start + 1


def _without_comment(line: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: "" if found["comment"] else found[0], line)


def _words(code: str) -> str:
    """Without what a formatter changes: spaces, quotes, commas and round brackets."""
    return " ".join(re.findall(r"""\w+|[^\w\s'"`,;(){}\\]""", code.removesuffix("&&"))) or code


def _marked(mark: str, text: str) -> str:
    lines = text.splitlines()
    return "\n".join(f"{mark} {line[:200]}" for line in lines[:6] + ["..."] * (len(lines) > 6))
