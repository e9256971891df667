"""Formats and parses the entries that the engine writes in the bank."""

import re
import zlib
from typing import NamedTuple

from experts.stamp import Stamp

UNDONE_MARK = "[UNDONE] "
_HEAD = re.compile(
    rf"\* \[(?P<at>[-\d]{{10}} [:\d]{{8}})\] - (?P<mark>{re.escape(UNDONE_MARK)})?"
    r"(?P<label>[A-Z][a-z]+) \(task (?P<task>[^\n]*?)(?:, commit (?P<commit>\w+))?\):"
)
# The checksum ignores white space, which editors and git change on their own.
_STAMP = Stamp(" <!-- rooroo {} -->", lambda text: f"{zlib.crc32(''.join(text.split()).encode()):08x}")


class Entry(NamedTuple):
    at: str
    label: str
    task: str
    commit: str | None
    text: str
    undone: bool = False
    temporary: bool = False  # the engine removes it later; false once a person has edited it

    def __str__(self) -> str:
        commit = f", commit {self.commit}" if self.commit else ""
        mark = UNDONE_MARK if self.undone else ""
        head = f"* [{self.at}] - {mark}{self.label} (task {self.task}{commit}): "
        # Indenting keeps a message's own headings and bullets inside its entry.
        lines = re.sub(r"\n(?=.)", "\n  ", head + self.text).rstrip()
        return _STAMP.add(lines) if self.temporary else lines


def read_entry(lines: str) -> Entry | None:
    """None if these lines are not an entry in the engine's format."""
    if not (head := _HEAD.match(lines)):
        return None
    unedited = _STAMP.unedited_body(lines)
    text = (unedited or lines)[head.end() :].strip().replace("\r\n", "\n").replace("\n  ", "\n")
    return Entry(head["at"], head["label"], head["task"], head["commit"], text, bool(head["mark"]), bool(unedited))
