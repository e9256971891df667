"""Fits text to a terminal's columns."""

import re
from unicodedata import combining, east_asian_width

# A command in backticks counts as one word, so that it can be copied from one line.
_WORD = re.compile(r"\s*+(?:`[^`]{1,70}`)?\S*")
_MARGIN = re.compile(r" *(?:(?:[-*]|\d+\.) )?")


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def cut(text: str, width: int) -> str:
    text = text[: width + 1]
    if cells(text) <= width:
        return text
    while text and cells(text) > width - 3:
        text = text[:-1]
    return text + "..."


def wrap(text: str, width: int | None, first: str = "", rest: str | None = None) -> str:
    """Breaks lines between words. An indented line or a list item keeps its margin."""
    rest = " " * len(first) if rest is None else rest
    room = None if width is None else width - max(len(first), len(rest))
    lines = [part for line in text.split("\n") for part in _broken(line, room)]
    return "\n".join((rest if number else first) + line for number, line in enumerate(lines))


def _broken(line: str, room: int | None) -> list[str]:
    if room is None or cells(line) <= room:
        return [line]
    margin = " " * min(_MARGIN.match(line).end(), room // 2)  # type: ignore[union-attr]
    parts = [""]
    for word in _WORD.findall(line.rstrip()):
        if word and parts[-1].strip() and cells(parts[-1] + word) > room:
            parts.append(margin + word.lstrip())
        else:
            parts[-1] += word
    return parts
