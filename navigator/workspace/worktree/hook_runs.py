"""Runs the commit hooks in a private copy, and turns what they stage into a tree."""

from contextlib import suppress

from navigator.workspace.git import objects
from navigator.workspace.git.hooks import Hooks
from navigator.workspace.git.repo import Head, in_thread
from navigator.workspace.isolation import HookRefused, HookResult
from navigator.workspace.worktree.checkout import Slot


async def before_commit(hooks: Hooks, slot: Slot, base: Head, tree: str, message: str, take_staged: bool) -> HookResult:
    """The slot holds `tree`, which is to be committed on `base`. Raises HookRefused."""
    await in_thread(slot.set_head, base.commit, None, base.ref)
    try:
        staged = await hooks.pre_commit(slot.top, tree)
    except HookRefused as refusal:  # a hook that refuses has often fixed the files that it complains of
        await in_thread(slot.sweep, True)
        refusal.tree = await in_thread(slot.capture)
        raise
    if staged and take_staged:
        return HookResult(message, await in_thread(_with_staged, hooks, slot, tree, staged))
    return HookResult(await hooks.edit_message(slot.top, message))


async def after_commit(hooks: Hooks, slot: Slot, head: Head) -> None:
    if "post-commit" in hooks.present:
        await in_thread(slot.set_head, head.commit, None, head.ref)
        with suppress(HookRefused):  # as in git, post-commit cannot change the outcome
            await hooks.run("post-commit", slot.top)


def _with_staged(hooks: Hooks, slot: Slot, tree: str, patch: bytes) -> str:
    """`git add -A` in a hook also stages the files that the user has lent, which must not land."""
    git, lent = slot.repo.git, hooks.lent()
    staged = objects.patched(git, tree, patch)
    if staged is None:
        raise HookRefused("pre-commit", "staged changes that git cannot apply", "")
    edits = objects.edits(git, tree, staged)
    users = {path for path, edit in edits.items() if not edit.old and (path in lent or objects.below(path, lent))}
    allowed = {path: edit.new for path, edit in edits.items() if slot.can_land(path) and path not in users}
    return objects.tree_with(git, tree, allowed)
