"""Decodes the text files that people write, and makes text safe to show."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

UNKNOWN_ENCODING = "unknown"
_CODECS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # UTF-16 and UTF-32 need a byte order mark
_UNPRINTABLE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|\x9d)[^\x07\x1b\x9c\x9d\n]*(?:\x07|\x1b\\|\x9c)"  # titles, links and the clipboard
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
ROOM = 30_000  # bytes for the body of a result, which leaves space for a note within the 32 KB limit


def decode(data: bytes) -> tuple[str, str]:
    """The text and its codec, which is UNKNOWN_ENCODING if some bytes had to be replaced."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_CODECS, threshold=math.inf, preemptive_behaviour=False)
    # The library's own first choice is now and then a misreading of valid UTF-8.
    best = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    return (data.decode(errors="replace"), UNKNOWN_ENCODING) if best is None else (str(best), best.encoding)


def read_text(path: Path) -> str:
    return decode(path.read_bytes())[0]


def doubtful_line(data: bytes) -> int:
    """The number of the first line that is not plain UTF-8 text."""
    good = re.split(r"[\0\udc80-\udcff]", data.decode("utf-8", "surrogateescape"), maxsplit=1)[0]
    return 1 + good.count("\n") + good.count("\r") - good.count("\r\n")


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


def as_sections(texts: Mapping[str, str | None]) -> str:
    """Markdown with a heading for each text that is not empty."""
    return "\n\n".join(f"## {heading}\n\n{text.strip()}" for heading, text in texts.items() if text)


def without_logins(text: str) -> str:
    """Without the user and password of any URL in it."""
    return re.sub(r"://[^/\s]*@", "://", text)
