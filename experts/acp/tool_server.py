"""Offers rooroo's tools to an agent over MCP. The agent starts a relay from its stdio to a socket in this process."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from acp import RequestError, schema
from acp.connection import Connection

from experts.acp.client import Client
from experts.models.protocol import Json
from experts.tools.tool import Tool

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


async def serve(client: Client | None, socket: Path, stack: AsyncExitStack) -> schema.McpServerStdio:
    """Serves the client's tools until `stack` closes. Returns the server's entry for a session."""

    async def answer(method: str, params: Any, is_notification: bool) -> Json:
        match method:
            case "initialize":
                about = {"name": "rooroo", "version": "1"}
                return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
            case "tools/list":
                return {"tools": [_listing(tool) for tool in client.tools] if client else []}
            case "tools/call" if client:
                result = await client.call_tool(params["name"], params.get("arguments") or {})
                return {"content": [{"type": "text", "text": result.text}], "isError": result.failed}
        if is_notification or method == "ping":
            return {}
        raise RequestError.method_not_found(method)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.push_async_callback(close, Connection(answer, writer, reader))

    connections = await stack.enter_async_context(AsyncExitStack())
    stack.callback((await asyncio.start_unix_server(accept, socket)).close)
    python = os.path.realpath(sys.executable)
    return schema.McpServerStdio(name="rooroo", command=python, args=["-I", "-S", "-c", _RELAY, str(socket)], env=[])


async def close(connection: Any) -> None:
    with suppress(ConnectionError):
        await connection.close()


def _listing(tool: Tool) -> Json:
    shown_at_once = {"anthropic/alwaysLoad": True}  # and not only after a search for tools
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "_meta": shown_at_once}
