"""The read_file and list_files tools."""

import os
import stat
from itertools import islice
from pathlib import Path
from zlib import crc32

from pydantic import Field

from experts.envelope import Arguments
from experts.errors import Mistake
from experts.file_text import decode, lines_of
from experts.permissions.path_guard import PathGuard
from experts.permissions.walk import Walk
from experts.secrets import mask
from experts.text import ROOM, clip
from experts.tools.images import image_in
from experts.tools.tool import Result

LARGEST_FILE = 16_000_000  # bytes; a multiple of 4, so that UTF-16 and UTF-32 still decode when cut here
MOST_LISTED = 500


class ReadFile(Arguments):
    """Read a text file, or see an image."""

    path: str
    start_line: int = Field(1, ge=0)
    end_line: int | None = None
    line_numbers: bool = False


class ListFiles(Arguments):
    """List the files under a folder."""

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


async def read_file(guard: PathGuard, call: ReadFile) -> Result:
    path = guard.readable(call.path)
    source = guard.files.source(path)
    data = load(source, call.path)
    guard.seen[path] = crc32(data)
    if image := image_in(data, guard.name(call.path)):
        return Result(f"[{call.path} is an image of {len(data)} bytes.]", checksum=guard.seen[path], image=image)
    text, has_all_lines = _page(data, call, source.stat().st_size)
    if has_all_lines:
        guard.seen_in_part.discard(path)
    else:
        guard.seen_in_part.add(path)
    return Result(text, checksum=guard.seen[path])


def _page(data: bytes, call: ReadFile, size: int) -> tuple[str, bool]:
    """What to show, and whether that is every line of the file."""
    whole = len(data) <= LARGEST_FILE
    text = decode(data[:LARGEST_FILE])
    if text is None:
        return f"[{call.path} is a binary file of {size} bytes.]", True
    lines = lines_of(mask(text.content))
    if not whole and len(lines) > 1 and not text.content.endswith("\n"):
        lines.pop()  # it was cut short
    if not lines:
        return "[The file is empty.]", True
    first = max(call.start_line, 1)
    last = call.end_line if call.end_line and call.end_line > 0 else len(lines)
    extent = f"{len(lines)} lines" + ("" if whole else " in its first 16 MB, which is all that read_file reads")
    if first > min(last, len(lines)):
        raise Mistake(f"There are no lines from {first} to {last}: {call.path} has {extent}.")
    wanted = lines[first - 1 : last]
    if call.line_numbers:
        wanted = [f"{number}\t{line}" for number, line in enumerate(wanted[:ROOM], first)]
    page = fitting(wanted) or [clip(wanted[0], ROOM)]
    end = first + len(page) - 1
    if whole and len(page) == len(lines):
        return "\n".join(page) + ("\n" if text.content.endswith(("\n", "\r")) else ""), True
    onward = f" Go on with start_line={end + 1}." if end < len(lines) else ""
    return "\n".join(page) + f"\n[Lines {first}-{end} of {extent}.{onward}]", False


async def list_files(guard: PathGuard, call: ListFiles) -> Result:
    if not stat.S_ISDIR(guard.files.source(guard.readable(call.path)).stat().st_mode):
        return Result(guard.name(call.path))
    walk = Walk(guard, call.path, limit=20_000)
    names = [found.name for found in islice(walk, MOST_LISTED + 1)]
    shown = sorted(fitting(names[:MOST_LISTED]))
    if walk.partial or len(shown) < len(names):
        shown.append("[There is more. List a subfolder, or use search_files.]")
    return Result("\n".join(shown) or "[No files.]")


def fitting(lines: list[str]) -> list[str]:
    """The first lines, as many as fit in one result."""
    room = ROOM
    for count, line in enumerate(lines):
        room -= len(line.encode(errors="replace")) + 1
        if room < 0:
            return lines[:count]
    return lines
