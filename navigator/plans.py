"""Validates a plan as a whole, and writes it out for people."""

from collections import Counter
from pathlib import Path

from experts.envelope import Plan
from experts.errors import UserError
from experts.roles.team import Team
from navigator.board import Board, find_cycle
from navigator.store.entry import Entry
from navigator.store.layout import Layout, write_text


def faults_in(plan: Plan, board: Board, team: Team) -> list[str]:
    ids = Counter(task.id for task in plan.tasks)
    faults = [f"The id {name} is used {count} times." for name, count in ids.items() if count > 1]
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
    """`entries` are the plan's tasks as queued, once they are."""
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


def write_overview(layout: Layout, task_id: str, text: str) -> None:
    write_text(overview_path(layout, task_id), text)
