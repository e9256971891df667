"""Confines git's clean and smudge filters when rooroo's own git runs them: their scripts may be a task's work."""

import os
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from experts.folders import private_folder
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.path_guard import PathGuard
from experts.roles.role import Role
from experts.sandbox import caches, git_folder, git_view, policy, selection, stand_ins, variables
from experts.sandbox.allow_list import is_listed
from experts.sandbox.confinement import Confinement
from experts.sandbox.scratch import Scratch
from experts.sandbox.toolchains import Toolchains

_LEND_MORE = "rooroo runs this filter in its sandbox. If it lacks something, set sandbox_readable, pass_env or expose."
_NO_SANDBOX = "This filter could run a task's code, and no sandbox works here. To run it anyway, pass --commands allow."


def settings(commands: Mapping[str, str], home: Path, user: CommandPolicy) -> list[str]:
    """git's settings that run these commands on the user's checkout, read-only and with no keys. Blocks."""
    runner = _runner(home, user.model_dump_json(include=set(CommandPolicy.model_fields)))
    found = {}
    for name, command in commands.items():
        driver, _, kind = name.rpartition(".")
        if kind == "process":
            found[name] = runner.line(command)
        else:  # git puts the file's name in place of %f, quoted for the outer shell
            script = re.sub("%[%f]", lambda match: "%" if match[0] == "%%" else '"$1"', command)
            found[name] = runner.line(script).replace("%", "%%") + " %f"
        if runner.limits(command):
            # git ignores an optional filter's failure, and would then store a secret that it had not encrypted.
            found[f"{driver}.required"] = "true"
            found |= {other: "cat" for other in (f"{driver}.clean", f"{driver}.smudge") if other not in commands}
    return [f"{name}={value}" for name, value in found.items()]


class _Runner:
    def __init__(self, home: Path, user: CommandPolicy) -> None:
        # Not in /tmp, which the user may let commands write: git runs the script in it with full rights.
        self._user, self._scratch = user, Scratch(private_folder("cache"))
        git = git_folder.find(home)
        assert git
        self._git_env = {"GIT_DIR": str(git.own), "GIT_WORK_TREE": str(git.top)}
        self._enter = f"cd {shlex.quote(str(git.top))} || exit"
        self._choice = selection.Choice() if user.commands == "allow" else selection.choose(self._scratch.path)
        if self._choice.sandbox:
            self._write_script(home, git)

    def limits(self, command: str) -> bool:
        """Whether the command is confined or refused."""
        is_allowed = self._user.commands == "allow" or is_listed(command, self._user.allow_commands)
        return bool(self._choice.sandbox) or not is_allowed

    def line(self, script: str) -> str:
        """A shell command that takes the script's argument after it."""
        if self._choice.sandbox:
            return shlex.join(["/bin/sh", str(self._scratch.path / "filter"), script, "sh"])
        if self.limits(script):
            return f"echo {shlex.quote(_NO_SANDBOX)} >&2; false"
        exports = (f"{name}={value}" for name, value in self._git_env.items())
        return f"{self._enter}; {shlex.join(['env', *exports, '/bin/sh', '-c', script, 'sh'])}"

    def _write_script(self, home: Path, git: git_folder.GitFolders) -> None:
        role = Role(slug="filter", name="Filter", prompt="", groups=("read",))
        guard = PathGuard(Access(role=role, folder=home, home=home, task_id=".filter"))
        (temp := self._scratch.path / "tmp").mkdir()
        box = Confinement(home, temp, self._user.network is True, self._choice.mounts)
        machine = policy.machine_rules(Toolchains(variables.passed(), git.top))
        policy.lend_machine(box, machine, self._scratch.path / "homes")
        git_view.lend_user_config(box, git_view.user_config(home), is_expert=False)
        policy.lend_project(box, guard, None, edits=False)
        (cache := self._scratch.path / "cache").mkdir()
        box.writable.append(cache)
        box.env |= caches.variables(cache, edits=False)
        policy.lend_settings(box, self._user, home)
        policy.expose(box, policy.exposed_paths(home, self._user.expose), None)
        box.folder = git.top
        box.read_only += [git.own, git.common]  # a filter's key is often there
        if not self._choice.mounts:
            stand_ins.furnish_homes(box)
        env = variables.passed(self._user.pass_env) | box.env | self._git_env
        argv = self._choice.command(box, ["/bin/sh", "-c"], env)
        argv = ["env", "-i", *(f"{name}={value}" for name, value in env.items()), *argv]
        failure = f"{{ code=$?; echo {shlex.quote(_LEND_MORE)} >&2; exit $code; }}"
        (self._scratch.path / "filter").write_bytes(
            os.fsencode(f'{self._enter}\n{shlex.join(argv)} "$@" || {failure}\n')
        )


@cache
def _runner(home: Path, user: str) -> _Runner:
    """Kept until exit, since git's settings name its script."""
    return _Runner(home, CommandPolicy.model_validate_json(user))
