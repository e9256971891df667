"""What `rooroo init` writes: a starter config, with the project's check if it was seen to run."""

import json
import shutil
from pathlib import Path

from experts import secrets
from experts.errors import UserError
from experts.sandbox.shell import Shell
from navigator.config.layout import Layout, write_text
from navigator.config.loader import load_config
from navigator.config.trust import Trust, requested_settings
from navigator.maintenance.trial_run import find_check
from navigator.tasks.default_check import Choice
from navigator.workspace import own_checks
from navigator.workspace.worktree.environment import differences

_CONFIG = """\
# rooroo's settings for this project. Flags and ROOROO_* variables override them.

# The project's check: a task counts as done only when it passes. Without this line, each run looks for one.
{check}

# Paths that no task may change or add to. Leave tests out, so that tasks can add them.
# protect = [".github/**"]

# With no model here, rooroo uses a provider whose key is in the environment, or a running Ollama.
# model = "local"

# max_usd = 5
"""


async def write_starter(root: Path) -> list[str]:
    """Returns what to tell the user. An existing config is left alone."""
    layout = Layout(root)
    if layout.config.exists():
        layout.create()
        return [".rooroo/config.toml is already there, and is unchanged."]
    secrets.learn(root)
    command, said = await _check(root)
    layout.create()
    # JSON's escapes are TOML's too.
    line = f"verify = {json.dumps(command, ensure_ascii=False)}" if command else "# verify = ..."
    write_text(layout.config, _CONFIG.format(check=line))
    Trust(root).grant(requested_settings(load_config(root, {})))
    return ["Wrote .rooroo/config.toml.", said]


async def _check(root: Path) -> tuple[str | None, str]:
    """The command to write, and what to say of it."""
    if not shutil.which("git"):
        return None, "It has no check, since rooroo needs git to try one. Install git."
    parts, settings = own_checks.find(root), load_config(root, {}).settings
    try:
        choice = await find_check(root, settings, parts) if parts else Choice()
    except UserError as error:
        return None, f"It has no check, since none could be tried. {error}"
    if choice.command and choice.is_green:
        return choice.command, f"The check is `{choice.command}`, which passes."
    if choice.command and choice.has_passes:
        return choice.command, f"The check is `{choice.command}`. Some tests fail, so `batch` needs --allow-red."
    if choice.can_run and not choice.command:
        return None, "It has no check, since no tests were found."
    advice = await differences(Shell(settings), root, "copy", [])
    return None, f"It has no check, since no test passed. Set `verify` there.\n{choice.what_was_tried()}\n{advice}"
