"""Who worked on what and when, from the activity log, which `rooroo clean` keeps."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from experts.models.protocol import Usage
from navigator.config.layout import Layout
from navigator.store.activity import Activity, Event
from navigator.store.task import Task

_OPENS = ("TASK_STARTED", "TASK_REASSIGNED", "MODEL_REPLIED", "TOOL_CALLED", "CHECK_STARTED")
_BY_THE_USER = ("TASK_CANCELLED", "TASK_RETRIED", "TASK_UNDONE")  # may come long after a killed run left a span open
_CLOSES = {"TASK_DONE": "done", "TASK_FAILED": "failed", "TASK_WAITING": "waiting", "TASK_CANCELLED": "cancelled"}


@dataclass
class Span:
    """One role's unbroken work on one task."""

    task_id: str
    role: str
    start: float
    end: float
    ending: str = "unfinished"  # or "reassigned", or the status that it ended in


@dataclass
class Run:
    """One run of the navigator."""

    spans: list[Span] = field(default_factory=list)
    exit_code: object = None
    error: str = ""  # why it stopped early
    usage: Usage = field(default_factory=Usage)

    @property
    def start(self) -> float:
        return min(span.start for span in self.spans)

    @property
    def seconds(self) -> float:
        return max(span.end for span in self.spans) - self.start

    def lanes(self) -> list[list[Span]]:
        """The spans in rows that do not overlap: one row for each job that ran at the same time."""
        lanes: list[list[Span]] = []
        for span in self.spans:
            free = [lane for lane in lanes if lane[-1].end <= span.start]
            if free:
                next((lane for lane in free if lane[-1].task_id == span.task_id), free[0]).append(span)
            else:
                lanes.append([span])
        return lanes


class Timeline:
    def __init__(self, events: Iterable[Event], tasks: dict[str, Task]) -> None:
        self.runs = [Run()]
        self.seconds: dict[str, float] = defaultdict(float)  # by task; without time spent waiting
        self.spent: dict[str, dict[str, Usage]] = defaultdict(lambda: defaultdict(Usage))  # by task, then role
        self._open: dict[str, Span] = {}
        for event in events:
            if event.event_type == "RUN_STARTED":
                self.runs.append(Run())
                self._open = {}
            elif event.event_type == "RUN_ENDED":
                if self.runs[-1].exit_code is None:  # a run with nothing to do logs only its end
                    self.runs[-1].exit_code = event.details.get("exit_code")
                    self.runs[-1].error = str(event.details.get("error") or "")
                    for span in self._open.values():  # these tasks were interrupted when the run ended
                        span.end = max(span.end, _time_of(event) or 0)
                self._open = {}
            elif event.task_id and event.task_id in tasks and (at := _time_of(event)) is not None:
                self._follow(event.task_id, event, at)
        for span in self._open.values():
            if tasks[span.task_id].status == "running":
                span.end = max(span.end, time.time())
        self.latest = self.runs[-1]  # even if it stopped before any task began
        self.runs = [run for run in self.runs if run.spans]
        for span in (span for run in self.runs for span in run.spans):
            self.seconds[span.task_id] += span.end - span.start

    def _follow(self, task_id: str, event: Event, at: float) -> None:
        kind, role = event.event_type, event.agent_slug
        if span := self._open.get(task_id):
            span.end = span.end if kind in _BY_THE_USER else max(span.end, at)
            if kind in _CLOSES or kind == "TASK_REASSIGNED":
                self._open.pop(task_id).ending = _CLOSES.get(kind, "reassigned")
        if kind in _OPENS and task_id not in self._open:
            self._open[task_id] = Span(task_id, role, at, at)
            self.runs[-1].spans.append(self._open[task_id])
        tokens, usd = event.details.get("tokens"), event.details.get("usd")
        if kind == "MODEL_REPLIED" and isinstance(tokens, int) and isinstance(usd, int | float | None):
            usage = Usage(input_tokens=tokens, usd=usd)
            self.spent[task_id][role] += usage
            self.runs[-1].usage += usage


def last_stop(layout: Layout) -> tuple[int | None, str]:
    """The exit code of the last run, and why it stopped if it stopped early. Call this only between runs."""
    path = layout.activity
    tail, _ = Activity(path).read(max(path.stat().st_size - 200_000, 0) if path.is_file() else 0)
    for event in reversed(tail):
        if event.event_type == "RUN_ENDED":
            return event.details.get("exit_code"), str(event.details.get("error") or "")
        if event.event_type in ("RUN_STARTED", "PHASE_ENTERED", "MODEL_REPLIED"):  # the start may precede the tail
            return None, "It was killed, or the machine went down."
    return None, ""


def _time_of(event: Event) -> float | None:
    try:
        return datetime.fromisoformat(event.timestamp).timestamp()
    except (ValueError, OverflowError):
        return None
