"""Connects a run to the terminal: who answers, who watches, and what is printed at the end."""

import asyncio
import sys
from collections.abc import Callable

from experts.errors import UserError
from experts.roles.catalog import Catalog
from navigator import orders
from navigator.cli.options import Invocation
from navigator.cli.output import complain, note, say_json
from navigator.cli.progress import JsonLines, PlainLines
from navigator.cli.results import print_summary
from navigator.routing import entry_for
from navigator.session import Order, navigate
from navigator.store.layout import Layout
from navigator.store.lock import navigator_is_running
from navigator.summary import Summary

__all__ = ["Order", "brainstorm_order", "goal_order", "launch"]


def goal_order(
    call: Invocation,
    goal: str,
    expert: str | None = None,
    *,
    plan: bool = False,
    pipeline: str | None = None,
    queue_only: bool = False,
) -> Order:
    catalog, settings = Catalog(call.root), call.config.settings
    expert = catalog.team(settings.team).planner if plan else expert
    return Order([entry_for(goal, catalog, settings, expert=expert, pipeline=pipeline)], queue_only=queue_only)


def brainstorm_order(call: Invocation, topic: str) -> Order:
    return goal_order(call, topic, Catalog(call.root).team(call.config.settings.team).brainstorm)


def launch(call: Invocation, make_order: Callable[[], Order]) -> int:
    as_json = bool(call.flags.get("json"))
    try:
        as_json = call.config.settings.json_output
        order = make_order()
        summary = _pass_to_running_navigator(call, order) or asyncio.run(_attend(call, order))
    except UserError as error:
        summary = Summary(exit_code=2, problem=str(error))
    if as_json:
        say_json(summary.as_event())
    elif summary.tasks or not summary.problem:
        print_summary(summary)
    if summary.problem:
        sys.stdout.flush()
        complain(summary.problem)
    return summary.exit_code


async def _attend(call: Invocation, order: Order) -> Summary:
    lines = JsonLines() if call.config.settings.json_output else PlainLines()
    if order.batch or sys.stdin is None or not sys.stdin.isatty():
        return await navigate(call.root, call.config, order, None, lines)
    from navigator.cli.terminal import Terminal, offer_memory_bank

    terminal = Terminal(lines)
    summary = await navigate(call.root, call.config, order, terminal, terminal)
    if summary.exit_code == 0 and summary.tasks and not call.config.settings.yes:
        await offer_memory_bank(terminal, call.bank, Layout(call.root))
    return summary


def _pass_to_running_navigator(call: Invocation, order: Order) -> Summary | None:
    """A memory update cannot wait for the night's run to end, so that run is asked to do it."""
    route = order.goals[0].route if order.goals else None
    if not (route and route.updates_memory and navigator_is_running(Layout(call.root))):
        return None
    task = orders.add(call.board(), order.goals[0])
    note("A run is under way here. It will pause to update the memory bank.")
    return Summary([task])
