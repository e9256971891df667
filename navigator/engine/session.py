"""One run from start to end: validate the input, get ready, run the tasks, and clean up."""

import asyncio
import logging
import os
import time
from dataclasses import dataclass, replace

from experts import secrets
from experts.errors import UserError
from experts.models.budget import Budget
from experts.tools.mcp.config import read_servers
from navigator.config.kept_flags import Flags, KeptFlags
from navigator.config.loader import Config, load_config
from navigator.engine import consent, preflight, warnings
from navigator.engine.context import RunContext, RunRequest
from navigator.engine.engine import Engine
from navigator.engine.executor import default_check_jobs
from navigator.engine.runner import Runner, can_go_on
from navigator.engine.scope import Scope, asked_for
from navigator.engine.services import Services
from navigator.engine.stop import QUEUE_ERROR
from navigator.engine.verify import closing
from navigator.store.archive import Archive
from navigator.store.task import Task
from navigator.tasks import actions, effects
from navigator.tasks.events import RunEnded, RunStarted, write
from navigator.tasks.intake import Intake
from navigator.tasks.summary import Summary
from navigator.workspace import isolations

_log = logging.getLogger(__name__)


@dataclass
class Prepared:
    intake: Intake
    budget: Budget | None  # one that the caller keeps, in place of the settings'
    began: float


def prepare(engine: Engine, request: RunRequest, budget: Budget | None = None) -> Prepared:
    """Validate the input, and give the engine its runner. Nothing is written until the input is known to be valid."""
    board = engine.board
    intake = Intake(board, request.file, request.goals)
    # After a full disk, say, a task in memory may be ahead of its file.
    if engine.is_open and not (engine.runner.has_started and engine.runner.run.stop.exit_code == 2):
        board.apply_queue(intake.reading)
    else:
        board.archive, board.abandoned = Archive(board.store), []
        board.load(intake.reading).forget_runners()
    board.require_sound()
    ids, kept = asked_for(board, request), KeptFlags(engine.layout, request.flags)
    needed = {name for task in board.tasks.values() if task.status != "done" for name in (task.id, task.plan_id)}
    kept.forget_unless(needed.__contains__)
    first = min(board.among(ids), key=lambda task: (task.status != "pending", task.finished), default=None)
    flags = kept.of(first.id, first.plan_id) if first else kept.given
    run = _new_run(engine, request, flags, budget)
    engine.runner = Runner(run, Scope(run, ids, kept, flags))
    engine.open()
    return Prepared(intake, budget, time.monotonic())


def _new_run(engine: Engine, request: RunRequest, flags: Flags, budget: Budget | None) -> RunContext:
    board, root = engine.board, engine.layout.root
    config = engine.config if flags.items() <= request.flags.items() else load_config(root, request.flags | flags)
    settings = config.settings
    approve = (lambda task_id, command: engine.runner.approve(task_id, command)) if request.asks else None
    services = Services(board, settings, engine.bank, budget or settings.budget(), approve, engine.connect)
    services.shell.terminal = request.terminal
    if settings.temporal and settings.commands == "deny":
        raise UserError("With --temporal, commands run on workers, so they cannot be denied here. Deny them there.")
    isolation = isolations.choose(settings, request.batch, root, services.repo)
    run = RunContext(request, settings, board, engine.standing, services, isolation)
    engine.bank.run_branch = run.branches.default
    _require_consent(run, config)
    return run


async def carry_out(engine: Engine, prepared: Prepared) -> Summary:
    """Tasks that were given different flags get a run each, one after another. The caps count all of them."""
    summary = await _carry_out(engine, prepared.intake)
    while not (earlier := engine.runner).run.stop and (task := earlier.left_for_other_flags()):
        flags = earlier.scope.kept.of(task.id, task.plan_id)
        try:
            run = _new_run(engine, replace(earlier.run.request, retry_failed=False), flags, prepared.budget)
        except UserError as error:
            earlier.run.stop.set_for(error)
            return replace(summary, exit_code=2, problem=str(error))
        if not prepared.budget:
            run.services.budget.follow(earlier.run.services.budget, time.monotonic() - prepared.began)
        engine.runner = Runner(run, Scope(run, earlier.scope.ids, earlier.scope.kept, flags))
        engine.runner.take_over(earlier)
        summary = await _carry_out(engine, None)
    return summary


async def _carry_out(engine: Engine, intake: Intake | None) -> Summary:
    runner, run, log = engine.runner, engine.runner.run, engine.events.activity
    log.run_id = os.urandom(4).hex()
    engine.working = asyncio.create_task(_work(run, runner, engine.config, intake))
    try:
        await engine.working
    except asyncio.CancelledError:
        if not engine.signal:
            raise
    except Exception as error:
        _log.exception("run stopped")
        run.stop.set_for(error)
        if isinstance(error, OSError):  # a bare `rooroo resume` can then go on, even before the first task
            runner.scope.keep_flags()
    await _close(run)
    if run.stop.bug and os.environ.get("ROOROO_DEBUG"):
        raise run.stop.bug
    summary, log.run_id = _summarize(run, runner), None
    return summary


