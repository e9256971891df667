"""For `doctor`: runs setup, the check, the pre-commit hook and signing in a temporary worktree."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from experts.folders import user_folder
from experts.sandbox.copies import remove_if_empty
from experts.sandbox.policy import download_cache
from experts.sandbox.shell import Shell, own_access
from experts.text import clip, some_of
from navigator.config.settings import Settings
from navigator.engine import preflight
from navigator.engine.setup import Setup, failure
from navigator.maintenance.finding import Finding
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import HookRefused
from navigator.workspace.worktree.environment import differences
from navigator.workspace.worktree.isolation import Worktrees


async def rehearse(root: Path, repo: Repo, settings: Settings) -> AsyncIterator[Finding]:
    shell = Shell(settings)
    set_up = Setup(shell, settings.setup, root).first if settings.setup else None
    worktrees = Worktrees(repo, shell, set_up, lambda notice: None)
    with _leaving_no_folders(root, repo):
        try:
            async with worktrees.checkout() as tip:
                yield Finding("worktree", "ok", await _describe_view(shell, tip.folder, root))
                if settings.verify:
                    yield await _try_check(settings, shell, tip.folder, root, await repo.uncommitted())
            try:
                await worktrees.try_pre_commit()
            except HookRefused as refusal:
                yield Finding("hooks", "problem" if refusal.obstacle else "warning", preflight.hook_failure(refusal))
            if problem := await worktrees.signing_problem():
                yield Finding("signing", "problem", problem)
        finally:
            await worktrees.close()


async def _describe_view(shell: Shell, folder: Path, root: Path) -> str:
    view = await shell.view(own_access(folder, root))
    assert view
    lent = shell.untracked(view.checkout).to_lend
    where = "at its own path" if view.moved else "at your checkout's path"
    how = "overlays" if view.can.overlays else "copies"
    return f"Commands see it {where}" + (f", with {how} of {some_of(lent)}." if lent else ".")


async def _try_check(settings: Settings, shell: Shell, folder: Path, root: Path, uncommitted: list[str]) -> Finding:
    command, access = settings.verify or "", own_access(folder, root)
    if problem := await shell.unsound(command, access):
        return Finding("check", "problem", problem)
    ran = await shell.run(command, access, approved=True)
    if ran.ok:
        return Finding("check", "ok", f"`{command}` passes in a new worktree.")
    text = f"`{command}` {failure(ran)} in a new worktree, so `batch` would need --allow-red.\n{clip(ran.output, 1000)}"
    # A red check does not stop `rooroo run`, which may be meant to fix it.
    status: Literal["problem", "warning"] = "problem" if ran.obstacle else "warning"
    return Finding("check", status, text.strip(), await differences(shell, root, "worktree", uncommitted))


@contextmanager
def _leaving_no_folders(root: Path, repo: Repo) -> Iterator[None]:
    """Remove the folders that the rehearsal creates. Those that all projects share go only if they are empty."""
    cache = user_folder("cache")
    ours = [path for path in (repo.common_dir / "rooroo", download_cache(root)) if not os.path.lexists(path)]
    shared = [path for path in (cache / "sandbox", cache / "worktrees", cache, cache.parent) if not path.exists()]
    try:
        yield
    finally:
        for folder in ours:
            shutil.rmtree(folder, ignore_errors=True)
        for folder in shared:
            remove_if_empty(folder)
