"""The `worker` command, which runs jobs for navigators on other machines."""

import typer

from navigator.cli.display.output import complain, note
from navigator.cli.options import Invocation


def worker(call: Invocation) -> None:
    """Run experts and checks for navigators that use the same --temporal and --remote."""
    import asyncio

    from experts.errors import ModelUnavailable
    from navigator.cluster.connect import addresses
    from navigator.config.layout import Layout
    from navigator.store.debug_log import debug_log

    address, url = addresses(call.config.settings)
    from navigator.cluster.worker.serve import serve

    try:
        with debug_log(Layout(call.root).debug_log):
            code = asyncio.run(serve(call.root, call.config, address, url, note))
    except ModelUnavailable as error:
        complain(str(error))
        code = 5
    raise typer.Exit(code)
