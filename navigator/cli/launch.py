"""Connects a run to the terminal: who answers, who watches, and what is printed at the end."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import closing, suppress

from experts.errors import UserError
from experts.roles.catalog import Catalog
from navigator.cli.display.output import complain, even_unread, has_keyboard, is_screen, note, say_json
from navigator.cli.display.progress import JsonLines, PlainLines
from navigator.cli.display.summary import print_summary
from navigator.cli.hints import next_commands, to_repeat
from navigator.cli.options import Invocation
from navigator.cluster.connect import cluster_executor
from navigator.config.layout import Layout
from navigator.engine.context import RunRequest
from navigator.engine.session import navigate
from navigator.store.lock import navigator_is_running
from navigator.tasks import actions
from navigator.tasks.routing import entry_for
from navigator.tasks.summary import Summary

__all__ = ["RunRequest", "brainstorm_order", "display_for", "goal_order", "launch"]


def goal_order(
    call: Invocation,
    goal: str,
    expert: str | None = None,
    *,
    plan: bool = False,
    pipeline: str | None = None,
    queue_only: bool = False,
) -> RunRequest:
    catalog, settings = Catalog(call.root), call.config.settings
    expert = catalog.team(settings.team).planner if plan else expert
    return RunRequest([entry_for(goal, catalog, settings, expert=expert, pipeline=pipeline)], queue_only=queue_only)


def brainstorm_order(call: Invocation, topic: str) -> RunRequest:
    return goal_order(call, topic, Catalog(call.root).team(call.config.settings.team).brainstorm)


def launch(call: Invocation, make_order: Callable[[], RunRequest], again: str = "resume") -> int:
    """`again` is the command that would continue this run."""
    as_json, asks = bool(call.flags.get("json")), False
    try:
        as_json = call.config.settings.json_output
        order = make_order()
        order.flags = to_repeat(call)
        asks = has_keyboard() and not order.batch
        summary = _pass_to_running_navigator(call, order) or asyncio.run(_attend(call, order, asks))
    except UserError as error:
        summary = Summary(exit_code=2, problem=str(error))
    except KeyboardInterrupt:
        summary = Summary(exit_code=130, problem="Interrupted.")
    with even_unread(sys.stdout):
        if as_json:
            say_json(summary.as_event())
        elif summary.tasks or not summary.problem:
            print_summary(summary, next_commands(call, summary, again))
    if summary.exit_code in (130, 143) and not summary.tasks:
        complain("Interrupted before any work began. Give the same command to start again.")
    elif summary.problem:
        complain(summary.problem)
    succeeded = summary.exit_code == 0 and any(task.status == "done" for task in summary.tasks)
    if succeeded and asks and not as_json and not call.config.settings.yes:
        _offer_memory_bank(call)
    return summary.exit_code


def display_for(as_json: bool) -> PlainLines:
    if as_json:
        return JsonLines()
    if not is_screen(sys.stderr):
        return PlainLines()
    from navigator.cli.display.live import LiveView

    return LiveView()


async def _attend(call: Invocation, order: RunRequest, asks: bool) -> Summary:
    with closing(display_for(call.config.settings.json_output)) as display:
        if not asks:
            return await navigate(call.root, call.config, order, None, display, cluster_executor)
        from navigator.cli.ask.questions import Terminal

        return await navigate(call.root, call.config, order, Terminal(display), display, cluster_executor)


def _pass_to_running_navigator(call: Invocation, order: RunRequest) -> Summary | None:
    """A memory update cannot wait for the night's run to end, so that run is asked to do it."""
    route = order.goals[0].route if order.goals else None
    if not (route and route.updates_memory and navigator_is_running(Layout(call.root))):
        return None
    task = actions.add(call.board(), order.goals[0])
    note("A run is under way here. It will pause to update the memory bank.")
    return Summary([task])


def _offer_memory_bank(call: Invocation) -> None:
    """The run has succeeded, and nothing that happens here changes that."""
    from navigator.cli.ask.questions import Terminal

    declined = Layout(call.root).memory_declined
    if call.bank.active or declined.exists():
        return
    text = "Create memory-bank/, so that later tasks know what earlier ones decided?"
    try:
        with suppress(KeyboardInterrupt):
            if asyncio.run(Terminal(PlainLines()).choose("", text, ["yes", "no"])) == "yes":
                note(f"Created memory-bank/ with {', '.join(call.bank.init())}.")
            elif has_keyboard():  # a closed terminal has refused nothing
                declined.touch()
                note("It will not be offered again. `rooroo memory init` creates it.")
    except (UserError, OSError) as error:
        note(f"Warning: {error}")
