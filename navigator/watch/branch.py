"""The git side of a watched issue: where its branch starts, and merging the base into it."""

from experts.errors import UserError
from experts.text import some_of
from navigator.delivery.remotes import Remotes
from navigator.store.watched import Merge
from navigator.workspace.git import commits, merge, objects
from navigator.workspace.git.ancestors import Ancestors
from navigator.workspace.git.destination import NamedBranch
from navigator.workspace.git.history import UNRESOLVED_NOTE
from navigator.workspace.git.repo import Head, Repo
from navigator.workspace.isolation import HEADS
from navigator.workspace.worktree import saved_patch


class IssueBranch:
    def __init__(self, repo: Repo, name: str) -> None:
        self._repo, self._name, self._ref, self._branch = repo, name, HEADS + name, NamedBranch(repo, name)

    def tip(self) -> str | None:
        return self._repo.resolve(self._ref)

    def start(self) -> None:
        """From the remote's code, since nobody pulls on a machine that is left alone."""
        if not self.tip():
            remote, checked_out = Remotes(self._repo).base, self._repo.head().name
            if base := checked_out if checked_out in remote.branches else remote.default_branch:
                remote.fetch([base])
                self._branch.include(remote.ref(base))

    def catch_up(self, base: str) -> str | None:
        """Take in what others have pushed to the branch. Returns the tip of `base`."""
        remotes = Remotes(self._repo)
        remotes.push.fetch([self._name])
        remotes.base.fetch([base])
        if self._name in remotes.push.branches:
            self._branch.include(remotes.push.ref(self._name))
        return self._repo.resolve(remotes.base.ref(base))

    def has(self, commit: str) -> bool:
        return self._repo.contains(commit, self._ref)

    def merge(self, base: str, theirs: str) -> tuple[Merge, list[str]] | None:
        """Merge the base if git can. Otherwise draft the merge that a task must complete, and name the conflicts."""
        repo, ours, subject = self._repo, self.tip(), f"Merge {base} into {self._name}"
        assert ours
        marked, conflicts = merge.trees(repo, Ancestors(repo).base_of(ours, theirs), theirs, ours)
        if not conflicts:
            self._move(ours, commits.make_signed(repo, marked, [ours, theirs], subject))
            return None
        if outside := [path for path in conflicts if not path.startswith(repo.prefix)]:
            raise UserError(f"It conflicts with {base} outside the workspace, in {some_of(outside)}. Merge by hand.")
        aside = {path + ending for path in conflicts for ending in ("", ".tip", ".task", ".conflict")}
        edits = objects.edits(repo.git, theirs, marked)
        clean = {path: edit.new for path, edit in edits.items() if not (path in aside or objects.below(path, aside))}
        tree = objects.tree_with(repo.git, theirs, clean)
        commit = commits.make_signed(repo, tree, [ours, theirs], f"{subject}\n\n{UNRESOLVED_NOTE}")
        return Merge(before=ours, commit=commit, marked=marked), [path.removeprefix(repo.prefix) for path in conflicts]

    def hand_to_task(self, drafted: Merge, task_id: str) -> None:
        """The task starts with the markers as its own edits, so it cannot land until they are gone."""
        repo = self._repo
        _, patch = objects.edits_and_patch(repo.git, drafted.commit, drafted.marked, repo.prefix)
        saved_patch.write(repo.git, repo, task_id, drafted.commit, drafted.marked, patch)
        self._move(drafted.before, drafted.commit)

    def settle(self, drafted: Merge, is_done: bool) -> None:
        """If its task made no commit, it either chose the base's version or was dropped. The merge was never pushed."""
        repo, commit = self._repo, drafted.commit
        if self.tip() == commit:
            parents, subject = [drafted.before, f"{commit}^2"], f"Merge the base into {self._name}"
            self._move(
                commit, commits.make_signed(repo, repo.tree_of(commit), parents, subject) if is_done else drafted.before
            )

    def _move(self, old: str, new: str) -> None:
        if self.tip() == old:
            self._branch.advance(Head(self._ref, old), new, objects.edits(self._repo.git, old, new))
