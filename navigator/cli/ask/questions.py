"""Questions at the terminal, one at a time, while the other jobs go on."""

import asyncio
import os
import shlex
import signal
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from experts.text import read_text
from navigator.cli.ask.keyboard import CtrlC, forget_typing, read_line, screen
from navigator.cli.display.output import even_unread, note, safe, short
from navigator.cli.display.progress import PlainLines


class Terminal:
    """Implements the engine's User. The progress display pauses during each question."""

    def __init__(self, display: PlainLines) -> None:
        self._display = display
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def ask(self, task_id: str, question: str) -> str | None:
        async with self._taking_turn():
            self._print(task_id, question)
            return await _read("> ", "Enter alone skips this") or None

    async def choose(self, task_id: str, text: str, choices: list[str]) -> str:
        async with self._taking_turn():
            self._print(task_id, text)
            return await _pick(choices)

    async def approve(self, task_id: str, what: str) -> bool:
        async with self._taking_turn():
            self._print(task_id, "May it run this?")
            with even_unread(screen()):  # not wrapped: in a command, a line break has a meaning
                print("  " + safe(what).replace("\n", "\n  "), file=screen())
            return await _pick(["yes", "no"]) == "yes"

    async def edit(self, text: str) -> str:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        async with self._taking_turn():
            with tempfile.TemporaryDirectory(prefix="rooroo-") as folder:
                path = Path(folder, "plan.yaml")
                path.write_text(text, encoding="utf-8", errors="replace")
                if await _run_editor(editor, path) or not path.is_file():
                    note(f"`{editor}` failed, so nothing was changed. Set EDITOR to your editor.", screen())
                    return text
                return read_text(path)

    @asynccontextmanager
    async def _taking_turn(self) -> AsyncIterator[None]:
        self._waiting += 1
        try:
            async with self._turn:
                with self._display.paused():
                    forget_typing()
                    yield
        finally:
            self._waiting -= 1

    def _print(self, task_id: str, text: str) -> None:
        name = f"[{short(task_id)}] " if task_id else ""
        more = f"\n({self._waiting - 1} more waiting for you after this)" if self._waiting > 1 else ""
        note(f"\n{name}{text.strip()}{more}", screen())


async def _pick(choices: list[str]) -> str:
    while (typed := await _read(f"{' / '.join(choices)}> ", words=choices)) is not None:
        fitting = [choice for choice in choices if typed and choice.startswith(typed.lower())]
        if len(fitting) == 1:
            return fitting[0]
        advice = f"That could be {' or '.join(fitting)}." if fitting else "Type one of these, or its first letters."
        note(advice, screen())
    return choices[-1]


async def _read(label: str, hint: str = "", words: Iterable[str] = ()) -> str | None:
    while True:
        try:
            return await read_line(label, hint, words)
        except CtrlC:
            signal.raise_signal(signal.SIGINT)
            await asyncio.sleep(1)  # the signal's handler cancels this, unless the signal is ignored


async def _run_editor(editor: str, path: Path) -> int:
    process = await asyncio.create_subprocess_shell(
        f"{editor} {shlex.quote(str(path))}", stdout=screen(), stderr=screen()
    )
    try:
        return await process.wait()
    except asyncio.CancelledError:  # stop the editor, or it would draw over the shell
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), 2)
        raise
