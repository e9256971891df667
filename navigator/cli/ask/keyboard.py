"""Reads lines from the terminal on stdin, even when stdout and stderr are redirected."""

import asyncio
import os
import sys
import termios
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output

from navigator.cli.display.output import even_unread, is_screen, safe


class CtrlC(Exception):
    """Ctrl-C was pressed while a line was being edited, when it sends no signal."""


class _History(FileHistory):
    """Masks secrets, and ignores a history file that cannot be read or written."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return [safe(line) for line in super().load_history_strings()]
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            super().store_string(safe(string))


@cache
def screen() -> TextIO:
    """The stream on which the user will see a question."""
    for stream in (sys.stderr, sys.stdout):
        if stream.isatty():
            return stream
    try:
        return os.fdopen(os.open(os.ttyname(0), os.O_WRONLY | os.O_NOCTTY), "w", errors="replace")
    except OSError:
        return sys.stderr


def forget_typing() -> None:
    """Discard unread input, so that it cannot answer a question that the user has not seen."""
    with suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)
    clear_typeahead(create_input())


async def read_line(label: str, hint: str = "", words: Iterable[str] = (), history: Path | None = None) -> str | None:
    """Tab completes the `words`. Returns None at the end of input, or when the terminal is closed."""
    try:
        if not is_screen(screen()):
            return await _read_plainly(f"({hint}) {label}" if hint else label)
        session: PromptSession[str] = PromptSession(
            output=create_output(screen()),
            history=_History(history) if history else None,
            completer=WordCompleter(list(words), ignore_case=True, WORD=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
            placeholder=FormattedText([("fg:ansibrightblack", hint)]),
            interrupt_exception=CtrlC,
        )
        return _storable(await session.prompt_async(label, handle_sigint=False, set_exception_handler=False))
    except (EOFError, OSError):
        return None


def _storable(line: str) -> str:
    """Replace undecodable bytes, which arrive as lone surrogates and cannot be written to a file."""
    return line.encode(errors="replace").decode().strip()


async def _read_plainly(label: str) -> str | None:
    """Read a line from a terminal that cannot move its cursor."""
    with even_unread(screen()):
        screen().write(label)
    loop, has_line = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, has_line.set)
    try:
        await has_line.wait()
    finally:
        loop.remove_reader(0)
    line = os.read(0, 65536)
    return line.decode(errors="replace").strip() if line else None
