"""Opens a session with an agent, and sorts the agent's errors by who can fix them."""

import asyncio
import json
import logging
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp.client.connection import ClientSideConnection
from acp.schema import McpServerStdio, PromptResponse, TextContentBlock
from pydantic import ValidationError

from experts.acp import program, tool_server
from experts.acp.presets import Agent
from experts.errors import ModelUnavailable, RequestRejected
from experts.models.transports.errors import Transient
from experts.permissions.access import Access
from experts.sandbox.shell import Process, Shell
from experts.secrets import mask
from experts.text import clip, printable
from experts.tools.tool import Tool

logging.getLogger("acp").addHandler(logging.NullHandler())  # the SDK prints a traceback for each unknown message

START_SECONDS = 180
FAILURES = (acp.RequestError, ConnectionError, ValidationError)
_NOT_SIGNED_IN = (-32000, 401)
_LIMITED = re.compile(r"(rate|usage).?limit|quota|\b429\b", re.IGNORECASE)
_DOWN = re.compile(r"overloaded|high demand|server_error|\b5\d\d\b|connection|disconnected|timed out", re.IGNORECASE)


class Session:
    def __init__(self, agent: Agent, connection: ClientSideConnection, log: Path) -> None:
        self._agent, self._connection, self._log = agent, connection, log
        self.id, self.is_resumed = "", False

    async def open(self, folder: Path, server: McpServerStdio, earlier: str | None, mode: str) -> None:
        """Continue the earlier session if the agent can. Otherwise start a new one."""
        agent, connection = self._agent, self._connection
        can = (await connection.initialize(protocol_version=1)).agent_capabilities
        setup: dict[str, Any] = {
            "cwd": str(folder),
            "mcp_servers": [server],
            **({} if agent.hooks else agent.hooks_off),
        }
        if earlier and can:
            with suppress(acp.RequestError):
                if can.session_capabilities and can.session_capabilities.resume:
                    await connection.resume_session(session_id=earlier, **setup)
                    self.id = earlier
                elif can.load_session:
                    await connection.load_session(session_id=earlier, **setup)
                    self.id = earlier
        self.is_resumed = bool(self.id)
        self.id = self.id or (await connection.new_session(**setup)).session_id
        if mode:
            await connection.set_session_mode(self.id, mode)

    async def prompt(self, text: str) -> PromptResponse:
        return await self._connection.prompt(self.id, [TextContentBlock(type="text", text=printable(text))])

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._connection.cancel(self.id)

    def fault(self, error: BaseException, limit_seconds: float = 0) -> Exception:
        """The error to raise for one of `FAILURES`. `limit_seconds` is how long to wait after a usage limit."""
        name = self._agent.name
        if isinstance(error, ConnectionError):
            last_words = _quote(self._log.read_bytes()[-100_000:].decode(errors="replace"))
            return Transient(f"{name} exited ({last_words or 'it gave no reason'})", billed=True, status=503)
        if not isinstance(error, acp.RequestError):
            return RequestRejected(f"{name} sent an answer that is not valid ACP ({_quote(str(error))}).")
        words = f"{error} {json.dumps(error.data, ensure_ascii=False)}" if error.data else str(error)
        if error.code in _NOT_SIGNED_IN:
            advice = "Sign in with the agent's own program, or set its key."
            return ModelUnavailable(f"{name} is not signed in ({_quote(words)}). {advice}")
        refused = RequestRejected(f"{name} failed ({_quote(words)}). Run again, or try another --model.")
        return outage(name, f"{words} (code {error.code})", limit_seconds) or refused


def outage(name: str, words: str, limit_seconds: float) -> Transient | None:
    """The fault that these words describe, if waiting can end it."""
    if _LIMITED.search(words):
        return Transient(f"{name} is at a limit ({_quote(words)})", billed=False, status=429, retry_after=limit_seconds)
    return Transient(f"{name} failed ({_quote(words)})", billed=False, status=503) if _DOWN.search(words) else None


@asynccontextmanager
async def connect(
    agent: Agent,
    shell: Shell,
    access: Access,
    client: object = None,
    tools: Sequence[Tool] = (),
    call: tool_server.CallTool | None = None,
    on_process: Callable[[Process], None] = lambda process: None,
    earlier: str | None = None,
) -> AsyncIterator[Session]:
    """`client` gets the agent's updates and permission requests."""
    may_run_anything = shell.policy.commands == "auto" and "command" in access.role.groups and await shell.sandboxed()
    mode = agent.confined_mode if agent.confined_mode and may_run_anything else agent.mode
    async with AsyncExitStack() as stack:
        # In /tmp, because a socket's path holds only about 100 bytes.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rooroo-", dir="/tmp"))).resolve()
        server = await stack.enter_async_context(tool_server.serve(tools, call, scratch))
        child, folder = await stack.enter_async_context(program.start(agent, shell, access, scratch, on_process))
        connection = acp.connect_to_agent(cast(acp.Client, client), child.stdin, child.stdout)
        session = Session(agent, connection, scratch / program.LOG)
        try:
            try:
                await asyncio.wait_for(session.open(folder, server, earlier, mode), START_SECONDS)
            except TimeoutError:
                advice = f"Check that `{' '.join(agent.command)}` speaks ACP."
                raise ModelUnavailable(f"{agent.name} opened no session in {START_SECONDS} s. {advice}") from None
            except FAILURES as error:
                raise ModelUnavailable(f"No session could be opened: {session.fault(error)}") from None
            yield session
        finally:
            with suppress(ConnectionError):
                await connection.close()


def _quote(words: str) -> str:
    return clip(" ".join(printable(mask(words)).split()), 600)
