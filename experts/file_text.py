"""Reads and writes a project's source files, keeping their encoding and line endings.

Unlike `experts.text`, this never settles for the likeliest text: an edit must give every other byte back as it was.
"""

import re
from collections import Counter
from dataclasses import dataclass

from experts.errors import Mistake
from experts.text import BOMS, bom_of, is_utf8

LINE_END = re.compile(r"\r\n|\n|\r")
_BYTE_WIDE = ("utf-8", "cp1252")  # surrogateescape cannot write single bytes back into UTF-16 or UTF-32


@dataclass(frozen=True)
class Text:
    content: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def in_own_endings(self, addition: str) -> str:
        endings = Counter(LINE_END.findall(self.content))
        return LINE_END.sub(endings.most_common(1)[0][0], addition) if endings else addition

    def encode(self, content: str) -> bytes:
        if self.bom:
            content = content.removeprefix("\ufeff")
        try:
            return self.bom + content.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise Mistake(f"The file is in {self.encoding}, which cannot hold {character}. Use an escape.") from None


def decode(data: bytes) -> Text | None:
    """None for a binary file. A stray byte becomes a lone surrogate, so encoding gives the same bytes back."""
    bom = bom_of(data)
    encoding = BOMS.get(bom) or ("utf-8" if is_utf8(data) else "cp1252")
    try:
        content = data.removeprefix(bom).decode(encoding, "surrogateescape" if encoding in _BYTE_WIDE else "strict")
    except UnicodeDecodeError:
        return None
    return None if "\0" in content[:8000] else Text(content, encoding, bom)


def flatten(content: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(content: str) -> list[str]:
    """Lines as editors count them: str.splitlines also breaks at form feeds and the like."""
    return flatten(content).removesuffix("\n").split("\n") if content else []
