"""For `doctor` and `init`: runs setup, the check, the pre-commit hook and signing in a temporary copy."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Literal

from experts.folders import user_folder
from experts.sandbox.caches import download_cache
from experts.sandbox.copies import remove_if_empty
from experts.sandbox.shell import CommandResult, Shell, own_access
from experts.text import clip, some_of
from navigator.config.settings import Settings
from navigator.engine import preflight
from navigator.engine.setup import Setup
from navigator.maintenance.finding import Finding
from navigator.tasks import default_check
from navigator.tasks.check_results import failure
from navigator.workspace import own_checks
from navigator.workspace.folder.store import home_of
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import CannotLand, HookRefused, Isolation, IsolationKind
from navigator.workspace.isolations import Isolations
from navigator.workspace.worktree.environment import differences


async def try_in_a_copy(root: Path, repo: Repo | None, settings: Settings) -> AsyncIterator[Finding]:
    shell = Shell(settings)
    kind: IsolationKind = "worktree" if repo and settings.isolation in (None, "worktree") else "copy"
    async with _temporary(root, repo, settings, shell, kind) as folders:
        async with folders.checkout() as tip:
            yield Finding("worktree", "ok", await _describe_view(shell, tip.folder, root))
            if settings.verify:
                yield await _try_check(settings, shell, tip.folder, root, kind, await folders.unseen())
        if not default_check.is_given(settings):
            choice = await _choose(root, settings, shell, folders, own_checks.find(root))
            yield await _describe_choice(choice, shell, root, kind, await folders.unseen())
        try:
            await folders.try_committing()
        except HookRefused as refusal:
            yield Finding("hooks", "problem" if refusal.obstacle else "warning", preflight.hook_failure(refusal))
        except CannotLand as problem:
            yield Finding("signing", "problem", str(problem))


async def find_check(root: Path, settings: Settings, parts: list[list[str]]) -> default_check.Choice:
    """Try the project's likely checks on the folder as it is."""
    shell = Shell(settings)
    async with _temporary(root, Repo.find(root), settings, shell, "copy") as folders:
        return await _choose(root, settings, shell, folders, parts)


@asynccontextmanager
async def _temporary(
    root: Path, repo: Repo | None, settings: Settings, shell: Shell, kind: IsolationKind
) -> AsyncIterator[Isolation]:
    set_up = Setup(shell, settings.setup, root).first if settings.setup else None
    isolations = Isolations(root, repo, shell, set_up, lambda notice: None)
    with _leaving_no_folders(root, repo):
        try:
            yield isolations.of(kind)
        finally:
            await isolations.close()


async def _choose(
    root: Path, settings: Settings, shell: Shell, folders: Isolation, parts: list[list[str]]
) -> default_check.Choice:
    async def attempt(command: str) -> CommandResult | str:

        async with folders.checkout() as tip:
            access = own_access(tip.folder, root)
            problem = await shell.unsound(command, access)
            return problem or await shell.run(command, access, approved=True, read_tests=True)

    return await default_check.choose(parts, settings, attempt)


async def _describe_choice(
    choice: default_check.Choice, shell: Shell, root: Path, kind: IsolationKind, uncommitted: list[str]
) -> Finding:
    fix = "Set `verify` in .rooroo/config.toml."
    if choice.command and choice.is_green:
        return Finding("check", "ok", f"None is set, so runs use the project's own, `{choice.command}`. It passes.")
    if choice.can_run and not choice.command:
        text = "None is set and no tests were found, so only a task with its own check is verified."
        return Finding("check", "warning", text, fix)
    outcome = "fails, so `batch` would need --allow-red" if choice.command else "cannot run, so `batch` would stop"
    text = f"None is set, and the project's own {outcome}.\n{choice.what_was_tried()}"
    return Finding("check", "warning", text, f"{fix} {await differences(shell, root, kind, uncommitted)}")


async def _describe_view(shell: Shell, folder: Path, root: Path) -> str:
    view = await shell.view(own_access(folder, root))
    assert view
    lent = shell.untracked(view.checkout).to_lend
    where = "at its own path" if view.moved else "at your checkout's path"
    how = "overlays" if view.can.overlays else "copies"
    return f"Commands see it {where}" + (f", with {how} of {some_of(lent)}." if lent else ".")


async def _try_check(
    settings: Settings, shell: Shell, folder: Path, root: Path, kind: IsolationKind, uncommitted: list[str]
) -> Finding:
    command, access = settings.verify or "", own_access(folder, root)
    if problem := await shell.unsound(command, access):
        return Finding("check", "problem", problem)
    ran = await shell.run(command, access, approved=True)
    if ran.ok:
        return Finding("check", "ok", f"`{command}` passes in a new worktree.")
    text = f"`{command}` {failure(ran)} in a new worktree, so `batch` would need --allow-red.\n{clip(ran.output, 1000)}"
    # A red check does not stop `rooroo run`, which may be meant to fix it.
    status: Literal["problem", "warning"] = "problem" if ran.obstacle else "warning"
    return Finding("check", status, text.strip(), await differences(shell, root, kind, uncommitted))


@contextmanager
def _leaving_no_folders(root: Path, repo: Repo | None) -> Iterator[None]:
    """Remove the folders that the trial creates. Those that all projects share go only if they are empty."""
    cache = user_folder("cache")
    own = [download_cache(root), home_of(root), *([repo.common_dir / "rooroo"] if repo else [])]
    common = [*(cache / name for name in ("sandbox", "worktrees", "copies")), cache, cache.parent]
    ours, shared = ([path for path in paths if not os.path.lexists(path)] for paths in (own, common))
    try:
        yield
    finally:
        for folder in ours:
            shutil.rmtree(folder, ignore_errors=True)
        for folder in shared:
            remove_if_empty(folder)
