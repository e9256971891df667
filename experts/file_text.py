"""Text files in their own encoding and line endings."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass

from experts.errors import Mistake

LINE_END = re.compile(r"\r\n|\n|\r")
_BOMS = {  # UTF-32 first: its mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class Text:
    content: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def in_own_endings(self, addition: str) -> str:
        endings = Counter(LINE_END.findall(self.content))
        return LINE_END.sub(endings.most_common(1)[0][0], addition) if endings else addition

    def encode(self, content: str) -> bytes:
        try:
            return self.bom + (content.removeprefix("\ufeff") if self.bom else content).encode(self.encoding)
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise Mistake(f"The file is in {self.encoding}, which cannot hold {character}. Use an escape.") from None


def decode(data: bytes) -> Text | None:
    """None for a binary file. Encoding the content again gives the same bytes."""
    bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
    for encoding in (_BOMS.get(bom, "utf-8"), "cp1252", "latin-1"):
        try:
            content = data[len(bom) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        return None if "\0" in content[:8000] else Text(content, encoding, bom)
    return None


def flatten(content: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(content: str) -> list[str]:
    """Lines as editors count them: str.splitlines also breaks at form feeds and the like."""
    return flatten(content).removesuffix("\n").split("\n") if content else []
