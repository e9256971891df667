"""A run as it happens, as plain lines or as JSON."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from navigator.cli.display.output import count, even_unread, note, one_line, short
from navigator.store.activity import Event


class PlainLines:
    """The Listener for logs and simple terminals, and the base of the others."""

    def __init__(self) -> None:
        self._held: list[Event] | None = None
        self._loaded = ("", 0)

    def show(self, event: Event) -> None:
        if self._held is None:
            self._print(event)
        else:
            self._held.append(event)

    def stream(self, task_id: str, text: str) -> None:
        """Only whole events are printed."""

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Leave the screen to a question or an editor, and catch up afterwards."""
        self._held = [] if self._shares_screen() else None
        try:
            yield
        finally:
            held, self._held = self._held, None
            for event in held or ():
                self._print(event)

    def close(self) -> None:
        """Lines leave nothing to clear away."""

    def _shares_screen(self) -> bool:
        return sys.stderr.isatty()

    def _print(self, event: Event) -> None:
        if event.event_type == "MODEL_LOADING":  # one line for each tenth
            before, self._loaded = self._loaded, (event.details["label"], event.details["percent"] // 10)
            if before == self._loaded:
                return
        if line := line_for(event):
            note(line)


class JsonLines(PlainLines):
    def _shares_screen(self) -> bool:
        return sys.stdout.isatty()

    def _print(self, event: Event) -> None:
        with even_unread(sys.stdout):
            print(event.to_json())
        if event.event_type in ("RUN_STARTED", "RUN_STOPPING", "WARNING", "MEMORY_UPDATING", "MODEL_LOADING"):
            super()._print(event)


def line_for(event: Event) -> str | None:
    details = event.details
    if event.event_type == "RUN_STARTED":
        where = "worktrees" if details["isolation"] == "worktree" else "in place"
        jobs = f", {details['jobs']} jobs" if details["jobs"] > 1 else ""
        bank = "ACTIVE" if details["memory_bank"] else "INACTIVE"
        return (
            f"Workspace: {details['workspace']}\nModel: {details['model']}\n"
            f"Isolation: {where}{jobs}\n[MEMORY BANK: {bank}]"
        )
    if event.event_type == "MEMORY_UPDATING":
        return "[MEMORY BANK: UPDATING]"
    text = action_of(event)
    return f"[{short(event.task_id)}] {text}" if text and event.task_id else text


def action_of(event: Event) -> str | None:
    """What happened, in a few words."""
    details, role = event.details, event.agent_slug

    def brief(key: str, width: int = 100) -> str:
        return one_line(str(details.get(key) or ""), width)

    match event.event_type:
        case "NOTICE":
            return str(details["message"])
        case "WARNING":
            return f"Warning: {details['message']}"
        case "MODEL_LOADING":
            return f"{brief('label')}: {details['percent']}%"
        case "RUN_STOPPING":
            return "Stopping. Ctrl-C again leaves at once."
        case "TASK_STARTED":
            return f"{role} {'continues' if details['resumed'] else 'starts'}: {brief('goal')}"
        case "TASK_REASSIGNED":
            return f"passed to {role}"
        case "TOOL_CALLED":
            return f"{brief('tool')} {brief('subject')}"
        case "CHECK_STARTED":
            return f"checking: {brief('command')}"
        case "CHECK_PASSED":
            return "check passed"
        case "REPORT_REFUSED":
            return f"sent back: {brief('message', 160)}"
        case "CONFLICT_FOUND":
            return f"sent back: conflicts in {one_line(', '.join(details['paths']))}"
        case "CONTEXT_HANDED_OFF":
            return f"handed off to a fresh context: {details['path']}"
        case "BANK_FILE_REWRITTEN":
            return f"took lines out of {details['path']}; the old text is in {details['earlier']}"
        case "IDEA_SAVED":
            return f"saved {details['path']}"
        case "WORK_PASSED_ON":
            return f"passed on to {details['next_role']}" + (f" ({details['trigger']})" if details["trigger"] else "")
        case "TASK_WAITING":
            return "waiting for you"
        case "TASK_DONE":
            facts = [
                "done",
                "verified" if details.get("verified") else "",
                f"landed as {details['commit'][:8]}" if details["commit"] else "",
                f"queued {count(len(details['queued']), 'task')}" if details.get("queued") else "",
            ]
            return ", ".join(filter(None, facts))
        case "TASK_FAILED":
            return f"failed: {brief('message', 160)}"
        case "TASK_CANCELLED":
            return "cancelled"
    return None
