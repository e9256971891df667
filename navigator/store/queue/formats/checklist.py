"""Finds the boxes in a Markdown file, and the text that belongs to each.

markdown-it-py finds the headings, code blocks and comments. Boxes are matched line by line, because people also
write them in ways that are not Markdown lists, and a task's id comes from its exact text.
"""

import re
from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from experts.text import clip
from navigator.store.queue.formats.item import sections
from navigator.store.queue.held import not_run
from navigator.store.queue.jsonl import MAX_ENTRIES, Scan

if TYPE_CHECKING:
    from markdown_it.token import Token

MAX_LINES = 500_000
MAX_INTRODUCTION_BYTES = 8000

_BULLET = r"(?:[-*+•–]|\d{1,9}[.)])"
BOX = re.compile(rf"\s*+(?:{_BULLET}\s*+)?\\?\[\s?([xX✓✔-]?)\s?\\?\](?![(:])\s*+(.*)")
# What a reader would take for an open box, wherever it stands: in a quote, a heading or a table, or with another mark.
_LOOKS_OPEN = re.compile(r"(?:^[\s>#*_+•–\d.)-]*+|\|\s*+|^#.*?\s)(?:\\?\[(?: ?|[~/!?>-])\\?\](?![(:\[])|[☐⬜])")
_LIST_ITEM = re.compile(rf"\s*+{_BULLET}\s")
_NEW_BLOCK = re.compile(rf"\s*+(?:{_BULLET}\s|#{{1,6}}\s|[>|]|```|~~~|<!--|[-*_=]{{3}})")
# Applied before parsing: any fence closes an open one, and HTML tags do not hide the lines after them.
_FENCE_LINE = re.compile(r"^(?:[^`\n]*+(?=`+$))?(`{3,}+|~{3,}+)[^`\n]*$|^<(?!!--)", re.MULTILINE)


@dataclass(eq=False)
class Heading:
    line: int
    end: int  # the line of its underline, if it has one
    level: int
    title: str
    introduction: str = ""  # the text from here to its first box, or to the subheading that holds that box


@dataclass
class Box:
    line: int
    indent: int
    mark: str  # empty if the box is open
    text: list[str]  # its own line, and those that are indented under it
    headings: tuple[Heading, ...]  # outermost first. The first stands for the file, and has no title
    below: str = ""  # the text and code that follow without an indent

    @property
    def goal(self) -> str:
        return "\n".join(self.text).strip()

    @property
    def heading(self) -> str:
        return " > ".join(heading.title for heading in self.headings[1:])

    @property
    def context(self) -> str:
        """All that the file says about this box, apart from its goal."""
        return sections(
            ("Listed under", self.heading),
            ("The text below the item", self.below),
            *((f"The introduction of {one.title or 'the list'}", one.introduction) for one in self.headings[::-1]),
        )


@dataclass
class Checklist:
    boxes: list[Box] = field(default_factory=list)
    boxless: list[int] = field(default_factory=list)  # the lines of list items that have no box
    strays: list[tuple[str, str]] = field(default_factory=list)  # open boxes that are no item, each with the reason

    def skipped(self, boxes: list[Box]) -> list[str]:
        """Warnings that name the stray boxes, and the open ones that are indented under a ticked one of `boxes`."""
        covered = [
            (label(box.line + offset, line), "under a ticked item")
            for box in boxes
            if box.mark not in ("", "-")
            for offset, line in enumerate(box.text)
            if offset and _LOOKS_OPEN.search(line)
        ]
        return not_run([*self.strays, *covered])


def label(line: int, text: str) -> str:
    return f"line {line} {text.strip()[:60]!r}"


def is_checklist(text: str, name: str) -> bool:
    """Decide by the file's extension, or else by its text."""
    if name.lower().endswith((".json", ".jsonl", ".ndjson")) or re.match(r"\s*+(\{|\[\s*+(\{|\]\s*+\Z))", text):
        return False
    return name.lower().endswith((".md", ".markdown")) or any(map(BOX.match, text[:100_000].splitlines()))


