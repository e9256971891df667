"""How things stand, for the end of a run and for `status`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from experts.models.protocol import Usage
from experts.text import quoted
from navigator.store.task import Task
from navigator.tasks.proof.files import is_test

MEANINGS = {
    "confirmed": "tests that the author never saw fail without the change and pass with it",
    "proved": "a check fails without the change and passes with it",
    "checked": "the checks pass, but may not need the change",
    "tests-changed": "it changed, weakened or switched off existing tests",
    "unchecked": "no check ran on the files as they are, or none ran a test",
    "unchanged": "no project file changed",
}
CHANGED_TESTS = "changed or dropped existing tests"


@dataclass
class Summary:
    tasks: list[Task] = field(default_factory=list)
    blocked: dict[str, Task] = field(default_factory=dict)  # a blocked task -> the task at the root of that
    usage: Usage = field(default_factory=Usage)
    exit_code: int = 0
    problem: str | None = None  # why the run stopped

    def status(self, task: Task) -> str:
        return "blocked" if task.id in self.blocked else task.status

    @property
    def with_changed_tests(self) -> list[Task]:
        """The done tasks that pass only with changed tests, or that weakened or dropped one."""
        return [task for task in self.tasks if task.status == "done" and task.evidence == "tests-changed"]

    def describe(self, task: Task) -> dict[str, Any]:
        if (edited_tests := task.attempt.proof.edited_tests) is None:  # the gate has not looked, so go by names
            edited_tests = [change.path for change in task.changes if change.kind != "added" and is_test(change.path)]
        return {
            "task_id": task.id,
            "expert": task.role,
            "goal": task.goal,
            "dependencies": task.entry.dependencies,
            "status": self.status(task),
            "message": task.message,
            "question": task.question.text if task.question else None,
            "question_id": task.question.id if task.question else None,
            "question_kind": task.question.kind if task.question else None,
            "choices": task.question.choices if task.question else [],
            "verified": task.verified,
            "evidence": task.evidence if task.status == "done" else None,
            "proof": task.attempt.proof.model_dump() if task.status == "done" else None,
            "requirements": [requirement.model_dump() for requirement in task.requirements],
            "flaky_checks": [check.command for check in task.checks if check.flaky],
            "last_report": task.attempt.last_report or None,
            "plan_id": task.entry.plan_id,
            "commit": task.landed_commit,
            "commit_held": task.is_held,
            "branch": task.branch.name if task.branch else None,
            "changed_files": task.changed_paths,
            "changed_tests": sorted(edited_tests),
            "usage": describe_usage(task.usage),
        }

    def as_event(self) -> dict[str, Any]:
        return {
            "event_type": "RUN_SUMMARY",
            "exit_code": self.exit_code,
            "tasks": [self.describe(task) for task in self.tasks],
            "usage": describe_usage(self.usage),
            "error": self.problem,
        }

    def verdict(self, left_queued: set[str]) -> int:
        """The exit code that the tasks alone call for."""
        causes = [self.blocked.get(task.id, task) for task in self.tasks if task.id not in left_queued]
        on_cancelled = any(task.id in self.blocked and self.blocked[task.id].finished for task in self.tasks)
        if on_cancelled or any(task.status == "failed" for task in causes):
            return 1
        return 0 if all(task.finished for task in causes) else 3

    def next_commands(self, again: str = "rooroo resume", name_of: Callable[[str], str] = str) -> list[str]:
        """`again` carries the work on, and `name_of` says how to write an id."""
        commands = [f"rooroo diff {quoted(name_of(task.id))}" for task in self.with_changed_tests[:3]]
        blockers = [self.blocked[task.id] for task in self.tasks if task.id in self.blocked]
        causes = {task.id: task for task in self.tasks + blockers}
        needed = {cause.id for cause in self.blocked.values()}
        commands += filter(None, (unblocking_command(task, name_of, task.id in needed) for task in causes.values()))
        commands += [f"rooroo apply {quoted(name_of(task.id))}" for task in self._to_apply()[:3]]
        if not all(task.finished for task in self.tasks):
            return [*commands[:10], again]
        changed = [task for task in self.tasks if task.changes and task.status == "done"]
        goals = {task.plan_id for task in changed}
        if not commands and (len(changed) == 1 or (len(goals) == 1 and self.tasks[0].id in goals)):
            return [f"rooroo diff {quoted(name_of(changed[0].id if len(changed) == 1 else goals.pop()))}"]
        return commands or ["rooroo status"]

    def _to_apply(self) -> list[Task]:
        """The tasks whose edits no run will land: those that failed, and the held work of a plan that has ended."""
        going_on = {task.plan_id for task in self.tasks if not task.finished}
        held = sorted((task for task in self.tasks if task.is_held), key=lambda task: task.end_time)
        last_held = {task.plan_id: task for task in held if task.plan_id not in going_on}
        stuck = [*(task for task in self.tasks if task.status == "failed"), *last_held.values()]
        return [task for task in stuck if task.changes and task.work and not task.work.is_in_folder]


def unblocking_command(task: Task, name_of: Callable[[str], str], is_awaited: bool) -> str | None:
    """The answer or retry that the task needs from the user, if any."""
    name = quoted(name_of(task.id))
    if task.question and task.question.kind != "landing":
        return f"rooroo answer {name} " + next(iter(task.question.choices), '"..."')
    if task.status == "failed":
        return f'rooroo retry {name} --hint "..."'
    return f"rooroo retry {name}" if task.status == "cancelled" and is_awaited else None


def describe_usage(usage: Usage) -> dict[str, Any]:
    return {"tokens": usage.tokens, "usd": usage.usd}


def requirement_lines(task: Task) -> list[str]:
    """What the examiner's tests have shown of each part of the goal."""
    lines = [f"{one.status.capitalize()}: {' '.join(one.quote.split())}" for one in task.requirements]
    note = task.attempt.findings("examiner").note
    return [*lines, f"The examiner could test nothing: {note}"] if note else lines


def cost(usage: Usage) -> str:
    if not usage.tokens:
        return "0 tokens"
    return f"{usage.tokens:,} tokens, " + ("price unknown" if usage.usd is None else f"${usage.usd:.4f}")
