"""Lists tasks, for the end of a run and for `status`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from experts.models.protocol import Usage
from experts.text import quoted, some_of
from navigator.cli.display.lines import cells
from navigator.cli.display.markdown import rendered
from navigator.cli.display.output import columns, count, label, one_line, say, say_prose, say_status
from navigator.store.task import Task
from navigator.tasks.summary import CHANGED_TESTS, MEANINGS, Summary, cost, requirement_lines

MAX_LISTED = 40
_INDENT = " " * 10
_FLAKY = "Flaky, passed only on a second run"


def print_summary(root: Path, summary: Summary, commands: list[str], typed: Callable[[str], str]) -> None:
    """`typed` turns a command into what the user must type here."""
    from navigator.workspace.memory_edits import BankEdits  # it imports asyncio, which `status` does without

    tasks = summary.tasks
    if not tasks:
        say('Nothing to do. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    # Of a long list, only what needs the user is shown.
    listed = tasks if len(tasks) <= MAX_LISTED else [task for task in tasks if _needs_the_user(task)]
    say()
    _print_changed_tests(summary, typed)
    closing = _closing_task(tasks)
    for task in listed[:MAX_LISTED]:
        print_row(summary.status(task), _name_of(task), _title_of(task, listed))
        if task is not closing:
            _print_detail(summary, task, _INDENT, whole=task is tasks[-1] and not closing)
    if listed:
        say()
    if closing:
        _print_detail(summary, closing, "", whole=True)
        say()
    if len(tasks) > 1:
        say(f"Tasks: {tally(summary)}")
    done = [task for task in tasks if task.status == "done"]
    unfinished = [task for task in tasks if task.status != "done" and task.work and not task.work.undone]
    in_folder = [task for task in unfinished if task.work and task.work.is_in_folder]
    in_place, held = _paths(in_folder), [task for task in done if task.is_held]
    done = [task for task in done if not task.is_held]
    in_bank = dict.fromkeys(change.path for task in done for change in BankEdits(root, task.id).changes())
    facts = {
        "Changed": ", ".join(filter(None, [_paths(done), *in_bank])) or ("" if in_place else "nothing"),
        "Landed on": _some_of(task.branch.name for task in done if task.branch and task.changes),
        "Unfinished edits left in the folder": in_place,
        "Unlanded edits, kept with their tasks": _paths(task for task in unfinished if task not in in_folder),
        "Held until the project's check passes on the whole plan": _paths(held),
        "Written by commands, and not kept": _some_of(
            path for task in done if task.work for path in task.work.discarded
        ),
        # A run that was refused may have tried checks, and its error names them.
        "Checks": _checks(tasks) if any(task.started_at or task.status != "pending" for task in tasks) else "",
        "Evidence": _evidence(done),
        _FLAKY: _flaky_checks(tasks),
        "Cost": cost(summary.usage),
    }
    _print_ending(facts, commands, typed)


def print_status(summary: Summary, commands: list[str], typed: Callable[[str], str]) -> None:
    if not summary.tasks:
        say('No tasks yet. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    _print_changed_tests(summary, typed)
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
            _print_task(summary, task, _title_of(task, [head] if head else []), branch, trunk, [])
    say_prose(f"\n{tally(summary)}; {cost(sum((task.usage for task in summary.tasks), Usage()))}")
    facts = {_FLAKY: _flaky_checks(summary.tasks), "The last run stopped": summary.problem or ""}
    _print_ending(facts, commands, typed)


def _print_task(summary: Summary, task: Task, title: str, branch: str, trunk: str, members: list[Task]) -> None:
    marks: list[str] = [task.evidence] if task.status == "done" and task.changes else []
    if members:  # its own "done" only means that the plan was made
        marks.append(f"{sum(member.status == 'done' for member in members)}/{len(members)} done")
    print_row(summary.status(task), branch + _name_of(task, ", ".join(marks)), title)
    if task.status != "done":
        _print_detail(summary, task, _INDENT + (trunk or "  "))


def _closing_task(tasks: list[Task]) -> Task | None:
    """The task whose report answers the goal: the only one, or the last stage of a finished pipeline."""
    last = max(tasks, key=lambda task: task.end_time)
    is_finished = all(task.status == "done" and task.plan_id == last.plan_id for task in tasks)
    return last if is_finished and last.description and (len(tasks) == 1 or last.stage) else None


def print_row(status: str, name: str, goal: str) -> None:
    """One line for a task, with as much of its goal as fits."""
    room = width - len(_INDENT) - cells(name) - 2 if (width := columns()) else 80
    say_status(status, f"{name}  {one_line(goal, max(room, 20))}".rstrip())


def _print_changed_tests(summary: Summary, typed: Callable[[str], str]) -> None:
    for task in summary.with_changed_tests:
        files, command = ", ".join(task.attempt.proof.files), typed(f"rooroo diff {quoted(label(task.id))}")
        say_status("review", f"{label(task.id)}  {CHANGED_TESTS}: {files}\nSee `{command}`.")
    if summary.with_changed_tests:
        say()


def _name_of(task: Task, mark: str = "") -> str:
    """The id and the role, and then the mark or a done task's evidence. A task that only made a plan has none."""
    if task.work and task.work.undone:
        mark = "undone"
    elif not mark and task.status == "done" and (task.changes or not task.children):
        mark = task.evidence
    if task.is_held:
        mark += ", commit held"
    return f"{label(task.id)}  {task.role.removeprefix('rooroo-')}" + (f" ({mark})" if mark else "")


