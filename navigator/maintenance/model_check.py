"""Tries a model on what every long task needs: a tool call, a tool's result, and a handoff."""

import asyncio
import time
from collections.abc import AsyncIterator
from importlib.util import find_spec
from pathlib import Path

from experts.acp.agents import Agents
from experts.agent.prompt import template
from experts.constrained.actions import choose_action, shapes_for
from experts.envelope import Envelope, Handoff
from experts.errors import ContextOverflow, RequestRejected
from experts.extras import install_command
from experts.models.budget import Budget
from experts.models.options import is_local
from experts.models.protocol import Json, Model, Reply, Request, calls_in
from experts.models.registry import Models
from experts.models.tool_calls import NoToolCalls
from experts.permissions.access import Access
from experts.roles.role import Role
from experts.sandbox.shell import Shell
from experts.tools.tool import schema_of
from navigator.config.settings import Settings
from navigator.maintenance.finding import Finding

CALL_SECONDS = 180  # a server may have to load its model first
_OPENING = [
    {"role": "system", "content": "This is a test of tool calling."},
    {"role": "user", "content": 'Call the report tool now, with the status "Done" and the message "ready".'},
]
_RESULT = 'Received. Call the report tool once more, with the message "steady".'


async def try_agent(settings: Settings, name: str, root: Path, budget: Budget) -> AsyncIterator[Finding]:
    agent = Agents(settings, root, budget, lambda notice: None).find(name)
    from experts.acp.session import connect

    role = Role(slug="doctor", name="doctor", prompt="")
    access, start = Access(role=role, folder=root, home=root, task_id="doctor"), time.monotonic()
    async with connect(agent, Shell(settings), access):
        seconds = time.monotonic() - start
    yield Finding("model", "ok", f"{name} opened a session in {seconds:.1f} s. It was sent no prompt.")


async def try_model(settings: Settings, name: str | None, budget: Budget) -> AsyncIterator[Finding]:
    """`name` is None for the model that a run would choose."""
    if name and is_local(name) and (obstacle := _embedded_obstacle(name)):
        yield obstacle
        return
    # Turn fallbacks off, but keep every hosted model in the settings: together they decide which one gets `api_base`.
    fallbacks = {f"fallback {n}": other for n, other in enumerate(settings.fallback_models, 1)}
    others = {role: other for role, other in (settings.models | fallbacks).items() if not is_local(other)}
    default = settings.model if settings.model and not is_local(settings.model) else name
    options: Json = {"model": default, "models": others, "fallback_models": [], "retry_seconds": 2}
    notices: list[str] = []
    models = Models(settings.model_copy(update=options), budget, notices.append)
    try:
        phrase = await models.prepare()
        notices.clear()
        yield Finding("model", "ok", phrase if name == settings.model else str(name))
        async for finding in _converse(await models.get("doctor", name)):
            yield finding
        for notice in notices[:3]:
            yield Finding("model", "warning", notice)
    except TimeoutError:
        yield Finding("tools", "problem", f"No reply came in {CALL_SECONDS} s.", "Check the server, or try another.")
    finally:
        await models.close()


async def _converse(model: Model) -> AsyncIterator[Finding]:
    messages: list[Json] = list(_OPENING)

    async def ask(force_tool: str | None = None) -> Reply:
        tools = [schema_of("report", Envelope), schema_of("handoff", Handoff)]
        request = Request("rooroo-navigator", "doctor", list(messages), tools, force_tool)
        async with asyncio.timeout(CALL_SECONDS):
            try:
                reply = await model.complete(request)
            except NoToolCalls:
                reply = await choose_action(model, request, shapes_for(request))
        calls = calls_in(reply.message)
        if calls or reply.message.get("content"):
            messages.append(reply.message)
        messages.extend({"role": "tool", "tool_call_id": call.id, "content": _RESULT} for call in calls)
        return reply

    start = time.monotonic()
    first = await ask()
    seconds = time.monotonic() - start
    if first.stop in ("refusal", "filter"):
        cause = "The model refused" if first.stop == "refusal" else "A content filter blocked"
        yield Finding("tools", "problem", f"{cause} a harmless request ({first.detail}).", "Choose another --model.")
        return
    if not _calls(first, "report"):
        fix = "Give --tool-calls constrained, or choose another --model."
        yield Finding("tools", "problem", "The model replied, but did not call the tool that it was asked to.", fix)
        return
    try:
        await ask()
    except RequestRejected as error:
        yield Finding("tools", "problem", f"It called a tool, but the request with the result failed: {error}")
        return
    text = f"It called a tool in {seconds:.1f} s, for {first.usage.tokens} tokens, and took its result."
    yield Finding("tools", "ok", text)

    messages.append({"role": "user", "content": template("handoff")})
    instead = "Long tasks will go on from a plainer handoff, which rooroo writes from the transcript."
    try:
        if _calls(await ask("handoff"), "handoff"):
            yield Finding("handoff", "ok", "It wrote a handoff when asked.")
        else:
            yield Finding("handoff", "warning", f"It wrote no handoff when asked. {instead}")
    except (RequestRejected, ContextOverflow) as error:
        yield Finding("handoff", "warning", f"{error} {instead}")


def _calls(reply: Reply, tool: str) -> bool:
    return reply.stop == "end" and any(call.name == tool for call in calls_in(reply.message))


def _embedded_obstacle(name: str) -> Finding | None:
    from experts.models.local.engine import EXTRA

    if not all(map(find_spec, EXTRA)):
        return Finding("model", "problem", f"{name} needs the local extra.", install_command("local"))
    from experts.models.local.weights import is_on_disk

    if not is_on_disk(name.removeprefix("local").removeprefix("/")):
        return Finding("model", "skipped", f"{name} is not on this machine yet. The first run fetches or converts it.")
    return None
