"""Finds the goals in a Markdown checklist.

markdown-it-py finds the headings, code blocks and comments. Boxes are matched line by line, because people also
write them in ways that are not Markdown lists, and a task's id comes from its exact text.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from navigator.store.queue.jsonl import MAX_ENTRIES, Item, Scan

MAX_LINES = 500_000

_BULLET = r"(?:[-*+•–]|\d{1,9}[.)])"
BOX = re.compile(rf"\s*+(?:{_BULLET}\s*+)?\\?\[\s?([xX✓✔-]?)\s?\\?\](?![(:])\s*+(.*)")
_LIST_ITEM = re.compile(rf"\s*+{_BULLET}\s")
_NEW_BLOCK = re.compile(rf"\s*+(?:{_BULLET}\s|#{{1,6}}\s|[>|]|```|~~~|<!--|[-*_=]{{3}})")
# Applied before parsing: any fence closes an open one, and HTML tags do not hide the lines after them.
_FENCE_LINE = re.compile(r"^(?:[^`\n]*+(?=`+$))?(`{3,}+|~{3,}+)[^`\n]*$|^<(?!!--)", re.MULTILINE)


@dataclass
class Box:
    line: int
    indent: int
    mark: str  # empty if the box is open
    text: list[str]
    heading: str  # the headings above it, outermost first, joined by " > "

    @property
    def goal(self) -> str:
        return "\n".join(self.text).strip()


def is_checklist(text: str, name: str) -> bool:
    """Decide by the file's extension, or else by its text."""
    if name.lower().endswith((".json", ".jsonl", ".ndjson")) or re.match(r"\s*+(\{|\[\s*+(\{|\]\s*+\Z))", text):
        return False
    return name.lower().endswith((".md", ".markdown")) or any(map(BOX.match, text[:100_000].splitlines()))


def add_goals(text: str, boxes: list[Box], scan: Scan) -> None:
    """One goal for each open box, with all that is indented under it."""
    if not boxes and not scan.errors and text.strip():
        scan.errors.append('line 1: this is not a checklist. Write each goal as "- [ ] the goal".')
    for box in boxes:
        if box.mark:
            if any(inner and not inner[1] for inner in map(BOX.match, box.text[1:])):
                scan.warnings.append(f"line {box.line}: the item is ticked, so the open boxes under it are skipped.")
        elif not box.goal:
            scan.warnings.append(f"line {box.line}: the box has no goal after it, and is skipped.")
        else:
            scan.items.append(Item({"goal": box.goal}, box.line, box.goal))


def find_boxes(text: str, scan: Scan) -> list[Box]:
    from markdown_it import MarkdownIt

    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text, maxsplit=MAX_LINES + 1)]
    if len(lines) > MAX_LINES + 1:
        scan.errors.append(f"has more than {MAX_LINES:,} lines. Split it.")
        return []
    parser = MarkdownIt("zero", {"html": True}).enable(["fence", "html_block", "heading", "lheading"])
    # Only a block that is never closed includes the extra last line.
    tokens = parser.parse(_FENCE_LINE.sub(r"\1", "\n".join([*map(str.lstrip, lines), "end"])))
    hidden = {token.map[0] + 1: token for token in tokens if token.map and token.type in ("fence", "html_block")}
    titles = {
        token.map[1]: (token.tag, inline.content.rpartition("\n")[2])  # by the heading's last line
        for token, inline in pairwise(tokens)
        if token.map and token.type == "heading_open"
    }

    headings: dict[str, str] = {}  # "h1" and so on, to the current heading of that level
    boxes: list[Box] = []
    box: Box | None = None
    boxless, hidden_until = [], 0
    for number, line in enumerate(lines, 1):
        if number <= hidden_until:
            continue
        words = line.lstrip()
        indent = len(line[: len(line) - len(words)].expandtabs(4))
        if box and (not words or indent >= box.indent + 2):
            box.text.append(" " * (indent - box.indent - 2) + words)
        elif found := BOX.match(line):
            box = Box(number, indent, found[1], [found[2]], " > ".join(headings.values()))
            boxes.append(box)
        elif box and box.text[-1] and not _NEW_BLOCK.match(line):
            box.text.append(words)  # in Markdown, a wrapped line needs no indent
        else:
            box = None
            block = hidden.get(number)
            if block and block.map:
                hidden_until = block.map[1]
                if hidden_until > len(lines):
                    closer = block.markup or "-->"
                    scan.errors.append(f"line {number}: this block is never closed. End it with {closer}.")
            elif number in titles and not BOX.match(titles[number][1]):
                level, title = titles[number]
                headings = {above: words for above, words in headings.items() if above < level} | {level: title[:200]}
            elif _LIST_ITEM.match(line):
                boxless.append(number)
    if len(boxes) > MAX_ENTRIES:
        scan.errors.append(f"has more than {MAX_ENTRIES:,} items. Split it.")
    if boxes and boxless:
        more = f" (nor are {len(boxless) - 1} more)" if len(boxless) > 1 else ""
        scan.warnings.append(f'line {boxless[0]}: a list item with no "[ ]" is not a goal{more}.')
    return boxes
