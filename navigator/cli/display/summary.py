"""What is printed when a run ends."""

import sys
from collections import Counter
from pathlib import Path

from navigator.cli.display.lines import cells
from navigator.cli.display.markdown import rendered
from navigator.cli.display.output import columns, count, label, one_line, say, say_prose, say_status
from navigator.store.task import Task
from navigator.tasks.summary import Summary, changed_tests, cost
from navigator.workspace.memory_edits import BankEdits

MAX_LISTED = 40
INDENT = " " * 10


def print_summary(root: Path, summary: Summary, commands: list[str]) -> None:
    tasks = summary.tasks
    if not tasks:
        say('Nothing to do. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    # Of a long list, only what needs the user is shown.
    listed = tasks if len(tasks) <= MAX_LISTED else [task for task in tasks if task.status in ("waiting", "failed")]
    say()
    for task in listed[:MAX_LISTED]:
        print_row(summary.status(task), f"{label(task.id)}  {role_of(task)}", title_of(task, listed))
        print_detail(summary, task, INDENT, whole=task is tasks[-1])
    if listed:
        say()
    if len(tasks) > 1:
        say(f"Tasks: {tally(summary)}")
    done = [task for task in tasks if task.status == "done"]
    unfinished = [task for task in tasks if task.status != "done" and task.work and not task.work.undone]
    in_place = [task for task in unfinished if task.work and task.work.isolation == "inplace"]
    in_worktrees = [task for task in unfinished if task.work and task.work.isolation == "worktree"]
    in_bank = dict.fromkeys(change.path for task in done for change in BankEdits(root, task.id).changes())
    facts = {
        "Changed": ", ".join(filter(None, [_paths(done), *in_bank])) or ("" if _paths(in_place) else "nothing"),
        "Unfinished edits left in the folder": _paths(in_place),
        "Unlanded edits, kept with their tasks": _paths(in_worktrees),
        "Existing tests changed, so review them": ", ".join(changed_tests(done)),
        "Checks": _checks(tasks),
        "Cost": cost(summary.usage),
    }
    for name, text in facts.items():
        if text:
            say_prose(f"{name}: {text}", rest="  ")
    print_next(commands)


def print_row(status: str, name: str, goal: str) -> None:
    """One line for a task, with as much of its goal as fits."""
    room = width - len(INDENT) - cells(name) - 2 if (width := columns()) else 80
    say_status(status, f"{name}  {one_line(goal, max(room, 20))}".rstrip())


def role_of(task: Task) -> str:
    return task.role.removeprefix("rooroo-")


def title_of(task: Task, listed: list[Task]) -> str:
    """The stages of a pipeline share one goal, so only the first of them shows it."""
    head = next((other for other in listed if other.id == task.entry.plan_id), task)
    return "" if head is not task and head.goal == task.goal else task.goal


def print_next(commands: list[str]) -> None:
    say("Next: " + "\n      ".join(commands))


def tally(summary: Summary) -> str:
    return ", ".join(f"{number} {status}" for status, number in Counter(map(summary.status, summary.tasks)).items())


def question_of(task: Task) -> str:
    """The open question, after the expert's message that explains it."""
    assert task.question is not None
    message = task.message if task.question.kind == "question" else None
    if not message or message in task.question.text:
        return task.question.text
    return message if message.endswith(task.question.text) else f"{message}\n\n{task.question.text}"


def print_detail(summary: Summary, task: Task, margin: str, whole: bool = False) -> None:
    """Only an expert's own words are rendered as Markdown. A command or its output is shown exactly."""
    detail = _detail(summary, task, whole)
    is_markdown = task.question.kind in ("question", "approval") if task.question else task.status == "done"
    if detail and is_markdown:
        print(rendered(detail, sys.stdout, margin))
    elif detail:
        say_prose(detail, margin, margin)


def _detail(summary: Summary, task: Task, whole: bool) -> str:
    if task.question:
        return question_of(task)
    if cause := summary.blocked.get(task.id):
        return f"needs {label(cause.id)}, which {'has' if cause.status == 'failed' else 'is'} {cause.status}"
    if task.work and task.work.undone:
        return "undone"
    if task.status not in ("done", "failed") or not task.envelope:
        return ""
    text = task.envelope.message if whole else one_line(task.envelope.message, 200)
    if task.status == "failed" and task.envelope.error_details:
        return f"{text}\n{_last_lines(task.envelope.error_details)}"
    reports = [path for path in task.envelope.output_artifact_paths if path.startswith((".rooroo/", "memory-bank/"))]
    return "\n".join([text, *(f"see {path}" for path in reports[:5])]).strip()


def _last_lines(text: str) -> str:
    """A command's output ends with what went wrong."""
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(one_line(line, 300) for line in lines[-4:])


def _paths(tasks: list[Task]) -> str:
    paths = list(dict.fromkeys(change.path for task in tasks for change in task.changes))
    return ", ".join(paths[:20]) + (f" and {len(paths) - 20} more" if len(paths) > 20 else "")


def _checks(tasks: list[Task]) -> str:
    results = Counter((check.command, check.passed) for task in tasks for check in task.checks)
    done = [task for task in tasks if task.status == "done"]
    if not results:
        return "none ran, so nothing is verified (see --verify)" if done else "none ran"
    verified = f"{sum(task.verified for task in done)} of {count(len(done), 'done task')} verified"
    if len(results) > 3:
        return verified
    listed = ", ".join(f"`{one_line(command, 60)}` {'passed' if passed else 'FAILED'}" for command, passed in results)
    if len(tasks) == 1:
        return f"{listed}; {'verified' if tasks[0].verified else 'not verified'}"
    return f"{listed}; {verified}"
