"""What a reader sees of Markdown on GitHub. It is rendered and read back, so that only text on the page remains."""

import re
import unicodedata
from contextlib import suppress
from html.parser import HTMLParser

from markdown_it import MarkdownIt

_NOT_SHOWN = {"audio", "math", "noscript", "object", "rp", "svg", "template", "video"}  # nor is their content
_DRAWN = {f"language-{name}" for name in ("geojson", "math", "mermaid", "stl", "topojson")}
_STARTS = {"li": "- ", "td": "| ", "th": "| ", "code": "`", "em": "*", "strong": "**", "s": "~~", "blockquote": "> "}
_ENDS = {"code": "`", "em": "*", "strong": "**", "s": "~~", "p": "\n", "td": " ", "th": " "}
_FOOTNOTE = re.compile(r"^\s*\[\^[^\]]+\]:.*", re.DOTALL | re.MULTILINE)  # shown only if something refers to it


def visible(markdown: str) -> str:
    """Without comments, link definitions, addresses and titles of links, images, attributes and spare table cells."""
    parser, reader = MarkdownIt("commonmark").enable(["table", "strikethrough"]), _Reader()
    with suppress(AssertionError):  # a malformed declaration, which may hide the rest
        reader.feed(parser.render(markdown))  # never closed, or an open comment or tag would count as text
    return without_invisible("".join(reader.parts)).strip()


def without_invisible(text: str) -> str:
    """Characters with no shape can spell out whole sentences for a model."""
    return "".join(char for char in text if not _is_invisible(char))


def _is_invisible(char: str) -> bool:
    return unicodedata.category(char) in ("Cf", "Cn", "Co") or "VARIATION SELECTOR" in unicodedata.name(char, "")


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hiding: list[str] = []  # the open elements that hide what is in them
        self._in_block = self._in_footnote = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_drawn = bool(_DRAWN.intersection(value for _, value in attrs))
        self._in_footnote &= tag in ("pre", "code", "em", "strong", "s", "a", "br")  # its indented part reads as code
        if tag in _NOT_SHOWN or is_drawn:
            self._hiding.append(tag)
        elif tag == "pre":
            self._in_block = True
            self._add("```\n")
        elif not self._in_block:
            self._add(_STARTS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if self._hiding[-1:] == [tag]:
            self._hiding.pop()
        elif tag == "pre":
            self._in_block = False
            self._add("```\n")
        elif not self._in_block:
            self._add(_ENDS.get(tag, ""))

    def handle_data(self, data: str) -> None:
        shown = data if self._in_block else _FOOTNOTE.sub("", data)
        self._add(shown)
        self._in_footnote |= shown != data

    def _add(self, text: str) -> None:
        if not (self._hiding or self._in_footnote):
            self.parts.append(text)
