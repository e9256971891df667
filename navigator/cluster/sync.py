"""The navigator's copy of an attempt that runs elsewhere: its worktree, its artifacts and its transcript."""

from collections.abc import Callable
from pathlib import Path

from experts.assignment import Assignment
from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.secrets import mask, masked
from experts.steps import STEP, Step
from experts.text import some_of
from navigator.cluster import artifacts
from navigator.cluster.checkpoint import Allowance, Artifacts, Checkpoint, Code
from navigator.workspace.git import merge
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.worktree.tree import PrivateCopy

_MAY_LINK = ("briefing", "handoff", "answer", "refusal")  # steps whose text can name files under .rooroo/


class LocalCopy:
    def __init__(
        self,
        repo: Repo,
        assignment: Assignment,
        tree: PrivateCopy,
        record: Callable[[Step], None],
        notify: Callable[[str], None],
    ) -> None:
        self.steps, self.is_review = list(assignment.steps), assignment.purpose == "review"
        self._repo, self._assignment, self._tree, self._record, self._notify = repo, assignment, tree, record, notify
        self._guard = PathGuard(assignment.access)
        self._applied: dict[str, Artifacts] = {}  # for each dispatch, its artifacts as last applied

    @property
    def attempt(self) -> int:
        """The attempt's number. It holds until the next outcome, so a restarted navigator finds the same job."""
        return sum(step.kind in ("briefing", "outcome") for step in self.steps)

    async def pack(self, allowance: Allowance) -> Checkpoint:
        links_in = "\n".join(step.text for step in self.steps if step.kind in _MAY_LINK)
        sent = await in_thread(artifacts.gather, self._guard, links_in)
        parts = {
            "access": without_folders(self._assignment.access),
            "system": mask(self._assignment.system),
            "rules": mask(self._assignment.rules),
            "steps": [without_secrets(step) for step in self.steps],
        }
        job = self._assignment.model_copy(update=parts)
        code = await in_thread(Code.of, self._repo, await self._tree.current())
        return Checkpoint(job=job, code=code, allowance=allowance, sent=sent, artifacts=sent)

    def is_continued_by(self, checkpoint: Checkpoint) -> bool:
        """False if our transcript has steps that the job lacks, as after a run without the cluster."""
        theirs = checkpoint.job.steps if isinstance(checkpoint.job, Assignment) else []
        return [step.at for step in theirs[: len(self.steps)]] == [step.at for step in self.steps]

    async def apply(self, checkpoint: Checkpoint) -> None:
        """Copy a worker's progress. Steps are recorded last, so after a crash the rest is applied again."""
        if not (isinstance(checkpoint.job, Assignment) and checkpoint.code and self.is_continued_by(checkpoint)):
            return
        if not self.is_review:
            await self._adopt(checkpoint.code)
        before = self._applied.get(checkpoint.dispatch, checkpoint.sent)
        # Not in a thread: other jobs write to the memory bank too.
        if refused := artifacts.apply_changes(self._guard, before, checkpoint.artifacts):
            self._notify(f"{self._guard.access.task_id} may not change {some_of(refused)}. That was left out.")
        self._applied[checkpoint.dispatch] = checkpoint.artifacts
        for step in checkpoint.job.steps[len(self.steps) :]:
            self._record(step)
            self.steps.append(step)

    async def _adopt(self, code: Code) -> None:
        here, tree = await self._tree.current(), code.tree
        if code.base != here.base:  # after a restart, a task with no edits yet starts from the new tip
            tree, _ = await in_thread(merge.trees, self._repo, code.base, here.base, tree)
        if tree != here.tree:
            await self._tree.adopt(tree)


def without_folders(access: Access) -> Access:
    """Drop this machine's paths. The worker fills in its own."""
    return access.model_copy(update={"folder": Path(), "home": Path()})


def without_secrets(step: Step) -> Step:
    return STEP.validate_python(masked(step.to_json()))
