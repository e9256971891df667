"""Finds the names that a Python file uses and never defines, and adds the imports that a small model forgets."""

import builtins
import re
import symtable
import sys
import warnings
from collections.abc import Mapping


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
    for name in sorted(undefined(text) - undefined(old.get(path, ""))):
        if line := _import_of(name, path, old, new):
            text = _with_line(text, line)
    return text


def _import_of(name: str, path: str, old: Mapping[str, str], new: Mapping[str, str]) -> str | None:
    for other, text in new.items():
        # Inside a folder, the right form of the import depends on how the package is run.
        is_module = re.fullmatch(r"\w+\.py", other) and "/" not in path
        if is_module and re.search(rf"^(?:(?:async )?def |class ){name}\b|^{name} =", text, re.MULTILINE):
            return f"from {other.removesuffix('.py')} import {name}"
    if source := re.search(rf"^from (\w[\w.]*) import (?:\w+, )*{name}\b", "\n".join(old.values()), re.MULTILINE):
        return f"from {source[1]} import {name}"
    return f"import {name}" if name in sys.stdlib_module_names and f"{name}." in new[path] else None


def _with_line(text: str, line: str) -> str:
    """Puts an import after the opening comments, docstring and one-line imports."""
    top = re.match(r'(?:#.*\n)*(?:\s*(?s:""".*?""")\n)?(?P<imports>(?:\n*(?:import|from) [^(\\\n]*\n)*)', text)
    assert top
    before, after = top[0] + ("\n" if top[0] and not top["imports"] else ""), text[top.end() :].lstrip("\n")
    gap = "\n\n" if after.startswith(("def ", "async def ", "class ", "@")) else "\n"
    return f"{before}{line}\n{gap}{after}"
