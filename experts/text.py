"""Decodes the text files that people write, and makes text safe to show."""

import codecs
import math
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

# The codec reported for bytes in no known encoding. It keeps every byte, but the text may be garbled.
UNKNOWN_ENCODING = "latin-1"

BOMS = {  # UTF-32 comes first, because its little-endian mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_COMMON_IN_WESTERN_TEXT = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœÄÅÇÉÖÜ‘’“”–—…€£°«»•\xa0"
_UNPRINTABLE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|\x9d)[^\x07\x1b\x9c\x9d\n]*(?:\x07|\x1b\\|\x9c)"  # titles, links and the clipboard
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
ROOM = 30_000  # bytes for the body of a result, which leaves space for a note within the 32 KB limit


def bom_of(data: bytes) -> bytes:
    return next((bom for bom in BOMS if data.startswith(bom)), b"")


def is_utf8(data: bytes) -> bool:
    """Whether this is UTF-8, allowing one stray byte or cut-off character for each valid character outside ASCII."""
    valid = data.decode("utf-8", "ignore")
    stray = len(data.decode("utf-8", "replace")) - len(valid)
    return not stray or stray <= len(valid) - len(valid.encode("ascii", "ignore"))


def codec_of(data: bytes) -> str:
    """The likeliest codec for the bytes after the byte-order mark. A damaged file may not decode with it."""
    if bom := bom_of(data):
        return BOMS[bom]
    if b"\0" in data[:4096]:
        from charset_normalizer import from_bytes

        wide = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
        # The library's own threshold rejects short text in mixed scripts, so _looks_like_text decides.
        for found in from_bytes(data, cp_isolation=wide, threshold=math.inf, preemptive_behaviour=False):
            if _looks_like_text(str(found)[:2048]):
                return codecs.lookup(found.encoding).name
    return "utf-8" if is_utf8(data) else _western_codec(data)


def decode(data: bytes) -> tuple[str, str]:
    """The text and its codec, which is UNKNOWN_ENCODING if some of the text may be wrong. Never fails.

    For any other codec, `bom_of(data) + text.encode(codec)` gives the same bytes back.
    """
    codec, body = codec_of(data), data.removeprefix(bom_of(data))
    try:
        return body.decode(codec), codec
    except UnicodeDecodeError:
        return body.decode(codec, "replace"), UNKNOWN_ENCODING


def read_text(path: Path) -> str:
    return decode(path.read_bytes())[0]


def doubtful_line(data: bytes) -> int:
    """The number of the first line that is not plain UTF-8 text."""
    good = re.split(r"[\0\udc80-\udcff]", data.decode("utf-8", "surrogateescape"), maxsplit=1)[0]
    return 1 + good.count("\n") + good.count("\r") - good.count("\r\n")


def _looks_like_text(sample: str) -> bool:
    """In the wrong width or byte order, almost no character comes out as ASCII."""
    return not re.search(r"[\x00-\x08]", sample) and 4 * len(re.findall(r"[\t-~]", sample)) > len(sample)


def _western_codec(data: bytes) -> str:
    """Windows-1252 or Mac Roman. charset-normalizer cannot choose: it reads Mac Roman's "café" as "cafŽ"."""
    other_script = re.search(rb"[\x80-\xff]{4}|\0", data)
    partly_utf8 = not data.decode("utf-8", "ignore").isascii()
    if other_script or partly_utf8:
        return UNKNOWN_ENCODING
    windows, mac = data.decode("cp1252", "replace"), data.decode("mac-roman")
    return "mac-roman" if "\ufffd" in windows or _plausibility(mac) > _plausibility(windows) else "cp1252"


def _plausibility(text: str) -> int:
    out_of_place = re.findall(r"[a-z][À-Þ]|\w[‘“]\w", text)
    return sum(map(text.count, _COMMON_IN_WESTERN_TEXT)) - len(out_of_place)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A "Did you mean" sentence to add to an error. Empty if no choice is close to the word."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:200], by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def quoted(name: str) -> str:
    """A task id or a path as an argument in a printed command. With ./ in front, a leading dash is not a flag."""
    if name.startswith("-"):
        name = f"./{name}"
    return name if re.fullmatch(r"[\w.][\w#./-]*", name) else shlex.quote(name)  # a # inside a word needs no quotes


def printable(text: str) -> str:
    """The text without anything that could control a terminal or reorder a line. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", text)


def clip(text: str, limit: int = 32_000) -> str:
    """At most `limit` bytes of valid UTF-8: the start and the end of the text."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    gap = "\n[... {} bytes left out ...]\n"
    half = (limit - len(gap.format(len(data)))) // 2
    if half <= 0:
        return data[:limit].decode(errors="ignore")
    return data[:half].decode(errors="ignore") + gap.format(len(data) - 2 * half) + data[-half:].decode(errors="ignore")


def some_of(names: Iterable[str], most: int = 10) -> str:
    """The names for a message, as in "a, b and 3 more"."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
