"""Draws one frame of the live view, to fit the screen."""

import time
from collections import Counter
from collections.abc import Mapping
from itertools import islice

from rich.text import Text

from navigator.cli.display.output import one_line, safe
from navigator.cli.display.progress import action_of
from navigator.store.ids import short
from navigator.tasks import events
from navigator.tasks.view import View

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def draw(view: View, said: Mapping[str, str], seconds: float, width: int, height: int) -> list[Text]:
    """At most `height` lines, none of them wider than `width`. `said` has the end of each reply that streams in."""
    spinner = Text(_SPINNER[int(seconds * 8) % len(_SPINNER)] + " ", "cyan")
    foot = _outside_tasks(view, spinner, seconds)
    if view.latest.details:
        foot += _totals(view, seconds, width)
    room = max(height - len(foot), 0)
    asking = [
        Text.assemble(("? ", "yellow"), (one_line(short(task_id), 20), "bold"), "  ", one_line(question, 300))
        for task_id, question in islice(view.questions.items(), min(3, room // 2))
    ]
    lines = [*_tasks(view, said, spinner, width, room - len(asking)), *asking, *foot][-height:]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def _outside_tasks(view: View, spinner: Text, seconds: float) -> list[Text]:
    action = None if view.latest.details or view.working or view.questions else "Getting ready"
    match events.parse(view.doing[None]) if None in view.doing else None:
        case events.ModelLoading(percent=100):
            action = None if view.latest.details else "Loading the model"
        case events.ModelLoading(label, percent):
            return [Text.assemble(_bar(percent, 100), f" {percent:>3}%  ", one_line(label))]
        case events.RunEvent() as event:
            action = action_of(event, "")
    return [Text.assemble(spinner, one_line(action), (f"  {_clock(seconds)}", "dim"))] if action else []


def _tasks(view: View, said: Mapping[str, str], spinner: Text, width: int, room: int) -> list[Text]:
    shown = len(view.working) if len(view.working) <= room else max(room - 1, 0)
    rows = [
        (one_line(short(task_id), 20), one_line(span.role.removeprefix("rooroo-"), 18), span)
        for task_id, span in islice(view.working.items(), shown)
    ]
    ids = max((len(name) for name, _, _ in rows), default=0)
    roles = max((len(role) for _, role, _ in rows), default=0)
    lines = []
    for name, role, span in rows:
        elapsed = (f"{_clock(max(time.time() - span.start, 0)):>5}  ", "dim")
        line = Text.assemble(spinner, (f"{name:<{ids}}", "bold"), f"  {role:<{roles}} ", elapsed)
        words, left = " ".join(safe(said.get(span.task_id, "")).split()), max(width - line.cell_len, 2)
        if words:
            line.append(words if len(words) <= left else "…" + words[1 - left :], "italic")
        else:
            line.append("thinking" if span.task_id in said else one_line(_action(view, span.task_id), 300))
        lines.append(line)
    if room and shown < len(view.working):
        lines.append(Text(f"  and {len(view.working) - shown} more running", "dim"))
    return lines


def _action(view: View, task_id: str) -> str:
    logged = view.doing[task_id]
    match event := events.parse(logged):
        case events.TaskStarted() | events.TaskReassigned():
            return "offered to the workers" if view.latest.details.get("cluster") else "thinking"
        case events.ModelReplied():  # unless a tool call follows, the reply ended its turn
            return "finishing"
    return action_of(event, logged.agent_slug) or "working"


def _totals(view: View, seconds: float, width: int) -> list[Text]:
    run, waiting = view.latest, len(view.questions)
    counts = Counter(run.endings.values())
    total = max(run.total, len(run.endings) + len(view.working) + waiting, 1)
    tasks = Text.assemble(_bar(len(run.endings), total), f" {counts['done']}/{total} done")
    for number, word, colour in [(counts["failed"], "failed", "red"), (waiting, "waiting", "yellow")]:
        tasks.append(f", {number} {word}" if number else "", colour)
    max_tokens, max_usd, deadline = map(run.details.get, ("max_tokens", "max_usd", "deadline"))
    spent = [f"{run.usage.tokens:,}{f' of {max_tokens:,}' if max_tokens else ''} tokens"]
    usd = run.usage.usd if run.usage.tokens else 0
    if usd is not None and (run.usage.tokens or max_usd):
        spent.append(f"${usd:.2f}{f' of ${max_usd:.2f}' if max_usd else ''}")
    spent.append(_clock(seconds) + (f" of {_clock(deadline)}" if deadline else ""))
    cost = Text(" · ".join(spent), "dim")
    return [Text.assemble(tasks, "  ", cost)] if tasks.cell_len + cost.cell_len + 2 <= width else [tasks, cost]


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _bar(done: int, total: int, width: int = 16) -> Text:
    full = width * done // total
    return Text.assemble(("━" * full, "green"), ("─" * (width - full), "dim"))
