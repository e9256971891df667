"""Finds the JSON objects in a queue's text, however they are laid out, and where each one lies."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

MAX_ENTRY_CHARACTERS = 1_000_000
MAX_ENTRIES = 100_000
MAX_DEPTH = 50
MAX_ERRORS = 20

# What people and tools leave between objects: commas, comments, code fences, the marks of files that were
# joined, and the backslash-n of an `echo` that did not expand it.
_BETWEEN = re.compile(r"(?:[\s,\ufeff\u200b\x1a]+|\\[rn]|(?:#|//|```)[^\r\n]*)*+")
_NEXT_OBJECT = re.compile(r"(?<=[\r\n])\{")
_TOO_DEEP = f"the entry is nested more than {MAX_DEPTH} levels deep. Flatten it."
_TOO_LONG = f"the entry is longer than {MAX_ENTRY_CHARACTERS:,} characters. Move its text to a file."


@dataclass(slots=True)
class Item:
    """An entry as it was written."""

    keys: dict[str, Any]
    line: int
    start: int = 0
    end: int = 0
    array: int | None = None  # where the array that holds it opens


@dataclass
class Scan:
    items: list[Item] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    closing: int | None = None  # where the final "]" is, if the text ends with an array


class BadEntry(Exception):
    """What is wrong with one entry, worded to follow "line N:"."""


def scan_json(text: str) -> Scan:
    scan = Scan()
    array: int | None = None
    at, counted, line = 0, 0, 1
    # The decoder sees only a window of the text, so that an oversized entry is refused without being built.
    window, base = text[: 3 * MAX_ENTRY_CHARACTERS], 0
    arrays = 0
    while len(scan.errors) < MAX_ERRORS:
        if max(len(scan.items), arrays) > MAX_ENTRIES:
            return Scan(errors=[f"has more than {MAX_ENTRIES:,} entries. Split it."])
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if at == len(text):
            if array is not None and not scan.errors:
                scan.errors.append(
                    f"line {1 + _breaks(text, 0, array)}: this [ is never closed. Add ] after the last entry."
                )
            break
        line, counted = line + _breaks(text, counted, at), at
        scan.closing = None
        if text[at] == "[" and array is None:
            array, at, arrays = at, at + 1, arrays + 1
        elif text[at] == "]" and array is not None:
            array, scan.closing, at = None, at, at + 1
        else:
            if at - base > MAX_ENTRY_CHARACTERS:
                window, base = text[at : at + 3 * MAX_ENTRY_CHARACTERS], at
            try:
                keys, end = _object_at(text, at, window, base)
            except BadEntry as problem:
                scan.errors.append(f"line {line}: {problem}")
                # Only a brace in the first column surely starts an entry. Any other may be inside the broken one.
                following = _NEXT_OBJECT.search(text, at + 1)
                at = following.start() if following else len(text)
            else:
                scan.items.append(Item(keys, line, at, end, array))
                at = end
    return scan


def _breaks(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end)


def _object_at(text: str, start: int, window: str, base: int) -> tuple[dict[str, Any], int]:
    if text[start] != "{":
        found = text[start : start + 40].splitlines()[0]
        if found.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            raise BadEntry("this is a merge conflict marker. Resolve the conflict.")
        raise BadEntry(f'expected an entry such as {{"goal": "..."}}, but found {found!r}.')
    try:
        keys, end = _DECODER.raw_decode(window, start - base)
    except json.JSONDecodeError as error:
        stopped = base + (len(window) if error.msg.startswith("Unterminated") else error.pos)
        if stopped - start > MAX_ENTRY_CHARACTERS:
            raise BadEntry(_TOO_LONG) from None
        raise BadEntry(_explain(json.JSONDecodeError(error.msg, text, base + error.pos), start)) from None
    except RecursionError:
        raise BadEntry(_TOO_DEEP) from None
    except ValueError:
        raise BadEntry("a number is too long. Put it in quotes.") from None
    end += base
    if end - start > MAX_ENTRY_CHARACTERS:
        raise BadEntry(_TOO_LONG)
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
    return f"not valid JSON {place}: {error.msg[0].lower()}{error.msg[1:]}. Mend the entry or delete it."


def _too_deep(keys: dict[str, Any]) -> bool:
    level: list[Any] = [keys]
    for _ in range(MAX_DEPTH):
        inner = (value for holder in level for value in (holder.values() if isinstance(holder, dict) else holder))
        level = [value for value in inner if isinstance(value, dict | list)]
    return bool(level)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python would keep the last of two values and say nothing."""
    keys = dict(pairs)
    if len(keys) < len(pairs):
        keys = {}
        for key, value in pairs:
            if keys.get(key) in (None, ""):
                keys[key] = value
            elif value is not None and value != keys[key]:
                raise BadEntry(f"the key {key[:60]!r} appears twice with different values. Keep one.")
    return keys


def _number(text: str) -> float | str:
    """As an id, 1.10 is not 1.1, so a number that a float would respell stays text."""
    return float(text) if repr(float(text)) == text else text


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_number, parse_constant=str)
