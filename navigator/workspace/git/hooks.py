"""Runs the repository's commit hooks on a task's work, as they were before any task could edit them."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from experts.errors import Mistake
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.git.landing import TRAILER
from navigator.workspace.git.repo import Repo

# A command and its folder -> the same command in the sandbox, or None where there is none.
Confine = Callable[[list[str], Path], Awaitable[list[str] | None]]

TIMEOUT = 600.0
_NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_OUTPUT_BYTES = 8000


class Hooks:
    def __init__(self, repo: Repo, spare: Path, confine: Confine | None) -> None:
        self._env, self._spare, self._confine = {**repo.git.env, "GIT_EDITOR": ":"}, spare, confine
        setting = repo.config.get("core.hookspath")
        self._folder = repo.top / Path(setting).expanduser() if setting else repo.common_dir / "hooks"
        self.present = [name for name in _NAMES if os.access(self._folder / name, os.X_OK)]
        # husky's hooks are stubs in .husky/_ that run the scripts one folder up.
        self._home = self._folder.parent if self._folder.name == "_" else self._folder
        self._at_start = self._read() if self.present else {}
        self._edited_by_a_task = bool(self.present) and self._last_edited_by_a_task(repo)

    async def vet(self, folder: Path) -> str | None:
        """Hooks that a task wrote never run unconfined. Returns the warning if they are skipped."""
        if not self._edited_by_a_task or await self._confined(["true"], folder):
            return None
        self.present = []
        return (
            f"The commit hooks in {self._home} are skipped: a task edited them last, and they would run outside "
            "a sandbox. They run again once the latest commit to them is your own."
        )

    async def _confined(self, command: list[str], folder: Path) -> list[str] | None:
        return await self._confine(command, folder) if self._confine else None

    async def run(self, name: str, folder: Path, *arguments: str) -> None:
        if name not in self.present:
            return
        # As git does, let the shell run a hook that has no #! line.
        command = ["/bin/sh", "-c", '"$0" "$@"', str(self._trusted() / name), *arguments]
        with TemporaryFile() as output:
            process = await asyncio.create_subprocess_exec(
                *(await self._confined(command, folder) or command),
                cwd=folder,
                env=self._env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                async with asyncio.timeout(TIMEOUT):
                    if (status := await process.wait()) == 0:
                        return
                outcome = f"refused the commit (exit status {status})"
            except TimeoutError:
                outcome = f"did not end within {TIMEOUT:.0f} s"
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            said = output.read().decode(errors="replace").strip()
        raise Mistake(f"The repository's {name} hook {outcome}. Mend what it reports, then report again.\n{said}")

    def _last_edited_by_a_task(self, repo: Repo) -> bool:
        hooks = ((self._home / name).resolve() for name in self._at_start)
        paths = [f":(literal){file.relative_to(repo.top)}" for file in hooks if file.is_relative_to(repo.top)]
        return (
            bool(paths)
            and f"\n{TRAILER}: ".encode()
            in repo.git.attempt("rev-list", "-1", "--format=%B", "HEAD", "--", *paths).stdout
        )

    def _trusted(self) -> Path:
        """The hooks' own folder, unless a task that landed in this run has changed it."""
        if self._read() == self._at_start:
            return self._folder
        files.write(self._spare, self._at_start)
        return self._spare / self._folder.relative_to(self._home)

    def _read(self) -> dict[str, Version | None]:
        found = (file for folder in {self._home, self._folder} for file in folder.glob("*") if file.is_file())
        return {
            str(file.relative_to(self._home)): files.read(file.resolve().parent, file.resolve().name) for file in found
        }