def _needs_the_user(task: Task) -> bool:
    return task.status in ("waiting", "failed") or any(one.status == "disputed" for one in task.requirements)


def _flaky_checks(tasks: list[Task]) -> str:
    flaky = ((task, check) for task in tasks for check in task.checks if check.flaky)
    return ", ".join(f"`{one_line(check.command, 60)}` ({label(task.id)})" for task, check in flaky)


def _title_of(task: Task, listed: list[Task]) -> str:
    """The stages of a pipeline share one goal, so only the first of them shows it."""
    head = next((other for other in listed if other.id == task.entry.plan_id), task)
    return "" if head is not task and head.goal == task.goal else task.goal


def _print_ending(facts: dict[str, str], commands: list[str], typed: Callable[[str], str]) -> None:
    for name, text in facts.items():
        if text:
            say_prose(f"{name}: {text}", rest="  ")
    if commands:
        say("Next: " + "\n      ".join(map(typed, commands)))


def tally(summary: Summary) -> str:
    return _counted(map(summary.status, summary.tasks))


def _counted(words: Iterable[str]) -> str:
    """As in "2 done, 1 failed"."""
    return ", ".join(f"{number} {word}" for word, number in Counter(words).items())


def question_of(task: Task) -> list[str]:
    """The open question, after the expert's message that explains it."""
    assert task.question is not None
    if task.question.kind == "approval":  # the question is its last line, which must not run on from a list
        return task.question.text.rsplit("\n", 1)
    message = task.message if task.question.kind == "question" else None
    if not message or message in task.question.text:
        return [task.question.text]
    return [message] if task.question.text in message else [message, task.question.text]


def _print_detail(summary: Summary, task: Task, margin: str, whole: bool = False) -> None:
    """Only an expert's own words are rendered as Markdown. A command or its output is shown exactly."""
    detail = _detail(summary, task, whole)
    is_markdown = task.question.kind in ("question", "approval") if task.question else task.status == "done"
    if detail and is_markdown:
        print(rendered(detail, sys.stdout, margin))
    elif detail:
        say_prose(detail, margin, margin)
    last_report = task.attempt.last_report
    if not task.finished and last_report and last_report not in (task.question.text if task.question else detail):
        print(rendered(f"It last reported: {last_report}", sys.stdout, margin))
    if task.status == "done" and task.attempt.proof.note:
        say_prose(task.attempt.proof.note, margin, margin)
    for line in requirement_lines(task):
        say_prose(line, margin, margin + "  ")


def _detail(summary: Summary, task: Task, whole: bool) -> str:
    if task.question:
        return "\n\n".join(question_of(task))
    if cause := summary.blocked.get(task.id):
        return f"needs {label(cause.id)}, which {'has' if cause.status == 'failed' else 'is'} {cause.status}"
    if task.status not in ("done", "failed") or not task.envelope:
        return ""
    text = task.description if whole else one_line(task.description, 200)
    if task.status == "failed" and task.envelope.error_details:
        return f"{text}\n{_last_lines(task.envelope.error_details)}"
    reports = [path for path in task.envelope.output_artifact_paths if path.startswith((".rooroo/", "memory-bank/"))]
    return "\n".join([text, *(f"see {path}" for path in reports[:5])]).strip()


def _last_lines(text: str) -> str:
    """A command's output ends with what went wrong."""
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(one_line(line, 300) for line in lines[-4:])


def _paths(tasks: Iterable[Task]) -> str:
    return _some_of(path for task in tasks for path in task.changed_paths)


def _some_of(names: Iterable[str]) -> str:
    return some_of(dict.fromkeys(names), 20)


def _evidence(done: list[Task]) -> str:
    if len(done) == 1 and not done[0].changes and not done[0].checks:  # an answer to a question needs none
        return ""
    if len(done) == 1:
        return f"{done[0].evidence}; {MEANINGS[done[0].evidence]}"
    return _counted(task.evidence for task in done)


def _checks(tasks: list[Task]) -> str:
    results = Counter((check.command, check.ending) for task in tasks for check in task.checks)
    done = [task for task in tasks if task.status == "done"]
    if not results:
        return "none ran, so nothing is verified (see --verify)" if any(task.changes for task in done) else "none ran"
    verified = f"{sum(task.verified for task in done)} of {count(len(done), 'done task')} verified"
    if len(tasks) == 1:
        verified = "verified" if tasks[0].verified else "not verified"
    if any(task.verified for task in done) and not any(check.tests for task in tasks for check in task.checks):
        verified += ", by exit code alone, since no test results could be read"
    if len(results) > 3:
        return verified
    listed = ", ".join(f"`{one_line(command, 60)}` {ending}" for command, ending in results)
    return f"{listed}; {verified}"
