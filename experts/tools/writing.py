"""The tools that change files: write_file, edit_file and delete_file."""

import errno
import os
import re
import stat
from pathlib import Path
from zlib import crc32

from pydantic import BaseModel, Field

from experts import disk
from experts.errors import Mistake
from experts.file_text import Text, decode, lines_of
from experts.permissions.path_guard import BANK, PathGuard
from experts.secrets import mask
from experts.text import clip
from experts.tools.edit_match import edited, refuse_placeholders, replaced_everywhere
from experts.tools.reading import LARGEST_FILE, load
from experts.tools.syntax import syntax_note
from experts.tools.tool import Result

NO_CHANGE = "The edit changes nothing. Put the faulty line in `old`, and its correction in `new`."
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


class Change(BaseModel, coerce_numbers_to_str=True):
    """Unlike Arguments, this keeps white space and empty strings."""

    path: str = Field(min_length=1)


class WriteFile(Change):
    """Create or replace a whole file."""

    content: str


class EditFile(Change):
    """Replace the one occurrence of old with new."""

    old: str
    new: str
    replace_all: bool | None = None


class DeleteFile(Change):
    """Delete a file."""


async def write_file(guard: PathGuard, call: WriteFile) -> Result:
    if call.path.endswith("/"):
        raise Mistake(f"{call.path} names a folder. Write a file in it, and the folder is made for you.")
    path = guard.writable(call.path)
    before = _current_bytes(guard.files.source(path), call.path)
    text = decode(before or b"") or Text("")
    refuse_placeholders(text.content, call.content)
    _refuse_lost_bytes(text.content, call.content)
    guard.allow_change(path, text.content, call.content)
    after = text.encode(text.in_own_endings(call.content))
    if after == before:
        return Result(f"{call.path} already holds exactly that.")
    if before and path.is_relative_to(guard.home / BANK) and guard.seen.get(path, crc32(before)) != crc32(before):
        raise Mistake(f"Nothing was written: someone has changed {call.path} since you read it. Read it again.")
    _save(guard, path, call.path, before, after)
    notes = syntax_note(call.path, text.content, call.content)
    was_read_whole = path in guard.seen and path not in guard.seen_in_part
    if not was_read_whole and (lost := _lost_lines(text.content, call.content)):
        notes += f"\nThese lines, which you may not have read, are gone. Put back any that should stay:\n{lost}"
    guard.seen[path] = crc32(after)
    guard.seen_in_part.discard(path)
    verb = "Created" if before is None else "Replaced"
    return Result(f"{verb} {call.path}.{notes}", edited=True, checksum=guard.seen[path])


def _refuse_lost_bytes(before: str, after: str) -> None:
    """A byte that cannot be decoded is shown as "?", and a model that copies its line would write that back."""
    if not _STRAY_BYTE.search(before):
        return
    old = lines_of(before)
    added = set(map(str.strip, lines_of(after))) - set(map(str.strip, old))
    for number, line in enumerate(old, 1):
        if _STRAY_BYTE.sub("?", line).strip() in added:
            raise Mistake(f"Nothing was written: line {number} has bytes that show as `?`. Use edit_file around it.")


def _lost_lines(before: str, after: str) -> str:
    kept = {"", *map(str.strip, lines_of(after))}
    return clip(mask("\n".join(line for line in lines_of(before) if line.strip() not in kept)), 1000)


async def edit_file(guard: PathGuard, call: EditFile) -> Result:
    path = guard.writable(call.path)
    before = _current_bytes(guard.files.source(path), call.path)
    if not before and not call.old:
        return await write_file(guard, WriteFile(path=call.path, content=call.new))
    if before is None:
        raise FileNotFoundError(errno.ENOENT, "No such file")
    if not call.old:
        raise Mistake("`old` is empty. To insert text, put a nearby line in both `old` and `new`.")
    if not (text := decode(before)):
        raise Mistake(f"{call.path} is a binary file.")
    content, count = replaced_everywhere(text, call.old, call.new) if call.replace_all else ("", 0)
    place = f"in {count} place(s)"
    if not count:
        content, line = edited(text, call.old, call.new)
        place = f"at line {line}"
    if content == text.content:
        raise Mistake(NO_CHANGE)
    guard.allow_change(path, text.content, content)
    after = text.encode(content)
    _save(guard, path, call.path, before, after)
    checksum = None
    if guard.seen.get(path) == crc32(before):
        checksum = guard.seen[path] = crc32(after)
    notes = _echo(text.content, content, count > 1) + syntax_note(call.path, text.content, content)
    return Result(f"Edited {call.path} {place}.{notes}", edited=True, checksum=checksum)


def _echo(before: str, after: str, is_scattered: bool) -> str:
    """The changed lines as they now are. An edit that was re-indented or ends in mid-line may not be what was meant."""
    old, new = lines_of(before), lines_of(after)
    start = _shared_lines(old, new)
    end = len(new) - _shared_lines(old[start:][::-1], new[start:][::-1])
    unchanged = set(old) if is_scattered else set()
    shown = "\n".join(line for line in new[start:end] if line not in unchanged)
    return f" It now has:\n{clip(mask(shown), 800)}" if shown.strip() else ""


def _shared_lines(first: list[str], second: list[str]) -> int:
    """How many lines the two lists start with in common."""
    shortest = min(len(first), len(second))
    return next((number for number in range(shortest) if first[number] != second[number]), shortest)


async def delete_file(guard: PathGuard, call: DeleteFile) -> Result:
    path = guard.writable(call.path, follow=False)
    if stat.S_ISDIR(guard.files.source(path).lstat().st_mode):
        raise Mistake(f"{call.path} is a folder. Delete its files one by one.")
    if not os.path.lexists(path):
        raise Mistake(f"git does not track {call.path}, so only the user can delete it. Say so in your report.")
    guard.allow_change(path, "", None)
    with guard.files.changing(path):
        path.unlink()
    return Result(f"Deleted {call.path}.", edited=True)


def _current_bytes(path: Path, name: str) -> bytes | None:
    try:
        data = load(path, name)
    except FileNotFoundError:
        return None
    if len(data) > LARGEST_FILE:
        raise Mistake(f"{name} is over 16 MB, too large for the file tools.")
    return data


def _save(guard: PathGuard, path: Path, name: str, before: bytes | None, after: bytes) -> None:
    """Replace the file atomically, unless it no longer holds `before`."""
    if before is not None and not os.access(guard.files.source(path), os.W_OK):  # a rename would not notice
        raise Mistake(f"{name} is read-only.")
    with guard.files.changing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not disk.replace(path, after, only_if=lambda: _current_bytes(path, name) == before):
            raise Mistake(f"Nothing was written: someone else has just changed {name}. Read it again.")
