"""The commands that stay up: `serve` for a browser, `worker` for other machines, and `mcp` for an editor."""

from importlib.util import find_spec
from typing import Annotated

import typer

from experts.errors import ModelUnavailable, UserError
from experts.extras import install_command
from navigator.cli.display.output import complain, note
from navigator.cli.options import Invocation


def serve(
    call: Invocation,
    port: Annotated[int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 picks a free one.")] = 7660,
    watch: Annotated[
        str | None,
        typer.Option("--watch", metavar="LABEL", help="Take GitHub issues with this label to pull requests."),
    ] = None,
) -> int:
    """Work the queue, wait for more, and serve a live page. Caps are for each day."""
    import asyncio

    from navigator.cli import serving

    if watch is not None:
        call.flags["pr"] = True
    return asyncio.run(serving.serve(call, port, watch))


def worker(call: Invocation) -> int:
    """Run experts and checks for other machines. They must use the same --temporal and --remote."""
    import asyncio

    from navigator.cluster.connect import addresses
    from navigator.store.debug_log import debug_log

    address, url = addresses(call.config.settings)
    from navigator.cluster.worker.serve import serve as work

    try:
        with debug_log(call.layout.debug_log):
            return asyncio.run(work(call.root, call.config, address, url, note))
    except ModelUnavailable as error:
        complain(str(error))
        return 5


def mcp(call: Invocation) -> None:
    """Serve the queue to an editor's agent. It offers add, status, show and answer, over stdio."""
    if find_spec("mcp") is None:
        raise UserError(f"`rooroo mcp` needs the mcp extra. Run: {install_command('mcp')}")
    from navigator.servers.mcp import build_server

    build_server(call.board, lambda command: call.send(command, by_user=False)).run("stdio")
