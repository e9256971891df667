"""Finds the JSON objects in a queue's text, however they are laid out."""

import json
import re
import sys
from dataclasses import dataclass, field
from typing import Any

MAX_ENTRY_CHARACTERS = 1_000_000
MAX_ENTRIES = 100_000
MAX_DEPTH = 50
MAX_ERRORS = 20

# Skipped between objects: commas, byte-order and end-of-file marks left by joining files, the backslash-n of an
# `echo` that did not expand it, and code fences.
_BETWEEN = re.compile(r"(?:[\s,\ufeff\u200b\x1a]+|\\[rn]|```[^\r\n]*)*+")
_COMMENT = re.compile(r"(?:#|//)[^\r\n]*")
_NEXT_OBJECT = re.compile(r"(?<=[\r\n])\{")
_TOO_DEEP = f"the entry is nested more than {MAX_DEPTH} levels deep. Flatten it."


@dataclass(slots=True)
class Item:
    """An entry as it was written."""

    keys: dict[str, Any]
    line: int
    text: str


@dataclass
class Scan:
    items: list[Item] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    comments: list[tuple[int, str]] = field(default_factory=list)  # with their line numbers


class BadEntry(Exception):
    """What is wrong with one entry, worded to follow "line N:"."""


def scan_json(text: str) -> Scan:
    scan = Scan()
    array_line = 0  # where the array that is being read opened
    at, counted, line, arrays = 0, 0, 1, 0
    while len(scan.errors) < MAX_ERRORS:
        if max(len(scan.items), arrays) > MAX_ENTRIES:
            return Scan(errors=[f"has more than {MAX_ENTRIES:,} entries. Split it."])
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if at == len(text):
            break
        line += text.count("\n", counted, at) + text.count("\r", counted, at) - text.count("\r\n", counted, at)
        counted = at
        if comment := _COMMENT.match(text, at):
            scan.comments.append((line, comment[0]))
            at = comment.end()
        elif text[at] == "[" and not array_line:
            array_line, at, arrays = line, at + 1, arrays + 1
        elif text[at] == "]" and array_line:
            array_line, at = 0, at + 1
        else:
            try:
                keys, end = _object_at(text, at)
                scan.items.append(Item(keys, line, text[at:end]))
                at = end
            except BadEntry as problem:
                scan.errors.append(f"line {line}: {problem}")
                # Continue at a brace in the first column. Any other brace may be inside the broken entry.
                following = _NEXT_OBJECT.search(text, at + 1)
                at = following.start() if following else len(text)
    if array_line and not scan.errors:
        scan.errors.append(f"line {array_line}: this [ is never closed. Add ] after the last entry.")
    return scan


def _object_at(text: str, start: int) -> tuple[dict[str, Any], int]:
    if text[start] != "{":
        found = text[start : start + 40].splitlines()[0]
        if found.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            raise BadEntry("this is a merge conflict marker. Resolve the conflict.")
        raise BadEntry(f'expected an entry such as {{"goal": "..."}}, but found {found!r}.')
    try:
        keys, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise BadEntry(_explain(error, start)) from None
    except RecursionError:
        raise BadEntry(_TOO_DEEP) from None
    except ValueError:
        raise BadEntry("a number is too long. Put it in quotes.") from None
    if text.count("{", start, end) + text.count("[", start, end) > MAX_DEPTH and _too_deep(keys):
        raise BadEntry(_TOO_DEEP)
    if text.find("\\u", start, end) >= 0 and re.search(r"[\ud800-\udfff]", json.dumps(keys, ensure_ascii=False)):
        raise BadEntry("the entry holds a broken character (half of a \\uD800 pair). Retype it.")
    return keys, end


def _explain(error: json.JSONDecodeError, start: int) -> str:
    text, at = error.doc, error.pos
    here = text[at : at + 1]
    place = f"at line {error.lineno}, column {error.colno}" if "\n" in text[start:at] else f"at column {error.colno}"
    in_text = error.msg.startswith("Invalid control")
    if not here or error.msg.startswith("Unterminated") or _NEXT_OBJECT.match(text, at):
        return "the entry is cut short. Complete it or delete it."
    if in_text and here in "\r\n":
        return f"a text is still open {place}. Close its quotes, or write a line break as \\n."
    if in_text:
        return f"a text holds a raw control character {place}. Write it as {json.dumps(here)[1:-1]}."
    if "escape" in error.msg:
        return f"a lone backslash {place}. Double it, or use / in a path."
    if here in "'‘’“”":
        return f'JSON needs plain double quotes ("), not {here} {place}.'
    if "trailing comma" in error.msg or (here in "}]" and text[start:at].rstrip().endswith(",")):
        return f"a comma with nothing after it {place}. Delete it."
    return f"not valid JSON {place}: {error.msg[0].lower()}{error.msg[1:]}. Fix the entry or delete it."


def _too_deep(keys: dict[str, Any]) -> bool:
    level: list[Any] = [keys]
    for _ in range(MAX_DEPTH):
        inner = (value for holder in level for value in (holder.values() if isinstance(holder, dict) else holder))
        level = [value for value in inner if isinstance(value, dict | list)]
    return bool(level)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a key that has two different values. By default, json silently keeps the last."""
    keys: dict[str, Any] = {}
    for key, value in pairs:
        if keys.get(key) in (None, ""):
            keys[sys.intern(key)] = value  # or each entry of a long queue holds its own copy of the key
        elif value is not None and value != keys[key]:
            raise BadEntry(f"the key {key[:60]!r} appears twice with different values. Keep one.")
    return keys


def _number(text: str) -> float | str:
    """Keep a number as text if a float would change its spelling: the id 1.10 is not the id 1.1."""
    return float(text) if repr(float(text)) == text else text


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_number, parse_constant=str)
