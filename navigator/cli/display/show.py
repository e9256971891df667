"""The output of `show`."""

import asyncio
import sys
import textwrap
from collections import defaultdict
from typing import Any

from experts.errors import UserError
from navigator.cli.display.markdown import rendered
from navigator.cli.display.output import count, label, one_line, say, say_prose
from navigator.report.patches import files_in
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.tasks.board import Board
from navigator.tasks.briefing import context_of
from navigator.tasks.conversation import covered_by
from navigator.tasks.conversation_messages import Messages
from navigator.tasks.summary import MEANINGS, Summary, cost
from navigator.workspace.undo import diff


def details_of(board: Board, task: Task, conversation: bool) -> dict[str, Any]:
    lines = line_counts(asyncio.run(diff(board.layout.root, task.id, task.work))) if task.work else {}
    details = Summary(blocked=board.blocked()).describe(task) | {
        "phase": task.phase.name.lower() if task.phase is not None else None,
        "briefing": _briefing(board, task),
        "envelope": task.envelope.model_dump() if task.envelope else None,
        "questions": [{"question": asked.text, "answer": asked.answer} for asked in task.questions],
        "plan": [Summary().describe(member) for member in covered_by(board, task)[1:]],
        "description": task.description,
        "messages": Messages(board.layout.root, task.id).read(),
        "checks": [check.model_dump() for check in task.checks],
        "changes": [
            {"path": change.path, "kind": change.kind, **lines.get(change.path, {"added": None, "removed": None})}
            for change in task.changes
        ],
        "undone": bool(task.work and task.work.undone),
        "cost": cost(task.usage),
    }
    if conversation:
        steps = [step.to_json() for step in read_steps(board.store.folder(task.id))]
        for step in steps:
            step.pop("prompt", None)  # recorded only so that a resumed task sends the same one
        details["conversation"] = steps
    return details


def line_counts(patch: bytes) -> dict[str, dict[str, int]]:
    """The lines added to and removed from each text file."""
    counts: dict[str, dict[str, int]] = defaultdict(lambda: {"added": 0, "removed": 0})
    for file in files_in(patch):
        if not file.is_binary:
            counts[file.name]["added"] += sum(line.startswith("+") for line in file.hunks)
            counts[file.name]["removed"] += sum(line.startswith("-") for line in file.hunks)
    return dict(counts)


def print_details(details: dict[str, Any]) -> None:
    status = details["status"]
    if status == "done":
        status += ", verified" if details["verified"] else ", not verified"
    say(f"{details['task_id']}: {status}\n{details['expert']}; {details['cost']}")
    if evidence := details["evidence"]:
        proof = details["proof"]
        facts = [f"{evidence}; {MEANINGS[evidence]}", proof["command"] and f"Check: {proof['command']}"]
        say_prose("\n".join(filter(None, [*facts, ", ".join(proof["files"]), proof["note"]])), "Evidence: ")
    after = ", ".join(details["dependencies"])
    lines = {"Phase": details["phase"], "After": after, "Branch": details["branch"], "Commit": details["commit"]}
    for name, text in lines.items():
        if text:
            say_prose(text, f"{name}: ")
    envelope = details["envelope"] or {}
    report = [details["description"], *(f"- {path}" for path in envelope.get("output_artifact_paths", []))]
    report_heading = f"Report ({envelope.get('status')})"
    questions = (f"{asked['question']}\n> {asked['answer'] or '(open)'}" for asked in details["questions"])
    sections = {
        "Briefing": details["briefing"],
        "Questions": "\n".join(questions),
        "You added": "\n".join(f"- {message}" for message in details["messages"]),
        report_heading: "\n".join(filter(None, report)),
        "Last report of Done, not accepted": details["last_report"] if details["status"] != "done" else None,
        "Error": envelope.get("error_details"),
        "Its plan": "\n".join(map(_member, details["plan"])),
        "Checks": "\n".join(map(_check, details["checks"])),
        "Changes (undone)" if details["undone"] else "Changes": _changes(details["changes"]),
    }
    if "conversation" in details:
        steps = "\n".join(filter(None, map(_step, details["conversation"])))
        sections["Conversation"] = steps or "There is none: the task has not started, or `rooroo clean` removed it."
    for heading, text in sections.items():
        if text:
            say(f"\n{heading}")
            if heading == report_heading:
                print(rendered(text, sys.stdout, "  "))
            else:
                say_prose(text.strip(), "  ")


def _briefing(board: Board, task: Task) -> str:
    try:
        return board.store.context(task.id)[0] or context_of(board, task)
    except UserError as error:
        return f"{task.goal}\n\nThe briefing cannot be made: {error}"


def _changes(changes: list[dict[str, Any]]) -> str:
    if not changes:
        return ""
    sizes = ["" if change["added"] is None else f"+{change['added']} -{change['removed']}" for change in changes]
    width = max(map(len, sizes))
    rows = [
        f"{change['kind']:<9}{size:<{width}}  {change['path']}" for change, size in zip(changes, sizes, strict=True)
    ]
    added, removed = (sum(change[key] or 0 for change in changes) for key in ("added", "removed"))
    return "\n".join([*rows, f"{count(len(changes), 'file')}, +{added} -{removed}"])


def _member(task: dict[str, Any]) -> str:
    name = f"{label(task['task_id'])} {task['expert']}, {task['status']}"
    return f"- {name}: {one_line(task['message'] or task['goal'], 200)}"


def _check(check: dict[str, Any]) -> str:
    tail = "\n".join(check["output"].splitlines()[-3 if check["passed"] else -30 :])
    result = "passed on a second run (flaky)" if check["flaky"] else "passed"
    return f"{result if check['passed'] else 'FAILED'}: {check['command']}\n{textwrap.indent(tail, '  ')}".rstrip()


def _step(step: dict[str, Any]) -> str:
    heading = step["kind"] + (" (failed)" if step.get("failed") else "")
    match step["kind"]:
        case "reply":
            text = str(step["message"].get("content") or "")
        case "call" | "outcome":
            heading += f" {step['tool']}"
            text = "\n".join(f"{name}: {value}" for name, value in (step.get("arguments") or {}).items()) or "-"
        case _:
            text = step.get("text", "")
    return f"{heading}:\n{textwrap.indent(text.rstrip(), '  ')}" if text else ""
