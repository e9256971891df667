"""Opens the terminal for a run's questions, and handles what the user types between them."""

import asyncio
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

from experts.errors import UserError, explain
from navigator.cli.ask.keyboard import Draft, screen
from navigator.cli.ask.questions import Terminal, pick
from navigator.cli.display.output import is_screen, keyboard_without, note
from navigator.cli.display.progress import PlainLines
from navigator.cli.options import Invocation
from navigator.cli.typed import is_command
from navigator.store.ids import short
from navigator.tasks.commands import Start, Tell
from navigator.tasks.routing import entry_for


@dataclass
class PromptState:
    """What the prompt and the runs that it starts pass to each other."""

    draft: Draft = field(default_factory=Draft)
    next_lines: list[str] = field(default_factory=list)  # to handle when the run has ended
    announced: set[str] = field(default_factory=set)
    was_interrupted: bool = False


def prompt_state(call: Invocation) -> PromptState:
    """Outside the prompt, a new and empty one."""
    return call.context.meta.get("prompt") or PromptState()


@asynccontextmanager
async def open_terminal(call: Invocation, display: PlainLines) -> AsyncIterator[Terminal]:
    state = prompt_state(call)
    display.announced = state.announced
    terminal = Terminal(call.root, display, state.draft)
    sees_each_key = call.at_prompt and is_screen(screen())
    with keyboard_without(termios.ICANON) if sees_each_key else nullcontext(), closing(display):
        # Only the prompt listens. Under a shell, unread input is meant for the shell.
        listening = asyncio.create_task(terminal.listen(partial(_offer, call, state))) if call.at_prompt else None
        try:
            yield terminal
        finally:
            if listening:
                listening.cancel()
                with suppress(asyncio.CancelledError):
                    await listening
    if state.draft.text and not call.at_prompt:
        note(f"You typed this before a question appeared, so it was not used: {state.draft.text}")


async def _offer(call: Invocation, state: PromptState, text: str) -> None:
    """Offer the text as a message to a running task, or as the next goal."""
    if is_command(text):
        state.next_lines.append(text)
        return note("That command waits until the run has ended. Ctrl-C stops the run.", screen())
    try:
        board = call.board()
        entry = entry_for(text, board.catalog, call.config.settings)
        if entry.updates_memory:
            await call.send(Start(entry=entry))
            return note("The run will pause to update the memory bank.", screen())
        running = {short(task.id): task.id for task in board.tasks.values() if task.status == "running"}
        targets = {"tell": next(iter(running.values()))} if len(running) == 1 else running
        first = f"Tell {' or '.join(running)} now, drop it," if running else "Drop it,"
        note(f"{first} or keep it as the next goal?", screen())
        choice = await pick([*targets, "drop", "next"])
        if choice == "next":
            state.next_lines.append(text)
        elif choice != "drop":
            await call.send(Tell(id=targets[choice], text=text))
            note("It reads that before its next model call.", screen())
    except (UserError, OSError) as error:
        note(f"{explain(error)} Your text is kept for the prompt.", screen())
        state.draft.add(text)
    return None
