"""Edits to the text of one bank file, which leave every other character as it was."""

import re
from collections.abc import Iterator
from itertools import islice

from experts.text import UNKNOWN_ENCODING, decode, printable
from navigator.memory.entry import Entry, read_entry
from navigator.memory.layout import Section

_FENCED = r"```[\s\S]*?\n```|~~~[\s\S]*?\n~~~"


class Page:
    def __init__(self, data: bytes) -> None:
        text, self._codec = decode(data)
        self._old_mac = "\n" not in text and "\r" in text
        # The newline in front lets every line be found by the one before it, which is far faster than a regex's ^.
        self._text = "\n" + (text.replace("\r", "\n") if self._old_mac else text)
        self._newline = "\r\n" if 2 * text.count("\r\n", 0, 8192) > text.count("\n", 0, 8192) else "\n"

    def __bytes__(self) -> bytes:
        text = self._text[1:]
        return (text.replace("\n", "\r") if self._old_mac else text).encode(self._codec)

    def entries(self, task: str) -> list[Entry]:
        return [entry for entry, _, _ in self._of_task(task)][::-1]

    def latest(self, label: str, count: int | None = None) -> list[Entry]:
        """The last entries with this label that are not marked as undone."""
        found = (entry for entry, _, _ in self._holding(f"] - {label} (task ") if entry.label == label)
        return list(islice((entry for entry in found if not entry.undone), count))[::-1]

    def storable(self, entry: Entry) -> Entry:
        """The entry as it will read back. What the file's encoding lacks becomes a character reference."""
        codec = "ascii" if self._codec == UNKNOWN_ENCODING else self._codec

        def fit(text: str) -> str:
            return printable(re.sub(r"\r\n?", "\n", text)).encode(codec, "xmlcharrefreplace").decode(codec).strip()

        return entry._replace(task=fit(entry.task).replace("\n", " "), text=fit(entry.text))

    def add(self, section: Section, entry: Entry) -> None:
        """Put the entry last in its section, unless the file has it already."""
        entry = self.storable(entry)
        if _essence(entry) not in map(_essence, self.entries(entry.task)):
            self.insert(section, str(entry))

    def replace(self, old: Entry, new: Entry | None) -> None:
        for entry, start, end in self._of_task(old.task):
            if entry == old:
                self._splice(start, end, new)
                return

    def insert(self, section: Section, lines: str) -> None:
        titles = "|".join(filter(None, [re.escape(section.title), section.spellings]))
        heading = self._heading(rf"#{{2,6}}[ \t][^\w\n]*(?:\d+\. )?(?i:{titles})[^\w\n]*?(?=\r?\n|\Z)", 0)
        if heading:
            following = self._heading(r"#{1,6}[ \t]", heading.end())
            at = self._end_of_text(following.start() if following else len(self._text))
            previous = self._text[self._text.rfind("\n", 0, at) + 1 : at]
            lines = ("\n" if previous.startswith(("* ", "- ", "  ")) else "\n\n") + lines
        else:
            at = self._end_of_text(len(self._text))
            lines = f"\n\n## {section.title}\n\n{lines}"
        if at == len(self._text) or at == 0:
            lines += "\n"
        lines = lines.replace("\n", self._newline)
        if at == 0:
            at, lines = 1, lines.lstrip()
        self._text = "".join((self._text[:at], lines, self._text[at:]))

    def _splice(self, start: int, end: int, entry: Entry | None) -> None:
        if entry:
            self._text = self._text[:start] + str(entry).replace("\n", self._newline) + self._text[end:]
            return
        end = self._text.find("\n", end) + 1 or len(self._text)
        if self._text.endswith(self._newline * 2, 0, start) and self._text[end : end + 1] in "\r\n":
            start -= len(self._newline)  # the blank line that came with it
        self._text = self._text[:start] + self._text[end:]

    def _heading(self, pattern: str, start: int) -> re.Match[str] | None:
        matches = re.compile(rf"\n(?:{_FENCED}|({pattern}))").finditer(self._text, start)
        return next((match for match in matches if match[1]), None)

    def _end_of_text(self, before: int) -> int:
        """Where the last line that is not blank ends, short of its line ending."""
        at = before
        while at and self._text[at - 1].isspace():
            at -= 1
        while 0 < at < before and self._text[at] not in "\r\n":
            at += 1
        return at

    def _of_task(self, task: str) -> Iterator[tuple[Entry, int, int]]:
        task = self.storable(Entry("", "", task, None, "")).task
        return (found for found in self._holding(f" (task {task}") if found[0].task == task)

    def _holding(self, words: str) -> Iterator[tuple[Entry, int, int]]:
        """The engine's entries with these words in their first line, last first, each with its start and end."""
        start = len(self._text)
        while (at := self._text.rfind(words, 0, start)) >= 0:
            start = self._text.rfind("\n", 0, at) + 1
            if found := read_entry(self._text, start):
                yield found[0], start, found[1]


def _essence(entry: Entry) -> Entry:
    return entry._replace(text=" ".join(entry.text.split()), undone=False, sealed=False)
