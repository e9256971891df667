"""The tools that a role gets."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from pydantic import Field

from experts.envelope import Arguments
from experts.errors import Mistake
from experts.permissions.path_guard import PathGuard
from experts.sandbox.session import JOBS_ENDED, Session
from experts.sandbox.shell import Process, Shell
from experts.tools.reading import ListFiles, ReadFile, list_files, read_file
from experts.tools.searching import SearchFiles, search_files
from experts.tools.tool import Args, Result, Tool, define
from experts.tools.writing import DeleteFile, EditFile, WriteFile, delete_file, edit_file, write_file

Edit = TypeVar("Edit", bound=WriteFile | EditFile | DeleteFile)
_SERVICES = "The project's servers, such as its database, are started afresh for each command, unless a job runs on."


class RunCommand(Arguments):
    """Run a shell command in the workspace. No stdin. A job started with & runs on until you report."""

    command: str
    timeout: float = Field(0, ge=0, description="Seconds")


class RunCheck(Arguments):
    """Run the checks that your report will have to pass."""


def toolbox(
    guard: PathGuard, shell: Shell, on_process: Callable[[Process], None], session: Session | None = None
) -> list[Tool]:
    role = guard.access.role

    def on_files(act: Callable[[PathGuard, Args], Awaitable[Result]]) -> Callable[[Args], Awaitable[Result]]:
        async def run(call: Args) -> Result:
            guard.files = await shell.files(guard)
            return await act(guard, call)

        return run

    def changing(act: Callable[[PathGuard, Edit], Awaitable[Result]]) -> Callable[[Edit], Awaitable[Result]]:
        async def run(guard: PathGuard, call: Edit) -> Result:
            if not (session and session.is_open and guard.files.is_lent(guard.writable(call.path))):
                return await act(guard, call)
            await session.close()  # an open sandbox would go on showing the old file
            try:
                result = await act(guard, call)
            except Mistake as mistake:
                raise Mistake(f"{mistake}\n{JOBS_ENDED}") from None
            return replace(result, text=f"{result.text}\n{JOBS_ENDED}")

        return on_files(run)

    async def run_command(call: RunCommand) -> Result:
        longest = shell.policy.command_timeout
        limit = min(call.timeout or longest, longest)
        had_jobs = session and session.is_open
        ran = await shell.run(call.command, guard.access, timeout=limit, on_process=on_process, session=session)
        ending = f"[Exit code {ran.exit_code}.]"
        if ran.timed_out:
            ending = f"[Timed out after {limit:g} s and was ended. The longest timeout allowed is {longest:g} s.]"
        if session and had_jobs and not session.is_open:
            ending += f"\n{JOBS_ENDED}"
        text = f"{ran.output.rstrip()}\n{ending}".lstrip("\n")
        return Result(text, failed=not ran.ok, edited=True, needs_network=ran.obstacle == "network")

    tools = []
    if "read" in role.groups:
        tools.append(define("read_file", "read", ReadFile, on_files(read_file)))
        tools.append(define("list_files", "read", ListFiles, on_files(list_files)))
        tools.append(define("search_files", "read", SearchFiles, on_files(search_files)))
    leaves_artifacts = role.finishes != ("triage",) and not guard.access.is_blind
    if leaves_artifacts or "edit" in role.groups:
        tools.append(define("write_file", "edit", WriteFile, changing(write_file)))
        tools.append(define("edit_file", "edit", EditFile, changing(edit_file)))
    if "edit" in role.groups or role.owns:
        tools.append(define("delete_file", "edit", DeleteFile, changing(delete_file)))
    if "command" in role.groups and shell.policy.commands != "deny":
        tool = define("run_command", "execute", RunCommand, run_command)
        tools.append(replace(tool, description=f"{tool.description} {_SERVICES}") if shell.policy.services else tool)
    return tools
