"""What is printed when a run ends."""

import textwrap
from collections import Counter

from navigator.cli.output import one_line, say
from navigator.store.task import Task
from navigator.summary import Summary, changed_tests, cost

MAX_LISTED = 40


def print_summary(summary: Summary) -> None:
    tasks = summary.tasks
    if not tasks:
        say('Nothing to do. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    # Of a long list, only what needs the user is shown.
    listed = tasks if len(tasks) <= MAX_LISTED else [task for task in tasks if task.status in ("waiting", "failed")]
    say()
    for task in listed[:MAX_LISTED]:
        say(f"{summary.status(task):<9} {task.id}  {one_line(task.goal, 80)}")
        if detail := detail_of(summary, task, whole=len(tasks) == 1 or task is tasks[-1]):
            say(textwrap.indent(detail, " " * 10))
    if len(tasks) > 1:
        say(f"\nTasks: {tally(summary)}")
    else:
        say()
    done = [task for task in tasks if task.status == "done"]
    unfinished = [task for task in tasks if task.status != "done" and task.work and not task.work.undone]
    say(f"Changed: {_paths(done) or 'nothing'}")
    if left := _paths([task for task in unfinished if task.work and task.work.isolation == "inplace"]):
        say(f"Unfinished edits left in the folder: {left}")
    if kept := _paths([task for task in unfinished if task.work and task.work.isolation == "worktree"]):
        say(f"Unlanded edits, kept with their tasks: {kept}")
    if tests := changed_tests(done):
        say(f"Existing tests changed, so review them: {', '.join(tests)}")
    say(f"Checks: {_checks(tasks)}")
    say(f"Cost: {cost(summary.usage)}")
    say("Next: " + "\n      ".join(summary.next_commands()))


def tally(summary: Summary) -> str:
    return ", ".join(f"{count} {status}" for status, count in Counter(map(summary.status, summary.tasks)).items())


def detail_of(summary: Summary, task: Task, whole: bool = False) -> str:
    if task.question:
        return task.question.text
    if cause := summary.blocked.get(task.id):
        return f"needs {cause.id}, which is {cause.status}"
    if task.work and task.work.undone:
        return "undone"
    if task.status not in ("done", "failed") or not task.envelope:
        return ""
    text = task.envelope.message if whole else one_line(task.envelope.message, 200)
    if task.status == "failed" and task.envelope.error_details:
        return f"{text}\n{one_line(task.envelope.error_details, 300)}"
    reports = [path for path in task.envelope.output_artifact_paths if path.startswith((".rooroo/", "memory-bank/"))]
    return "\n".join([text, *(f"see {path}" for path in reports[:5])]).strip()


def _paths(tasks: list[Task]) -> str:
    paths = list(dict.fromkeys(change.path for task in tasks for change in task.changes))
    return ", ".join(paths[:20]) + (f" and {len(paths) - 20} more" if len(paths) > 20 else "")


def _checks(tasks: list[Task]) -> str:
    results = Counter((check.command, check.passed) for task in tasks for check in task.checks)
    if not results:
        return "none ran, so nothing is verified (see --verify)"
    done = [task for task in tasks if task.status == "done"]
    verified = f"{sum(task.verified for task in done)} of {len(done)} done tasks verified"
    if len(results) > 3:
        return verified
    listed = ", ".join(f"`{one_line(command, 60)}` {'passed' if passed else 'FAILED'}" for command, passed in results)
    if len(tasks) == 1:
        return f"{listed}; {'verified' if tasks[0].verified else 'not verified'}"
    return f"{listed}; {verified}"
