"""One invocation from start to end: read and validate, get ready, run the tasks, put things away."""

import asyncio
import os
import signal
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from experts import secrets
from experts.errors import UserError
from experts.tools.mcp.config import read_servers
from navigator.config.last_run import LastRun
from navigator.config.loader import Config
from navigator.engine import consent, preflight, warnings
from navigator.engine.context import STOPPING, Listener, Run
from navigator.engine.interfaces import User
from navigator.engine.runner import Runner, can_go_on
from navigator.store.lock import sole_navigator
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.tasks import actions, effects
from navigator.tasks.board import Board
from navigator.tasks.intake import Intake, QueueFile
from navigator.tasks.summary import Summary


@dataclass
class RunRequest:
    """What to work on: new goals, a file's tasks, or with neither the workspace's queue."""

    goals: list[Entry] = field(default_factory=list)
    file: QueueFile | None = None
    batch: bool = False
    queue_only: bool = False
    fail_fast: bool = False
    retry_failed: bool = False
    flags: dict[str, Any] = field(default_factory=dict)  # those that a run which goes on from this one would need

    @property
    def whole_queue(self) -> bool:
        return not self.goals and not self.file


async def navigate(root: Path, config: Config, order: RunRequest, user: User | None, listener: Listener) -> Summary:
    secrets.learn(root)
    board = Board(root, config.settings.team)
    run = Run(config.settings, board, user, listener, queue_only=order.queue_only, fail_fast=order.fail_fast)
    with ExitStack() as held:
        # Nothing is written until the input is known to be sound.
        if existed := board.layout.folder.is_dir():
            held.enter_context(sole_navigator(board.layout))
        intake = Intake(board, order.file, order.goals)
        board.load(intake.reading).require_sound().forget_runners()
        _choose_isolation(run, order)
        await _ask_consent(run, config, order)
        board.layout.create()
        if not existed:
            held.enter_context(sole_navigator(board.layout))
        board.layout.navigator.write_text(f"pid {os.getpid()}\n")

        runner = Runner(run, _scope(board, order), order.whole_queue)
        working = asyncio.create_task(_work(run, runner, config, order, intake))
        held.enter_context(_on_signals(run, working))
        try:
            await working
        except asyncio.CancelledError:
            if run.stop is None:  # not by a signal of ours
                raise
        except STOPPING as error:
            run.halt_for(error)
        await _put_away(run)
        if runner.bug and os.environ.get("ROOROO_DEBUG"):
            raise runner.bug
        return _sum_up(run, runner, order)


def _choose_isolation(run: Run, order: RunRequest) -> None:
    settings = run.settings
    suits_worktrees = order.batch or settings.jobs > 1 or settings.temporal
    run.isolation = settings.isolation or ("worktree" if run.repo and suits_worktrees else "inplace")
    if settings.temporal and settings.commands == "deny":
        raise UserError("With --temporal, commands run on workers, so they cannot be denied here. Deny them there.")
    if settings.temporal and run.isolation != "worktree":
        raise UserError(
            "--temporal moves work through git worktrees. Run it in a repository, without --isolation inplace."
        )
    if run.isolation == "worktree" and run.repo is None:
        raise UserError(f"--isolation worktree needs git, and {run.root} is not in a repository. Run `git init` there.")


async def _ask_consent(run: Run, config: Config, order: RunRequest) -> None:
    servers = read_servers(run.root)
    await consent.require(config, servers, run.trust, run.user)
    if servers:
        from experts.tools.mcp.tools import Connections

        run.mcp = Connections(servers, run.root, run.user.approve if run.user else None, run.warn)
    # The user's own checks need no approval: those of a file that they name, and with --trust the queue's too.
    entries = [task.entry for task in run.board.tasks.values() if run.settings.trust and not task.finished]
    entries += order.file.reading.entries if order.file else []
    kept = [entry.route.verify for entry in entries if entry.route]
    run.trust.grant(filter(None, [run.settings.verify, *kept, *(entry.verify for entry in entries)]))


def _scope(board: Board, order: RunRequest) -> list[str]:
    if order.whole_queue:
        return [task.id for task in board.tasks.values() if not task.finished or task.id in board.queued]
    asked = [entry.task_id for entry in order.goals] + (order.file.ids if order.file else [])
    needed: set[str] = set()
    fresh = asked
    while fresh:  # with what they have planned, and what they wait for
        family = [task for task in board.family(fresh) if task.id not in needed]
        needed.update(task.id for task in family)
        waits = (other for task in family if not task.finished for other in task.entry.dependencies)
        fresh = [other for other in waits if other not in needed]
    return list(dict.fromkeys([*asked, *(task_id for task_id in board.tasks if task_id in needed)]))


