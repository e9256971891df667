"""A pull request's title and text. The user's answers are private, so they are not in it."""

from dataclasses import dataclass

from experts.envelope import Plan
from experts.models.protocol import Usage
from navigator.delivery.markdown import block, names, title, words
from navigator.report.results import checked_later, pending_checks
from navigator.store.queue.issues import issue_number
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.tasks.board import Board
from navigator.tasks.summary import cost, requirement_lines
from navigator.workspace.git import commits

TEXT_BYTES = 40_000  # leaves room for what people add
_EVIDENCE = {
    "confirmed": "Confirmed: tests that its author never saw fail without this change and pass with it.",
    "proved": "Proved: a check that fails without this change passes with it.",
    "checked": "Checked: its checks pass.",
    "tests-changed": "**Not verified:** its checks pass only with its changes to existing tests.",
    "unchecked": "**Not verified:** no check ran.",
}


@dataclass(frozen=True)
class Description:
    title: str
    text: str
    draft: bool
    closes: list[str]  # its `Closes` lines


def describe(
    board: Board, landed: list[Task], merged_in: list[Task], ends_in_merge: bool, repository: str, room: int
) -> Description:
    """`landed` are the branch's own tasks, oldest first; `merged_in` are other branches'."""
    plans = [list(board.plan(plan_id))[::-1] for plan_id in dict.fromkeys(task.plan_id for task in landed)]
    members = [task for plan in plans for task in plan]
    verified = sum(_is_verified(board, task) for task in landed)
    opening = [f"Tasks with changes: {len(landed)}. Verified by a check: {verified}."]
    if others := dict.fromkeys(task.branch.name for task in merged_in if task.branch):
        opening.append(f"It also holds work from {names(list(others))}.")
    if unverified := sum(not _is_verified(board, task) for task in merged_in):
        opening.append(f"**Tasks of those branches that are not verified: {unverified}.**")
    if ends_in_merge:
        opening.append("**Its last commit is a merge, on which no checked change has landed.**")
    if unfinished := sum(not task.finished for task in members):
        opening.append(f"**Unfinished tasks of the same plan: {unfinished}.**")
    opening.append(f"Cost: {cost(sum((task.usage for task in members), Usage()))}.")
    closes = list(filter(None, (_closes(board, plan, repository) for plan in plans)))
    parts, trailers = [" ".join(opening), "\n".join(closes)], _trailers(landed)
    room = min(room, TEXT_BYTES) - sum(len(part.encode()) for part in [*parts, trailers]) - 100
    for part in (part for plan in plans for part in _plan(board, plan, landed)):
        room -= len(part.encode()) + 2
        if room < 0:
            parts.append("The rest is left out; `rooroo report` shows it all.")
            break
        parts.append(part)
    more = f" (and {len(plans) - 1} more)" if len(plans) > 1 else ""
    heading = title(plans[0][0].goal.partition("\n")[0]) + more
    is_draft = verified < len(landed) or ends_in_merge or bool(unverified or unfinished)
    return Description(heading, "\n\n".join(filter(None, [*parts, trailers])), is_draft, closes)


def _trailers(landed: list[Task]) -> str:
    """A squash can take the description as its message, and the work must still be recognised in it."""
    named = [commits.trailers(task.id, task.work) for task in landed[-200:] if task.work and task.work.identity]
    lines = [f"{key}: {value}" for trailers in named for key, value in trailers.items()]
    return block("\n".join(lines), TEXT_BYTES // 2) if lines else ""


def _plan(board: Board, plan: list[Task], landed: list[Task]) -> list[str]:
    heading, _, rest = plan[0].goal.partition("\n")
    parts = [f"## {words(heading)}", block(rest) if rest.strip() else ""]
    for task in (task for task in landed if task.plan_id == plan[0].plan_id):
        if task.goal != plan[0].goal:
            parts.append(f"### {words(task.goal)}")
        parts += [words(paragraph, 2000) for paragraph in task.description.split("\n\n")[:10]]
        parts.append("\n".join(f"- {fact}" for fact in facts_of(board, task)))
    outcomes = (
        step.outcome for task in plan for step in read_steps(board.store.folder(task.id)) if step.kind == "outcome"
    )
    assumptions = dict.fromkeys(one for outcome in outcomes if isinstance(outcome, Plan) for one in outcome.assumptions)
    notes = [f"- Assumed: {words(assumption, 500)}" for assumption in assumptions]
    return [*parts, "**Assumptions**", "\n".join(notes)] if notes else parts


def facts_of(board: Board, task: Task) -> list[str]:
    proof = task.attempt.proof
    facts = [f"Changed: {names(task.changed_paths)}"]
    if task.status != "done":
        return [*facts, "**Undone** by a later commit, which no check has seen."]
    if checked_later(board, task):
        facts.append("Checked at the end of its plan.")
    else:
        facts.append(f"{_EVIDENCE.get(task.evidence, '')} {names(proof.files)} {words(proof.note, 500)}".strip())
    facts += [words(line, 500) for line in requirement_lines(task)]
    for check in task.checks:
        flaky = ", but had failed on the same files" if check.flaky else ""
        facts.append(f"{names([check.command])} {check.ending.lower()}{flaky}")
    if pending := pending_checks(board, task):
        facts.append(f"**Left to the end of its plan, and not passed:** {names(pending)}")
    return facts


def _is_verified(board: Board, task: Task) -> bool:
    return (task.verified or checked_later(board, task)) and not pending_checks(board, task)


def _closes(board: Board, plan: list[Task], repository: str) -> str | None:
    number, url = issue_number(board.layout.root, plan[0].entry), plan[0].entry.rooroo_issue_url
    if number is None or any(task.status != "done" for task in plan):
        return None
    here = repository.lower().split("/")[-2:]
    # A bare number would close this repository's issue, though the task came from another's.
    return f"Closes {url}" if url and url.lower().split("/")[-4:-2] != here else f"Closes #{number}"