def read_checklist(text: str, scan: Scan) -> Checklist:
    """Errors go to `scan`."""
    found = Checklist()
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text, maxsplit=MAX_LINES + 1)]
    if len(lines) > MAX_LINES + 1:
        scan.errors.append(f"has more than {MAX_LINES:,} lines. Split it.")
        return found
    if sum(1 for line in lines if BOX.match(line)) > MAX_ENTRIES:
        scan.errors.append(f"has more than {MAX_ENTRIES:,} boxes. Split it.")
        return found
    hidden, titles = _blocks(lines)
    headings = [Heading(0, 0, 0, "")]
    above: tuple[Heading, ...] = (headings[0],)
    box: Box | None = None
    hidden_until = 0
    for number, line in enumerate(lines, 1):
        if number <= hidden_until:
            continue
        words = line.lstrip()
        indent = len(line[: len(line) - len(words)].expandtabs(4))
        if box and (not words or indent >= box.indent + 2):
            box.text.append(" " * (indent - box.indent - 2) + words)
        elif match := BOX.match(line):
            box = Box(number, indent, match[1], [match[2]], above)
            found.boxes.append(box)
        elif box and box.text[-1] and not _NEW_BLOCK.match(line):
            box.text.append(words)  # in Markdown, a wrapped line needs no indent
        elif (block := hidden.get(number)) and block.map:
            box, hidden_until = None, block.map[1]
            if hidden_until > len(lines):
                scan.errors.append(f"line {number}: this block is never closed. End it with {block.markup or '-->'}.")
        else:
            box = None
            if _LOOKS_OPEN.search(line[:1000]):
                place = {">": "in a quote", "#": "in a heading", "|": "in a table"}.get(words[0], 'not "- [ ]"')
                found.strays.append((label(number, words), place))
            elif _LIST_ITEM.match(line):
                found.boxless.append(number)
            if heading := titles.get(number):
                headings.append(heading)
                above = (*(one for one in above if one.level < heading.level), heading)
    _assign_text(lines, found.boxes, headings)
    return found


def _blocks(lines: list[str]) -> tuple[dict[int, "Token"], dict[int, Heading]]:
    """The code blocks and comments by their first line, and the headings by their last."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("zero", {"html": True}).enable(["fence", "html_block", "heading", "lheading"])
    # Only a block that is never closed includes the extra last line.
    tokens = parser.parse(_FENCE_LINE.sub(r"\1", "\n".join([*map(str.lstrip, lines), "end"])))
    hidden = {token.map[0] + 1: token for token in tokens if token.map and token.type in ("fence", "html_block")}
    titles = {}
    for token, inline in pairwise(tokens):
        title = inline.content.rpartition("\n")[2]
        if token.map and token.type == "heading_open" and not BOX.match(title):
            end = token.map[1]
            titles[end] = Heading(max(token.map[0] + 1, end - 1), end, int(token.tag[1]), title[:200])
    return hidden, titles


def _assign_text(lines: list[str], boxes: list[Box], headings: list[Heading]) -> None:
    """Give the text between two boxes to the first, up to where its section ends, and the rest to the new headings."""

    def text(first: int, stop: int) -> str:
        return "\n".join(lines[first - 1 : stop - 1]).strip("\n").removesuffix("\n\n---")

    # Every box under a heading repeats its introduction, so in a long list each gets less.
    room = min(MAX_INTRODUCTION_BYTES, 2_000_000 // (len(boxes) or 1))
    starts = [heading.line for heading in headings]
    for box, following in pairwise([None, *boxes, None]):
        stop = following.line if following else len(lines) + 1
        for heading in reversed(following.headings if following else ()):
            if not box or heading.line > box.line:
                heading.introduction, stop = clip(text(heading.end + 1, stop), room), heading.line
        if box:
            later = headings[bisect(starts, box.line) : bisect(starts, stop - 1)]
            stop = next((one.line for one in later if one.level <= box.headings[-1].level), stop)
            box.below = text(box.line + len(box.text), stop)
