"""What an expert is told: context.md, and the first message that is built around it."""

import platform
import re
import time
from itertools import islice
from textwrap import indent, shorten

from experts.text import as_sections, clip, read_text, some_of
from navigator.memory.entry import read_entry
from navigator.store.queue.formats.item import unread_fields
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.tasks.board import Board
from navigator.tasks.plans import files_for, overview, overview_path

MAX_REPORTS = 12


def context_of(board: Board, task: Task) -> str:
    """The text of context.md. Files are linked, not embedded."""
    entry, route = task.entry, task.entry.route
    checks = [f"- `{entry.verify}` must pass."] if entry.verify else []
    if route and route.verify not in (None, entry.verify) and route.pipeline in (None, "goal"):
        checks.append(f"- `{route.verify}` must pass{' once the whole plan is done' if entry.plan_id else ''}.")
    links = [entry.context_file_path] if entry.context_file_path and _has_own_briefing(board, task) else []
    for planner in dict.fromkeys([task.plan_id, *task.after]):
        if planner != task.id and (path := overview_path(board.layout, planner)).exists():
            links.append(board.layout.relative(path))
    links += map(board.layout.relative, files_for(board.layout, task))
    return as_sections(
        {
            "Goal": entry.goal,
            "Your step": task.stage.brief if task.stage else None,
            "Part of": route.goal if route and route.after and route.goal != entry.goal else None,
            "Left to other tasks": _others(board, task),
            "Notes": entry.notes,
            "Other fields of the entry": unread_fields(entry),
            "Acceptance": "\n".join(checks),
            "Links": "\n".join(f"- {link}" for link in links),
            "What earlier tasks reported": _reports(board, task),
            "The plan under review": indent(overview(route.goal, route.plan), "> ") if route and route.plan else None,
            "Since the last update": _activity(board) if task.updates_memory else None,
        }
    )


def first_message(
    board: Board, task: Task, branch: str | None, memory: str, project_map: str, surroundings: str
) -> str:
    """`surroundings` says what the task's commands can and cannot reach."""
    context = context_of(board, task)
    board.store.write_context(task.id, context)
    written, user_edited = board.store.context(task.id)
    parts = [written] if user_edited else []
    if _has_own_briefing(board, task) and (path := board.context_file(task)):
        parts.append(read_text(path))
    folders = f"Your own folder, for notes and reports: .rooroo/tasks/{task.id}/"
    if task.entry.plan_id or "submit_plan" in board.role_of(task).finishes:
        folders += f"\nThe plan's folder: .rooroo/plans/{task.plan_id}/"
    rest = {
        "So far": task.handover,
        "The user's answers": "\n".join(f"- {said}" for said in _users_words(task)),
        "Must not change": ", ".join(task.protected),
        "The workspace's tasks": _task_list(board, task) if board.role_of(task).tracks_tasks else None,
        "Memory bank": _without_reports(memory, _since_last_update(board)) if task.updates_memory else memory,
        "Folders": folders if "report" in board.role_of(task).finishes else None,
        "Surroundings": f"{_place_and_date(branch)} {surroundings}",
        "The project": project_map,
    }
    return "\n\n".join(filter(None, [*(clip(part, 200_000) for part in parts), context, as_sections(rest)]))


def _place_and_date(branch: str | None) -> str:
    system = f"{platform.system().replace('Darwin', 'macOS')} on {platform.machine()}"
    facts = f"The system is {system}. Today is {time.strftime('%Y-%m-%d')}."
    return f"The branch is {branch}. {facts}" if branch else facts


def _has_own_briefing(board: Board, task: Task) -> bool:
    """Whether the entry names a context file other than the task's own context.md."""
    path = board.context_file(task)
    return path is not None and path != (board.store.folder(task.id) / "context.md").resolve()


def _others(board: Board, task: Task) -> str:
    """The goals of the plan's other unfinished tasks, so that the expert leaves them alone."""
    whole = task.entry.route.goal if task.entry.route else None  # a pipeline's stages all have this goal
    unfinished = [other for other in islice(board.plan(task.plan_id), 20) if not other.finished]
    others = [other for other in unfinished if other.goal not in (task.goal, whole) and other.id != task.plan_id]
    return "\n".join(f"- {shorten(other.goal, 200)}" for other in reversed(others))


