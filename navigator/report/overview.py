"""The facts that all report formats share: statuses, what needs the user, and costs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from experts.text import quoted
from navigator.report.results import GRADES, READ_ONLY, Results
from navigator.store.lock import engine_is_running
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.summary import CHANGED_TESTS, Summary, unblocking_command
from navigator.tasks.view import Spend, View

STATUSES = ("waiting", "failed", "blocked", "running", "pending", "done", "cancelled")
_NEEDS = {
    "approval": "waits for your approval",
    "plan": "has a plan for you to review",
    "check": "asks to run its check",
    "command": "asks to run a command",
    "landing": "cannot land yet",
    "failed": "failed",
    "cancelled": "was cancelled",
}


@dataclass
class Need:
    task: Task
    what: str  # follows the task's id in a sentence
    text: str
    command: str
    holds_up: int


@dataclass
class RoleCost:
    role: str
    tasks: int
    spend: Spend


class Overview:
    def __init__(self, board: Board, again: str, view: View | None = None) -> None:
        """`again` is the command that continues the work."""
        self.project, self.errors, self.again = board.layout.root.name, board.errors, again
        self.tasks = list(board.tasks.values())
        self.blockers = _blockers(board)
        summary = Summary(self.tasks, board.blocked())
        self.status = {task.id: summary.status(task) for task in self.tasks}
        counts = Counter(self.status.values())
        self.counts = {status: counts[status] for status in STATUSES if counts[status]}
        self.done = [task for task in self.tasks if task.status == "done"]
        self.changed = {path for task in self.done if not task.is_held for path in task.changed_paths}

        self.results = Results(board)
        self.grade = {task.id: self.results.grade(task) for task in self.tasks}
        grades = Counter(self.grade.values())
        self.grades = {grade: grades[grade] for grade in GRADES if grades[grade]}
        self.verified, self.verifiable = sum(task.verified for task in self.done), len(self.done) - grades[READ_ONLY]
        latest_first = sorted(self.done, key=lambda task: -task.end_time)
        self.to_read = [(task, reasons) for task in latest_first if (reasons := self.results.reasons_to_read(task))]
        self.to_read.sort(key=lambda item: -len(item[1]))

        self.timeline = view or View.of(board.layout, only=board.tasks)
        self.stop = self.timeline.stop[1]
        if engine_is_running(board.layout):
            self.timeline.extend_to_now()
            self.stop = ""
        self.needs = self._needs()
        self._commands = {need.task.id: need.command for need in self.needs}
        self._shares = {task.id: self._shares_of(task) for task in self.tasks}
        self.costs = self._costs()
        self.spend = sum((row.spend for row in self.costs), Spend())

    @property
    def headline(self) -> str:
        total, needs = len(self.tasks), len(self.needs)
        parts = [f"{len(self.done):,} of {total:,} {'task' if total == 1 else 'tasks'} done" if total else "No tasks"]
        if needs:
            parts.append(f"{needs:,} {'needs' if needs == 1 else 'need'} you")
        if self.to_read:
            parts.append(f"{len(self.to_read):,} worth reading")
        return ("Stopped early: " if self.stop else "") + ", ".join(parts)

    def with_status(self, tasks: list[Task], status: str) -> list[Task]:
        return [task for task in tasks if self.status[task.id] == status]

    def reason(self, task: Task) -> str:
        """Why the task has its status: its question, its blocker or its report."""
        if task.question:
            return task.question.text
        if causes := self.blockers.get(task.id):
            return f"Needs {', '.join(f'{cause.id} ({cause.status})' for cause in causes)}."
        if task.work and task.work.undone:
            return "Its changes were undone."
        return task.description if task.status in ("done", "failed") else ""

    def last_report(self, task: Task) -> str:
        """What the expert last reported, unless `reason` already holds it."""
        texts = dict.fromkeys([task.attempt.last_report, task.message or ""])
        return "\n\n".join(text for text in texts if text not in self.reason(task))

    def error(self, task: Task) -> str:
        return (task.envelope.error_details or "") if task.envelope and task.status == "failed" else ""

    def command(self, task: Task) -> str:
        """What the user would type next about this task."""
        return self._commands.get(task.id) or f"rooroo {'diff' if task.changes else 'show'} {quoted(task.id)}"

    def spend_of(self, task: Task) -> Spend:
        return sum(self._shares[task.id].values(), Spend())

    def _needs(self) -> list[Need]:
        """Those that hold up the most come first."""
        held = Counter(cause.id for causes in self.blockers.values() for cause in causes)
        needs = []
        for task in self.tasks:
            command = unblocking_command(task, str, held[task.id] > 0)
            if command or task.question:
                what = _NEEDS.get(task.question.kind if task.question else task.status, "asks a question")
                needs.append(Need(task, what, self.reason(task), command or self.again, held[task.id]))
            elif self.results.has_unseen_test_changes(task):
                text = f"Check: {task.attempt.proof.command}\nFiles: {', '.join(task.attempt.proof.files)}"
                needs.append(Need(task, CHANGED_TESTS, text, f"rooroo diff {quoted(task.id)}", 0))
        return sorted(needs, key=lambda need: (-need.holds_up, STATUSES.index(need.task.status)))

    def _shares_of(self, task: Task) -> dict[str, Spend]:
        """Its usage by role. Where the log is incomplete, the last role gets all of it."""
        shares = dict(self.timeline.spent.get(task.id, {}))
        logged = sum(share.tokens for share in shares.values())
        if logged == task.usage.tokens or (task.status == "running" and logged > task.usage.tokens):
            return shares
        return {task.role: Spend.of(task.usage)} if task.usage.tokens else {}

    def _costs(self) -> list[RoleCost]:
        by_role: dict[str, list[Spend]] = defaultdict(list)
        for shares in self._shares.values():
            for role, share in shares.items():
                by_role[role].append(share)
        costs = [RoleCost(role, len(shares), sum(shares, Spend())) for role, shares in by_role.items()]
        return sorted((cost for cost in costs if cost.spend.tokens), key=lambda cost: -cost.spend.tokens)


def _blockers(board: Board) -> dict[str, list[Task]]:
    """For each blocked task, every task that the user must deal with before it can start."""
    held_up, blockers = board.held_up(), defaultdict(list)
    for cause in (task for task in board.tasks.values() if task.status in ("waiting", "failed", "cancelled")):
        for task_id in held_up.of([cause.id]):
            blockers[task_id].append(cause)
    return dict(blockers)
