"""Finds the goals in a Markdown checklist."""

import re
from dataclasses import dataclass, field

from navigator.store.queue.jsonl import MAX_ENTRIES, MAX_ENTRY_CHARACTERS, Item, Scan

MAX_LINES = 500_000

_BULLET = r"(?:[-*+•–]|\d{1,9}[.)])"
_BOX = re.compile(rf"\s*+(?:{_BULLET}\s*+)?\\?\[\s?([xX✓✔-]?)\s?\\?\](?![(:])\s*+(.*)")
_LIST_ITEM = re.compile(rf"\s*+{_BULLET}\s")
_NEW_BLOCK = re.compile(rf"\s*+(?:{_BULLET}\s|#{{1,6}}\s|[>|]|```|~~~|<!--|[-*_=]{{3}})")
_OPENS_HIDDEN = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}|<!--)")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")


@dataclass
class _Box:
    line: int
    indent: int
    ticked: bool
    text: list[str] = field(default_factory=list)


def is_checklist(text: str, name: str) -> bool:
    """By the file's name where that tells, else by how the text starts."""
    if name.lower().endswith((".json", ".jsonl", ".ndjson")) or re.match(r"\s*+(\{|\[\s*+(\{|\]\s*+\Z))", text):
        return False
    return name.lower().endswith((".md", ".markdown")) or any(map(_BOX.match, text[:100_000].splitlines()))


def scan_checklist(text: str) -> Scan:
    """One goal for each open box, with all that is indented under it."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        return Scan(errors=[f"has more than {MAX_LINES:,} lines. Split it."])
    scan = Scan()
    boxes = _find_boxes(text, scan)
    if not boxes and text.strip():
        scan.errors.append('line 1: this is not a checklist. Write each goal as "- [ ] the goal".')
    for box in boxes:
        goal = "\n".join(box.text).strip()
        if box.ticked:
            if any((inner := _BOX.match(line)) and not inner[1] for line in box.text[1:]):
                scan.warnings.append(f"line {box.line}: the item is ticked, so the open boxes under it are skipped.")
        elif not goal:
            scan.warnings.append(f"line {box.line}: the box has no goal after it, and is skipped.")
        elif len(goal) > MAX_ENTRY_CHARACTERS:
            scan.errors.append(f"line {box.line}: the goal is longer than {MAX_ENTRY_CHARACTERS:,} characters.")
        else:
            scan.items.append(Item({"goal": goal}, box.line))
    return scan


def _find_boxes(text: str, scan: Scan) -> list[_Box]:
    boxes: list[_Box] = []
    box: _Box | None = None
    closer, opened = "", 0  # what ends the code block or comment that we are in, and its first line
    boxless = []
    for number, match in enumerate(_LINE.finditer(text), 1):
        line = match[1].rstrip()
        words = line.lstrip()
        indent = len(line[: len(line) - len(words)].expandtabs(4))
        if closer:
            closer = "" if closer in line else closer
        elif box and (not words or indent >= box.indent + 2):
            box.text.append(" " * (indent - box.indent - 2) + words)
        elif found := _BOX.match(line):
            boxes.append(box := _Box(number, indent, bool(found[1]), [found[2]]))
            if len(boxes) > MAX_ENTRIES:
                scan.errors.append(f"line {number}: the list has more than {MAX_ENTRIES:,} items. Split it.")
                break
        elif box and box.text[-1] and not _NEW_BLOCK.match(line):
            box.text.append(words)  # Markdown lets a wrapped line go without its indent
        else:
            box = None
            if hidden := _OPENS_HIDDEN.match(line):
                closer, opened = "-->" if hidden[1] == "<!--" else hidden[1], number
                closer = "" if closer in line[hidden.end() :] else closer
            elif _LIST_ITEM.match(line):
                boxless.append(number)
    if closer:
        scan.errors.append(f"line {opened}: this block is never closed, and hides the rest. End it with {closer}.")
    if boxes and boxless:
        more = f" (nor are {len(boxless) - 1} more)" if len(boxless) > 1 else ""
        scan.warnings.append(f'line {boxless[0]}: a list item with no "[ ]" is not a goal{more}.')
    return boxes
