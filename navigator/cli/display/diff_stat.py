"""Counts a patch's changed lines, for `diff --stat`."""

from collections import Counter

from navigator.cli.display.output import count, one_line
from navigator.report.patches import line_counts


def stat_lines(patch: bytes) -> list[str]:
    """One line a file, and the totals. A file that several tasks of a plan changed gets their sum."""
    files = [(one_line(name, 4096), counts) for name, counts in line_counts(patch).items()]
    width = min(max((len(name) for name, _ in files), default=0), 60)
    lines = [f"{name:<{width}} | {'binary' if counts is None else _changes(counts)}" for name, counts in files]
    total = sum((counts for _, counts in files if counts), Counter[str]())
    return [*lines, f"{count(len(files), 'file')} changed, {_changes(total)}"]


def _changes(counts: Counter[str]) -> str:
    return f"+{counts['added']} -{counts['removed']}"