def _reports(board: Board, task: Task) -> str:
    others = board.among(task.after)
    others += reversed(list(board.family(task.entry.dependencies)))
    done = [other for other in others if other.status == "done"]
    # With many dependencies each gets less room, and the earliest get only a pointer.
    shown = done[-MAX_REPORTS * 4 :]
    lines = [_report(other, 48_000 // max(len(shown), MAX_REPORTS)) for other in shown]
    if len(done) > len(shown):
        lines.append(f"{len(done) - len(shown)} earlier reports are only in .rooroo/tasks/<id>/state.json.")
    return "\n".join(lines)


def _report(task: Task, room: int) -> str:
    artifacts = task.envelope.output_artifact_paths if task.envelope else []
    files = list(dict.fromkeys([*artifacts, *task.changed_paths]))
    lines = [f"- {task.id} ({task.role}): {task.description or 'Done.'}"]
    lines += [f"  {said}" for said in _users_words(task)]
    return clip("\n".join([*lines, f"  Files: {some_of(files, 20)}"] if files else lines), room)


def _users_words(task: Task) -> list[str]:
    said = []
    for question in task.questions:
        if question.kind == "question" and question.answer:
            said.append(f"The user was asked: {question.text} They said: {question.answer}")
        elif question.asks_for_change:
            said.append(f"The user sent an earlier version back: {question.answer}")
    return said


def _task_list(board: Board, task: Task) -> str:
    """The unfinished tasks and the latest finished ones, without the stages of this task's own goal."""
    others = [other for other in board.tasks.values() if other.plan_id != task.plan_id]
    shown = [other for other in others if other.finished][-20:]
    shown += [other for other in others if not other.finished][:100]
    lines = [f"- {other.id} ({other.role}), {other.status}: {shorten(other.goal, 200)}" for other in shown]
    if len(others) > len(shown):
        lines.append(f"{len(others) - len(shown)} more are left out.")
    return "\n".join(lines) or "There are no others."


def _without_reports(memory: str, tasks: list[Task]) -> str:
    """Drops the bank's copy of these tasks' reports, which the briefing already holds."""
    ids, kept = {task.id for task in tasks if task.envelope}, []
    for block in re.split(r"\n(?=\S)", memory):
        entry = read_entry(block)
        if not (entry and entry.label in ("Done", "Failed") and entry.task in ids):
            kept.append(block)
    return "\n".join(kept)


def _since_last_update(board: Board) -> list[Task]:
    """The tasks that have worked since the last full memory update began, interrupted ones included."""
    started = [task for task in board.tasks.values() if task.started_at]
    whole = [task for task in started if task.entry.route and task.entry.route.pipeline == "memory"]
    complete = [task for task in whole if all(other.status == "done" for other in board.family([task.id]))]
    since = max((task.started_at or 0 for task in complete if not task.entry.plan_id), default=0)
    return [task for task in started if not task.updates_memory and (task.ended_at or time.time()) > since]


def _activity(board: Board) -> str:
    recent = _since_last_update(board)
    # Each task gets its share of the room, so that none is cut out of the middle.
    shown = recent[-200:]
    lines = [_activity_of(board, task, min(2500, 48_000 // len(shown))) for task in shown]
    if len(recent) > len(shown):
        lines.append(f"{len(recent) - len(shown)} earlier tasks are only in memory-bank/progress.md.")
    return "\n".join(lines) or "No task has run."


def _activity_of(board: Board, task: Task, room: int) -> str:
    status = "interrupted" if task.status == "pending" else task.status
    lines = [_report(task, room * 2 // 3) if task.envelope else f"- {task.id} ({task.role})"]
    lines.append(f"  Status: {status}. Goal: {shorten(task.goal, room // 5, placeholder='...')}")
    if not task.envelope:
        lines += [f"  {said}" for said in _users_words(task)]
        calls = [step for step in read_steps(board.store.folder(task.id)) if step.kind == "call"]
        for step in [*(call for call in calls[:-10] if call.effect == "remember"), *calls[-10:]]:
            lines.append(f"  It had called {step.tool} {step.text or (step.arguments or {}).get('text', '')}")
    return clip("\n".join(lines), room)
