"""Prints events as plain lines or as JSON, during a run and for `log`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from navigator.cli.display.output import columns, count, ignoring_closed, label, note, one_line, say
from navigator.store.activity import Event
from navigator.store.ids import short
from navigator.tasks import events

# With --json, these are also printed on stderr.
_FOR_PEOPLE = (
    events.RunStarted,
    events.RunStopping,
    events.Warned,
    events.MemoryUpdating,
    events.ModelLoading,
    events.Paused,
)


class PlainLines:
    """The Listener for logs and simple terminals, and the base of the others."""

    def __init__(self) -> None:
        self.announced: set[str] = set()  # opening lines that an earlier run at this prompt has printed
        self._held: list[Event] | None = None
        self._loaded = ("", 0)

    def show(self, event: Event) -> None:
        if self._held is None:
            self._print(event)
        else:
            self._held.append(event)

    def stream(self, task_id: str, text: str) -> None:
        """Does nothing: only whole events are printed."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold events back while a question or an editor has the screen."""
        self._held = [] if self._shares_screen() else None
        try:
            yield
        finally:
            held, self._held = self._held, None
            for event in held or ():
                self._print(event)

    def close(self) -> None:
        """Does nothing: plain lines need no clean-up."""

    def _shares_screen(self) -> bool:
        return sys.stderr.isatty()

    def _print(self, event: Event) -> None:
        if isinstance(loading := events.parse(event), events.ModelLoading):  # one line for each tenth
            before, self._loaded = self._loaded, (loading.label, loading.percent // 10)
            if before == self._loaded:
                return
        if line := self._line(event):
            note(line)

    def _line(self, logged: Event) -> str | None:
        event = events.parse(logged)
        if isinstance(event, events.RunStarted):
            lines = _opening_lines(event)
            new = [line for line in lines if line not in self.announced]
            self.announced.clear()
            self.announced.update(lines)
            return "\n".join(new)
        if isinstance(event, events.MemoryUpdating):
            return "[MEMORY BANK: UPDATING]"
        text = action_of(event, logged.agent_slug)
        return f"[{short(logged.task_id)}] {text}" if text and logged.task_id else text


class JsonLines(PlainLines):
    def _shares_screen(self) -> bool:
        return sys.stdout.isatty()

    def _print(self, event: Event) -> None:
        with ignoring_closed(sys.stdout):
            print(event.to_json())
        if isinstance(events.parse(event), _FOR_PEOPLE):
            super()._print(event)


def _opening_lines(run: events.RunStarted) -> list[str]:
    where = {"worktree": "worktrees", "copy": "a private copy"}.get(run.isolation, "in place")
    jobs = f", {run.jobs} jobs" if run.jobs > 1 else ""
    bank = "ACTIVE" if run.memory_bank else "INACTIVE"
    return [f"Workspace: {run.workspace}", f"Model: {run.model}", f"Isolation: {where}{jobs}", f"[MEMORY BANK: {bank}]"]


def action_of(event: events.RunEvent, role: str) -> str | None:
    """What happened, in a few words."""
    match event:
        case events.Notice(message):
            return message
        case events.Warned(message):
            return f"Warning: {message}"
        case events.ModelLoading(what, percent):
            return f"{one_line(what)}: {percent}%"
        case events.Paused(reason, _, until):
            return f"Paused. {reason} It tries again by {_local_time(until)}."
        case events.Resumed():
            return "Trying again."
        case events.WatchChanged(problems):
            return "\n".join(f"Warning: {problem}" for problem in problems) or "Watching goes on."
        case events.IssueUpdated(_, pull_request, ending, ci):
            return f"{pull_request}: {ending or (f'CI {ci}' if ci else 'open')}"
        case events.RunStopping():
            return "Stopping. Ctrl-C again leaves at once."
        case events.TaskStarted(goal, resumed):
            return f"{role} {'continues' if resumed else 'starts'}: {one_line(goal)}"
        case events.TaskReassigned(previous, cause, model) if cause or model:
            return f"passed to {model or role}, because {previous} failed: {one_line(cause or 'no reason given', 160)}"
        case events.TaskReassigned():
            return f"passed to {role}"
        case events.ModelSaid(message):
            return f"says: {one_line(message, 400)}"
        case events.ToolCalled(tool, subject):
            return f"{one_line(tool)} {one_line(subject)}"
        case events.SetupStarted(command):
            return f"setting up: {one_line(command)}"
        case events.CheckStarted(command):
            return f"checking: {one_line(command)}"
        case events.CheckCompared(command, variant):
            return f"checking {variant}: {one_line(command)}"
        case events.ReviewStarted(reviewer):
            return f"{reviewer} reviews it"
        case events.CheckPassed():
            return "check passed"
        case events.ReportRefused(message):
            return f"sent back: {one_line(message, 160)}"
        case events.ConflictFound(paths):
            return f"sent back: conflicts in {one_line(', '.join(paths))}"
        case events.ContextHandedOff(path):
            return f"handed off to a fresh context: {path}"
        case events.BankFileRewritten(path, earlier):
            return f"took lines out of {path}; the old text is in {earlier}"
        case events.IdeaSaved(path):
            return f"saved {path}"
        case events.WorkPassedOn(next_role, trigger):
            return f"passed on to {next_role}" + (f" ({trigger})" if trigger else "")
        case events.TaskWaiting():
            return "waiting for you"
        case events.TaskDone():
            facts = [
                "done",
                event.evidence if event.evidence != "unchanged" or not event.queued else "",
                f"landed as {event.commit[:8]}" if event.commit else "",
                f"queued {count(len(event.queued), 'task')}" if event.queued else "",
            ]
            return ", ".join(filter(None, facts))
        case events.TaskFailed(message):
            return f"failed: {one_line(message, 160)}"
        case events.TaskCancelled():
            return "cancelled"
    return None


def print_event(event: Event) -> None:
    """One line of `rooroo log`. The event may be one that another tool wrote."""
    details = {key: value for key, value in event.details.items() if value not in (None, [], "")}
    words = [str(details.pop(key)) for key in ("message", "goal", "question", "tool", "subject") if key in details]
    words += (f"{key}={value}" for key, value in details.items())
    name = label(event.task_id or "-")
    if width := columns():
        head = f"{_local_time(event.timestamp)} {one_line(event.event_type, 30):<17} {one_line(name, 40):<8}"
        say(f"{head} {one_line(' '.join(words), max(width - len(head) - 1, 20))}".rstrip())
    else:
        say(one_line(f"{event.timestamp} {event.event_type} {name} {' '.join(words)}", 1000))


def _local_time(timestamp: str) -> str:
    try:
        return f"{datetime.fromisoformat(timestamp).astimezone():%m-%d %H:%M:%S}"
    except (ValueError, OverflowError):
        return f"{one_line(timestamp, 14):<14}"
