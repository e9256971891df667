"""`rooroo worker`: lend this machine to navigators elsewhere."""

import typer

from navigator.cli.options import Invocation
from navigator.cli.output import complain, note


def worker(call: Invocation) -> None:
    """Run experts and checks for navigators that use the same --temporal and --remote."""
    import asyncio

    from experts.errors import ModelUnavailable
    from navigator.cluster.start import addresses

    address, url = addresses(call.config.settings)
    from navigator.cluster.worker import serve

    try:
        code = asyncio.run(serve(call.root, call.config, address, url, note))
    except ModelUnavailable as error:
        complain(str(error))
        code = 5
    raise typer.Exit(code)
