"""Warns an expert when its edit gives a Python file a syntax error."""

import ast
import warnings

from experts.secrets import mask

LARGEST = 200_000  # characters; parsing holds up the other jobs


def syntax_note(name: str, before: str, after: str) -> str:
    """Silent if the file did not parse before: it may be written for a newer Python than this one."""
    if not name.endswith(".py") or len(after) > LARGEST or not (error := _error(after)) or _error(before):
        return ""
    return f"\nIt does not parse now. Line {error.lineno}: {error.msg}: {mask(error.text or '').strip()[:200]}"


def _error(source: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        pass
    return None
