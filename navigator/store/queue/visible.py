"""What a reader sees of Markdown on GitHub. It is rendered and read back, so that only text on the page remains."""

import re
import unicodedata
from contextlib import suppress
from html.parser import HTMLParser

from markdown_it import MarkdownIt

FOLDED, FORMULA = "[A folded part is left out.]", "[A formula is left out.]"
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_NOT_SHOWN = {"audio", "math", "noscript", "object", "rp", "svg", "template", "video"}  # nor is their content
_DRAWN = {f"language-{name}" for name in ("geojson", "math", "mermaid", "stl", "topojson")}
_SHRINKING = ("sub", "sup")
_ENDS = {"code": "`", "em": "*", "strong": "**", "s": "~~", "p": "\n", "td": " ", "th": " "}
_STARTS = {"td": "| ", "th": "| ", "code": "`", "em": "*", "strong": "**", "s": "~~", "blockquote": "> "}
_STARTS |= {f"h{level}": "#" * level + " " for level in range(1, 7)}
_FOOTNOTE = re.compile(r"^[ \t]*\[\^[^\]\n]+\]:.*", re.DOTALL | re.MULTILINE)  # shown only if something refers to it
_DOLLAR_IN_CODE = "\0"  # it starts no formula. The parser lets no NUL through


def visible(markdown: str, unfold: bool = False) -> str:
    """Without comments, folded parts, formulas, images, attributes, spare table cells, and the addresses of links."""
    reader = _Reader(unfold)
    with suppress(AssertionError):  # a malformed declaration, which may hide the rest
        reader.feed(_PARSER.render(markdown))  # never closed, or an open comment or tag would count as text
    text = "".join(_without_formulas("".join(parts)) for parts in reader.paragraphs)
    return without_invisible(text.replace(_DOLLAR_IN_CODE, "$")).strip()


def has_gaps(text: str) -> bool:
    """Whether `visible` has left out something that a reader may have seen."""
    return FOLDED in text or FORMULA in text


def without_invisible(text: str) -> str:
    """Characters with no shape can spell out whole sentences for a model."""
    return text if text.isascii() else "".join(char for char in text if not _is_invisible(char))


def _is_invisible(char: str) -> bool:
    return unicodedata.category(char) in ("Cf", "Cn", "Co") or "VARIATION SELECTOR" in unicodedata.name(char, "")


def _without_formulas(paragraph: str) -> str:
    """TeX hides text with a command, such as \\phantom, or behind a %. A formula with neither shows every letter."""
    opening, closing = re.search(r"(?<!\w)\$\S", paragraph), re.match(r"(?s).*\$(?!\w)", paragraph)
    if not (opening and closing and re.search(r"[\\%]", paragraph[opening.start() : closing.end()])):
        return paragraph
    return paragraph[: opening.start()] + FORMULA + paragraph[closing.end() :]


class _Reader(HTMLParser):
    def __init__(self, unfold: bool) -> None:
        super().__init__()
        self._unfold = unfold
        self.paragraphs: list[list[str]] = [[]]
        self._hiding: list[str] = []  # the element that hides what is in it, and those inside that may keep it open
        self._lists: list[int | None] = []  # each open list's next number
        self._shrunk = 0
        self._in_block = self._in_code = self._in_footnote = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        self._in_footnote &= tag in ("pre", "code", "em", "strong", "s", "a", "br")  # its indented part reads as code
        if self._hiding:
            self._hiding += [tag] if tag in (*_NOT_SHOWN, "table", self._hiding[-1]) else []
        elif tag == "details" and not (self._unfold or "open" in given):
            self._add(f"{FOLDED}\n")
            self._hiding.append(tag)
        elif tag in _NOT_SHOWN or _DRAWN.intersection(given.values()) or (tag in _SHRINKING and self._shrunk >= 2):
            self._hiding.append(tag)
        elif tag in _SHRINKING:
            self._shrunk += 1
        elif tag in ("ol", "ul"):
            start = re.match(r"[0-9]{1,9}", given.get("start") or "")
            self._lists.append(None if tag == "ul" else int(start[0]) if start else 1)
        elif tag == "li":
            self.paragraphs.append([])
            self._add(self._next_bullet())
        elif tag == "pre":
            self._in_block = True
            self._add("```\n")
        elif not self._in_block:
            self._in_code |= tag == "code"
            self._add(_STARTS.get(tag, ""))

    handle_startendtag = handle_starttag  # a browser takes <details/> for <details>

    def handle_endtag(self, tag: str) -> None:
        if self._hiding:
            if tag == self._hiding[-1]:
                self._hiding.pop()
        elif tag in _SHRINKING:
            self._shrunk = max(0, self._shrunk - 1)
        elif tag in ("ol", "ul"):
            del self._lists[-1:]
        elif tag == "pre":
            self._in_block = False
            self._add("```\n")
        elif not self._in_block:
            self._in_code &= tag != "code"
            self._add(_ENDS.get(tag, ""))
            self.paragraphs += [[]] if tag == "p" else []

    def handle_data(self, data: str) -> None:
        shown = data if self._in_block else _FOOTNOTE.sub("", data)
        self._add(shown.replace("$", _DOLLAR_IN_CODE) if self._in_block or self._in_code else shown)
        self._in_footnote |= shown != data

    def _next_bullet(self) -> str:
        indent = "   " * len(self._lists[1:10])
        if not self._lists or (number := self._lists[-1]) is None:
            return f"{indent}- "
        self._lists[-1] = number + 1
        return f"{indent}{number}. "

    def _add(self, text: str) -> None:
        if not (self._hiding or self._in_footnote):
            self.paragraphs[-1].append(text)
