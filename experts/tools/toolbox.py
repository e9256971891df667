"""The tools that a role gets."""

import errno
from collections.abc import Awaitable, Callable

from experts.envelope import Arguments
from experts.errors import Mistake
from experts.models.protocol import Json, ToolUse
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.sandbox.shell import Process, Shell
from experts.secrets import mask
from experts.steps import Effect
from experts.text import clip
from experts.tools import reading, writing
from experts.tools.tool import Model, Result, Tool, parse, schema_of

_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class RunCommand(Arguments):
    """Run a shell command in the workspace. No stdin; background jobs end with it."""

    command: str


def toolbox(access: Access, shell: Shell, on_process: Callable[[Process], None]) -> list[Tool]:
    gate, role = Gate(access), access.role

    def tool(
        name: str,
        effect: Effect,
        model: type[Model],
        act: Callable[[Gate, Model], Awaitable[Result]],
        use: ToolUse | None = None,
    ) -> Tool:
        async def run(arguments: Json) -> Result:
            call = parse(model, arguments)
            try:
                result = await act(gate, call)
            except Mistake as mistake:
                raise Mistake(clip(mask(str(mistake)))) from None
            except OSError as error:
                if error.errno in _MACHINE_FAULTS:
                    raise
                raise Mistake(_explain(error, getattr(call, "path", name))) from None
            return Result(clip(mask(result.text)), result.failed, result.edited)

        function = schema_of(name, model)["function"]
        return Tool(name, function["description"], function["parameters"], run, effect, use)

    async def run_command(_: Gate, call: RunCommand) -> Result:
        ran = await shell.run(call.command, access, on_process=on_process)
        limit = shell.policy.command_timeout
        ending = f"[Timed out after {limit:g} s and was ended.]" if ran.timed_out else f"[Exit code {ran.exit_code}.]"
        return Result(f"{ran.output.rstrip()}\n{ending}".lstrip("\n"), failed=not ran.ok, edited=True)

    tools = []
    if "read" in role.groups:
        tools.append(tool("read_file", "read", reading.ReadFile, reading.read_file, ToolUse.READ_FILE))
        tools.append(tool("list_files", "read", reading.ListFiles, reading.list_files))
        tools.append(tool("search_files", "read", reading.SearchFiles, reading.search_files))
    if role.finishes != ("triage",) or "edit" in role.groups:  # every role that does a task may leave artifacts
        tools.append(tool("write_file", "edit", writing.WriteFile, writing.write_file, ToolUse.WRITE_FILE))
        tools.append(tool("edit_file", "edit", writing.EditFile, writing.edit_file, ToolUse.EDIT_FILE))
    if "edit" in role.groups or role.owns:
        tools.append(tool("delete_file", "edit", writing.DeleteFile, writing.delete_file))
    if "command" in role.groups and shell.policy.commands != "deny":
        tools.append(tool("run_command", "execute", RunCommand, run_command))
    return tools


def _explain(error: OSError, subject: str) -> str:
    if error.errno == errno.ENOENT:
        return f"{subject} does not exist. See what does with list_files."
    if error.errno in (errno.ENOTDIR, errno.EEXIST):
        return f"A part of {subject} is a file, not a folder."
    return f"{subject}: {error.strerror or error}."
