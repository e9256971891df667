"""Offers text that is typed during a run as a message to a running task, or as the next goal."""

from dataclasses import dataclass, field

from experts.errors import UserError, explain
from navigator.cli.ask.keyboard import Draft, screen
from navigator.cli.ask.questions import pick
from navigator.cli.display.output import note, short
from navigator.cli.options import Invocation
from navigator.tasks import actions
from navigator.tasks.routing import entry_for


@dataclass
class PromptState:
    """What the prompt and the runs that it starts pass to each other."""

    draft: Draft = field(default_factory=Draft)
    next_lines: list[str] = field(default_factory=list)  # to handle when the run has ended
    announced: set[str] = field(default_factory=set)
    was_interrupted: bool = False


async def offer(call: Invocation, state: PromptState, text: str) -> None:
    try:
        board = call.board()
        entry = entry_for(text, board.catalog, call.config.settings)
        if entry.route and entry.route.updates_memory:
            actions.add(board, entry)
            return note("The run will pause to update the memory bank.", screen())
        running = {short(task.id): task.id for task in board.tasks.values() if task.status == "running"}
        targets = {"tell": next(iter(running.values()))} if len(running) == 1 else running
        first = f"Tell {' or '.join(running)} now, drop it," if running else "Drop it,"
        note(f"{first} or keep it as the next goal?", screen())
        choice = await pick([*targets, "drop", "next"])
        if choice == "next":
            state.next_lines.append(text)
        elif choice != "drop":
            board = call.board()
            actions.tell(board, board.tasks[targets[choice]], text)
            note("It reads that before its next model call.", screen())
    except (UserError, OSError) as error:
        note(f"{explain(error)} Your text is kept for the prompt.", screen())
        state.draft.add(text)
    return None
