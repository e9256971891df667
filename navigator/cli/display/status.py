"""The text of `status` and `log`."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from experts.models.protocol import Usage
from navigator.cli.display.output import columns, label, one_line, say, say_prose
from navigator.cli.display.summary import (
    INDENT,
    flaky_checks,
    name_of,
    print_changed_tests,
    print_detail,
    print_next,
    print_row,
    tally,
    title_of,
)
from navigator.store.activity import Event
from navigator.store.task import Task
from navigator.tasks.summary import Summary, cost


def print_status(summary: Summary, commands: list[str], typed: Callable[[str], str]) -> None:
    if not summary.tasks:
        say('No tasks yet. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    print_changed_tests(summary, typed)
    plans: dict[str, list[Task]] = defaultdict(list)
    for task in summary.tasks:
        plans[task.plan_id].append(task)
    for plan_id, tasks in plans.items():
        members = [task for task in tasks if task.id != plan_id]
        if head := next((task for task in tasks if task.id == plan_id), None):
            _print_task(summary, head, head.goal, "", "│  " if members else "", members)
        else:
            say(f"{'plan':<9} {label(plan_id)}")
        for task in members:
            branch, trunk = ("└─ ", "   ") if task is members[-1] else ("├─ ", "│  ")
            _print_task(summary, task, title_of(task, [head] if head else []), branch, trunk, [])
    say_prose(f"\n{tally(summary)}; {cost(sum((task.usage for task in summary.tasks), Usage()))}")
    if flaky := flaky_checks(summary.tasks):
        say_prose(f"Flaky, passed only on a second run: {flaky}", rest="  ")
    if summary.problem:
        say_prose(f"The last run stopped: {summary.problem}", rest="  ")
    if commands:
        print_next(commands)


def _print_task(summary: Summary, task: Task, title: str, branch: str, trunk: str, members: list[Task]) -> None:
    marks: list[str] = [task.evidence] if task.status == "done" and task.changes else []
    if members:  # its own "done" only means that the plan was made
        marks.append(f"{sum(member.status == 'done' for member in members)}/{len(members)} done")
    print_row(summary.status(task), branch + name_of(task, ", ".join(marks)), title)
    if task.status != "done":
        print_detail(summary, task, INDENT + (trunk or "  "))


def print_event(event: Event) -> None:
    """Any event, also one that another tool wrote."""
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
