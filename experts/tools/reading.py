"""The tools that read: read_file, list_files and search_files."""

import asyncio
import math
import os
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
from experts.file_text import decode, flatten, lines_of
from experts.permissions.gate import Gate
from experts.permissions.walk import Found, Walk
from experts.secrets import mask
from experts.text import ROOM, clip
from experts.tools.tool import Result

LARGEST_FILE = 16_000_000
MOST_LISTED, MOST_MATCHES, MOST_SEARCHED = 500, 200, 200_000
SEARCH_SECONDS = 10.0


class ReadFile(Arguments):
    """Read a text file. Lines count from 1."""

    path: str
    start_line: int = Field(1, ge=0)
    end_line: int | None = None


class ListFiles(Arguments):
    """List the files under a folder."""

    path: str = "."


class SearchFiles(Arguments, str_strip_whitespace=False):
    """Find lines that match a regex."""

    pattern: str = Field(max_length=2000)
    path: str = "."


def load(path: Path, name: str) -> bytes:
    """A regular file's bytes, or the first LARGEST_FILE + 1 of them."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise Mistake(f"{name} is a folder. Use list_files.")
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait forever
        raise Mistake(f"{name} is a pipe, socket or device, not a file.")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        return file.read(LARGEST_FILE + 1) if status.st_size > LARGEST_FILE else file.read()


async def read_file(gate: Gate, call: ReadFile) -> Result:
    path = gate.readable(call.path)
    data = load(path, call.path)
    gate.seen[path] = hash(data)
    whole = len(data) <= LARGEST_FILE
    text = decode(data if whole else data[: (data.rfind(b"\n") + 1) or -1])
    if text is None:
        return Result(f"[{call.path} is a binary file of {path.stat().st_size} bytes.]")
    lines = lines_of(mask(text.content))
    if not lines:
        return Result("[The file is empty.]")
    first = max(call.start_line, 1)
    last = call.end_line if call.end_line and call.end_line > 0 else len(lines)
    extent = f"{len(lines)} lines" + ("" if whole else " in its first 16 MB, which is all that read_file reads")
    if first > min(last, len(lines)):
        raise Mistake(f"There are no lines from {first} to {last}: {call.path} has {extent}.")
    page = _fitting(lines[first - 1 : last]) or [clip(lines[first - 1], ROOM)]
    end = first + len(page) - 1
    if whole and len(page) == len(lines):
        ending = "\n" if text.content.endswith(("\n", "\r")) else ""
        return Result("\n".join(page) + ending)
    onward = f" Go on with start_line={end + 1}." if end < len(lines) else ""
    return Result("\n".join(page) + f"\n[Lines {first}-{end} of {extent}.{onward}]")


async def list_files(gate: Gate, call: ListFiles) -> Result:
    if not stat.S_ISDIR(gate.readable(call.path).stat().st_mode):
        return Result(gate.name(call.path))
    walk = Walk(gate, call.path, limit=20_000)
    names = [found.name for found in islice(walk, MOST_LISTED + 1)]
    shown = sorted(_fitting(names[:MOST_LISTED]))
    if walk.partial or len(shown) < len(names):
        shown.append("[There is more. List a subfolder, or use search_files.]")
    return Result("\n".join(shown) or "[No files.]")


async def search_files(gate: Gate, call: SearchFiles) -> Result:
    pattern, start = _compile(call.pattern), gate.readable(call.path)
    walk = Walk(gate, call.path, limit=MOST_SEARCHED)
    files = walk if stat.S_ISDIR(start.stat().st_mode) else [Found(gate.name(call.path), str(start))]
    matches: list[str] = []
    notes: list[str] = []
    try:
        await asyncio.to_thread(matches.extend, islice(_matches(pattern, files, notes), MOST_MATCHES + 1))
    except TimeoutError:
        advice = f"The search was stopped after {SEARCH_SECONDS:g} s. Use a simpler pattern or a narrower path."
        if not matches:
            raise Mistake(advice) from None
        notes.append(f"[{advice}]")
    shown = _fitting(matches[:MOST_MATCHES])
    if walk.partial or len(shown) < len(matches):
        notes.append("[There is more. Narrow the pattern or the path.]")
    return Result("\n".join((shown or ["[No matches.]"]) + notes[-4:]))


def _compile(pattern: str) -> Any:
    import regex  # type: ignore[import-untyped,unused-ignore]  # unlike re, it can time out

    # Counted repeats are spelled out at compile time, where no time-out applies.
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern)) > 200_000:
        raise Mistake("The pattern's {n} counts are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise Mistake(f"The pattern is not a valid regex: {error}. Escape ( [ {{ * + ? with a backslash.") from None


def _matches(pattern: Any, files: Iterable[Found], notes: list[str]) -> Iterator[str]:
    deadline = time.monotonic() + SEARCH_SECONDS

    def seconds_left() -> float:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    for name, path in files:
        seconds_left()
        try:
            data = load(Path(path), name)
        except (Mistake, OSError):
            continue
        if not (text := decode(data)):
            continue
        if len(data) > LARGEST_FILE:
            notes.append(f"[Only the first 16 MB of {name} were searched.]")
        # Masked first, or patterns could spell out a secret one character at a time.
        content = flatten(mask(text.content)).removesuffix("\n")
        at, number = 0, 1
        while at < len(content) and (match := pattern.search(content, at, concurrent=True, timeout=seconds_left())):
            start = content.rfind("\n", 0, match.start()) + 1
            end = content.find("\n", match.start())
            end = len(content) if end < 0 else end
            number += content.count("\n", at, start)
            left = start if end - start <= 300 else max(start, match.start() - 100)
            gap = "..." if left > start else ""
            yield f"{name}:{number}: {gap}{content[left : min(end, left + 300)]}"
            at, number = end + 1, number + 1


def _fitting(lines: list[str]) -> list[str]:
    room = ROOM
    for count, line in enumerate(lines):
        room -= len(line.encode(errors="replace")) + 1
        if room < 0:
            return lines[:count]
    return lines
