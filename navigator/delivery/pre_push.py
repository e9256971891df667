"""Runs the user's pre-push hook in the sandbox, since it may run code that a task wrote."""

import asyncio
import os
import re
import shlex
from pathlib import Path

from experts.errors import UserError
from experts.sandbox.shell import Shell, own_access
from experts.secrets import mask
from experts.text import clip, quoted, without_logins
from navigator.config.settings import Settings
from navigator.delivery.remotes import Remote
from navigator.workspace.git.repo import Repo

TIMEOUT = 600.0
# The lines of the hook that `git lfs install` writes. The push does that work itself.
_ONLY_LFS = re.compile(rb'(#.*\n|\n|command -v git-lfs .*exit 2; }\n|git lfs pre-push "\$@"\n?)*')


def run_hook(repo: Repo, settings: Settings, remote: Remote, name: str, tip: str) -> None:
    """In the user's checkout and with git's arguments, but without keys. Raises UserError to stop the push."""
    if hooks := _hooks(repo):
        arguments = shlex.join([remote.name, without_logins(remote.address)])
        steps = (f"{hook} {arguments} <<'END' || exit\n{remote.push_line(name, tip)}END\n" for hook in hooks)
        by_hand = f"To push with your own rights, run `git push {quoted(remote.name)} {quoted(name)}`."
        asyncio.run(_run(repo, settings, "export GIT_LFS_SKIP_PUSH=1\n" + "".join(steps), by_hand))


async def _run(repo: Repo, settings: Settings, script: str, by_hand: str) -> None:
    shell, folder = Shell(settings), _folder(repo)
    if folder.is_relative_to(repo.common_dir) or not folder.is_relative_to(repo.top):  # where no task can put a link
        for path in {folder, (folder / "pre-push").resolve()}:
            shell.lend(path)
    if settings.commands != "allow" and not await shell.sandboxed():
        raise UserError(f"The pre-push hook could run a task's code, and no sandbox works here. {by_hand}")
    ran = await shell.run(script, own_access(repo.top, repo.top), approved=True, timeout=TIMEOUT)
    if not ran.ok:
        outcome = f"did not end within {TIMEOUT:.0f} s" if ran.timed_out else "refused the push"
        raise UserError(
            f"The pre-push hook, run without your keys, {outcome}. {by_hand}\n{clip(mask(ran.output), 1500)}"
        )


def _folder(repo: Repo) -> Path:
    setting = repo.config.get("core.hookspath")
    return repo.top / Path(setting).expanduser() if setting else repo.common_dir / "hooks"


def _hooks(repo: Repo) -> list[str]:
    """As shell commands: those that git's config defines, and then the script."""
    found = []
    for hook in repo.configured_hooks:
        events = repo.git.line("config", "--get-all", f"{hook}.event").split("\n")
        command = repo.config.get(f"{hook}.command")
        if command and "pre-push" in events and repo.enabled(f"{hook}.enabled", True):
            found.append(shlex.join(["/bin/sh", "-c", f'{command} "$@"', "pre-push"]))
    script = _folder(repo) / "pre-push"
    if script.is_file() and os.access(script, os.X_OK) and not _ONLY_LFS.fullmatch(script.read_bytes()):
        found.append(shlex.quote(str(script)))
    return found
