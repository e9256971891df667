"""Validates a plan as a whole, and writes it out for people and for its workers."""

import re
from collections import Counter
from itertools import count
from pathlib import Path

from experts.envelope import Plan, PlannedTask
from experts.errors import UserError
from experts.roles.team import Team
from experts.secrets import mask
from experts.text import as_sections, read_text
from navigator.config.layout import Layout, write_text
from navigator.store.generated import STAMP
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.tasks.board import Board, find_cycle

VERIFY_FILE = "plan-verify.md"


def faults_in(plan: Plan, board: Board, team: Team) -> list[str]:
    ids = Counter(task.id for task in plan.tasks)
    faults = [f"The id {name} is used {uses} times." for name, uses in ids.items() if uses > 1]
    for task in plan.tasks:
        if fault := expert_fault(task.expert, board, team):
            faults.append(f"Task {task.id}: {fault}")
        missing = [other for other in task.dependencies if other not in ids]
        faults += [f"Task {task.id} depends on {other}, which is not in the plan." for other in missing]
    if cycle := find_cycle({task.id: task.dependencies for task in plan.tasks}):
        faults.append(f"These tasks wait for each other: {cycle}.")
    return faults


def expert_fault(name: str, board: Board, team: Team) -> str | None:
    """Why a model may not give work to this role."""
    members = [role.slug for role in board.catalog.members(team)]
    try:
        if board.catalog.role(name, team).slug in members:
            return None
    except UserError:
        pass
    return f"{name} is not one of the experts, which are {', '.join(members)}."


def overview(goal: str, plan: Plan, entries: list[Entry] | None = None) -> str:
    """The plan as Markdown. `entries` are its queued tasks, whose ids are then shown."""
    lines = ["# Plan", "", "## Goal", "", goal, "", "## Strategy", "", plan.summary, "", "## Tasks", ""]
    for number, task in enumerate(plan.tasks):
        lines.append(f"{number + 1}. **{task.id}** ({task.expert}): {task.goal}")
        details = {
            "id": entries[number].task_id if entries else None,
            "after": ", ".join(task.dependencies),
            "context": task.context,
            "check": f"`{task.verify}`" if task.verify else "none",
        }
        lines += [f"   - {name}: {value}" for name, value in details.items() if value]
    for heading, items in (("Assumptions", plan.assumptions), ("Risks", plan.risks)):
        lines += ["", f"## {heading}", "", *(f"- {item}" for item in items or ["None stated."])]
    return "\n".join(lines) + "\n"


def overview_path(layout: Layout, task_id: str) -> Path:
    return layout.plans / f"{task_id}_plan_overview.md"


def write_out(board: Board, task: Task, plan: Plan) -> None:
    """Write the overview and the plan's files. `task` is the one that made or reviewed the plan."""
    route = task.entry.route
    queued = [entry for entry in task.pending_entries if entry.route and not entry.route.stages]
    # In a pipeline, a plan replaces the one that was sent back.
    owner = task.plan_id if route and route.stages else task.id
    write_text(overview_path(board.layout, owner), mask(overview(task.goal, plan, queued)))
    if not board.team_of(task).plan_files:
        return
    folder, texts = board.layout.plans / task.plan_id, {}
    if parts := part_files(board, task, plan):
        for part, entry in zip(plan.tasks, queued, strict=False):  # none is queued while the plan is held for review
            link = f"Your part of the plan: {board.layout.relative(parts[part.id])}"
            entry.notes = f"{entry.notes}\n\n{link}" if entry.notes else link
        texts = {parts[part.id]: _part(part, plan) for part in plan.tasks}
        texts[folder / VERIFY_FILE] = _verification(task.goal, plan, parts)
    # Remove the generated files of a plan that was sent back, unless a queued task may still link to them.
    if not any(other.entry.route and not other.entry.route.stages for other in board.plan(task.plan_id)):
        for path in folder.glob("plan-*.md"):
            if path not in texts and not _is_authored(path):
                path.unlink()
    for path, text in texts.items():
        if not _is_authored(path):
            write_text(path, STAMP.add(mask(text).encode(errors="replace").decode()))


def part_files(board: Board, task: Task, plan: Plan) -> dict[str, Path]:
    """Each task's plan-X.md. A lite plan has none: that is one task, whose planner wrote no such file."""
    folder = board.layout.plans / task.plan_id
    if not board.team_of(task).plan_files:
        return {}
    if len(plan.tasks) == 1 and not any(map(_is_authored, folder.glob("plan-*.md"))):
        return {}
    paths, taken = {}, {VERIFY_FILE}
    for part in plan.tasks:
        stem = "plan-" + ("-".join(re.findall(r"\w+", part.id))[:50] or "task")  # a model's id can be any text
        names = (f"{stem}-{number}.md" if number > 1 else f"{stem}.md" for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        paths[part.id] = folder / name
    return paths


def files_for(layout: Layout, task: Task) -> list[Path]:
    """The plan's files that a briefing links to. A stage sees them all; a worker is told its own part."""
    pattern = "plan*.md" if task.stage else "plan.md"
    return sorted((layout.plans / task.plan_id).glob(pattern), key=lambda path: path.stem)


def _part(part: PlannedTask, plan: Plan) -> str:
    sections = {
        "Goal": part.goal,
        "Context": part.context,
        "Comes after": ", ".join(part.dependencies),
        "Finished when": f"`{part.verify}` passes." if part.verify else None,
        "The whole plan": plan.summary,
    }
    return f"# {part.id}\n\n{as_sections(sections)}\n"


def _verification(goal: str, plan: Plan, parts: dict[str, Path]) -> str:
    lines = ["# Verification", "", "## Goal", "", goal, "", "## Confirm each part", ""]
    for part in plan.tasks:
        check = f" Run `{part.verify}`." if part.verify else ""
        lines.append(f"- {parts[part.id].name}: {part.goal}{check}")
    return "\n".join([*lines, "", "Then confirm that the parts together meet the goal.", ""])


def _is_authored(path: Path) -> bool:
    """Whether a planner or a person has written or edited this file."""
    if not path.is_file():
        return path.exists()
    return STAMP.unedited_body(read_text(path)) is None
