"""Connects a run to the terminal: who answers, who watches, and what is printed at the end."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from experts.errors import UserError
from navigator.cli.display.deliveries import as_json_fields, print_deliveries
from navigator.cli.display.output import (
    complain,
    has_keyboard,
    ignoring_closed,
    is_screen,
    note,
    say_json,
    warn,
)
from navigator.cli.display.progress import JsonLines, PlainLines
from navigator.cli.display.summary import print_summary
from navigator.cli.hints import next_commands
from navigator.cli.options import Invocation
from navigator.cli.signals import interrupting
from navigator.cluster.connect import cluster_executor
from navigator.config.trust import Trust
from navigator.delivery.notices import Notices
from navigator.delivery.wanted import with_pr
from navigator.engine import session
from navigator.engine.consent import NeedsTrust
from navigator.engine.context import RunRequest
from navigator.engine.engine import Engine
from navigator.store.lock import EngineRunning, engine_is_running
from navigator.tasks import effects
from navigator.tasks.commands import Start
from navigator.tasks.emitter import Listener
from navigator.tasks.summary import Summary

if TYPE_CHECKING:
    from navigator.cli.ask.questions import Terminal
    from navigator.cli.handover import Guest
    from navigator.delivery.pull_requests import Delivery


def launch(call: Invocation, make_request: Callable[[], RunRequest], again: str = "resume") -> int:
    """`again` is the command that would continue this run."""
    as_json, asks = bool(call.flags.get("json")), False
    notices: Notices | None = None
    deliveries: list[Delivery] = []
    summary = Summary()
    try:
        as_json, notices = call.config.settings.json_output, Notices(call.root, call.config)
        if call.config.settings.pr:
            from navigator.delivery.pull_requests import PullRequests

            PullRequests(call.root, call.config, warn).prepare(call.board(lenient=True))
        request = make_request()
        request.flags = call.setting_flags
        asks = request.attended = has_keyboard() and not request.batch
        summary = _pass_to_running_engine(call, request) or asyncio.run(_navigate(call, request, notices))
        if summary.exit_code not in (130, 143):
            deliveries = _deliver(call, summary)
        if summary.exit_code == 0 and any(delivery.error for delivery in deliveries):
            summary.exit_code, summary.problem = 2, "The work is done, but not every pull request was opened."
    # Either may come during a push, when the run's tasks are still to be shown.
    except UserError as error:
        summary.exit_code, summary.problem = 2, str(error)
    except KeyboardInterrupt:
        summary.exit_code, summary.problem = 130, "Interrupted."
    event = summary.as_event() | as_json_fields(deliveries)
    with ignoring_closed(sys.stdout):
        if as_json:
            say_json(event)
        elif summary.tasks or not summary.problem:
            commands = next_commands(call, summary, again)
            if not deliveries and any(task.branch and task.changes for task in summary.tasks if task.status == "done"):
                commands.append("rooroo pr")
            print_summary(call.root, summary, commands, call.typed)
        print_deliveries(deliveries, errors_only=as_json)
    if notices:
        warn(*notices.finish(event))
    if summary.exit_code in (130, 143) and not summary.tasks:
        complain("Interrupted before any work began. Give the same command to start again.")
    elif summary.problem:
        complain(summary.problem)
    succeeded = summary.exit_code == 0 and any(task.status == "done" for task in summary.tasks)
    if succeeded and asks and not as_json and not call.config.settings.yes:
        _offer_memory_bank(call)
    return summary.exit_code


def _deliver(call: Invocation, summary: Summary) -> list["Delivery"]:
    if not (tasks := with_pr(call.layout, call.config, summary.tasks)):
        return []
    from navigator.delivery.pull_requests import PullRequests

    return PullRequests(call.root, call.config, warn).deliver(call.board(), tasks)


def _display_for(as_json: bool) -> PlainLines:
    if as_json:
        return JsonLines()
    if not is_screen(sys.stderr):
        return PlainLines()
    from navigator.cli.display.live import LiveView

    return LiveView()


async def _navigate(call: Invocation, request: RunRequest, notices: Notices) -> Summary:
    display = _display_for(call.config.settings.json_output)
    work = partial(_work, call, request, display, notices.wrap(display))
    if not request.attended:
        with closing(display):
            return await work(None)
    from navigator.cli.ask.during_run import open_terminal, prompt_state

    async with open_terminal(call, display) as terminal:
        request.terminal = terminal.approve
        while True:
            try:
                summary = await work(terminal)
                break
            except NeedsTrust as need:
                if await terminal.choose("", f"{need.text}Trust these?", ["yes", "no"]) != "yes":
                    fix = "Take those settings out of the project, or approve them with --trust."
                    raise UserError(f"Nothing was run. {fix}") from None
                Trust(call.root).grant(need.requests)
    prompt_state(call).was_interrupted = summary.exit_code == 130
    return summary


async def _work(
    call: Invocation, request: RunRequest, display: Listener, with_notices: Listener, terminal: "Terminal | None"
) -> Summary:
    """Be the workspace's engine. A goal goes to one that is there already, for as long as that runs."""
    while True:
        try:
            async with Engine(call.root, call.config, with_notices, cluster_executor) as engine:
                intake = session.prepare(engine, request)
                with interrupting(engine):
                    async with _answering(call, terminal, engine):
                        return await session.carry_out(engine, intake)
        except EngineRunning:
            if not request.goals:
                raise
        from navigator.cli.handover import Guest
        from navigator.tasks.sending import NoEngine

        guest = Guest(call, request, display)
        with suppress(NoEngine):
            async with _answering(call, terminal, guest):
                return await guest.follow()


def _answering(
    call: Invocation, terminal: "Terminal | None", engine: "Engine | Guest"
) -> AbstractAsyncContextManager[None]:
    if terminal is None:
        return nullcontext()
    from navigator.cli.ask.client import OwnEngine, answering

    return answering(call, terminal, OwnEngine(engine) if isinstance(engine, Engine) else engine)


def _pass_to_running_engine(call: Invocation, request: RunRequest) -> Summary | None:
    """A memory update is only queued for a running engine, so that a hook or a script need not wait for it."""
    if not (request.goals and request.goals[0].updates_memory and engine_is_running(call.layout)):
        return None
    result = asyncio.run(call.send(Start(entry=request.goals[0])))
    note("A run is under way here. It will pause to update the memory bank.")
    return Summary(call.board().among(result.tasks))


def _offer_memory_bank(call: Invocation) -> None:
    """An error here is only a warning, since the run has already succeeded."""
    from navigator.cli.ask.during_run import prompt_state
    from navigator.cli.ask.questions import Terminal

    declined = call.layout.memory_declined
    if call.bank.active or declined.exists():
        return
    terminal = Terminal(call.root, PlainLines(), prompt_state(call).draft)
    text = "Create memory-bank/, so that later tasks know what earlier ones decided?"
    try:
        with suppress(KeyboardInterrupt):
            if asyncio.run(terminal.choose("", text, ["yes", "no"])) == "yes":
                note(f"Created memory-bank/ with {', '.join(effects.create_bank(call.board(), call.bank))}.")
            elif has_keyboard():  # a closed terminal has refused nothing
                declined.touch()
                note("It will not be offered again. `rooroo memory init` creates it.")
    except (UserError, OSError) as error:
        warn(str(error))
