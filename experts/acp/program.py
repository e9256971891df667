"""Starts an agent in the sandbox, and ends it with all that it started, even if rooroo is killed."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path

from experts.acp.presets import Agent
from experts.errors import UserError
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.permissions.globs import matches
from experts.permissions.walk import Walk
from experts.sandbox import git_folder
from experts.sandbox.policy import Confinement
from experts.sandbox.process import MARK, Process, end_survivors
from experts.sandbox.shell import Shell

GRACE_SECONDS = 3  # to end a turn, or to save its session and exit
LOG = "stderr"
_MOST_PROTECTED = 400  # each is a mount; changes to the rest are found in the diff
_WATCHER = (
    "import sys; from experts.sandbox.process import Process, end_survivors; "
    "end_survivors(Process(group=0, token=sys.argv[1]))"
)


@asynccontextmanager
async def start(
    agent: Agent, shell: Shell, access: Access, scratch: Path, on_process: Callable[[Process], None]
) -> AsyncIterator[tuple[asyncio.subprocess.Process, Path]]:
    """Yields the process, and the task's folder as that process sees it. The agent can reach `scratch`."""
    gate, token = Gate(access), os.urandom(16).hex()
    if not (await shell.abilities()).sandbox and (folders := _hook_folders(agent, gate)):
        raise UserError(
            f"{agent.name} would run the hooks and servers in this project's {folders[0].name}/, and no sandbox hides "
            f"it. If you trust them, set hooks = true under [agents.{agent.name.removeprefix('agent/')}]."
        )
    own = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, glob) for glob in agent.env)}
    if home := agent.home_folder:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        own |= {agent.home_variable: str(home)} if agent.home_variable else {}
    rules = partial(_add_rules, agent, gate, scratch)
    async with shell.prepared(agent.command, access, "expert", network=True, add_rules=rules) as launch, _watch(token):
        with (scratch / LOG).open("wb") as log:
            child = await asyncio.create_subprocess_exec(
                *launch.argv,
                cwd=launch.folder,
                env=launch.env | own | agent.variables | {"NO_BROWSER": "1", MARK: token},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        process = Process(group=child.pid, token=token)
        try:
            on_process(process)
            yield child, launch.box.folder if launch.box else launch.folder
        finally:
            assert child.stdin
            child.stdin.close()
            try:
                await _exit_of(child)
            finally:
                end_survivors(process)
            await _exit_of(child)


async def _exit_of(child: asyncio.subprocess.Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), GRACE_SECONDS)


@asynccontextmanager
async def _watch(token: str) -> AsyncIterator[None]:
    """A shell waits for rooroo's end of a pipe to close, and then ends the processes that carry the token."""
    watcher = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", 'read -r gone; exec "$@"', "sh", sys.executable, "-c", _WATCHER, token),
        cwd=Path(__file__).parents[2],
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            watcher.kill()
        await watcher.wait()


def _add_rules(agent: Agent, gate: Gate, scratch: Path, box: Confinement) -> None:
    box.writable.append(scratch)
    box.needed += [Path(agent.command[0]), Path(agent.command[0]).resolve()]
    if home := agent.home_folder:
        box.hidden = [path for path in box.hidden if path != home]
        box.writable.append(home)
        box.read_only += [(home / agent.settings_file).resolve()] if agent.settings_file else []
    box.hidden += _hook_folders(agent, gate)
    if protect := tuple(gate.access.protect):
        protected = (Path(path) for name, path in Walk(gate, ".", limit=100_000) if matches(protect, name))
        box.read_only += islice(filter(Path.is_file, protected), _MOST_PROTECTED)


def _hook_folders(agent: Agent, gate: Gate) -> list[Path]:
    """The repository's config that the agent would load, though the user has not allowed it."""
    if agent.hooks or not agent.hooks_folder:
        return []
    git = git_folder.find(gate.folder)
    top = git.top if git else gate.folder
    places = [above / agent.hooks_folder for above in (gate.folder, *gate.folder.parents) if above.is_relative_to(top)]
    return [real for real in map(Path.resolve, places) if real != agent.home_folder and any(real.glob("*"))]
