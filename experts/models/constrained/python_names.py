"""Finds the names that a Python file uses and never defines, and adds the imports that a small model forgets."""

import ast
import builtins
import importlib
import re
import symtable
import warnings
from collections.abc import Mapping

# Not the whole standard library: an undefined `queue` or `code` is more often a mistaken variable.
_MODULES = """argparse collections copy csv datetime functools itertools json logging math os pathlib random re shutil
    statistics string subprocess sys tempfile textwrap time"""


def undefined(text: str) -> set[str]:
    """Empty where that cannot be known: the text does not parse, or it imports `*`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [symtable.symtable(text, "draft", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = [symbol for table in tables for symbol in table.get_symbols() if symbol.is_global()]
    used = {symbol.get_name() for symbol in symbols if symbol.is_referenced()}
    defined = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    return set() if "import *" in text else {name for name in used - defined - {*dir(builtins)} if name[:2] != "__"}


def with_imports(path: str, old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """The file's new text, with an import for each newly undefined name whose source is plain."""
    text = new[path]
    for name in sorted(undefined(text) - undefined(old.get(path, ""))) if path.endswith(".py") else []:
        if line := _import_of(name, path, old, new):
            text = _with_line(text, line)
    return text


def _import_of(name: str, path: str, old: Mapping[str, str], new: Mapping[str, str]) -> str | None:
    for other, text in new.items():
        # Inside a folder, the right form of the import depends on how the package is run.
        is_module = re.fullmatch(r"\w+\.py", other) and "/" not in path
        is_cycle = re.search(rf"^(?:from|import) {re.escape(path.removesuffix('.py'))}\b", text, re.MULTILINE)
        if (
            is_module
            and not is_cycle
            and re.search(rf"^(?:(?:async )?def |class ){name}\b|^{name} =", text, re.MULTILINE)
        ):
            return f"from {other.removesuffix('.py')} import {name}"
    if source := re.search(rf"^from (\w[\w.]*) import (?:\w+, )*{name}\b", "\n".join(old.values()), re.MULTILINE):
        return f"from {source[1]} import {name}"
    used = re.findall(rf"\b{name}\.(\w+)", new[path]) if name in _MODULES.split() else []
    return f"import {name}" if used and all(hasattr(importlib.import_module(name), part) for part in used) else None


def _with_line(text: str, line: str) -> str:
    """Puts an import after the opening comments, docstring and imports."""
    lines, is_after_an_import = text.split("\n"), False
    place = next((number for number, old in enumerate(lines) if not old.startswith("#")), 0)
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
    for number, statement in enumerate(module.body):
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        if not is_import and (number or ast.get_docstring(module) is None):
            break
        place, is_after_an_import = statement.end_lineno or 0, is_import
    rest = "\n".join(lines[place:]).lstrip("\n")
    gap = ["", ""] if rest.startswith(("def ", "async def ", "class ", "@")) else [""]
    return "\n".join([*lines[:place], *([""] if place and not is_after_an_import else []), line, *gap, rest])
