"""Finds the refs that a task's branch must take in, to have the work that the task depends on."""

from navigator.store.task import Task
from navigator.workspace.git import commits, history
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import Branch


class Bases:
    """Many tasks may depend on the same many others. So an answer is kept for as long as its refs do not move."""

    def __init__(self, repo: Repo, start: str) -> None:
        self._repo, self._start = repo, start
        self._answers: dict[tuple[str | None, ...], bool] = {}

    def unmerged(self, needed: list[Task]) -> list[Task]:
        """Those whose work is on a branch, and not yet where the run started."""
        return self._lacked_by(self._start, [task for task in needed if task.branch])

    def of(self, branch: Branch, needed: list[Task]) -> list[str]:
        """`needed` has the latest task first, since its branch is the likeliest to hold the others' work."""
        lacking = self._lacked_by(branch.ref, needed)
        unmerged, refs = self.unmerged(lacking), list[str]()
        # Only one branch is searched for rebased or squashed work, or each would be compared with each.
        if first := unmerged and unmerged[0].branch:
            refs = [first.ref, *self._not_in_one_another(self._lacked_by(first.ref, unmerged[1:]))]
        ids = {task.id for task in unmerged}
        others = [task for task in lacking if task.id not in ids]
        others = self._lacked_by(refs[0], others) if refs else others
        if len(self._lacked_by(self._start, others)) < len(others):
            refs.append(self._start)
        return [] if refs == [branch.start] and not self._repo.resolve(branch.ref) else refs

    def _lacked_by(self, ref: str, tasks: list[Task]) -> list[Task]:
        tips = history.tips(self._repo, [ref, *(task.branch.ref for task in tasks if task.branch)]) if tasks else {}

        def is_held(task: Task) -> bool:
            assert task.work
            question = (ref, tips[ref], task.work.commit, tips.get(task.branch.ref) if task.branch else None)
            if question not in self._answers:
                self._answers[question] = commits.is_in(self._repo, task.id, task.work, ref)
            return self._answers[question]

        return [task for task in tasks if not (ref in tips and is_held(task))]

    def _not_in_one_another(self, tasks: list[Task]) -> list[str]:
        """The tasks' branches, without those whose work is in the history of one before it."""
        works = {task.branch.ref: task.work.commit for task in tasks if task.work and task.branch}
        if len(works) < 2:
            return list(works)
        tips = history.tips(self._repo, works)
        parents, refs, reached = history.parents(self._repo, tips.values(), self._start), [], set[str | None]()
        for ref, commit in works.items():
            if commit not in reached:
                refs.append(ref)
                stack = [tips[ref]] if ref in tips else []
                while stack:
                    reached.add(stack[-1])
                    stack += parents.pop(stack.pop(), [])
        return refs
