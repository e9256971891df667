"""The navigator's copy of an attempt that runs elsewhere: its worktree, its artifacts and its transcript."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, runtime_checkable

from experts.assignment import Assignment
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.secrets import mask, masked
from experts.steps import STEP, Step
from navigator.cluster import artifacts
from navigator.cluster.checkpoint import Allowance, Artifacts, Checkpoint, Code
from navigator.workspace.git import merge
from navigator.workspace.git.repo import Repo, in_thread


@runtime_checkable
class Portable(Protocol):
    """A tree that can be sent away and brought back, as a worktree can."""

    async def snapshot(self) -> str: ...

    async def adopt(self, commit: str) -> None: ...


class LocalCopy:
    def __init__(
        self,
        repo: Repo,
        assignment: Assignment,
        tree: Portable,
        record: Callable[[Step], None],
        notify: Callable[[str], None],
    ) -> None:
        self.steps = list(assignment.steps)
        self._repo, self._assignment, self._tree, self._record, self._notify = repo, assignment, tree, record, notify
        self._gate = Gate(assignment.access)
        self._code: Code | None = None  # what the tree holds
        self._applied: dict[str, Artifacts] = {}  # for each dispatch, its artifacts as last brought back

    @property
    def attempt(self) -> int:
        """Steps that are recorded along the way leave it as it is, so a restarted navigator finds the same number."""
        return sum(step.kind in ("briefing", "outcome") for step in self.steps)

    async def pack(self, allowance: Allowance) -> Checkpoint:
        told = "\n".join(step.text for step in self.steps if step.kind in ("briefing", "handoff", "answer", "refusal"))
        sent = await in_thread(artifacts.gather, self._gate, told)
        parts = {
            "access": without_folders(self._assignment.access),
            "system": mask(self._assignment.system),
            "steps": [without_secrets(step) for step in self.steps],
        }
        job = self._assignment.model_copy(update=parts)
        return Checkpoint(job=job, code=await self._current(), allowance=allowance, sent=sent, artifacts=sent)

    def is_continued_by(self, checkpoint: Checkpoint) -> bool:
        """False if the transcript has gone another way since, as in a run without the cluster."""
        theirs = checkpoint.job.steps if isinstance(checkpoint.job, Assignment) else []
        return [step.at for step in theirs[: len(self.steps)]] == [step.at for step in self.steps]

    async def apply(self, checkpoint: Checkpoint) -> None:
        """Catch up with a worker. Steps come last, so whatever a crash cuts short is simply done again."""
        if not (isinstance(checkpoint.job, Assignment) and checkpoint.code and self.is_continued_by(checkpoint)):
            return
        if checkpoint.code != (here := await self._current()):
            # A task with no edits yet starts again from the tip, which may have moved since it was sent.
            tree = await in_thread(self._replay, checkpoint.code, here.base)
            await self._tree.adopt(tree)
            self._code = here.model_copy(update={"tree": tree})
        before = self._applied.get(checkpoint.dispatch, checkpoint.sent)
        # Not in a thread: other jobs write to the memory bank too.
        if refused := artifacts.apply_changes(self._gate, before, checkpoint.artifacts):
            self._notify(f"{self._gate.access.task_id} may not change {', '.join(refused[:10])}. That was left out.")
        self._applied[checkpoint.dispatch] = checkpoint.artifacts
        for step in checkpoint.job.steps[len(self.steps) :]:
            self._record(step)
            self.steps.append(step)

    async def _current(self) -> Code:
        self._code = self._code or await code_of(self._repo, self._tree)
        return self._code

    def _replay(self, code: Code, base: str) -> str:
        if code.base == base:
            return code.tree
        return merge.trees(self._repo, code.base, base, code.tree)[0]


async def code_of(repo: Repo, tree: Portable) -> Code:
    snapshot = await tree.snapshot()
    base, top = (await in_thread(repo.git.line, "rev-parse", f"{snapshot}^", f"{snapshot}^{{tree}}")).split()
    return Code(base=base, tree=top, prefix=repo.prefix)


def without_folders(access: Access) -> Access:
    """A worker puts in folders of its own."""
    return access.model_copy(update={"folder": Path(), "home": Path()})


def without_secrets(step: Step) -> Step:
    return STEP.validate_python(masked(step.to_json()))
