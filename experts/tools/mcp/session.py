"""One live connection to an MCP server. The only module here that imports the SDK."""

import asyncio
import json
import logging
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from experts.environment import keyless_env
from experts.text import printable
from experts.tools.mcp.config import Server

MAX_PAGES = 50

# A handler stops Python from printing the SDK's tracebacks. The records still propagate to the diagnostic log.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class ServerFault(Exception):
    """The server did not start, stopped, or did not answer in time."""


class Session:
    """One background task holds the connection: the SDK's contexts must be exited by the task that entered them."""

    def __init__(self, server: Server, root: Path) -> None:
        self.tools: list[types.Tool] = []
        self._server, self._root = server, root
        self._client: Client | None = None
        self._fault = "its connection closed"
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.timeout)
        self._holder = asyncio.create_task(self._hold())

    @property
    def is_down(self) -> bool:
        """Whether the server failed to start, or has since stopped."""
        return self._settled.is_set() and self._client is None

    async def started(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise ServerFault(self._fault)
        return self._client

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The tool's output, and whether the call failed."""
        client = await self.started()
        try:
            with anyio.fail_after(self._server.timeout):
                result = await client.call_tool(tool, arguments)
        except TimeoutError:
            raise ServerFault(f"it did not answer in {self._server.timeout:g} s") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            await self.close()
            raise ServerFault(self._fault) from error
        except Exception as error:  # whatever a server sends, the task goes on
            raise ServerFault(self._server.unexpand(_cause(error))) from error
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return text or "(no output)", bool(result.is_error)

    async def close(self) -> None:
        self._client = None
        self._scope.cancel()  # the SDK shields its shutdown from this, but not from Task.cancel
        await asyncio.wait([self._holder])

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("a+", encoding="utf-8") as stderr:
            try:
                with self._scope:
                    async with AsyncExitStack() as stack:
                        client = await stack.enter_async_context(Client(await self._transport(stack, stderr)))
                        self.tools, self._client = await _tools(client), client
                        self._scope.deadline = float("inf")
                        self._settled.set()
                        await anyio.sleep_forever()
                if not self._settled.is_set():
                    self._fault = f"it did not start in {self._server.timeout:g} s"
            except Exception as error:
                self._fault = _cause(error)
            finally:
                self._client, self._fault = None, self._server.unexpand(self._fault + _last_stderr_line(stderr))
                self._settled.set()

    async def _transport(self, stack: AsyncExitStack, stderr: TextIO) -> Any:
        server = self._server.expanded(self._root)
        if server.type == "stdio":
            env, cwd = {**keyless_env(), **server.env}, self._root / server.cwd
            process = StdioServerParameters(command=server.command, args=server.args, env=env, cwd=cwd)
            return stdio_client(process, errlog=stderr)
        if server.type == "sse":
            # The event stream is silent between calls, so its read timeout must be long.
            return sse_client(server.url, server.headers, timeout=server.timeout, sse_read_timeout=24 * 3600)
        http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(server.timeout, read=None))
        return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))


async def _tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"[link: {block.uri}]"
    return f"[{block.type} left out: only text is passed on]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return printable(str(error).strip() or type(error).__name__).split("\n")[0]


def _last_stderr_line(stderr: TextIO) -> str:
    size = os.fstat(stderr.fileno()).st_size
    tail = os.pread(stderr.fileno(), 500, max(0, size - 500)).decode(errors="replace").strip()
    return f" (it last said: {printable(tail.splitlines()[-1])})" if tail else ""
