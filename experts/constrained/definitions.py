"""Lists what a Python module defines, and where."""

import ast
import warnings
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_MODULE = 200_000  # characters; parsing holds up the other jobs


class Definition(NamedTuple):
    """A function, a method, a constant, or a class up to its first method. Lines count from 0."""

    name: str  # a method's has its class in front
    lines: range
    docstring: range  # empty if it has none
    body: int  # the first line after its header


def definitions_in(source: str) -> list[Definition]:
    """Empty if it does not parse."""
    if len(source) > LONGEST_MODULE:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_defined_in(ast.parse(source).body, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _defined_in(body: list[ast.stmt], prefix: str) -> Iterator[Definition]:
    for node in body:
        lines = _lines_of(node)
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                members = list(_defined_in(node.body, f"{prefix}{node.name}.")) if type(node) is ast.ClassDef else []
                first = _lines_of(node.body[0])
                has_docstring = ast.get_docstring(node) is not None and first.start >= node.lineno
                own = range(lines.start, members[0].lines.start) if members else lines
                yield Definition(prefix + node.name, own, first if has_docstring else range(0), first.start)
                yield from members
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if not prefix:
                yield Definition(name, lines, range(0), lines.start)
            case ast.If():
                yield from _defined_in(node.body + node.orelse, prefix)
            case ast.Try():
                handled = [statement for handler in node.handlers for statement in handler.body]
                yield from _defined_in(node.body + handled + node.orelse, prefix)


def _lines_of(node: ast.stmt) -> range:
    first = [*getattr(node, "decorator_list", []), node][0]
    return range(first.lineno - 1, node.end_lineno or node.lineno)
