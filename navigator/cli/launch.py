"""Connects a run to the terminal: who answers, who watches, and what is printed at the end."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from functools import partial

from experts.errors import UserError
from experts.roles.catalog import Catalog
from navigator.cli.deliveries import print_deliveries
from navigator.cli.display.output import complain, even_unread, has_keyboard, is_screen, label, note, say_json
from navigator.cli.display.progress import JsonLines, PlainLines
from navigator.cli.display.summary import print_summary
from navigator.cli.hints import from_here, next_commands, to_repeat
from navigator.cli.options import Invocation
from navigator.cluster.connect import cluster_executor
from navigator.config.layout import Layout
from navigator.delivery.notices import Notices
from navigator.delivery.pull_requests import Delivery, PullRequests
from navigator.engine.context import RunRequest
from navigator.engine.session import navigate
from navigator.store.lock import navigator_is_running, sole_navigator
from navigator.tasks import actions, conversation, effects
from navigator.tasks.routing import entry_for
from navigator.tasks.summary import Summary

__all__ = [
    "RunRequest",
    "brainstorm_order",
    "correction_order",
    "display_for",
    "goal_order",
    "launch",
    "revision_order",
]


def goal_order(
    call: Invocation,
    goal: str,
    expert: str | None = None,
    *,
    plan: bool = False,
    pipeline: str | None = None,
    queue_only: bool = False,
    follows: bool = False,
) -> RunRequest:
    """With `follows`, the goal is told of the recent ones."""
    if expert and plan:
        raise UserError("--expert and --plan both skip triage, in different ways. Give one of them.")
    catalog, settings = Catalog(call.root), call.config.settings
    expert = catalog.team(settings.team).planner if plan else expert
    entry = entry_for(goal, catalog, settings, expert=expert, pipeline=pipeline)
    if follows and not (entry.route and entry.route.updates_memory):
        entry.notes = conversation.recap(call.board())
    return RunRequest([entry], queue_only=queue_only)


def correction_order(call: Invocation, text: str) -> RunRequest | None:
    """Give the text to the most recent goal's interrupted tasks, and continue that goal. None if there are none."""
    board = call.board()
    tasks = conversation.interrupted(board)
    if not tasks:
        return None
    for task in tasks:
        actions.tell(board, task, text)
        note(f"That goes to {label(task.id)}, which was interrupted.")
    return RunRequest([conversation.recent_goals(board)[-1].entry])


def revision_order(
    call: Invocation, task_id: str, text: str, expert: str | None, plan: bool, queue_only: bool
) -> RunRequest:
    actions.refuse_placeholder(text)
    board = call.board().require_sound()
    earlier = conversation.find(board, task_id)
    same_role = not (expert or plan)
    request = goal_order(call, text, earlier.role if same_role else expert, plan=plan, queue_only=queue_only)
    conversation.require_result(earlier)
    if not all(task.finished for task in conversation.replaced_by_revision(board, earlier, same_role)):
        with sole_navigator(board.layout):  # or the old plan's tasks would run beside the new plan's
            dropped = ", ".join(label(task.id) for task in actions.cancel(board, call.bank, earlier, holds_lock=True))
        note(f"The revision replaces the rest of that plan, so these are cancelled: {dropped}.")
    asyncio.run(conversation.make_revision(board.load(), board.tasks[earlier.id], request.goals[0], same_role))
    return request


def brainstorm_order(call: Invocation, topic: str) -> RunRequest:
    role = Catalog(call.root).team(call.config.settings.team).brainstorm
    return goal_order(call, topic, role, follows=call.at_prompt)


def launch(call: Invocation, make_order: Callable[[], RunRequest], again: str = "resume") -> int:
    """`again` is the command that would continue this run."""
    as_json, asks = bool(call.flags.get("json")), False
    notices: Notices | None = None
    deliveries: list[Delivery] = []
    try:
        as_json, notices = call.config.settings.json_output, Notices(call.root, call.config)
        pull_requests = PullRequests(call.root) if call.config.settings.pr else None  # finds a missing remote early
        order = make_order()
        order.flags = to_repeat(call)
        asks = has_keyboard() and not order.batch
        summary = _pass_to_running_navigator(call, order) or asyncio.run(_attend(call, order, asks, notices))
        if pull_requests and summary.exit_code not in (130, 143):
            deliveries = pull_requests.deliver(call.board(), summary.tasks)
        if summary.exit_code == 0 and any(delivery.error for delivery in deliveries):
            summary.exit_code, summary.problem = 2, "The work is done, but not every pull request was opened."
    except UserError as error:
        summary = Summary(exit_code=2, problem=str(error))
    except KeyboardInterrupt:
        summary = Summary(exit_code=130, problem="Interrupted.")
    event = summary.as_event() | {"pull_requests": [vars(delivery) for delivery in deliveries]}
    with even_unread(sys.stdout):
        if as_json:
            say_json(event)
        elif summary.tasks or not summary.problem:
            commands = next_commands(call, summary, again)
            if not deliveries and any(task.branch and task.changes for task in summary.tasks if task.status == "done"):
                commands.append(from_here(call, "rooroo pr"))
            print_summary(call.root, summary, commands, partial(from_here, call))
        print_deliveries(deliveries, errors_only=as_json)
    for warning in notices.finish(event) if notices else ():
        note(f"Warning: {warning}")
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


async def _attend(call: Invocation, order: RunRequest, asks: bool, notices: Notices) -> Summary:
    as_json = call.config.settings.json_output
    if not asks:
        with closing(display_for(as_json)) as display:
            return await navigate(call.root, call.config, order, None, notices.before(display), cluster_executor)
    from navigator.cli.ask.interjections import PromptState, offer
    from navigator.cli.ask.keyboard import key_by_key, screen
    from navigator.cli.ask.questions import Terminal

    state = call.context.meta.get("prompt") or PromptState()
    with (
        key_by_key() if call.at_prompt and is_screen(screen()) else nullcontext(),
        closing(display_for(as_json)) as display,
    ):
        display.announced = state.announced
        terminal = Terminal(call.root, display, state.draft)
        # Under a shell, unread input is the shell's.
        listening = [asyncio.create_task(terminal.listen(partial(offer, call, state)))] if call.at_prompt else []
        try:
            summary = await navigate(call.root, call.config, order, terminal, notices.before(display), cluster_executor)
        finally:
            for listener in listening:
                listener.cancel()
                with suppress(asyncio.CancelledError):
                    await listener
    state.was_interrupted = summary.exit_code == 130
    if state.draft.text and not call.at_prompt:
        note(f"You typed this before a question appeared, so it was not used: {state.draft.text}")
    return summary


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
    from navigator.cli.ask.interjections import PromptState
    from navigator.cli.ask.questions import Terminal

    declined = Layout(call.root).memory_declined
    if call.bank.active or declined.exists():
        return
    terminal = Terminal(call.root, PlainLines(), (call.context.meta.get("prompt") or PromptState()).draft)
    text = "Create memory-bank/, so that later tasks know what earlier ones decided?"
    try:
        with suppress(KeyboardInterrupt):
            if asyncio.run(terminal.choose("", text, ["yes", "no"])) == "yes":
                note(f"Created memory-bank/ with {', '.join(effects.create_bank(call.board(), call.bank))}.")
            elif has_keyboard():  # a closed terminal has refused nothing
                declined.touch()
                note("It will not be offered again. `rooroo memory init` creates it.")
    except (UserError, OSError) as error:
        note(f"Warning: {error}")
