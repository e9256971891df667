"""Questions at the terminal, one at a time, while the other jobs go on."""

import asyncio
import os
import shlex
import signal
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from experts.text import quoted, read_text, some_of
from navigator.cli.ask.documents import documents_to_approve, last_outcome
from navigator.cli.ask.keyboard import CtrlC, Draft, has_input, read_line, screen, take_unread
from navigator.cli.display.markdown import rendered
from navigator.cli.display.output import ignoring_closed, note, safe
from navigator.cli.display.progress import PlainLines
from navigator.cli.display.summary import question_of
from navigator.cli.typed import is_command
from navigator.store.ids import short
from navigator.store.task import Task


class Terminal:
    """The progress display pauses during each question. With a `task`, what its question is about is shown first."""

    def __init__(self, root: Path, display: PlainLines, draft: Draft) -> None:
        """`draft` collects what is typed while no question is open."""
        self._root, self._display, self._draft = root, display, draft
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def ask(self, task_id: str, question: str, task: Task | None = None) -> str | None:
        """None if the user leaves it for later."""
        async with self._taking_turn():
            self._print(task_id, question, task)
            while True:
                answer = await _read("> ", "Enter alone skips this", draft=Draft(), root=self._root)
                if not (answer and is_command(answer)):
                    return answer or None
                note("Commands work only at the prompt. If that is your answer, put it in quotes.", screen())

    async def choose(self, task_id: str, text: str, choices: list[str], task: Task | None = None) -> str:
        """The last choice is the safe one, taken when input ends."""
        async with self._taking_turn():
            self._print(task_id, text, task)
            return await pick(choices)

    async def approve(self, task_id: str, what: str) -> bool:
        async with self._taking_turn():
            self._print(task_id, "May it run this?")
            with ignoring_closed(screen()):  # not wrapped: in a command, a line break has a meaning
                print("  " + safe(what).replace("\n", "\n  "), file=screen())
            return await pick(["yes", "no"]) == "yes"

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

    async def listen(self, offer: Callable[[str], Awaitable[None]]) -> None:
        """Open a line for editing whenever the user starts to type, and pass the finished text to `offer`."""
        while True:
            await asyncio.sleep(0.05)
            if self._waiting or not has_input():
                continue
            async with self._turn:
                with self._display.paused():
                    text = await _read("during the run> ", "Enter alone goes back", draft=self._draft, root=self._root)
                    if text is None:
                        return
                    try:
                        if text:
                            await offer(text)
                    except asyncio.CancelledError:  # the run has ended first
                        self._draft.add(text)
                        raise

    @asynccontextmanager
    async def _taking_turn(self) -> AsyncIterator[None]:
        self._waiting += 1
        try:
            async with self._turn:
                with self._display.paused():
                    self._draft.add(take_unread())
                    yield
        finally:
            self._waiting -= 1

    def _print(self, task_id: str, text: str, task: Task | None = None) -> None:
        """Only what an expert wrote is rendered as Markdown. A command or a plan's checks must be shown exactly."""
        name = f"[{short(task_id)}] " if task_id else ""
        outcome = last_outcome(self._root, task) if task else None
        documents = documents_to_approve(self._root, task, outcome) if task else {}
        for path, document in documents.items():
            note(f"\n{name}{path}:", screen())
            _print_markdown(document, "  │ ")
        if task and task.question and task.question.kind in ("question", "approval"):
            if task.question.kind == "approval" and task.changes:
                changed = some_of(task.changed_paths, 20)
                note(f"\n{name}Changed {changed}. `rooroo diff {quoted(short(task_id))}` shows how.", screen())
            for part in question_of(task):
                _print_named(name, part)
        elif task and task.question and task.question.kind == "idea":
            _print_named(name, text)
        else:
            note(f"\n{name}{text.strip()}", screen())
        if documents:
            note(f"(This includes {', '.join(Path(path).name for path in documents)}, shown above.)", screen())
        if self._waiting > 1:
            note(f"({self._waiting - 1} more waiting for you after this)", screen())


def _print_named(name: str, text: str) -> None:
    """The name gets a line of its own before several lines, since those may open with a heading or a list."""
    note("", screen())
    _print_markdown(f"{name}\n\n{text}" if "\n" in text else f"{name}{text}")


def _print_markdown(text: str, margin: str = "") -> None:
    with ignoring_closed(screen()):
        print(rendered(text, screen(), margin), file=screen())


async def pick(choices: list[str]) -> str:
    while (typed := await _read(f"{' / '.join(choices)}> ", words=choices)) is not None:
        fitting = [choice for choice in choices if typed and choice.lower().startswith(typed.lower())]
        fitting = [typed] if typed in choices else fitting
        if len(fitting) == 1:
            return fitting[0]
        advice = f"That could be {' or '.join(fitting)}." if fitting else "Type one of these, or its first letters."
        note(advice, screen())
    return choices[-1]


async def _read(
    label: str, hint: str = "", words: Iterable[str] = (), draft: Draft | None = None, root: Path | None = None
) -> str | None:
    while True:
        try:
            return await read_line(label, hint, words, draft=draft, root=root)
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
