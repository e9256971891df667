"""Starts each task when it is ready, and follows changes to the queue during a run."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from functools import partial

from experts.errors import RequestRejected, UserError, explain
from navigator.engine.asking import approve_command
from navigator.engine.context import RunContext
from navigator.engine.job import Job
from navigator.engine.phases.dispatch import working_phase
from navigator.engine.phases.drive import drive
from navigator.engine.schedule import Schedule
from navigator.engine.scope import Scope
from navigator.engine.stop import QUEUE_ERROR, stops_every_task
from navigator.store.debug_log import bind_task
from navigator.store.question import RESULT
from navigator.store.queue.reader import ParsedQueue
from navigator.store.task import Task
from navigator.tasks import effects
from navigator.tasks.events import MemoryUpdating, TaskQueued, TaskStarted, Warned

POLL_SECONDS = 0.2
_log = logging.getLogger(__name__)


def can_go_on(run: RunContext, task: Task) -> bool:
    """A waiting task is started if that may settle its question, or to put it to the terminal. It costs no call."""
    if (question := task.question) is None:
        return task.status == "pending"
    terms = run.terms(task)
    if question.kind in ("handoff", "idea") and not terms.asks:
        return True
    if terms.yes and (question.kind in ("plan", "handoff") or question.topic == RESULT):
        return True
    return question.kind in ("check", "landing") or run.request.attended


class Runner:
    def __init__(self, run: RunContext, scope: Scope) -> None:
        self.run, self.board, self.scope = run, run.board, scope
        self.left_queued = run.standing.left_queued
        self.finished: list[str] = []  # the tasks that this run has got done
        self.has_started = False  # the request's entries have reached the queue
        self.is_stale: Callable[[], bool] = lambda: False  # it then leaves further tasks to the engine's next run
        self.ended = 0  # tasks that it has brought to an end
        self._is_draining = False
        self._updating = ""  # the memory update that was announced last
        self._landed = 0  # tasks that have changed files
        self._landed_before: dict[str, int] = {}  # `_landed` at the start of each task that runs or met an obstacle
        self._schedule = Schedule(run.board)
        self._schedule.offer(scope.ids)
        self._jobs: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._tried: set[str] = set()  # not started again, unless the user changes them
        self._interrupted: set[asyncio.Task[None]] = set()
        self._cancelled: list[str] = []  # the executor is told of them only once it is known to be ready

    async def work(self) -> None:
        run = self.run
        try:
            while True:
                run.wake.clear()
                while self._cancelled:
                    run.services.executor.cancel(self._cancelled.pop())
                self.follow_queue()
                self.scope.keep_flags()
                await self._dispatch()
                is_held = run.standing.holds and run.services.budget.seconds_left != 0
                if not (self._jobs or is_held or run.wake.is_set() or self._retry_obstacles()):
                    return
                timer = asyncio.get_running_loop().call_later(POLL_SECONDS, run.wake.set)
                await run.wake.wait()
                timer.cancel()
        finally:
            running = [job for _, job in self._jobs.values()]
            for job in running:
                self._interrupt(job)
            await asyncio.gather(*running, return_exceptions=True)

    def left_for_other_flags(self) -> Task | None:
        """A task that could start now in a run with its own flags."""
        tasks = (task for task in self.scope.tasks() if not self.scope.has_own_flags(task))
        return next(filter(self.will_work_on, tasks), None) if self.has_started and not self.is_stale() else None

    def take_over(self, earlier: "Runner") -> None:
        """From the same command's run of the tasks with other flags."""
        self.has_started, self.is_stale, self.finished = True, earlier.is_stale, earlier.finished
        self.ended, self._tried, self.run.stop.deferred = earlier.ended, earlier._tried, earlier.run.stop.deferred
        self._schedule.offer(task.id for task in self.scope.tasks())

    def will_work_on(self, task: Task) -> bool:
        """Whether it has a job, or needs only a free slot."""
        return task.id in self._jobs or (self._may_start(task) and not any(self.board.awaited_by(task)))

    def end_jobs(self, tasks: list[Task], interrupt: bool) -> bool:
        """True while a job stands in the way of a command: one that is ending, or with `interrupt` any."""
        jobs = [self._jobs[task.id] for task in tasks if task.id in self._jobs]
        for job, running in jobs:
            if interrupt and running not in self._interrupted and not job.is_ending:
                self._tried.discard(job.task.id)  # it goes on if the command is refused
                self.run.services.executor.cancel(job.task.id)  # first, so that the job learns what its worker spent
                self._interrupt(running)
        return any(interrupt or job.is_ending for job, _ in jobs)

    def take_up(self, tasks: list[Task], known: Container[str]) -> bool:
        """A command has changed these tasks, or added those that are not `known`. True if this run will see to them."""
        self.scope.leave_queued([task for task in tasks if task.id not in known])
        for task in tasks:
            self._tried.discard(task.id)
            if task.id in self._jobs:
                self._jobs[task.id][0].answered.set()
            if task.status == "cancelled":
                self._cancelled.append(task.id)
            elif task.status == "done":
                self._schedule.release(task)
            if self.scope.accepts(task, is_new=task.id not in known):
                self.scope.ids[task.id] = None
            if self.scope.covers(task):
                self._schedule.offer([task.id], first=task.updates_memory)
        return all(map(self.scope.covers, tasks)) and (self.run.request.serves or not self.run.stop)

    async def approve(self, task_id: str, command: str) -> bool:
        return task_id in self._jobs and await approve_command(self._jobs[task_id][0], command)

    def follow_queue(self) -> bool:
        """Take in what an editor has done to the queue. True if there was anything."""
        # Until a request's own entries are in the queue, reading it again would drop them.
        reading = self.board.queue.read_if_changed() if self.has_started or self.run.request.whole_queue else None
        if reading:
            self._reread_queue(reading)
        return reading is not None

    async def _dispatch(self) -> None:
        run = self.run
        if run.services.budget.seconds_left == 0 and (self._jobs or run.standing.holds):
            run.stop.set(4, "The deadline has passed.")
            for _, running in self._jobs.values():
                self._interrupt(running)
        while not run.stop and not run.slots.locked() and (task := self._next()):
            await run.slots.acquire()  # returns at once
            job = Job(run, task)
            self._tried.add(task.id)
            running = asyncio.create_task(self._run_job(job))
            self._jobs[task.id] = job, running
            running.add_done_callback(partial(self._after, job))
            await asyncio.sleep(0)  # it marks itself as running before the queue is looked at again

    def _next(self) -> Task | None:
        is_updating_memory = any(job.task.updates_memory for job, _ in self._jobs.values())
        if is_updating_memory or self._is_draining or any(self.run.standing.holds):
            return None
        while task := self._schedule.take():
            if task.id not in self._jobs and self._may_start(task) and self.scope.has_own_flags(task):
                self._is_draining = bool(self._tried) and self.is_stale()  # each run starts at least one
                return None if self._is_draining else task
        return None

    def _may_start(self, task: Task) -> bool:
        return task.id not in self._tried and task.id not in self.left_queued and can_go_on(self.run, task)

    async def _run_job(self, job: Job) -> None:
        run, task = self.run, job.task
        bind_task(task.id)
        try:
            try:
                self._start(job)
                await drive(job)
            finally:
                await _uninterrupted(job.end())
        except RequestRejected as rejection:
            self._set_aside(task, 5, str(rejection))
        except Exception as error:
            _log.exception("task stopped")
            if stops_every_task(error):
                run.stop.set_for(error)
            else:
                if not isinstance(error, UserError | OSError):
                    run.stop.bug = error
                self._set_aside(task, 2, explain(error))

    def _set_aside(self, task: Task, exit_code: int, problem: str) -> None:
        self.run.stop.deferred[task.id] = (exit_code, f"{task.id}: {problem}")
        self.run.events.emit(Warned(f"Set aside. {problem}", set_aside=True), task)

    def _retry_obstacles(self) -> bool:
        """Work that has landed since may have cleared the way, as when it turned the tip green again."""
        again = [task_id for task_id, landed in self._landed_before.items() if landed < self._landed]
        self._landed_before.clear()
        self._tried.difference_update(again)
        self._schedule.offer(again)
        if again:
            self.run.wake.set()
        return bool(again) and not self.run.stop

    def _start(self, job: Job) -> None:
        run, task, settings = self.run, job.task, self.run.settings
        self._landed_before[task.id] = self._landed
        run.stop.deferred.pop(task.id, None)
        run.services.budget.check()
        job.load_transcript()
        if run.request.serves:
            run.prompts.forget()
        if task.started_at and "protect" in self.scope.kept.given:
            job.route.protect = ()
        if "verify" in self.scope.flags:  # an empty one turns the check off
            job.route.verify = None
        # Checks and protected paths are fixed here, in the task's state, where no expert can reach them.
        job.route.verify = settings.verify or job.route.verify or run.baseline.default_check
        job.route.protect = tuple(dict.fromkeys([*job.route.protect, *settings.protect]))
        if job.route.updates_memory:
            effects.create_bank(run.board, run.services.bank)
            if self._updating != task.plan_id:  # once for all of its stages
                self._updating = task.plan_id
                run.events.emit(MemoryUpdating(), task)
        elif task.status == "pending":
            job.remember("started", task.goal)
        task.phase = working_phase(job)
        job.mark("running", TaskStarted(task.goal, resumed=bool(job.steps)))

    def _after(self, job: Job, ended: asyncio.Task[None]) -> None:
        task = job.task
        del self._jobs[task.id]
        self._interrupted.discard(ended)
        job.release_slot()
        self.run.wake.set()
        if not (task.question and task.question.kind == "landing"):
            self._landed_before.pop(task.id, None)
        if task.status == "failed" and self.run.request.fail_fast and task.id in self.scope.ids:
            self.run.stop.set(1, "--fail-fast stopped the run.")
        self.ended += task.ended_at is not None
        if task.status == "done":
            self.finished.append(task.id)
            self._landed += bool(task.changes)
            children = [child for child in task.children if child in self.board.tasks]
            self.left_queued.update(children if job.queue_only else ())
            self.scope.ids |= dict.fromkeys(children if task.id in self.scope.ids else ())
            self._schedule.offer(children, task.id)
            self._schedule.release(task)
        elif task.id not in self._tried:
            self._schedule.offer([task.id])

    def _reread_queue(self, reading: ParsedQueue) -> None:
        board = self.board
        known = [task.entry for task in board.tasks.values()]
        board.apply_queue(reading)
        self.run.stop.deferred.pop(QUEUE_ERROR, None)
        if board.errors:
            self.run.stop.deferred[QUEUE_ERROR] = (2, board.errors[0])
            self.run.events.warn(f"{board.errors[0]} Until that is fixed, the queue is used as it was.")
            board.apply_queue(ParsedQueue(entries=known))
        known_ids = {entry.task_id for entry in known}
        new = [task for task in board.tasks.values() if task.id not in known_ids and not task.started_at]
        for task in new:
            self.run.events.emit(TaskQueued(task.goal), task)
        self.scope.follow_edit(new)
        self._schedule = Schedule(board)
        self._schedule.offer((task.id for task in new if task.updates_memory), first=True)
        self._schedule.offer(task.id for task in self.scope.tasks())

    def _interrupt(self, job: asyncio.Task[None]) -> None:
        if job not in self._interrupted:  # a second cancellation would interrupt its clean-up
            self._interrupted.add(job)
            job.cancel()


async def _uninterrupted(work: Awaitable[None]) -> None:
    shielded = asyncio.ensure_future(work)
    with suppress(asyncio.CancelledError):
        await asyncio.shield(shielded)
    await shielded
