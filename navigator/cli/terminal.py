"""Questions at the terminal, one at a time, while the other jobs go on."""

import asyncio
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.output import create_output

from experts.text import read_text
from navigator.cli.output import note
from navigator.cli.progress import short
from navigator.memory.bank import Bank
from navigator.run import Listener
from navigator.store.activity import Event
from navigator.store.layout import Layout


class Terminal:
    """A User, and a Listener that holds progress back while the user is typing."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._turn = asyncio.Lock()
        self._held: list[Event] = []

    def show(self, event: Event) -> None:
        if self._turn.locked():
            self._held.append(event)
        else:
            self._listener.show(event)

    def stream(self, task_id: str, text: str) -> None:
        self._listener.stream(task_id, text)

    async def ask(self, task_id: str, question: str) -> str | None:
        async with self._floor(task_id, question):
            return await self._read("> ", placeholder="Enter alone leaves it for later") or None

    async def choose(self, task_id: str, text: str, choices: list[str]) -> str:
        async with self._floor(task_id, text):
            while (typed := await self._read(f"{' / '.join(choices)}> ")) is not None:
                fitting = [choice for choice in choices if typed and choice.startswith(typed.lower())]
                if len(fitting) == 1:
                    return fitting[0]
                note("Type one of these, or enough of its first letters.")
            return choices[-1]

    async def approve(self, task_id: str, what: str) -> bool:
        return await self.choose(task_id, f"May it run this?\n{what}", ["yes", "no"]) == "yes"

    async def edit(self, text: str) -> str:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        async with self._floor("", ""):
            with tempfile.TemporaryDirectory(prefix="rooroo-") as folder:
                path = Path(folder, "plan.yaml")
                path.write_text(text, encoding="utf-8")
                process = await asyncio.create_subprocess_shell(f"{editor} {shlex.quote(str(path))}", stdout=sys.stderr)
                if await process.wait():
                    note(f"`{editor}` failed, so nothing was changed. Set EDITOR to your editor.")
                    return text
                return read_text(path)

    @asynccontextmanager
    async def _floor(self, task_id: str, text: str) -> AsyncIterator[None]:
        async with self._turn:
            try:
                if text:
                    note(f"\n[{short(task_id)}] {text}" if task_id else f"\n{text}")
                yield
            finally:
                held, self._held = self._held, []
                for event in held:
                    self._listener.show(event)

    async def _read(self, label: str, placeholder: str = "") -> str | None:
        """None at the end of input."""
        session: PromptSession[str] = PromptSession(output=create_output(sys.stderr), interrupt_exception=_Interrupt)
        try:
            hint = FormattedText([("fg:ansibrightblack", placeholder)])
            return (await session.prompt_async(label, placeholder=hint, handle_sigint=False)).strip()
        except EOFError:
            return None
        except _Interrupt:  # in raw mode Ctrl-C is only a key, so it is made a signal again
            signal.raise_signal(signal.SIGINT)
            await asyncio.Event().wait()
            return None


class _Interrupt(Exception):
    pass


async def offer_memory_bank(terminal: Terminal, bank: Bank, layout: Layout) -> None:
    if bank.active or layout.memory_declined.exists():
        return
    text = "Create memory-bank/, so that later tasks know what earlier ones decided? (Asked only once.)"
    if await terminal.choose("", text, ["yes", "no"]) == "yes":
        note(f"Created memory-bank/ with {', '.join(bank.init())}.")
    else:
        layout.memory_declined.touch()
