"""What `rooroo init` writes, with a check suggested from the project's own files."""

from pathlib import Path

from navigator.store.layout import Layout, write_text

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
    found = (check for check, signs in _CHECKS.items() if any(next(root.glob(sign), None) for sign in signs))
    return next(found, None)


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
