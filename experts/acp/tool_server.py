"""Offers rooroo's tools to an agent over MCP. The agent starts a relay from its stdio to a socket in this process."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from acp import RequestError
from acp.connection import Connection
from acp.schema import McpServerStdio

from experts.models.protocol import Json
from experts.steps import ToolResult
from experts.tools.tool import Tool

CallTool = Callable[[str, Json], Awaitable[ToolResult]]

_RELAY = """
import os, select, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
outputs = {0: link.makefile("wb"), link.fileno(): sys.stdout.buffer}
while True:
    for source in select.select(list(outputs), [], [])[0]:
        outputs[source].write(os.read(source, 65536) or sys.exit())
        outputs[source].flush()
"""


@asynccontextmanager
async def serve(tools: Sequence[Tool], call: CallTool | None, folder: Path) -> AsyncIterator[McpServerStdio]:
    """Yields the server's entry for a session."""
    connections: list[Connection] = []

    async def answer(method: str, params: Any, is_notification: bool) -> Json:
        match method:
            case "initialize":
                about = {"name": "rooroo", "version": "1"}
                return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
            case "tools/list":
                return {"tools": [_listing(tool) for tool in tools]}
            case "tools/call" if call:
                result = await call(params["name"], params.get("arguments") or {})
                return {"content": [{"type": "text", "text": result.text}], "isError": result.failed}
        if is_notification or method == "ping":
            return {}
        raise RequestError.method_not_found(method)

    socket = str(folder / "tools")
    server = await asyncio.start_unix_server(
        lambda reader, writer: connections.append(Connection(answer, writer, reader)), socket
    )
    try:
        python = os.path.realpath(sys.executable)
        yield McpServerStdio(name="rooroo", command=python, args=["-I", "-S", "-c", _RELAY, socket], env=[])
    finally:
        server.close()
        for connection in connections:
            with suppress(ConnectionError):
                await connection.close()


def _listing(tool: Tool) -> Json:
    shown_at_once = {"anthropic/alwaysLoad": True}  # and not only after a search for tools
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "_meta": shown_at_once}
