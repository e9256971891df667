"""The command that serves the queue to an editor."""

from functools import partial
from importlib.util import find_spec

from experts.errors import UserError
from experts.extras import install_command
from navigator.cli.options import Invocation


def mcp(call: Invocation) -> None:
    """Serve add, status, show and answer to an editor's agent, over stdio."""
    if find_spec("mcp") is None:
        raise UserError(f"`rooroo mcp` needs the mcp extra. Run: {install_command('mcp')}")
    from navigator.cli.display.show import details_of
    from navigator.servers.mcp import build_server

    build_server(call.board, call.bank, partial(details_of, conversation=False)).run("stdio")
