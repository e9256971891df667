"""Task ids: making them, checking them, and finding one from a part of it."""

import os
import re
import time
from collections.abc import Iterable

from experts.errors import UserError
from experts.text import printable, some_of, suggest

# A file name has 255 bytes, and an id also starts longer names such as <ID>_plan_overview.md.
MAX_ID_BYTES = 200

_suffixes: set[str] = set()  # those that this process has used


def new_id(prefix: str = "ROO#TASK") -> str:
    """The random suffix works as a short id, and separates ids that are made in the same second."""
    while (suffix := os.urandom(3).hex().upper()) in _suffixes:
        pass
    _suffixes.add(suffix)
    return f"{prefix}_{time.strftime('%Y%m%d%H%M%S')}_{suffix}"


def short(task_id: str) -> str:
    """A generated id's random suffix, which commands accept in place of the id. Any other id is unchanged."""
    generated = re.fullmatch(r"ROO#[A-Z]+_\d{14}_([0-9A-F]{6,8})", task_id)
    return generated[1] if generated else task_id


def check_id(text: str) -> str | None:
    """Why this text cannot be a task's folder name, as a phrase such as "is empty". None if it can."""
    if not text.strip():
        return "is empty"
    if "/" in text or "\\" in text:
        return "contains a path separator"
    if not text.strip(". "):
        return "is only dots"
    if not text.isprintable() and (printable(text) != text or re.search(r"[\t\n\u2028\u2029]", text)):
        return "contains a control character"
    if text != text.strip():
        return "starts or ends with a space"
    if len(text.encode()) > MAX_ID_BYTES:
        return f"is longer than {MAX_ID_BYTES} bytes"
    return None


def match_id(part: str, ids: Iterable[str]) -> str:
    """The id that the user means: the exact one, else the only one that contains the part, in any case."""
    known = list(dict.fromkeys(ids))
    part = part.removeprefix("./")  # how printed commands write an id that starts with a dash
    if part in known:
        return part
    wanted = part.strip().casefold()
    if not wanted:
        raise UserError("The task id is empty. `rooroo status` lists the tasks.")
    found = [one for one in known if one.casefold() == wanted] or [one for one in known if wanted in one.casefold()]
    if len(found) == 1:
        return found[0]
    if not found:
        raise UserError(f"No task matches {part!r}.{suggest(part, known[-500:])} `rooroo status` lists the tasks.")
    raise UserError(f"{part!r} matches {len(found)} tasks: {some_of(found, 8)}. Give more of the id.")
