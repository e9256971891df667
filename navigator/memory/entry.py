"""The entries that the engine writes, and how it knows them again."""

import re
import zlib
from typing import NamedTuple

UNDONE_MARK = "[UNDONE] "
_HEAD = re.compile(
    rf"\* \[(?P<at>[-\d]{{10}} [:\d]{{8}})\] - (?P<mark>{re.escape(UNDONE_MARK)})?"
    r"(?P<label>[A-Z][a-z]+) \(task (?P<task>[^\n]*?)(?:, commit (?P<commit>\w+))?\):"
)
_SEAL = re.compile(r" <!-- rooroo ([0-9a-f]{8}) -->$")


class Entry(NamedTuple):
    at: str
    label: str
    task: str
    commit: str | None
    text: str
    undone: bool = False
    sealed: bool = False  # passing state, which the engine takes out again. Any edit breaks the seal

    def __str__(self) -> str:
        commit = f", commit {self.commit}" if self.commit else ""
        head = f"* [{self.at}] - {UNDONE_MARK * self.undone}{self.label} (task {self.task}{commit}): "
        # Indented, a message's own headings and bullets stay inside its entry.
        lines = re.sub(r"\n(?=.)", "\n  ", head + self.text).rstrip()
        return f"{lines} <!-- rooroo {_checksum(lines)} -->" if self.sealed else lines


def read_entry(lines: str) -> Entry | None:
    """The engine's entry that these lines make up, if they are one."""
    if not (head := _HEAD.match(lines)):
        return None
    seal = _SEAL.search(lines)
    sealed = seal is not None and seal[1] == _checksum(lines[: seal.start()])
    text = (
        lines[head.end() : seal.start() if seal and sealed else None]
        .strip()
        .replace("\r\n", "\n")
        .replace("\n  ", "\n")
    )
    return Entry(head["at"], head["label"], head["task"], head["commit"], text, bool(head["mark"]), sealed)


def _checksum(text: str) -> str:
    # Blind to spacing, which editors and git change unasked.
    return f"{zlib.crc32(''.join(text.split()).encode()):08x}"
