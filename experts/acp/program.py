"""Starts an agent in the sandbox, and ends it with all that it started, even if rooroo is killed."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from experts.acp import settings_file
from experts.acp.presets import Agent
from experts.errors import UserError
from experts.permissions.globs import matches
from experts.permissions.path_guard import PathGuard
from experts.permissions.walk import Walk
from experts.sandbox import git_folder, landlock
from experts.sandbox.caches import download_cache
from experts.sandbox.confinement import Confinement
from experts.sandbox.process import MARK, Process, end_survivors
from experts.sandbox.shell import Shell

GRACE_SECONDS = 3  # to end a turn, or to save its session and exit
_MOST_PROTECTED = 400  # each is a mount; changes to the rest are found in the diff
_CLEAN_UP = "from experts.sandbox.process import Process, end_survivors; end_survivors(Process(group=0, token={!r}))"


async def start(
    agent: Agent, shell: Shell, guard: PathGuard, log: Path, stack: AsyncExitStack
) -> tuple[asyncio.subprocess.Process, Process, Confinement | None]:
    """The agent ends with `stack`, and can reach the folder of `log`."""
    if not (await shell.abilities()).sandbox and (folders := _hook_folders(agent, guard)):
        raise UserError(
            f"{agent.name} would run the hooks and servers in this project's {folders[0].name}/, and no sandbox hides "
            f"it. If you trust them, set hooks = true under [agents.{agent.name.removeprefix('agent/')}]."
        )
    own = agent.own_variables
    stack.callback(agent.learn_login)  # it may renew its tokens
    if home := agent.home_folder:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # On macOS, Claude Code looks for its login in another keychain entry whenever this variable is set.
        if agent.home_variable and (sys.platform != "darwin" or agent.is_home_moved):
            own[agent.home_variable] = str(home)
    read_only = await _guard_settings(agent, shell, stack)
    rules = partial(_add_rules, agent, guard, log.parent, read_only)
    prepared = shell.prepared(agent.command, guard.access, "expert", add_rules=rules, more_hosts=agent.hosts())
    launch, token = await stack.enter_async_context(prepared), os.urandom(16).hex()
    stack.callback(stack.enter_context(_watcher(token)).kill)
    env = launch.env | own | agent.variables | {"NO_BROWSER": "1", MARK: token}
    with log.open("wb") as stderr:
        child = await asyncio.create_subprocess_exec(
            *launch.argv, cwd=launch.folder, env=env, stdin=PIPE, stdout=PIPE, stderr=stderr, start_new_session=True
        )
    process = Process(group=child.pid, token=token)
    stack.push_async_callback(_stop, child, process)
    return child, process, launch.box


async def _stop(child: asyncio.subprocess.Process, process: Process) -> None:
    assert child.stdin
    child.stdin.close()
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), GRACE_SECONDS)
    finally:
        end_survivors(process)
    with suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), GRACE_SECONDS)


def _watcher(token: str) -> Popen[bytes]:
    """A shell that waits for rooroo's end of a pipe to close, and then ends the processes that carry the token."""
    argv = ["/bin/sh", "-c", 'read -r gone; exec "$@"', "sh", sys.executable, "-c", _CLEAN_UP.format(token)]
    source_root = Path(__file__).parents[2]
    return Popen(argv, cwd=source_root, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)


async def _guard_settings(agent: Agent, shell: Shell, stack: AsyncExitStack) -> list[Path]:
    """Returns what the sandbox must make read-only."""
    if not (agent.home_folder and agent.settings_file and (await shell.abilities()).sandbox):
        return []
    settings_file.create(file := agent.home_folder / agent.settings_file)
    if (await shell.choice()).sandbox is not landlock:
        return [file.resolve()]
    stack.enter_context(settings_file.restored(file))
    return [file.resolve()] if file.is_symlink() else []


def _add_rules(agent: Agent, guard: PathGuard, scratch: Path, read_only: list[Path], box: Confinement) -> None:
    box.writable.append(scratch)
    program = [Path(agent.command[0]), Path(agent.command[0]).resolve()]
    box.lend(path for path in map(Path, agent.command) if path.is_absolute() and os.path.isfile(path))  # noqa: PTH113
    in_use = [guard.folder, Path.home(), *program]
    box.hidden += [home for home in agent.all_homes if not any(path.is_relative_to(home) for path in in_use)]
    if home := agent.home_folder:
        box.hidden = [path for path in box.hidden if path != home]
        box.writable += box.reach([home])
        box.read_only += read_only
        if guard.access.is_blind and box.mounts:
            _keep_sessions_apart(agent, home, guard, box)
    box.hidden += _hook_folders(agent, guard)
    if protect := tuple(guard.access.protect):
        protected = (Path(path) for name, path in Walk(guard, ".", limit=100_000) if matches(protect, name))
        box.read_only += islice(filter(Path.is_file, protected), _MOST_PROTECTED)


def _keep_sessions_apart(agent: Agent, home: Path, guard: PathGuard, box: Confinement) -> None:
    """The author may be the same agent, and then each would find the other's conversation in its home."""
    for name in agent.session_folders:
        own = download_cache(guard.home) / "examiners-sessions" / agent.name / name
        own.mkdir(parents=True, exist_ok=True)
        (home / name).mkdir(exist_ok=True)
        box.aliases[(home / name).resolve()] = own
        box.writable.append((home / name).resolve())
    if agent.database_variable:
        box.env[agent.database_variable] = str(home / agent.session_folders[0])
        box.hidden += home.glob("*.sqlite*")


def _hook_folders(agent: Agent, guard: PathGuard) -> list[Path]:
    """The repository's config that the agent would load, though the user has not allowed it."""
    if agent.hooks or not agent.hooks_folder:
        return []
    git = git_folder.find(guard.folder)
    top = git.top if git else guard.folder
    places = [
        above / agent.hooks_folder for above in (guard.folder, *guard.folder.parents) if above.is_relative_to(top)
    ]
    return [real for real in map(Path.resolve, places) if real != agent.home_folder and any(real.glob("*"))]
