import asyncio
import os
import signal
from types import SimpleNamespace

from navigator.cli.signals import interrupting
from navigator.engine.stop import stop_signals


def test_a_second_signal_leaves_while_the_loop_is_busy(monkeypatch):
    exits = []
    monkeypatch.setattr(os, "_exit", exits.append)

    async def run():
        interrupted = asyncio.Queue()
        with interrupting(SimpleNamespace(signal=None, interrupt=interrupted.put_nowait)):
            signal.raise_signal(signal.SIGTERM)
            assert (await interrupted.get(), exits) == (143, [])
            signal.raise_signal(signal.SIGINT)
            assert exits == [130]  # with no await in between

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    asyncio.run(run())
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_closed_terminal_stops_the_work_unless_under_nohup(monkeypatch):
    for handler, code in ((signal.SIG_DFL, 143), (signal.SIG_IGN, None)):
        monkeypatch.setattr(signal, "getsignal", lambda _, handler=handler: handler)
        assert stop_signals().get(signal.SIGHUP) == code
