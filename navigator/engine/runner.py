"""Starts ready tasks, and drives each through the transition table."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from experts.errors import RequestRejected
from navigator.engine.context import STOPPING, Run
from navigator.engine.job import ChangedExternally, Job
from navigator.engine.phases import brainstorm, decide, dispatch, report, triage
from navigator.engine.schedule import Schedule
from navigator.machine import Action, Event, Phase, advance
from navigator.store.queue.reader import ParsedQueue
from navigator.store.task import Task
from navigator.tasks import effects

ACTIONS: dict[Action, Callable[[Job], Awaitable[Event]]] = {
    Action.SAVE_IDEA: brainstorm.save_idea,
    Action.ROUTE: triage.route,
    Action.REVIEW_PLAN: triage.review_plan,
    Action.BEGIN: dispatch.begin,
    Action.CONSULT: dispatch.consult,
    Action.HAND_OFF: dispatch.hand_off,
    Action.ASK: report.ask,
    Action.INSPECT: report.inspect,
    Action.LAND: report.land,
    Action.FINISH: report.finish,
    Action.FAIL: report.fail,
    Action.OFFER_CHOICES: decide.offer_choices,
    Action.CANCEL: decide.cancel,
}
POLL_SECONDS = 0.2


async def drive(job: Job) -> None:
    phase, action = advance(Phase.DECIDE, Event.START)
    while action is not Action.REST:
        phase, action = advance(phase, await ACTIONS[action](job))


def can_go_on(run: Run, task: Task) -> bool:
    if question := task.question:
        # What kept a check or a landing waiting may be gone, and looking costs no model call.
        settled = question.kind in ("check", "landing") or (question.kind == "approval" and run.settings.yes)
        return settled or run.user is not None
    return task.status == "pending"


class Runner:
    def __init__(self, run: Run, scope: list[str], follows_queue: bool) -> None:
        """With `follows_queue`, entries that are added during the run join its scope."""
        self.run, self.board = run, run.board
        self.scope = dict.fromkeys(scope)
        self.left_queued: set[str] = set()  # in the scope, but not to be started
        self.rejections: dict[str, str] = {}  # tasks whose requests the provider refuses
        self.queue_fault: str | None = None
        self.accepted = False  # its entries have reached the queue
        self.bug: BaseException | None = None
        self._follows_queue = follows_queue
        self._updating = ""  # the memory update that was announced last
        self._asked: set[str] = set()
        self._schedule = Schedule(run.board)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._resting: set[str] = set()  # this run has already done what it can for them
        self._cut: set[asyncio.Task[None]] = set()

    async def work(self) -> None:
        self._offer(list(self.scope))
        try:
            while True:
                self.run.wake.clear()
                await self._hear_news()
                await self._dispatch()
                if not self._jobs:
                    return
                timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self.run.wake.set)
                await self.run.wake.wait()
                timer.cancel()
        finally:
            for job in self._jobs.values():
                self._cut_short(job)
            await asyncio.gather(*self._jobs.values(), return_exceptions=True)

    def _offer(self, ids: list[str], parent: str = "") -> None:
        self.scope |= dict.fromkeys(ids)
        self._schedule.offer(ids, parent)

    async def _dispatch(self) -> None:
        run = self.run
        if run.budget.seconds_left is not None and run.budget.seconds_left <= 0 and self._jobs:
            run.halt(4, "The deadline has passed.")
            run.wake.clear()
            for running in self._jobs.values():
                self._cut_short(running)
        while not run.stop and not run.slots.locked() and (task := self._next()):
            await run.slots.acquire()  # returns at once
            job = Job(run, task)
            self._jobs[task.id] = running = asyncio.create_task(self._see_through(job))
            running.add_done_callback(partial(self._after, job))
            await asyncio.sleep(0)  # it marks itself as running before the queue is looked at again

    def _next(self) -> Task | None:
        if any(_updates_memory(self.board.tasks[task_id]) for task_id in self._jobs):
            return None  # dispatch pauses while the memory bank is updated
        while task := self._schedule.take():
            if self._may_start(task):
                return task
        return None

    def _may_start(self, task: Task) -> bool:
        taken = task.id in self._jobs or task.id in self._resting or task.id in self.left_queued
        return not taken and can_go_on(self.run, task)

    async def _see_through(self, job: Job) -> None:
        run, task = self.run, job.task
        try:
            try:
                self._start(job)
                await drive(job)
            finally:
                await _uninterrupted(job.end())
        except ChangedExternally:
            self._resting.discard(task.id)
        except RequestRejected as rejection:
            self.rejections[task.id] = f"{task.id}: {rejection}"
            run.tell("WARNING", task, "warning", message=f"Set aside. {rejection}", set_aside=True)
        except STOPPING as error:
            run.halt_for(error)

    def _start(self, job: Job) -> None:
        run, task, settings = self.run, job.task, self.run.settings
        self._resting.add(task.id)
        run.budget.check()
        job.load_transcript()
        # Checks and protected paths are fixed here, in the task's state, where no expert can reach them.
        verify = settings.verify or job.route.verify
        job.route.verify = None if verify == run.left_out_check else verify
        job.route.protect = tuple(dict.fromkeys([*job.route.protect, *settings.protect]))
        if job.route.updates_memory:
            run.bank.init()
            if self._updating != task.plan_id:  # once for all of its stages
                self._updating = task.plan_id
                run.tell("MEMORY_UPDATING", task)
        elif task.status == "pending":
            job.remember("started", task.goal)
        resumed = bool(job.steps)
        job.mark("running")
        run.tell("TASK_STARTED", task, goal=task.goal, resumed=resumed)

    def _after(self, job: Job, ended: asyncio.Task[None]) -> None:
        task = job.task
        del self._jobs[task.id]
        self._cut.discard(ended)
        job.release_slot()
        self.run.wake.set()
        if not ended.cancelled() and (bug := ended.exception()):
            self.bug = bug
            self.run.halt_for(bug)
        if task.status == "done":
            self.left_queued.update(task.children if job.queue_only else ())
            self._offer([child for child in task.children if child in self.board.tasks], task.id)
            self._schedule.release(task)
        elif task.id not in self._resting:
            self._schedule.offer([task.id])

    async def _hear_news(self) -> None:
        """Take in what people and other commands have done since the last look."""
        for task_id in self.board.store.changed_ids():
            if task := self.board.tasks.get(task_id):
                await self._take_order(task)
        if reading := self.board.queue.news():
            self._reread_queue(reading)

    async def _take_order(self, task: Task) -> None:
        job = self._jobs.get(task.id)
        if self.board.store.absorb(task) and job:
            self._cut_short(job)
        if task.status == "cancelled":
            await self.run.executor.cancel(task.id)
            self.run.tell("TASK_CANCELLED", task)
        if not job and effects.apply(self.board, self.run.bank, task):
            self.board.store.save(task)
        self._resting.discard(task.id)
        if task.id in self.scope or self._follows_queue:
            self._offer([task.id])

    def _reread_queue(self, reading: ParsedQueue) -> None:
        board = self.board
        known = [task.entry for task in board.tasks.values()]
        board.lay_over(reading)
        self.queue_fault = board.errors[0] if board.errors else None
        if self.queue_fault:
            self.run.warn(f"{self.queue_fault} Until that is mended, the queue is used as it was.")
            board.lay_over(ParsedQueue(entries=known, warnings=[], errors=[]))
        known_ids = {entry.task_id for entry in known}
        new = [task for task in board.tasks.values() if task.id not in known_ids]
        # An entry that an editor has cut may be pasted back, so what was asked for is not forgotten.
        self._asked.update(self.scope, (task.id for task in new if self._follows_queue or _updates_memory(task)))
        self.scope = {task_id: None for task_id in board.tasks if task_id in self._asked}
        # A memory update that is asked for during a run goes first.
        self._schedule.reset([*(task.id for task in new if _updates_memory(task)), *self.scope])

    def _cut_short(self, job: asyncio.Task[None]) -> None:
        if job not in self._cut:  # a second cancellation would interrupt its clean-up
            self._cut.add(job)
            job.cancel()


def _updates_memory(task: Task) -> bool:
    return task.entry.route is not None and task.entry.route.updates_memory


async def _uninterrupted(work: Awaitable[None]) -> None:
    shielded = asyncio.ensure_future(work)
    with suppress(asyncio.CancelledError):
        await asyncio.shield(shielded)
    await shielded
