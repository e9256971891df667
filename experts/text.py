"""Text as people save it, and as a terminal can safely show it."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

# What decode() names for bytes that it cannot place. They encode back unchanged, but may read as nonsense.
UNKNOWN_ENCODING = "latin-1"

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_COMMON_IN_WESTERN_TEXT = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœÄÅÇÉÖÜ‘’“”–—…€£°«»•\xa0"
_UNPRINTABLE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|\x9d)[^\x07\x1b\x9c\x9d\n]*(?:\x07|\x1b\\|\x9c)"  # titles, links and the clipboard
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
ROOM = 30_000  # bytes for the body of a result, which leaves space for a note within the 32 KB limit


def decode(data: bytes) -> tuple[str, str]:
    """The text without its byte-order mark, and a codec that gives the same bytes back. Never fails."""
    for codec in _likely_codecs(data):
        try:
            return data.decode(codec), codec
        except UnicodeDecodeError:
            continue
    codec = _legacy_codec(data)
    return data.decode(codec), codec


def read_text(path: Path) -> str:
    return decode(path.read_bytes())[0]


def doubtful_line(data: bytes) -> int:
    """The number of the first line that is not plain UTF-8 text."""
    good = re.split(r"[\0\udc80-\udcff]", data.decode("utf-8", "surrogateescape"), maxsplit=1)[0]
    return 1 + good.count("\n") + good.count("\r") - good.count("\r\n")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to add to an error if one of the choices is close to the word, else nothing."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:200], by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def printable(text: str) -> str:
    """The text without anything that could steer a terminal or reorder a line. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", text)


def _likely_codecs(data: bytes) -> list[str]:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return [f"{codec}-sig"]
    head = data[:4096]
    if b"\0" not in head:
        return ["utf-8"]
    return [*(codec for _, codec in _MARKS[1:] if _looks_like_text(head.decode(codec, "replace"))), "utf-8"]


def _looks_like_text(sample: str) -> bool:
    # In the wrong width or byte order, next to no character comes out as ASCII.
    return not re.search(r"[\x00-\x08]", sample) and 4 * len(re.findall(r"[\t-~]", sample)) > len(sample)


def _legacy_codec(data: bytes) -> str:
    """Only Western text, whose accents stand among ASCII letters, can be told from its bytes."""
    other_script = re.search(rb"[\x80-\xff]{4}|\0", data)
    damaged_utf8 = not data.decode("utf-8", "ignore").isascii()
    if other_script or damaged_utf8:
        return UNKNOWN_ENCODING
    windows, mac = data.decode("cp1252", "replace"), data.decode("mac-roman")
    return "mac-roman" if "\ufffd" in windows or _plausibility(mac) > _plausibility(windows) else "cp1252"


def _plausibility(text: str) -> int:
    first_accent = re.search(r"[^\0-\x7f]|\Z", text).start()  # type: ignore[union-attr]
    text = text[max(first_accent - 1, 0) : first_accent + 100_000]
    out_of_place = re.findall(r"[a-z][À-Þ]|\w[‘“]\w", text)
    return sum(map(text.count, _COMMON_IN_WESTERN_TEXT)) - len(out_of_place)


def _marked_codec(name: str) -> codecs.CodecInfo | None:
    """utf-16-be-sig and its kin. Python's own utf-16 would write a file back in this machine's byte order."""
    if not (match := re.fullmatch(r"(utf_(?:16|32)_[lb]e)_sig", name)):
        return None
    plain = codecs.lookup(match[1])

    def read(data: bytes, errors: str = "strict") -> tuple[str, int]:
        return plain.decode(data, errors)[0].removeprefix("\ufeff"), len(data)

    def write(text: str, errors: str = "strict") -> tuple[bytes, int]:
        return plain.encode("\ufeff" + text, errors)[0], len(text)

    return codecs.CodecInfo(write, read, name=name)  # type: ignore[arg-type]


codecs.register(_marked_codec)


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
