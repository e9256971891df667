"""The search_files tool."""

import asyncio
import math
import re
import stat
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import Field

from experts.envelope import Arguments
from experts.errors import Mistake
from experts.file_text import decode, flatten
from experts.permissions.globs import Globs, expand_braces, verdict
from experts.permissions.path_guard import PathGuard
from experts.permissions.walk import Found, Walk
from experts.secrets import mask
from experts.tools.reading import LARGEST_FILE, fitting, load
from experts.tools.tool import Result

MOST_MATCHES, MOST_SEARCHED, MOST_CONTEXT = 200, 200_000, 50
SEARCH_SECONDS = 10.0
LONGEST_LINE = 300


class SearchFiles(Arguments, str_strip_whitespace=False):
    """Find lines that match a regex."""

    pattern: str = Field(max_length=2000)
    path: str = "."
    glob: str = Field("", max_length=200)
    context: int = Field(0, ge=0)


async def search_files(guard: PathGuard, call: SearchFiles) -> Result:
    pattern, start = _compile(call.pattern), guard.files.source(guard.readable(call.path))
    walk = Walk(guard, call.path, limit=MOST_SEARCHED)
    files: Iterable[Found] = walk if stat.S_ISDIR(start.stat().st_mode) else [Found(guard.name(call.path), str(start))]
    if call.glob:
        files = _selected(files, _globs(call.glob), f"{guard.name(call.path)}/")
    context = min(call.context, MOST_CONTEXT)
    most_rows = MOST_MATCHES * (1 + 2 * context)
    rows: list[str] = []
    notes: list[str] = []
    try:
        await asyncio.to_thread(rows.extend, islice(_search(pattern, files, context, notes), most_rows + 1))
    except TimeoutError:
        advice = f"The search was stopped after {SEARCH_SECONDS:g} s. Use a simpler pattern or a narrower path."
        if not rows:
            raise Mistake(advice) from None
        notes.append(f"[{advice}]")
    shown = fitting(rows[:most_rows])
    if walk.partial or len(shown) < len(rows):
        notes.append("[There is more. Narrow the pattern or the path.]")
    return Result("\n".join((shown or ["[No matches.]"]) + notes[-4:]))


def _compile(pattern: str) -> Any:
    import regex  # type: ignore[import-untyped,unused-ignore]  # unlike re, it can time out

    # Counted repeats are expanded at compile time, where no time-out applies.
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern)) > 200_000:
        raise Mistake("The pattern's {n} counts are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise Mistake(f"The pattern is not a valid regex: {error}. Escape ( [ {{ * + ? with a backslash.") from None


def _globs(glob: str) -> Globs:
    """Gitignore syntax, plus what models know from ripgrep: {a,b}, and a leading ! to exclude."""
    glob = glob.strip().removeprefix("./")
    if glob.replace("**", "*").count("*") > 6:  # each one multiplies the time that a near miss takes
        raise Mistake("The glob has too many * in it.")
    try:
        globs = expand_braces([glob])
    except ValueError as error:
        raise Mistake(f"The glob {error}.") from None
    return ("*", *globs) if glob.startswith("!") else globs


def _selected(files: Iterable[Found], globs: Globs, folder: str) -> Iterator[Found]:
    """A glob may be relative to the workspace or to the searched folder."""
    for file in files:
        verdicts = {verdict(globs, name) for name in (file.name, file.name.removeprefix(folder))}
        if True in verdicts and False not in verdicts:
            yield file


def _search(pattern: Any, files: Iterable[Found], context: int, notes: list[str]) -> Iterator[str]:
    deadline = time.monotonic() + SEARCH_SECONDS
    for name, path in files:
        _seconds_until(deadline)
        try:
            data = load(Path(path), name)
        except (Mistake, OSError):
            continue
        if not (text := decode(data[:LARGEST_FILE])):
            continue
        if len(data) > LARGEST_FILE:
            notes.append(f"[Only the first 16 MB of {name} were searched.]")
        # Masked first, or patterns could spell out a secret one character at a time.
        content = flatten(mask(text.content)).removesuffix("\n")
        columns = dict(islice(_matches(pattern, content, deadline), MOST_MATCHES + 1))
        if columns:
            yield from _rows(name, content.split("\n"), columns, context)
        if len(columns) > MOST_MATCHES and context:
            notes.append(f"[{name} may have more matches.]")


def _matches(pattern: Any, content: str, deadline: float) -> Iterator[tuple[int, int]]:
    """The number of each matching line, and the column of its first match."""
    at, number = 0, 1
    while at < len(content):
        match = pattern.search(content, at, concurrent=True, timeout=_seconds_until(deadline))
        if not match:
            return
        start = content.rfind("\n", 0, match.start()) + 1
        number += content.count("\n", at, start)
        yield number, match.start() - start
        end = content.find("\n", match.start())
        at, number = len(content) if end < 0 else end + 1, number + 1


def _rows(name: str, lines: list[str], columns: dict[int, int], context: int) -> Iterator[str]:
    """As in grep, a colon follows the number of a matching line, and a dash that of a line around it."""
    numbers = {near for number in columns for near in range(max(number - context, 1), number + context + 1)}
    for number in sorted(near for near in numbers if near <= len(lines)):
        line, mark = lines[number - 1], ":" if number in columns else "-"
        left = max(columns.get(number, 0) - 100, 0) if len(line) > LONGEST_LINE else 0
        yield f"{name}{mark}{number}{mark} {'...' if left else ''}{line[left : left + LONGEST_LINE]}"


def _seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left
