"""Implements `diff` and `undo`, for every isolation."""

from collections.abc import Callable
from pathlib import Path

from experts.errors import UserError
from experts.text import quoted
from navigator.workspace import leftovers
from navigator.workspace.edit_log import EditLog
from navigator.workspace.folder import copies
from navigator.workspace.git import commits, files, history, landing, merge, objects
from navigator.workspace.git.destination import AnyBranch, CheckedOut, NamedBranch
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, Repo, in_thread
from navigator.workspace.isolation import APPLIED_LOG, CHANGES_PATCH, HEADS, CannotLand, Owner, Work, task_folder
from navigator.workspace.message import TASK_TRAILER
from navigator.workspace.worktree import saved_patch
from navigator.workspace.worktree.isolation import reconcile


async def diff(root: Path, task_id: str, work: Work) -> bytes:
    """The task's work as a patch. This only reads, so a running or killed task shows what it last saved."""
    if work.isolation == "inplace":
        return await in_thread(EditLog(root, task_id).patch_so_far)
    if work.commit or work.undone or (work.landed and (work.has_patch or work.isolation == "copy")):
        return saved_patch.latest(root, task_id)
    return saved_patch.read(root, task_id)[1]


async def settle(root: Path, task_id: str, work: Work, save: Callable[[], None]) -> None:
    """Bring the record of a task's work up to date with what a killed run did."""
    await in_thread(leftovers.save_work, root)
    if work.isolation == "copy":
        copies.reconcile(root, Owner(task_id, work, save))
    elif work.isolation == "worktree" and (repo := Repo.find(root)):
        await reconcile(repo, task_id, work, save)


async def undo(root: Path, task_id: str, work: Work, save: Callable[[], None]) -> str:
    """Take back one task's work and say what was done. On a conflict, change nothing."""
    if work.undone:
        raise UserError(f"{task_id} is already undone. To do it again: rooroo retry {quoted(task_id)}")
    await settle(root, task_id, work, save)
    repo, edits = Repo.find(root), EditLog(root.resolve(), task_id)
    if work.commit and not repo:
        raise UserError(f"{task_id} worked in git, but {root} is not in a repository. Undo it in a clone.")
    if work.commit and repo:
        outcome = await _revert(repo, task_id, work, save)
    elif edits.steps or work.applied or work.isolation == "inplace":
        # Work that was applied, and then finished by its expert, has both logs.
        logs = [log for log in (edits, EditLog(root.resolve(), task_id, APPLIED_LOG)) if log.steps] or [edits]
        outcome = " ".join([await in_thread(_reverse_edits, log, task_id) for log in logs])
        saved_patch.retire(root, task_id)
    else:
        saved_patch.retire(root, task_id)
        kept = task_folder(root, task_id) / CHANGES_PATCH
        outcome = f"{task_id} landed nothing."
        if kept.exists():
            outcome += f" Its work is set aside in {kept}."
    work.undone = True
    save()
    return outcome


def _reverse_edits(edits: EditLog, task_id: str) -> str:
    """Revert a task's edits to the user's folder. Safe to repeat."""
    outcomes = {path: edits.without(path) for path in edits.steps}
    versions = {path: version for path, (version, _) in outcomes.items()}
    leaving = {path for path, version in versions.items() if version is None}
    conflicts = [path for path, (_, clean) in outcomes.items() if not clean]
    conflicts += filter(None, (files.obstacle(edits.root, path, leaving) for path in versions.keys() - leaving))
    if conflicts:
        raise _conflict(task_id, conflicts)
    files.write(edits.root, versions, edits.permissions)
    if not versions:
        return f"{task_id} changed no file."
    return f"Took back the edits of {task_id} to {', '.join(sorted(versions))}."


async def _revert(repo: Repo, task_id: str, work: Work, save: Callable[[], None]) -> str:
    await in_thread(landing.finish, repo)
    branch = None if await in_thread(_has_left_its_branch, repo, task_id, work) else work.branch
    destination: AnyBranch = NamedBranch(repo, branch.name) if branch else CheckedOut(repo)
    try:
        while work.revert is None or not await in_thread(repo.contains, work.revert, branch.ref if branch else "HEAD"):
            head = await in_thread(destination.tip)
            revert, edits = await in_thread(_draft_revert, repo, head, task_id, work)
            if not edits:
                return f"The changes of {task_id} are no longer on {head.name}, so no commit was needed."
            work.revert = revert
            save()
            await in_thread(destination.advance, head, revert, edits)
    except CannotLand as reason:
        raise UserError(f"Cannot undo {task_id}, so its changes stay. {reason}") from None
    where = f" on {branch.name if branch else repo.head().name}" if work.branch else ""
    return f"Reverted {task_id} with commit {work.revert[:12]}{where}."


def _has_left_its_branch(repo: Repo, task_id: str, work: Work) -> bool:
    """Whether the work is to be undone on the checked-out branch. Raises UserError if it was merged elsewhere."""
    branch, head = work.branch, repo.head()
    if not (branch and repo.resolve(branch.ref)):  # a branch that is gone was probably merged
        return True
    if branch.start == branch.ref or not branch.start.startswith(HEADS):
        return False
    name = branch.start.removeprefix(HEADS)
    pushed = history.remote_copy(repo, name, repo.config.get(f"branch.{name}.remote") or history.push_remote(repo))
    if commits.is_in(repo, task_id, work, branch.start):
        if head.ref == branch.start:
            return True
        where, fix = name, f"git switch {quoted(name)}"
    elif pushed and commits.is_in(repo, task_id, work, pushed):
        where, fix = pushed.removeprefix(history.REMOTES), f"git switch {quoted(name)} && git pull"
    else:
        return False
    raise UserError(f"{task_id} has been merged into {where}, so its changes stay there. Run `{fix}`, then undo again.")


def _draft_revert(repo: Repo, head: Head, task_id: str, work: Work) -> tuple[str, dict[str, Edit]]:
    git = repo.git
    commit = commits.find(repo, task_id, work, saved_patch.latest(repo.root, task_id), head.ref)
    if commit is None and commits.is_in(repo, task_id, work, head.ref):  # squashed under a message of its own
        commit = work.commit
    if commit is None or head.commit is None:
        raise UserError(f"The commit of {task_id}, {work.commit}, is not on {head.name}. Check out its branch first.")
    message = git.line("cat-file", "commit", commit).partition("\n\n")[2]
    if message.count(f"\n{TASK_TRAILER}: ") > 1:
        raise UserError(
            f"The work of {task_id} was squashed with other work into {commit[:12]}, so its changes stay. "
            f"Edit by hand from: rooroo diff {quoted(task_id)}"
        )
    parent = commits.parent_of(repo, commit)
    if not git.find(parent):
        raise UserError(f"This clone is too shallow to undo {task_id}. Run `git fetch --unshallow` first.")
    tree, conflicts = merge.trees(repo, commit, head.commit, parent)
    if conflicts:
        raise _conflict(task_id, conflicts)
    subject = message.partition("\n")[0]
    text = f'Revert "{subject}"\n\nThis reverts commit {commit}, the work of {task_id}.'
    return commits.make_signed(repo, tree, [head.commit], text), objects.edits(git, head.commit, tree)


def _conflict(task_id: str, paths: list[str]) -> UserError:
    return UserError(
        f"Cannot undo {task_id}: later changes to {', '.join(sorted(set(paths)))} conflict with it, so its "
        f"changes stay. Undo those first, or edit by hand from: rooroo diff {quoted(task_id)}"
    )
