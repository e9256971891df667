"""Compares a report with what is really in the folder."""

from experts.envelope import Envelope, Plan
from experts.errors import Mistake
from experts.permissions.gate import Gate
from navigator.engine import protection
from navigator.engine.job import Job
from navigator.tasks.follow_ups import MAX_HOPS
from navigator.tasks.plans import expert_fault
from navigator.workspace.isolation import WorkDir


def next_role_fault(job: Job) -> str | None:
    role = job.outcome.next_role if isinstance(job.outcome, Envelope) else None
    fault = expert_fault(role, job.run.board, job.team) if role else None
    return fault and f"next_role: {fault}"


def faults(job: Job, tree: WorkDir) -> list[str]:
    outcome, found = job.outcome, []
    if changed := protection.changed_by(job.task):
        found.append(f"These protected files were changed: {', '.join(changed[:20])}. Put them back as they were.")
    if isinstance(outcome, Envelope | Plan):
        found += missing_files(job)
    if isinstance(outcome, Envelope):
        found += filter(None, (_artifact_fault(job, tree, path) for path in outcome.output_artifact_paths))
        if _drops_plan(job, outcome):
            found.append("Your plan was sent back, so none is queued. Submit it again, or do the work yourself.")
    if any(entry.route and entry.route.hops > MAX_HOPS for entry in job.next.entries):
        found.append(f"This work has been passed on {MAX_HOPS} times, the limit. Finish it here or report Failed.")
    return found


def missing_files(job: Job) -> list[str]:
    folders = {"{task}": f".rooroo/tasks/{job.task.id}", "{plan}": f".rooroo/plans/{job.task.plan_id}"}
    missing = []
    for path in job.role.must_write:
        for name, folder in folders.items():
            path = path.replace(name, folder)
        if not (job.run.root / path).exists() and all(change.path != path for change in job.task.changes):
            missing.append(f"Write {path} first.")
    return missing


def forbidden_changes(job: Job, tree: WorkDir) -> list[str]:
    """What this role's commands changed that its file tools could not have."""
    gate, found = Gate(job.access(tree)), []
    for change in job.task.changes:
        try:
            gate.writable(change.path, follow=False)
        except Mistake:
            found.append(change.path)
    return [path for path in found if path not in job.task.inherited]


def _drops_plan(job: Job, report: Envelope) -> bool:
    """A planner that only edits the plan's files and reports Done would leave the work to nobody."""
    route = job.route
    reviewer = job.run.board.tasks.get(route.after[-1]) if route.after and route.stage else None
    held = reviewer.entry.route.plan if reviewer and reviewer.entry.route else None
    return bool(held) and "submit_plan" in job.role.finishes and not (job.task.changes or report.next_role)


def _artifact_fault(job: Job, tree: WorkDir, claimed: str) -> str | None:
    try:
        path = Gate(job.access(tree)).readable(claimed)
    except Mistake as refusal:
        return f"The artifact {claimed} cannot be checked: {refusal}"
    folder = tree.folder.resolve()
    relative = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None
    changed = any(f"{change.path}/".startswith(f"{relative}/") for change in job.task.changes)
    ignored = f"Git ignores the artifact {claimed}, so it would be lost. Put it in your own folder, or leave it out."
    if any(f"{relative}/".startswith(f"{left.rstrip('/')}/") for left in tree.left_out):
        return ignored
    if not path.exists() and not changed:  # a file that the task deleted counts
        return f"The artifact {claimed} does not exist. Write it, or leave it out of output_artifact_paths."
    if relative and not changed and not (job.run.root / relative).exists() and folder != job.run.root:
        return ignored
    return None
