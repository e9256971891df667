"""Looks at a file for the constrained mode, with no more rights than the role's tools have."""

from experts.errors import Mistake
from experts.file_text import decode, flatten
from experts.models.protocol import FileFacts
from experts.permissions.path_guard import PathGuard
from experts.secrets import mask
from experts.tools.reading import load

SHORT_FILE = 800  # bytes


def facts_of(guard: PathGuard, name: str) -> FileFacts | None:
    try:
        path = guard.readable(name)
        if not path.is_file():
            return None
        size = path.stat().st_size
        short_text = _as_the_model_sees_it(load(path, name)) if size <= SHORT_FILE else None
    except (Mistake, OSError):
        return None
    try:
        guard.writable(name)
    except (Mistake, OSError):
        return FileFacts(size, is_writable=False, short_text=short_text)
    return FileFacts(size, is_writable=True, short_text=short_text)


def _as_the_model_sees_it(data: bytes) -> str | None:
    """None if that differs from the file: it is binary, or has a secret, a stray byte or mixed line endings."""
    text = decode(data)
    if text is None:
        return None
    seen = mask(flatten(text.content)).encode(errors="replace").decode()
    return seen if text.in_own_endings(seen) == text.content else None