def _require_consent(run: RunContext, config: Config) -> None:
    servers = read_servers(run.root)
    consent.require(config, servers, run.services.trust, run.board.tasks.values())
    if servers:
        run.services.use_mcp_servers(servers)
    # The user's own checks need no approval: those of a file that they name, and with --trust the queue's too.
    entries = [task.entry for task in run.board.tasks.values() if run.settings.trust and not task.finished]
    entries += run.request.file.reading.entries if run.request.file else []
    kept = [entry.route.verify for entry in entries if entry.route]
    run.services.trust.grant(filter(None, [run.settings.verify, *kept, *(entry.verify for entry in entries)]))


async def _work(run: RunContext, runner: Runner, config: Config, intake: Intake | None) -> None:
    board, request = run.board, run.request
    await run.services.isolations.recover()
    await run.update_held(list(run.held.values()))
    tasks = runner.scope.tasks()
    to_retry = [task for task in tasks if task.status == "failed" and request.retry_failed]
    blocked = board.blocked()
    ready = [
        task for task in tasks if can_go_on(run, task) and task.id not in runner.left_queued and task.id not in blocked
    ]
    if to_run := list(filter(runner.scope.has_own_flags, ready + to_retry)):
        runner.scope.announce_flags(to_run)
        await _get_ready(run, runner, to_run)
        warnings.give(run, [*warnings.of_input(board, config), *await warnings.of_environment(run)])
        await preflight.require_green(run, to_run)
        await run.services.models.confirm()
    else:
        warnings.give(run, warnings.of_input(board, config))
        if run.settings.temporal:
            await run.services.executor.prepare()  # a killed run may have left refs, or a cancelled task's workflow
    runner.scope.keep_flags()
    if intake:
        intake.commit()
    runner.has_started = True
    for task in list(board.tasks.values()):
        effects.apply(board, run.services.bank, task)
    for task in board.among(runner.left_queued):
        effects.write_context(board, task)
    for task in (task for task in to_retry if task.status == "failed"):
        actions.retry(board, task)
    effects.list_queued(board, run.services.bank)
    if to_run:
        await runner.work()
    effects.list_queued(board, run.services.bank)
    if not run.stop:
        plans = {board.tasks[task_id].plan_id for task_id in runner.scope.ids}
        # A withdrawn task has left the scope, and its plan's finished tasks the queue.
        concerned = [task for task in board.tasks.values() if not request.goals or task.plan_id in plans]
        await closing.run_deferred_checks(run, concerned)
    if not run.stop:
        await closing.recheck_finished(run, board.among(runner.finished))


async def _get_ready(run: RunContext, runner: Runner, tasks: list[Task]) -> None:
    settings = run.settings
    model = await run.services.executor.prepare()
    if any(task.stage and run.board.role_of(task).keeps for task in tasks):
        effects.create_bank(run.board, run.services.bank)  # now, so that the first stage's answers reach it
    if settings.check_jobs is None and run.jobs > 1:
        around = await run.services.surroundings()  # None with workers, which set their own limit
        run.check_slots = asyncio.Semaphore(default_check_jobs(around, run.jobs) if around else run.jobs)
    started = RunStarted(
        workspace=str(run.root),
        model=model,
        isolation=run.isolation,
        jobs=run.jobs,
        tasks=sum(not run.board.tasks[task_id].finished for task_id in runner.scope.ids),
        memory_bank=run.services.bank.active,
        max_tokens=settings.max_tokens,
        max_usd=settings.max_usd,
        deadline=settings.deadline,
        cluster=bool(settings.temporal),
    )
    run.events.emit(started)
    run.baseline.uncommitted = set(await run.folders.unseen())
    for task in run.board.tasks.values():
        is_uncommitted = not task.finished or run.baseline.uncommitted.intersection(task.changed_paths)
        if task.work and task.work.goes_to_folder and is_uncommitted:
            run.baseline.edited_folder.add(task.id)


async def _close(run: RunContext) -> None:
    try:
        await run.services.close()
        # The queue's error may be a new goal under a finished task's id, which the user has yet to rename.
        if run.stop.exit_code != 2 and QUEUE_ERROR not in run.stop.deferred:
            run.board.unqueue_finished()
    except (UserError, OSError) as error:
        run.stop.set_for(error)


def _summarize(run: RunContext, runner: Runner) -> Summary:
    board, stop = run.board, replace(run.stop)  # the run's own keeps only what stopped every task
    board.forget_runners()  # a full disk may have kept a job from saving that itself
    ids = [task_id for task_id in runner.scope.ids if runner.has_started or not run.request.goals]
    summary = Summary([board.tasks[task_id] for task_id in ids], board.blocked(), run.services.budget.spent)
    for exit_code, message in stop.deferred.values():
        stop.set(exit_code, message)
    summary.exit_code = summary.verdict(runner.left_queued)
    # Stopping by choice (3) is no problem of its own if the tasks already say done or failed.
    if stop.exit_code is not None and not (stop.exit_code == 3 and summary.exit_code in (0, 1)):
        summary.exit_code, summary.problem = stop.exit_code, secrets.mask(stop.message)
    if runner.has_started:
        usage = summary.usage
        write(run.events.activity, RunEnded(summary.exit_code, usage.tokens, usage.usd, summary.problem))
    return summary
