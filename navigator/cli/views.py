"""The text of `status` and `show`."""

import textwrap
from collections import defaultdict
from typing import Any

from experts.models.protocol import Usage
from navigator.board import Board
from navigator.briefing import context_of
from navigator.cli.output import one_line, say
from navigator.cli.results import detail_of, tally
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.summary import Summary, cost


def print_status(summary: Summary) -> None:
    if not summary.tasks:
        say('No tasks yet. Start with `rooroo run "goal"` or `rooroo add "goal"`.')
        return
    plans: dict[str, list[Task]] = defaultdict(list)
    for task in summary.tasks:
        plans[task.plan_id].append(task)
    lines = []
    for plan_id, tasks in plans.items():
        members = [task for task in tasks if task.id != plan_id]
        lines += next(
            (_rows(summary, task, "", "") for task in tasks if task.id == plan_id), [f"{'plan':<9} {plan_id}"]
        )
        for task in members:
            lines += _rows(summary, task, *(("└─ ", "   ") if task is members[-1] else ("├─ ", "│  ")))
    say("\n".join(lines))
    say(f"\n{tally(summary)}; {cost(sum((task.usage for task in summary.tasks), Usage()))}")
    if not all(task.finished for task in summary.tasks):
        say("Next: " + "\n      ".join(summary.next_commands()))


def _rows(summary: Summary, task: Task, branch: str, trunk: str) -> list[str]:
    mark = " (verified)" if task.verified else ""
    rows = [f"{summary.status(task):<9} {branch}{task.id}{mark}  {one_line(task.goal, 60)}"]
    if task.status != "done" and (detail := detail_of(summary, task)):
        rows.append(textwrap.indent(detail, f"{'':<10}{trunk}  "))
    return rows


def details_of(board: Board, task: Task, conversation: bool) -> dict[str, Any]:
    details = Summary(blocked=board.blocked()).describe(task) | {
        "briefing": board.store.context(task.id)[0] or context_of(board, task),
        "envelope": task.envelope.model_dump() if task.envelope else None,
        "questions": [{"question": asked.text, "answer": asked.answer} for asked in task.questions],
        "checks": [check.model_dump() for check in task.checks],
        "changes": [{"path": change.path, "kind": change.kind} for change in task.changes],
        "cost": cost(task.usage),
    }
    if conversation:
        steps = read_steps(board.store.folder(task.id))
        details["conversation"] = [step.model_dump(mode="json", exclude_defaults=True) for step in steps]
    return details


def print_details(details: dict[str, Any]) -> None:
    verified = "verified" if details["verified"] else "not verified"
    say(f"{details['task_id']}: {details['status']}, {verified}\n{details['expert']}; {details['cost']}")
    envelope = details["envelope"] or {}
    report = [envelope.get("message"), envelope.get("error_details"), *envelope.get("output_artifact_paths", [])]
    sections = {
        "Commit": details["commit"],
        "Briefing": details["briefing"],
        "Questions": "\n".join(
            f"{asked['question']}\n> {asked['answer'] or '(open)'}" for asked in details["questions"]
        ),
        f"Report ({envelope.get('status')})": "\n".join(filter(None, report)),
        "Checks": "\n".join(map(_check, details["checks"])),
        "Changes": "\n".join(f"{change['kind']:<9}{change['path']}" for change in details["changes"]),
        "Conversation": "\n".join(filter(None, map(_step, details.get("conversation", [])))),
    }
    for heading, text in sections.items():
        if text:
            say(f"\n{heading}\n{textwrap.indent(text.strip(), '  ')}")


def _check(check: dict[str, Any]) -> str:
    tail = "\n".join(check["output"].splitlines()[-3 if check["passed"] else -30 :])
    return f"{'passed' if check['passed'] else 'FAILED'}: {check['command']}\n{textwrap.indent(tail, '  ')}".rstrip()


def _step(step: dict[str, Any]) -> str:
    match step["kind"]:
        case "reply":
            text = step["message"].get("content") or ""
        case "call" | "outcome":
            arguments = step.get("arguments") or {}
            text = "\n".join([step["tool"], *(f"{name}: {value}" for name, value in arguments.items())])
        case _:
            text = step.get("text", "")
    return f"{step['kind']}:\n{textwrap.indent(str(text), '  ')}" if text else ""
