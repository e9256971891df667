"""Changes a queue's text and leaves the rest of it as its author wrote it."""

import json
import re

from navigator.store.queue.aliases import written_as
from navigator.store.queue.entry import Entry
from navigator.store.queue.jsonl import Item
from navigator.store.queue.reader import Layout

Edit = tuple[int, int, str]  # replace the text from here to there with this

_SEPARATOR = re.compile(r"(?:\s*+,)?(?:[ \t]|\\[rn])*+")
_COMMA = re.compile(r"\s*+,")
_LINE_END = re.compile(r"\r\n?|\n|\Z")


def newline_of(text: str) -> str:
    found = re.search(r"\r\n?|\n", text)
    return found[0] if found else "\n"


def added_lines(before: str, lines: list[str]) -> str:
    """What to put after this text so that each of the lines stands alone."""
    newline = "\r\n" if "\r\n" in before else newline_of(before)
    unfinished = before and not before.endswith(("\n", "\r"))
    return (newline if unfinished else "") + newline.join(lines) + newline


def with_lines(layout: Layout, lines: list[str]) -> str:
    text = layout.text
    if layout.closing is None:
        return text + added_lines(text, lines)
    newline = newline_of(text)
    added = newline + f",{newline}".join(f"  {line}" for line in lines)
    last = layout.placed[-1][0] if layout.placed else None
    if last is None or last.array is None or "[" in text[last.end : layout.closing]:
        return _edited(text, [(layout.closing, layout.closing, added + newline)])
    return _edited(text, [(last.end, last.end, "," + added)])


def without(layout: Layout, ids: set[str]) -> str:
    text = layout.text
    edits: list[Edit] = []
    last_kept: dict[int | None, Item] = {}
    ends_removed: dict[int | None, bool] = {}
    for item, entry in layout.placed:
        ends_removed[item.array] = entry.task_id in ids
        if entry.task_id in ids:
            edits.append(_cut(text, item))
            continue
        last_kept[item.array] = item
        if (previous := layout.follows.get(entry.task_id)) in ids and "dependencies" not in _keys(item):
            edits.append(_pin(text, item, entry, previous))
    for array, item in last_kept.items():
        if array is not None and ends_removed[array] and (comma := _COMMA.match(text, item.end)):
            edits.append((comma.end() - 1, comma.end(), ""))
    return _edited(text, edits)


def _keys(item: Item) -> set[str | None]:
    return {written_as(key) for key, value in item.keys.items() if value is not None and str(value).strip()}


def _cut(text: str, item: Item) -> Edit:
    """The entry and its separator, and its lines too if it shares them with nothing."""
    end = _SEPARATOR.match(text, item.end).end()  # type: ignore[union-attr]
    start = item.start
    while start and text[start - 1] in " \t":
        start -= 1
    if (not start or text[start - 1] in "\r\n") and (line_end := _LINE_END.match(text, end)):
        return start, line_end.end(), ""
    return item.start, end, ""


def _pin(text: str, item: Item, entry: Entry, previous: str) -> Edit:
    """Write down a dependency that only the order gave, or the entry would follow another once that one has left."""
    keys: dict[str, object] = {"dependencies": [previous]}
    if "taskId" not in _keys(item):
        keys["taskId"] = entry.task_id  # a derived id would change with the new key
    at = item.start + len(text[item.start : item.end - 1].rstrip())
    return at, at, ", " + json.dumps(keys)[1:-1]


def _edited(text: str, edits: list[Edit]) -> str:
    parts: list[str] = []
    at = 0
    for start, end, new in sorted(edits):
        parts += text[at:start], new
        at = max(at, end)
    return "".join(parts) + text[at:]
