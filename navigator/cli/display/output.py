"""Results go to stdout and everything else to stderr, always as literal text."""

import errno
import json
import os
import re
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from experts.secrets import mask, masked
from experts.text import printable
from navigator.cli.display.lines import cut, wrap
from navigator.store.ids import short

_COLOURS = {
    "done": 32,
    "ok": 32,
    "running": 36,
    "waiting": 33,
    "warning": 33,
    "review": 33,
    "failed": 31,
    "problem": 31,
}


def say(text: str = "") -> None:
    print(safe(text))


def say_prose(text: str, first: str = "", rest: str | None = None) -> None:
    """Wrapped to the terminal, with `first` before the first line and `rest`, or as many spaces, before the others."""
    print(wrap(safe(text), columns(), first, rest))


def say_status(status: str, text: str) -> None:
    """A row that opens with a status, which has a colour at a terminal."""
    word = f"{status:<9} "
    if status in _COLOURS and is_screen(sys.stdout) and not os.environ.get("NO_COLOR"):
        word = f"\x1b[{_COLOURS[status]}m{word}\x1b[0m"
    print(word + wrap(safe(text), columns(), " " * 10)[10:])


def say_json(value: object) -> None:
    print(json.dumps(masked(value)), flush=True)


def note(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    with ignoring_closed(stream):
        print(wrap(safe(text), columns(stream)), file=stream)


def warn(*warnings: str) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def complain(text: str, stream: TextIO | None = None) -> None:
    note(f"rooroo: {with_labels(text, stream or sys.stderr)}", stream)


@contextmanager
def ignoring_closed(stream: TextIO) -> Iterator[None]:
    """Ignore a closed terminal or pipe, so that it changes neither the run nor its exit code."""
    try:
        yield
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        with Path(os.devnull).open("wb") as null:
            os.dup2(null.fileno(), stream.fileno())


@contextmanager
def keyboard_without(mode: int) -> Iterator[None]:
    """Turn off ECHO, or ICANON so that input can be read before Enter is pressed."""
    saved = None
    with suppress(termios.error):
        saved, modes = termios.tcgetattr(0), termios.tcgetattr(0)
        modes[3] &= ~mode
        modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, modes)
    try:
        yield
    finally:
        with suppress(termios.error):
            if saved and in_foreground():
                termios.tcsetattr(0, termios.TCSANOW, saved)


def in_foreground() -> bool:
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # not the controlling terminal, so no shell competes for it
        return True


def safe(text: str) -> str:
    return printable(mask(text))


def one_line(text: str, width: int = 100) -> str:
    return cut(" ".join(safe(text).split()), width)


def is_screen(stream: TextIO) -> bool:
    """Whether this is a terminal that can move its cursor and show colours."""
    return stream.isatty() and os.environ.get("TERM", "").lower() not in ("dumb", "unknown")


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def columns(stream: TextIO | None = None) -> int | None:
    """None for a file or a pipe, whose lines are never wrapped."""
    try:
        return max(os.get_terminal_size((stream or sys.stdout).fileno()).columns or 80, 30)
    except (OSError, ValueError):
        return None


def label(task_id: str) -> str:
    """An id in a result: short on a terminal, and whole for a program."""
    return short(task_id) if sys.stdout.isatty() else task_id


def with_labels(text: str, stream: TextIO) -> str:
    """On a terminal, shorten the generated ids in a message. One inside a path stays whole."""
    return re.sub(r"(?<![\w/])ROO#\w++(?![/-]|\.\w)", lambda found: short(found[0]), text) if stream.isatty() else text


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
