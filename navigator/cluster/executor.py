"""The executor that has workers do the work. The navigator still keeps every book and lands every commit."""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress

from experts import errors
from experts.assignment import Assignment
from experts.envelope import Outcome
from experts.errors import UserError
from experts.models.budget import Budget
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.sandbox.shell import CommandResult
from experts.secrets import mask
from experts.steps import Step, outcome_of
from navigator.cluster import artifacts
from navigator.cluster.budget_shares import Loan, Slices
from navigator.cluster.checkpoint import Check, Code, Parcel, digest
from navigator.cluster.dispatcher import Errands
from navigator.cluster.sync import Mirror, Portable, placeless
from navigator.config.layout import Layout
from navigator.store import transcript
from navigator.store.task_store import Tasks
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.isolation import Candidate, WorkDir, task_folder

TIDYING = 20  # seconds that a cancellation, or the end of a run, waits for the server and the remote


class ClusterExecutor:
    def __init__(self, repo: Repo, errands: Errands, budget: Budget, jobs: int) -> None:
        self._repo, self._errands, self._budget, self._jobs = repo, errands, budget, jobs
        self._slices = Slices(budget)
        self._opening = asyncio.Lock()
        self._permits: dict[str, bool] = {}
        self._withdrawals: dict[str, asyncio.Task[Parcel | None]] = {}

    async def prepare(self) -> str:
        async with self._opening:
            if not self._errands.is_open:
                await self._errands.open()
                await self._drop_unwanted()
        return f"each worker's own, through Temporal at {self._errands.address}"

    async def work(
        self, assignment: Assignment, tree: WorkDir, record: Callable[[Step], None], on_text: Callable[[str], None]
    ) -> Outcome:
        if outcome := outcome_of(assignment.steps[-1]):
            return outcome
        task_id = assignment.access.task_id
        mirror = Mirror(self._repo, assignment, _portable(tree, task_id), record, self._errands.notify)
        name = await self._sole_errand(task_id, f"attempt-{mirror.attempt}")
        parts = self._jobs
        while (outcome := outcome_of(mirror.steps[-1])) is None:
            steps = len(mirror.steps)
            async with self._slices.lend(parts) as loan:
                parcel = await self._attempt(name, task_id, mirror, loan)
            self._errands.forget(name)
            if parcel and parcel.fault and parcel.fault.kind == "BudgetReached":
                if loan.is_all_of(parcel.slice):
                    raise self._slices.exhausted()
                if len(mirror.steps) == steps:  # the slice was too small for even one call
                    parts = max(1, parts // 2)
            elif parcel and parcel.fault:
                raise _raised(parcel)
        return outcome

    async def permits(self, command: str) -> bool:
        if command not in self._permits:
            name = _name("", f"question-{os.urandom(4).hex()}")
            _, answer = await self._ask(name, "A question about a check", Parcel(errand=Check(command=command)))
            self._permits[command] = bool(answer.permitted)
        return self._permits[command]

    async def check(self, command: str, access: Access, candidate: Candidate | None, approved: bool) -> CommandResult:
        if candidate is None:
            tip = await in_thread(self._repo.git.using(folder=access.folder).line, "rev-parse", "HEAD", "HEAD^{tree}")
            code = Code(base=tip.split()[0], tree=tip.split()[1], prefix=self._repo.prefix)
            moment: object = os.urandom(8)  # it belongs to no task, so no later run takes it up
        else:
            if candidate.base is None:
                raise _started_in_place(access.task_id)
            code = Code(base=candidate.base, tree=candidate.tree, prefix=self._repo.prefix)
            record = task_folder(self._repo.root, access.task_id) / transcript.NAME
            moment = record.stat().st_size if record.exists() else 0  # a new report gets a new run, even on old code
        name = await self._sole_errand(access.task_id, f"check-{digest(command, approved, code, moment)}")
        sent = await in_thread(artifacts.gather, gate := Gate(access), command)
        errand = Check(command=command, access=placeless(access), approved=approved)
        about = f"The check of {access.task_id}" if candidate else "The project's check"
        parcel, answer = await self._ask(name, about, Parcel(errand=errand, code=code, sent=sent, artifacts=sent))
        if answer.ran is None:
            raise UserError(
                f"The command policy of the worker {parcel.worker} does not let it run the check `{command}`. "
                "Give every worker the same --commands, and one that allows it."
            )
        if candidate:
            await in_thread(artifacts.bring_back, gate, parcel.sent, parcel.artifacts)  # where long output is kept
        return answer.ran

    async def cancel(self, task_id: str) -> None:
        if self._errands.is_open:
            for name in self._errands_of(task_id):
                self._withdrawals[name] = self._withdrawals.get(name) or asyncio.create_task(self._withdraw(name))

    async def close(self) -> None:
        if not self._errands.is_open:
            return
        try:
            async with asyncio.timeout(TIDYING):
                await asyncio.gather(*self._withdrawals.values())
                await self._drop_unwanted()
                await self._errands.delete_spent()
        except (UserError, TimeoutError):
            self._errands.notify("Some refs under refs/rooroo/ could not be deleted. The next run deletes them.")
        else:
            if count := self._errands.running:
                self._errands.notify(f"{count} task(s) stay with the workers. Run the same command to take them up.")

    async def _attempt(self, name: str, task_id: str, mirror: Mirror, loan: Loan) -> Parcel | None:
        """Follow the attempt as far as one loan takes it. None if an earlier run's parcel has ended it."""

        async def take(news: Parcel) -> None:
            loan.book(news)
            await mirror.take(news)

        parcel = await self._errands.find(name)
        if parcel and not parcel.ended and not (mirror.is_continued_by(parcel) and loan.covers(parcel.slice)):
            parcel = await self._errands.withdraw(name)
        if parcel:
            await mirror.take(parcel)
        if outcome_of(mirror.steps[-1]):
            return None
        try:
            if parcel and not parcel.ended:
                loan.book(parcel)
            else:
                loan.book(parcel := await mirror.pack(loan.slice))
                await self._errands.send(name, parcel, self._budget.seconds_left)
            await take(parcel := await self._errands.follow(name, task_id, take))
        except asyncio.CancelledError:
            # The user's cancellation keeps the work so far and frees the rest of the loan. Any other leaves it out.
            if name in self._withdrawals and (last := await self._withdrawals[name]):
                await take(last)
            raise
        return parcel

    async def _ask(self, name: str, about: str, question: Parcel) -> tuple[Parcel, Check]:
        await self.prepare()
        parcel = await self._errands.find(name)
        while True:
            if parcel and isinstance(parcel.errand, Check) and parcel.errand.permitted is not None:
                self._errands.forget(name)
                return parcel, parcel.errand
            if parcel is None or parcel.ended:
                await self._errands.send(name, question, None)
            parcel = await self._errands.follow(name, about)
            if parcel.fault:
                self._errands.forget(name)
                raise _raised(parcel)

    async def _sole_errand(self, task_id: str, what: str) -> str:
        """A task has one errand at a time. Any other is left from before a crash or a cancellation."""
        await self.prepare()
        name = _name(task_id, what)
        for other in self._errands_of(task_id):
            if withdrawal := self._withdrawals.pop(other, None):
                await withdrawal
            if other != name:
                await self._drop(other)
        return name

    async def _withdraw(self, name: str) -> Parcel | None:
        with suppress(UserError, TimeoutError):
            async with asyncio.timeout(TIDYING):
                return await self._errands.withdraw(name)
        self._errands.notify("A cancelled task could not be taken from its worker yet. Nothing of it will land.")
        return None

    async def _drop(self, name: str) -> None:
        await self._errands.withdraw(name)
        self._errands.forget(name)

    async def _drop_unwanted(self) -> None:
        """End every errand but those of tasks that a run will come back to."""
        if not self._errands.names:
            return
        tasks = await in_thread(Tasks(Layout(self._repo.root)).load_all)
        wanted = tuple(_name(task.id, "") for task in tasks if task.status in ("pending", "running"))
        unwanted = [name for name in self._errands.names if not name.startswith(wanted)]
        await asyncio.gather(*map(self._drop, unwanted))
        if self._budget.seconds_left == 0:  # their parcels stay, for the next run to go on from
            await asyncio.gather(*map(self._errands.withdraw, self._errands.names))

    def _errands_of(self, task_id: str) -> list[str]:
        prefix = _name(task_id, "")
        return [name for name in self._errands.names if name.startswith(prefix)]


def _name(task_id: str, what: str) -> str:
    """Fit for a ref on any file system, and still readable in Temporal's lists."""
    return f"{re.sub(r'[^a-z0-9]+', '_', mask(task_id).lower())[-40:]}-{digest(task_id)}-{what}"


def _portable(tree: WorkDir, task_id: str) -> Portable:
    if not isinstance(tree, Portable):
        raise _started_in_place(task_id)
    return tree


def _started_in_place(task_id: str) -> UserError:
    return UserError(f"{task_id} was started in place, so it cannot move to a worker. Finish it without --temporal.")


def _raised(parcel: Parcel) -> Exception:
    assert parcel.fault
    kind: type[Exception] = getattr(errors, parcel.fault.kind)
    return kind(parcel.fault.message)