async def _work(run: Run, runner: Runner, config: Config, order: RunRequest, intake: Intake) -> None:
    board = run.board
    if run.repo and any(run.repo.common_dir.glob("worktrees/rooroo-*")):
        await run.worktrees.recover()  # a killed run left them, maybe with a landing half done
    tasks = [board.tasks[task_id] for task_id in runner.scope]
    if order.queue_only:  # a goal that needs no triage or planning is only queued
        runner.left_queued.update(task.id for task in tasks if board.role_of(task).finishes == ("report",))
    to_retry = [task for task in tasks if task.status == "failed" and order.retry_failed]
    blocked = board.blocked()
    ready = [
        task for task in tasks if can_go_on(run, task) and task.id not in runner.left_queued and task.id not in blocked
    ]
    if to_run := ready + to_retry:
        await _get_ready(run, runner, to_run)
        dropped = None if order.goals else LastRun.of(run.root).warning(run.settings)
        warnings.give(run, [dropped, *warnings.of_input(run.board, config), *await warnings.of_site(run, to_run)])
        if order.batch:
            await preflight.require_green(run, to_run)
        LastRun(order.flags, order.batch).keep(run.root)
    else:
        warnings.give(run, warnings.of_input(run.board, config))
        if run.settings.temporal:
            await run.executor.prepare()  # a killed run may have left refs, or a cancelled task's workflow
    intake.commit()
    runner.accepted = True
    for task in list(board.tasks.values()):
        if effects.apply(board, run.bank, task):
            board.store.save(task)
    for task_id in runner.left_queued:
        effects.write_context(board, board.tasks[task_id])
    for task in to_retry:
        actions.retry(board, task)
    await runner.work()
    if not run.stop:
        plans = {board.tasks[task_id].plan_id for task_id in runner.scope}
        # A withdrawn task has left the scope, and its plan's finished tasks the queue.
        concerned = [task for task in board.tasks.values() if not order.goals or task.plan_id in plans]
        await preflight.settle_owed_checks(run, concerned)
    if all(task.finished for task in board.tasks.values()):
        LastRun.forget(run.root)


async def _get_ready(run: Run, runner: Runner, tasks: list[Task]) -> None:
    settings = run.settings
    model = await run.executor.prepare()
    if any(task.entry.route and task.entry.route.stage and run.board.role_of(task).keeps for task in tasks):
        run.bank.init()  # its files will make the folder anyway, and the answers before that must not be missed
    run.tell(
        "RUN_STARTED",
        workspace=str(run.root),
        model=model,
        isolation=run.isolation,
        jobs=run.jobs,
        tasks=sum(not run.board.tasks[task_id].finished for task_id in runner.scope),
        memory_bank=run.bank.active,
        max_tokens=settings.max_tokens,
        max_usd=settings.max_usd,
        deadline=settings.deadline,
        cluster=bool(settings.temporal),
    )
    if run.repo and run.isolation == "worktree":
        run.uncommitted = set(await run.repo.uncommitted())
    for task in run.board.tasks.values():
        in_place = task.work is not None and task.work.isolation == "inplace"
        if in_place and (not task.finished or run.uncommitted.intersection(change.path for change in task.changes)):
            run.edited_in_place.add(task.id)


async def _put_away(run: Run) -> None:
    try:
        await run.close()
        if not (run.stop and run.stop.exit_code == 2):
            run.board.queue.remove({task.id for task in run.board.tasks.values() if task.finished})
    except (UserError, OSError) as error:
        run.halt_for(error)


def _sum_up(run: Run, runner: Runner, order: RunRequest) -> Summary:
    board = run.board
    board.forget_runners()  # a full disk may have kept a job from saying so itself
    ids = [task_id for task_id in runner.scope if runner.accepted or not order.goals]
    summary = Summary([board.tasks[task_id] for task_id in ids], board.blocked(), run.budget.spent)
    if runner.queue_fault:
        run.halt(2, runner.queue_fault)
    if runner.rejections:
        run.halt(5, next(iter(runner.rejections.values())))
    summary.exit_code = summary.verdict(runner.left_queued)
    if run.stop and not (run.stop.exit_code == 3 and summary.exit_code in (0, 1)):
        summary.exit_code, summary.problem = run.stop.exit_code, secrets.mask(run.stop.reason)
    if runner.accepted:
        run.activity.write("RUN_ENDED", exit_code=summary.exit_code, tokens=summary.usage.tokens, usd=summary.usage.usd)
    return summary


def _on_signals(run: Run, working: asyncio.Task[None]) -> ExitStack:
    """The first signal stops cleanly. A second leaves at once, which is as safe but may leave commands running."""

    def interrupt(code: int) -> None:
        if run.stop and run.stop.exit_code in (130, 143):
            os._exit(code)
        run.halt(code, "Interrupted. Nothing is lost.")
        run.tell("RUN_STOPPING")
        working.cancel()

    loop, handlers = asyncio.get_running_loop(), ExitStack()
    for number, code in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 143)):
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # nohup means carry on
            with suppress(ValueError, RuntimeError):  # only the main thread gets signals
                loop.add_signal_handler(number, interrupt, code)
                handlers.callback(loop.remove_signal_handler, number)
    return handlers
