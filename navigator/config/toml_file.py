"""Reads a config file, and says on which line each value or error is."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experts.errors import UserError
from experts.text import UNKNOWN_ENCODING, decode, doubtful_line, printable

MAX_CONFIG_BYTES = 1_000_000
MAX_KEY_PARTS = 32  # tomllib's time and memory grow with the square of a dotted key's length
_KEY_PART = r"""\s*+(?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')\s*+"""
_LONG_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_KEY_PARTS}}}")
_KEY_OR_TABLE = re.compile(r"""\s*+(?P<table>\[*+)\s*+["']?(?P<key>[\w -]*\w)["']?\s*+[=.\]]""")


def read_toml(path: Path, name: str) -> Iterator[tuple[str, Any, str]]:
    """Each top-level key, with its value and its place. A missing file has none."""
    lines = _lines(path, name)
    for number, line in enumerate(lines, 1):
        if _LONG_KEY.search(line):
            raise error_at(f"{name} line {number}", f"a key has more than {MAX_KEY_PARTS} dotted parts. Shorten it.")
    table = _parse(lines, name)
    places: dict[str, str] = {}
    in_table = False
    for number, line in enumerate(lines, 1):
        found = _KEY_OR_TABLE.match(line)
        if found and (found["table"] or not in_table):
            places.setdefault(found["key"], f"{name} line {number}")
            in_table = bool(found["table"])
    return ((key, value, places.get(key, name)) for key, value in table.items())


def error_at(source: str, problem: str) -> UserError:
    return UserError(" ".join(printable(f"{source}: {problem}").splitlines()))


def _lines(path: Path, name: str) -> list[str]:
    try:
        if not path.exists():
            return []
        if not path.is_file() or path.stat().st_size > MAX_CONFIG_BYTES:
            raise error_at(name, f"not a file of at most {MAX_CONFIG_BYTES // 1_000_000} MB. Move it away.")
        data = path.read_bytes()
    except OSError as error:
        if isinstance(error, PermissionError) and not os.access(path.parent, os.X_OK):
            return []  # a home that belongs to someone else, as is common in containers
        raise error_at(name, f"cannot be read: {error.strerror}.") from None
    text, codec = decode(data)
    if codec == UNKNOWN_ENCODING:
        raise error_at(f"{name} line {doubtful_line(data)}", "not text in a known encoding. Save it as UTF-8.")
    return re.split(r"\r{0,3}\n|\r", text.rstrip("\x1a"))


def _parse(lines: list[str], name: str) -> dict[str, Any]:
    try:
        return _load("\n".join(lines) + "\n")
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
    except (RecursionError, ValueError):
        raise error_at(name, "a value is nested too deeply or is too long a number. Simplify it.") from None
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len("\n".join(lines).rstrip().split("\n"))
    raise error_at(f"{name} line {number}", f"not valid TOML ({problem}). {_advice(lines[number - 1], problem)}")


def _load(text: str) -> dict[str, Any]:
    """Decimals stay text, so that `max_tokens = 60.000` is refused and not read as 60. A provider gets numbers."""
    values = tomllib.loads(text, parse_float=str)
    for key in values:
        if re.fullmatch(r"model[-_ ]?options", key, re.IGNORECASE):
            values[key] = tomllib.loads(text)[key]
    return values


def _advice(line: str, problem: str) -> str:
    if "overwrite" in problem or "twice" in problem:
        return "It is set twice: keep one."
    if re.search("[“”‘’]", line):
        return 'Use plain quotes (").'
    if "\xa0" in line or line.startswith("```"):
        return "Remove the no-break spaces and ``` lines that come with pasted text."
    if "\\" in line:
        return "Put text that has backslashes in single quotes."
    return 'Write it as key = "text", key = "60k", key = 5 or key = true.'
