"""Runs the user's `setup` command in each private copy, and again when what it reads has changed there."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from experts import disk
from experts.errors import UserError
from experts.git_queries import git_output
from experts.permissions.access import Access
from experts.permissions.globs import globs_in, matches
from experts.sandbox import copies, generated
from experts.sandbox.shell import CommandResult, Shell, own_access
from experts.sandbox.untracked import INCLUDE_FILE, as_repository, git_status, is_build_output, is_environment
from experts.sandbox.view import View
from experts.text import clip
from navigator.tasks.check_results import failure
from navigator.tasks.events import RunEvent, SetupEnded, SetupStarted

_MANIFESTS = """
    package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml bun.lockb deno.json *.lock
    pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in requirements/* constraints*.txt Pipfile
    environment.y*ml pixi.toml Cargo.toml go.mod go.sum go.work Gemfile *.gemspec composer.json mix.exs pubspec.yaml
    pom.xml *.gradle *.gradle.kts *.versions.toml *.csproj Package.swift conanfile.* vcpkg.json .gitmodules
"""
# Digests of the manifests, among a copy's layers: when it was new, and at the last run, if that passed.
_FIRST, _LATEST = "first-manifests", "latest-manifests"
_BUILT_FROM = "built-from"  # a digest of all the copy's files at the last run, if that passed and builds the project
_GENERATED = "generated"  # for each other path that the last run generated, its sources and their digest


class Setup:
    def __init__(
        self, shell: Shell, command: str | None, root: Path, emit: Callable[[RunEvent], None] = lambda event: None
    ) -> None:
        self._shell, self._command, self._root, self._emit = shell, command or "", root, emit

    async def first(self, folder: Path) -> None:
        """Set up a new copy."""
        access = own_access(folder, self._root, fills_cache=True)
        view = await self._shell.view(access)
        assert view
        digest = await self._digest(view, folder)
        ran = await self._run(access, network=True)
        if not ran.ok and not ran.timed_out and view.checkout and self._shell.untracked(view.checkout).to_lend:
            # It may expect a bare copy: `mkdir .venv` fails on a lent folder, as does `rm -r node_modules`.
            view.layers.forget_setup()
            view.layers.set_up_alone()
            ran = await self._run(access, network=True)
        if not ran.ok:
            raise UserError(
                f"The setup command `{self._command}` {failure(ran)} in a new copy of the project. "
                f"Fix `setup` in the config.\n{clip(ran.output, 2000)}"
            )
        (view.layers.folder / _FIRST).write_text(digest)
        await _record(view, digest)

    async def before_check(self, command: str, access: Access) -> CommandResult | None:
        """Make the folder ready for a check. Returns the result of `setup` if that failed."""
        if failed := await self.refresh(access):
            return replace(failed, output=f"The setup command `{self._command}` {failure(failed)}.\n{failed.output}")
        if problem := await self._shell.unsound(command, access):
            raise UserError(problem)
        return None

    async def refresh(self, access: Access) -> CommandResult | None:
        """Run it again if what it read has changed since it ran in this copy. Returns the result if it failed."""
        view = await self._shell.view(access) if self._command else None
        if view is None or not (view.layers.folder / _LATEST).exists():
            return None
        first, latest = view.layers.folder / _FIRST, view.layers.folder / _LATEST
        digest = await self._digest(view, access.folder)
        owner = view.layers.setup_owner
        is_anothers = owner.exists() and owner.read_text() != access.task_id
        if digest == latest.read_text() and not is_anothers:
            is_stale = await asyncio.to_thread(_has_stale_output, view)
            return await self._again(view, access, digest, network=False) if is_stale else None
        # A manifest can run code, so one that only a model has seen gets no more network than the model's commands.
        is_users = digest == first.read_text() or await self._has_users_manifests(view, access.folder, digest)
        if is_anothers or (is_users and owner.exists()):  # installers keep a package that is no longer listed
            await asyncio.to_thread(view.layers.forget_setup)
        if not is_users:
            owner.parent.mkdir(parents=True, exist_ok=True)
            owner.write_text(access.task_id)
        latest.write_text("")
        return await self._again(view, access, digest, network=is_users)

    async def _again(self, view: View, access: Access, digest: str, network: bool) -> CommandResult | None:
        for name in _built(view) + await asyncio.to_thread(_outdated, view):
            (view.layers.folder / _BUILT_FROM).write_text("")
            await asyncio.to_thread(view.layers.drop_from_setup, name)
        ran = await self._run(access, network)
        if not ran.ok:
            return ran
        await _record(view, digest)
        return None

    async def _has_users_manifests(self, view: View, folder: Path, digest: str) -> bool:
        if view.checkout:
            return digest == await self._digest(view, self._root)
        # On a worker, HEAD is the task's base.
        return not await asyncio.to_thread(git_status, folder, "--", *_pathspecs(folder, self._command))

    async def _run(self, access: Access, network: bool) -> CommandResult:
        self._emit(SetupStarted(self._command))
        ran = await self._shell.run(self._command, access, approved=True, network=network, setup=True)
        self._emit(SetupEnded(self._command, ran.ok, clip(ran.output, 2000)))
        return ran

    async def _digest(self, view: View, folder: Path) -> str:
        return await asyncio.to_thread(_digest_manifests, folder, self._command, view.git is not None)


async def _record(view: View, manifests: str) -> None:
    """Call when `setup` has passed."""
    (view.layers.folder / _LATEST).write_text(manifests)
    (view.layers.folder / _BUILT_FROM).unlink(missing_ok=True)
    if _built(view):
        (view.layers.folder / _BUILT_FROM).write_text(await asyncio.to_thread(_digest_files, view.top))
    await asyncio.to_thread(_record_generated, view)


def _has_stale_output(view: View) -> bool:
    """Whether `setup` builds the project, and has not built it from these files."""
    record = view.layers.folder / _BUILT_FROM
    return (record.exists() and record.read_text() != _digest_files(view.top)) or bool(_outdated(view))


def _built(view: View) -> list[str]:
    """What `setup` made that has the name of build output."""
    return [name for name, content in _made(view).items() if is_build_output(name, content)]


def _record_generated(view: View) -> None:
    made_from = generated.sources_elsewhere(view.top, _made(view), copies.times(view.top))
    record = {name: (sources, _digest_content(view.top, sources)) for name, sources in made_from.items()}
    disk.replace(view.layers.folder / _GENERATED, json.dumps(record).encode())


def _outdated(view: View) -> list[str]:
    """What `setup` generated from files that have changed since."""
    file = view.layers.folder / _GENERATED
    record = json.loads(file.read_bytes()) if file.exists() else {}
    return [name for name, (sources, digest) in record.items() if digest != _digest_content(view.top, sources)]


def _made(view: View) -> dict[str, Path]:
    """Where the content is of each path that `setup` made, apart from environments and what is always lent."""
    checkout = view.checkout or view.top
    listed = globs_in(checkout / INCLUDE_FILE)
    made = {name: view.layers.upper(name, "setup") for name in view.layers.made_by_setup()}
    return {
        name: content
        for name, content in made.items()
        if not (matches(listed, name) or matches(listed, f"{name}/"))
        and not (is_environment(content) or is_environment(checkout / name))
    }


def _digest_files(top: Path) -> str:
    files = sorted((name, time) for name, time in copies.times(top).items() if time)
    return hashlib.sha256(ascii(files).encode()).hexdigest()


def _pathspecs(folder: Path, command: str) -> list[str]:
    """The repository's manifests and lock files, and any file that the command names."""
    patterns = [f":(top,glob)**/{pattern}" for pattern in _MANIFESTS.split()]
    words = [word for word in re.findall(r"[\w./-]+", command) if word[0] != "/" and ".." not in word]
    return patterns + [f":(literal){word}" for word in words if os.path.isfile(folder / word)]  # noqa: PTH113


def _digest_manifests(folder: Path, command: str, is_repository: bool) -> str:
    with as_repository(folder, is_repository) as where:
        names = git_output(folder, *where, "ls-files", "-zco", "--exclude-standard", "--", *_pathspecs(folder, command))
    return _digest_content(folder, (name for name in names if not re.search("site-packages/|node_modules/", name)))


def _digest_content(folder: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(set(names)):
        if (folder / name).is_file():
            digest.update(name.encode(errors="replace") + hashlib.sha256((folder / name).read_bytes()).digest())
    return digest.hexdigest()
