"""The live view's state, built from a run's events and drawn to fit the screen."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from rich.text import Text

from navigator.cli.display.output import one_line, safe, short
from navigator.cli.display.progress import action_of
from navigator.store.activity import Event
from navigator.tasks import events

_ENDINGS = {events.TaskDone: "done", events.TaskFailed: "failed", events.TaskCancelled: "cancelled"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_THINKING, _SENT = "thinking", "offered to the workers"


@dataclass
class _Row:
    role: str
    since: float = field(default_factory=time.monotonic)
    action: str = _THINKING
    said: str = ""  # the end of the reply that is streaming in


class LiveState:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._run: events.RunStarted | None = None
        self._activity = "Getting the model ready"  # what goes on outside any task
        self._percent: int | None = None
        self._total = 0
        self._rows: dict[str, _Row] = {}
        self._questions: dict[str, str] = {}
        self._ended: dict[str, str] = {}
        self._tokens = 0
        self._usd: float | None = 0.0

    def take(self, logged: Event) -> None:
        match event := events.parse(logged):
            case events.ModelLoading(percent=100):
                self._activity, self._percent = "" if self._run else "Loading the model", None
            case events.ModelLoading(label, percent):
                self._activity, self._percent = label, percent
            case events.RunStarted():
                self._run, self._total, self._activity, self._percent = event, event.tasks, "", None
            case events.ModelReplied(tokens, usd):
                self._tokens += tokens
                self._usd = None if self._usd is None or usd is None else self._usd + usd
                if row := self._rows.get(logged.task_id or ""):  # unless a tool call follows, the reply ended its turn
                    row.action, row.said = "finishing", ""
            case _ if logged.task_id:
                self._follow(logged.task_id, logged.agent_slug, event)
            case events.CheckStarted() | events.SetupStarted():
                self._activity = action_of(event, logged.agent_slug) or ""
            case events.CheckPassed() | events.CheckFailed() | events.SetupEnded():
                self._activity = ""

    def stream(self, task_id: str, text: str) -> None:
        if row := self._rows.get(task_id):
            row.action, row.said = _THINKING, (row.said + text)[-500:] if text else ""

    def _follow(self, task_id: str, role: str, event: events.RunEvent) -> None:
        match event:
            case events.TaskStarted() | events.TaskRetried() | events.TaskReassigned() | events.QuestionAnswered():
                self._questions.pop(task_id, None)
                self._ended.pop(task_id, None)
                self._rows[task_id] = _Row(role, action=_SENT if self._run and self._run.cluster else _THINKING)
            case events.TaskWaiting():
                self._rows.pop(task_id, None)
                self._questions[task_id] = one_line(event.question, 300)
            case events.TaskDone() | events.TaskFailed() | events.TaskCancelled():
                self._rows.pop(task_id, None)
                self._questions.pop(task_id, None)
                self._ended[task_id] = _ENDINGS[type(event)]
                self._total += len(event.queued) if isinstance(event, events.TaskDone) else 0
            case events.Warned():
                if event.set_aside:
                    self._rows.pop(task_id, None)
            case _:
                if (row := self._rows.get(task_id)) and (action := action_of(event, role)):
                    row.action, row.said = action, ""

    def draw(self, width: int, height: int) -> list[Text]:
        """At most `height` lines, none of them wider than `width`."""
        now = time.monotonic()
        spinner = (_SPINNER[int(now * 8) % len(_SPINNER)] + " ", "cyan")
        foot = []
        if self._activity and self._percent is not None:
            bar = _bar(self._percent, 100)
            foot.append(Text.assemble(bar, f" {self._percent:>3}%  ", one_line(self._activity)))
        elif self._activity:
            foot.append(Text.assemble(spinner, one_line(self._activity), (f"  {clock(now - self._since)}", "dim")))
        if self._run:
            foot += self._totals(self._run, now, width)
        room = max(height - len(foot), 0)
        asking = [
            Text.assemble(("? ", "yellow"), (one_line(short(task_id), 20), "bold"), "  ", question)
            for task_id, question in islice(self._questions.items(), min(3, room // 2))
        ]
        lines = [*self._tasks(spinner, now, width, room - len(asking)), *asking, *foot][-height:]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return lines

    def _tasks(self, spinner: tuple[str, str], now: float, width: int, room: int) -> list[Text]:
        shown = len(self._rows) if len(self._rows) <= room else max(room - 1, 0)
        rows = [
            (one_line(short(task_id), 20), one_line(row.role.removeprefix("rooroo-"), 18), row)
            for task_id, row in islice(self._rows.items(), shown)
        ]
        ids = max((len(name) for name, _, _ in rows), default=0)
        roles = max((len(role) for _, role, _ in rows), default=0)
        lines = []
        for name, role, row in rows:
            elapsed = (f"{clock(now - row.since):>5}  ", "dim")
            line = Text.assemble(spinner, (f"{name:<{ids}}", "bold"), f"  {role:<{roles}} ", elapsed)
            said, left = " ".join(safe(row.said).split()), max(width - line.cell_len, 2)
            if said:
                line.append(said if len(said) <= left else "…" + said[1 - left :], "italic")
            else:
                line.append(one_line(row.action, 300))
            lines.append(line)
        if room and shown < len(self._rows):
            lines.append(Text(f"  and {len(self._rows) - shown} more running", "dim"))
        return lines

    def _totals(self, run: events.RunStarted, now: float, width: int) -> list[Text]:
        counts = Counter(self._ended.values())
        total = max(self._total, len(self._ended) + len(self._rows) + len(self._questions), 1)
        tasks = Text.assemble(_bar(len(self._ended), total), f" {counts['done']}/{total} done")
        others = [(counts["failed"], "failed", "red"), (len(self._questions), "waiting", "yellow")]
        for number, word, colour in others:
            tasks.append(f", {number} {word}" if number else "", colour)
        max_tokens, max_usd, deadline = run.max_tokens, run.max_usd, run.deadline
        spent = [f"{self._tokens:,}{f' of {max_tokens:,}' if max_tokens else ''} tokens"]
        if self._usd is not None and (self._tokens or max_usd):
            spent.append(f"${self._usd:.2f}{f' of ${max_usd:.2f}' if max_usd else ''}")
        spent.append(clock(now - self._since) + (f" of {clock(deadline)}" if deadline else ""))
        cost = Text(" · ".join(spent), "dim")
        return [Text.assemble(tasks, "  ", cost)] if tasks.cell_len + cost.cell_len + 2 <= width else [tasks, cost]


def clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _bar(done: int, total: int, width: int = 16) -> Text:
    full = width * done // total
    return Text.assemble(("━" * full, "green"), ("─" * (width - full), "dim"))
