"""What the live view shows: the state that a run's events add up to, drawn to fit a screen."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from rich.text import Text

from navigator.cli.display.output import one_line, safe, short
from navigator.cli.display.progress import action_of
from navigator.store.activity import Event

_ENDINGS = {"TASK_DONE": "done", "TASK_FAILED": "failed", "TASK_CANCELLED": "cancelled"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_THINKING, _SENT = "thinking", "offered to the workers"


@dataclass
class _Row:
    role: str
    since: float = field(default_factory=time.monotonic)
    action: str = _THINKING
    said: str = ""  # the end of the reply that is streaming in


class Gauges:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._run: dict[str, Any] = {}  # what RUN_STARTED said
        self._chore = "Getting the model ready"  # what goes on outside any task
        self._percent: int | None = None
        self._total = 0
        self._rows: dict[str, _Row] = {}
        self._questions: dict[str, str] = {}
        self._ended: dict[str, str] = {}
        self._tokens = 0
        self._usd: float | None = 0.0

    def take(self, event: Event) -> None:
        kind, details = event.event_type, event.details
        if kind == "MODEL_LOADING":
            self._chore, self._percent = (details["label"], details["percent"])
            if self._percent == 100:
                self._chore, self._percent = "" if self._run else "Loading the model", None
        elif kind == "RUN_STARTED":
            self._run, self._total, self._chore, self._percent = details, details["tasks"], "", None
        elif kind == "MODEL_REPLIED":
            self._tokens += details["tokens"]
            self._usd = None if None in (self._usd, details["usd"]) else self._usd + details["usd"]
            if row := self._rows.get(event.task_id or ""):  # unless a tool call follows, the reply ended its turn
                row.action, row.said = "finishing", ""
        elif event.task_id:
            self._follow(event.task_id, event)
        elif kind.startswith("CHECK_"):
            self._chore = action_of(event) or "" if kind == "CHECK_STARTED" else ""

    def hear(self, task_id: str, text: str) -> None:
        if row := self._rows.get(task_id):
            row.action, row.said = _THINKING, (row.said + text)[-500:] if text else ""

    def _follow(self, task_id: str, event: Event) -> None:
        kind, details = event.event_type, event.details
        if kind in ("TASK_STARTED", "TASK_RETRIED", "TASK_REASSIGNED", "QUESTION_ANSWERED"):
            self._questions.pop(task_id, None)
            self._ended.pop(task_id, None)
            self._rows[task_id] = _Row(event.agent_slug, action=_SENT if self._run.get("cluster") else _THINKING)
        elif kind == "TASK_WAITING":
            self._rows.pop(task_id, None)
            self._questions[task_id] = one_line(details["question"], 300)
        elif kind in _ENDINGS:
            self._rows.pop(task_id, None)
            self._questions.pop(task_id, None)
            self._ended[task_id] = _ENDINGS[kind]
            self._total += len(details.get("queued", ()))
        elif kind == "WARNING":
            if details.get("set_aside"):
                self._rows.pop(task_id, None)
        elif (row := self._rows.get(task_id)) and (action := action_of(event)):
            row.action, row.said = action, ""

    def draw(self, width: int, height: int) -> list[Text]:
        """At most `height` lines, none of them wider than `width`."""
        now = time.monotonic()
        spinner = (_SPINNER[int(now * 8) % len(_SPINNER)] + " ", "cyan")
        foot = []
        if self._chore and self._percent is not None:
            bar = _bar(self._percent, 100)
            foot.append(Text.assemble(bar, f" {self._percent:>3}%  ", one_line(self._chore)))
        elif self._chore:
            foot.append(Text.assemble(spinner, one_line(self._chore), (f"  {clock(now - self._since)}", "dim")))
        if self._run:
            foot += self._totals(now, width)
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
        ids, roles = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))  # type: ignore[arg-type]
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

    def _totals(self, now: float, width: int) -> list[Text]:
        counts = Counter(self._ended.values())
        total = max(self._total, len(self._ended) + len(self._rows) + len(self._questions), 1)
        tasks = Text.assemble(_bar(len(self._ended), total), f" {counts['done']}/{total} done")
        others = [(counts["failed"], "failed", "red"), (len(self._questions), "waiting", "yellow")]
        for number, word, colour in others:
            tasks.append(f", {number} {word}" if number else "", colour)
        max_tokens, max_usd, deadline = map(self._run.get, ("max_tokens", "max_usd", "deadline"))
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
