"""What `rooroo init` writes, with a check suggested from the project's own files."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from navigator.config.layout import Layout, write_text

_PYTHON_TESTS = ("pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py", "test*/*/test_*.py", "test*/*_test.py")
_PYTHON_RUNNERS = {
    "uv.lock": "uv run python",
    "poetry.lock": "poetry run python",
    ".venv/bin/python": ".venv/bin/python",
    "venv/bin/python": "venv/bin/python",
}
_OTHER_RUNNERS = {
    "pnpm-lock.yaml": "pnpm test",
    "yarn.lock": "yarn test",
    "package.json": "npm test",
    "CMakeLists.txt": "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure",
}
_CONFIG = """\
# rooroo's settings for this project. Flags and ROOROO_* variables override them.

# The project's check: a task counts as done only when it passes.
# verify = "{check}"

# Paths that no task may change or add to. Leave tests out, so that tasks can add them.
# protect = [".github/**"]

# With no model here, rooroo uses a provider whose key is in the environment, or a running Ollama.
# model = "local"

# max_usd = 5
"""


def suggest_check(root: Path) -> str | None:
    if (root / "Cargo.toml").exists():
        return "cargo test"
    if (root / "go.mod").exists():
        return "go test ./..."
    if python := _python_check(root):
        return python
    for sign, check in _OTHER_RUNNERS.items():
        if (root / sign).exists():
            return check
    with suppress(OSError):
        if target := re.search(r"^(test|check) *:", (root / "Makefile").read_text(errors="replace"), re.MULTILINE):
            return f"make {target[1]}"
    return None


def _python_check(root: Path) -> str | None:
    tests = [path for sign in _PYTHON_TESTS for path in islice(root.glob(sign), 50)]
    python = next((runner for sign, runner in _PYTHON_RUNNERS.items() if (root / sign).exists()), None)
    if not python and (root / ".tox").is_dir():
        return "tox"
    if not tests and not (root / "uv.lock").exists() and not (root / "poetry.lock").exists():
        return "tox" if (root / "tox.ini").exists() else None
    module = "unittest" if tests and all(_suits_unittest(root, path) for path in tests) else "pytest -q"
    if python and " run " in python and module != "unittest":
        return python.removesuffix("python") + module
    return f"{python or 'python3'} -m {module}"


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
