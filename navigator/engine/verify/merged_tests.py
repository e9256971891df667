"""Finds the tests that a branch loses when a task resolves its conflicts with the base.

Such a task starts from the base's version of the files that conflict, so its own diff does not show that loss.
"""

from collections.abc import Collection, Mapping

from navigator.store.task import Proof
from navigator.tasks.proof import assertions, reading
from navigator.tasks.proof.files import Texts, is_test, sort_changes, texts_of
from navigator.workspace.git import history, objects
from navigator.workspace.git.ancestors import Ancestors
from navigator.workspace.git.repo import Repo

_MOST_SHOWN = 8


def add_losses(proof: Proof, repo: Repo, start: str, files: Mapping[str, Texts], test_globs: Collection[str]) -> None:
    """`files` are the task's changes to the commit `start`. What the base itself removed or altered is no loss."""
    if not history.is_unresolved_merge(repo, start):
        return
    ours, theirs = f"{start}^1", f"{start}^2"
    fork = Ancestors(repo).base_of(ours, theirs)
    own = objects.edits(repo.git, fork, ours)

    def between(old: str, new: str) -> dict[str, Texts]:
        edits = {
            path.removeprefix(repo.prefix): edit
            for path, edit in objects.edits(repo.git, old, new).items()
            if path.startswith(repo.prefix) and (path in own or is_test(path.removeprefix(repo.prefix)))
        }
        loaded = objects.load(repo.git, (blob for edit in edits.values() for blob in edit))
        data = {blob: version.data for blob, version in loaded.items() if version}
        return {path: texts_of((data.get(edit.old), data.get(edit.new))) for path, edit in edits.items()}

    def lost_in(texts: Mapping[str, Texts]) -> list[tuple[assertions.Assertion, assertions.Assertion | None]]:
        return reading.weakened(sort_changes(texts, test_globs, []), texts, [])

    merged = between(ours, start)
    merged |= {path: (merged.get(path, texts)[0], texts[1]) for path, texts in files.items()}
    added = {assertion.meaning for assertion, _ in lost_in(between(ours, fork))}
    if lost := [(old, new) for old, new in lost_in(merged) if old.meaning in added]:
        proof.finding, proof.note = "tests-changed", ""
        proof.files = sorted({*proof.files, *(old.path for old, _ in lost)})
        proof.reasons.append("It removes or alters assertions that this branch had added before the merge.")
        proof.reasons += assertions.describe(lost[:_MOST_SHOWN])
        proof.reasons += [f"And {len(lost) - _MOST_SHOWN} more."] * (len(lost) > _MOST_SHOWN)
