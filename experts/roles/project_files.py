"""Reads a project's role, rule and server files, which a cloned repository may have linked anywhere."""

import re
from pathlib import Path

from experts.errors import UserError
from experts.secrets import is_secret_file
from experts.text import decode

MAX_BYTES = 4 << 20


def is_safe(root: Path, path: Path) -> bool:
    """Whether the path, with its links followed, is in the workspace and is neither git's nor a file of secrets."""
    try:
        parts = path.resolve().relative_to(root.resolve()).parts
    except (ValueError, OSError, RuntimeError):  # outside, or a loop of links
        return False
    return not any(part.lower() == ".git" or is_secret_file(part) for part in parts)


def read(root: Path, path: Path) -> str:
    """The file's text, with plain newlines."""
    place = path.relative_to(root)
    if not is_safe(root, path):
        raise UserError(f"{place} links to a secret or out of the workspace. Put a copy there instead.")
    try:
        if not path.is_file():
            raise UserError(f"{place} is not a file. Replace it with one.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {place}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{place} is larger than {MAX_BYTES >> 20} MB. Shorten it.")
    return re.sub(r"\r\r?\n|\r", "\n", decode(data)[0])
