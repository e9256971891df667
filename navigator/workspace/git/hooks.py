"""Runs the repository's commit hooks on a task's work, as they were before any task could edit them."""

import os
import shlex
from pathlib import Path

from experts.sandbox.policy import exposed_paths
from experts.sandbox.shell import Shell, own_access
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Repo, split
from navigator.workspace.isolation import HookRefused
from navigator.workspace.message import TASK_TRAILER

TIMEOUT = 600.0
_NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_OUTPUT_LENGTH = 8000
# Both are in the worktree, because a sandboxed hook can write nowhere else.
_MESSAGE_FILE, _STAGED_FILE = ".COMMIT_EDITMSG", ".rooroo-staged"


class Hooks:
    def __init__(self, repo: Repo, copy: Path, shell: Shell) -> None:
        """`copy` is a folder for a copy of the hooks as they are now."""
        self._repo, self._copy, self._shell = repo, copy, shell
        shell.lend(copy)
        setting = repo.config.get("core.hookspath")
        self._folder = repo.top / Path(setting).expanduser() if setting else repo.common_dir / "hooks"
        self._scripts = [name for name in _NAMES if os.access(self._folder / name, os.X_OK)]
        self._configured = _from_config(repo)
        # husky's hooks are stubs in .husky/_ that run the scripts one folder up.
        self._home = self._folder.parent if self._folder.name == "_" else self._folder
        self._at_start = self._read() if self._scripts else {}
        self._in_tree = self._paths_in_tree()
        self._tracked = self._tracked_paths()  # a worktree lacks the others, such as hooks in node_modules
        self._edited_by_a_task = self._last_edited_by_a_task()

    @property
    def present(self) -> set[str]:
        return {*self._scripts, *(event for event, _ in self._configured)}

    async def skip_if_untrusted(self) -> str | None:
        """Hooks that a task wrote never run outside a sandbox. Returns a warning if they are skipped."""
        if not self._edited_by_a_task or (await self._shell.abilities()).sandbox:
            return None
        self._scripts = []
        return (
            f"The commit hooks in {self._home} are skipped: a task edited them last, and they would run outside "
            "a sandbox. They run again once the latest commit to them is your own."
        )

    async def pre_commit(self, folder: Path, tree: str) -> bytes:
        """Run pre-commit on a worktree whose index holds `tree`. Returns what it staged, as a patch."""
        if "pre-commit" not in self.present:
            return b""
        # In the same command, because the sandbox discards the hook's index when the command ends.
        diff = f"git diff-index --cached -p --binary --no-renames {tree} -- > {_STAGED_FILE}"
        await self.run("pre-commit", folder, then=diff)
        return _take(folder, _STAGED_FILE)

    async def edit_message(self, folder: Path, message: str) -> str:
        """Run prepare-commit-msg and commit-msg. Returns the message as they leave it."""
        files.write(folder, {_MESSAGE_FILE: Version(files.PLAIN, message.encode(errors="replace"))})
        await self.run("prepare-commit-msg", folder, _MESSAGE_FILE, "message")
        await self.run("commit-msg", folder, _MESSAGE_FILE)
        edited = _take(folder, _MESSAGE_FILE).decode(errors="replace")
        if not edited.strip():
            raise HookRefused("commit-msg", "left the commit message empty", "")
        return edited

    async def run(self, name: str, folder: Path, *arguments: str, then: str = "true") -> None:
        steps = [shlex.join(["/bin/sh", "-c", f'{line} "$@"', name]) for at, line in self._configured if at == name]
        if name in self._scripts:
            if not self._copy.exists():
                files.write(self._copy, self._at_start)
            places = " ".join(self._places(name, folder))
            steps.append(f'for hook in {places}; do test -x "$hook" && (: < "$hook") 2>&- && break; done; "$hook"')
        if not steps:
            return
        script = "".join(f'{step} "$@" || exit\n' for step in steps) + then
        command = "GIT_EDITOR=: " + shlex.join(["/bin/sh", "-c", script, name, *arguments])
        ran = await self._shell.run(
            command, own_access(folder, self._repo.root), approved=True, timeout=TIMEOUT, is_hook=True
        )
        if not ran.ok:
            outcome = f"refused the commit (exit status {ran.exit_code})"
            if ran.timed_out:
                outcome = f"did not end within {TIMEOUT:.0f} s"
            output = ran.output.removesuffix(f"\n[{ran.advice}]")[-_OUTPUT_LENGTH:].strip()
            raise HookRefused(name, outcome, output, ran.obstacle, ran.advice)

    def lent(self) -> set[str]:
        """The user's untracked paths that a hook sees in a worktree. Blocks."""
        shell, top = self._shell, self._repo.top
        exposed = (path for path in exposed_paths(self._repo.root, shell.policy.expose) if path.is_relative_to(top))
        return {*shell.untracked(top).to_lend, *(path.relative_to(top).as_posix() for path in exposed)}

    def _places(self, name: str, worktree: Path) -> list[str]:
        """Where to look for a hook, best first, as shell words. Hooks often find other files from their own path."""
        copy = shlex.quote(str(self._copy / self._folder.relative_to(self._home) / name))
        now = {path: files.read(worktree, path) for path in self._in_tree}
        edited = any(now[path] != old for path, old in self._in_tree.items() if now[path] or path in self._tracked)
        if edited or self._read() != self._at_start:
            return [copy]
        return [shlex.quote(str(self._folder / name)), copy]  # the sandbox may hide the first

    def _paths_in_tree(self) -> dict[str, Version | None]:
        """The hook files that a task could edit, by their path in a worktree."""
        found = {}
        for name, version in self._at_start.items():
            file = (self._home / name).resolve()
            outside = not file.is_relative_to(self._repo.top) or file.is_relative_to(self._repo.common_dir)
            if not outside and file.parent.name != "_":
                found[file.relative_to(self._repo.top).as_posix()] = version
        return found

    def _tracked_paths(self) -> set[str]:
        paths = [f":(literal){path}" for path in self._in_tree]
        return set(split(self._repo.git.run("ls-files", "-z", "--", *paths))) if paths else set()

    def _last_edited_by_a_task(self) -> bool:
        paths = [f":(literal){path}" for path in self._in_tree]
        if not paths:
            return False
        message = self._repo.git.attempt("rev-list", "-1", "--format=%B", "HEAD", "--", *paths).stdout
        return f"\n{TASK_TRAILER}: ".encode() in message

    def _read(self) -> dict[str, Version | None]:
        found = [file for folder in (self._home, self._home / "_") for file in folder.glob("*") if file.is_file()]
        targets = {str(file.relative_to(self._home)): file.resolve() for file in found}
        return {name: files.read(target.parent, target.name) for name, target in targets.items()}


def _from_config(repo: Repo) -> list[tuple[str, str]]:
    """The event and command of each commit hook that git's config defines with hook.NAME.event."""
    found = []
    for hook in repo.configured_hooks:
        command = repo.config.get(f"{hook}.command")
        if command and repo.enabled(f"{hook}.enabled", True):
            listing = repo.git.run("config", "-z", "--get-all", f"{hook}.event")
            events = split((b"\0" + listing).rpartition(b"\0\0")[2])  # an empty value clears the earlier ones
            found += [(event, command) for event in _NAMES if event in events]
    return found


def _take(folder: Path, name: str) -> bytes:
    """Read and delete a file that a hook may have written, without following a link."""
    version = files.read(folder, name)
    files.delete(folder, name)
    return version.data if version else b""
