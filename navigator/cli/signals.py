"""Ends an engine on Ctrl-C, SIGTERM or a closed terminal."""

import asyncio
import os
import signal
from contextlib import ExitStack, suppress

from navigator.engine.engine import Engine
from navigator.engine.stop import stop_signals


def interrupting(engine: Engine) -> ExitStack:
    """The first signal stops cleanly. A second leaves at once, which is as safe but may leave commands running."""

    def interrupt(code: int) -> None:
        if engine.signal:
            os._exit(code)
        engine.interrupt(code)

    def leave_if_repeated(number: int, frame: object) -> None:
        """Unlike the loop's handler, this runs in the middle of a long computation too."""
        if received:
            os._exit(codes[number])
        received.append(number)

    loop, handlers, received = asyncio.get_running_loop(), ExitStack(), list[int]()
    codes = stop_signals()
    for number, code in codes.items():
        with suppress(ValueError, RuntimeError):  # only the main thread gets signals
            loop.add_signal_handler(number, interrupt, code)
            signal.signal(number, leave_if_repeated)  # the loop still hears of it, through its own pipe
            handlers.callback(loop.remove_signal_handler, number)
    return handlers
