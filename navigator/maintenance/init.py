"""What `rooroo init` writes, with a check suggested from the project's own files."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from navigator.config.layout import Layout, write_text

_CHECKS = {
    "cargo test": ["Cargo.toml"],
    "go test ./...": ["go.mod"],
    "python3 -m pytest -q": ["pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py", "test*/*/test_*.py"],
    "npm test": ["package.json"],
}
_CONFIG = """\
# rooroo's settings for this project. Flags and ROOROO_* variables override them.

# The project's check: a task counts as done only when it passes.
# verify = "{check}"

# Paths that no task may change.
# protect = ["tests/**"]

# With no model here, rooroo uses a provider whose key is in the environment, or a running Ollama.
# model = "local"

# max_usd = 5
"""


def suggest_check(root: Path) -> str | None:
    for check, signs in _CHECKS.items():
        if found := [path for sign in signs for path in islice(root.glob(sign), 50)]:
            return "python3 -m unittest" if all(_suits_unittest(root, path) for path in found) else check
    return None


def _suits_unittest(root: Path, path: Path) -> bool:
    """Whether the standard library finds and runs this file's tests, so that nothing needs installing."""
    is_found = path.parent == root or path.with_name("__init__.py").exists()
    with suppress(OSError):
        text = path.read_bytes() if is_found and path.match("test_*.py") else b""
        return b"TestCase" in text and not re.search(rb"pytest|^(async )?def test", text, re.MULTILINE)
    return False


def write_starter(root: Path) -> list[str]:
    """Returns what to tell the user. An existing config is left alone."""
    layout, check = Layout(root), suggest_check(root)
    layout.create()
    if existed := layout.config.exists():
        lines = [".rooroo/config.toml is already there, and is unchanged."]
    else:
        write_text(layout.config, _CONFIG.format(check=check or "make test"))
        lines = ["Wrote .rooroo/config.toml."]
    if check:
        how = f'set verify = "{check}"' if existed else "uncomment the `verify` line"
        lines.append(f"This project's check looks like `{check}`. To use it, {how} there.")
    return lines
