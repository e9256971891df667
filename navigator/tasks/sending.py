"""Gets a command applied from outside the engine: by the engine if one runs, and otherwise here, under the lock."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing

from pydantic import ValidationError

from experts.errors import UserError
from navigator.config.layout import Layout
from navigator.store.lock import holder_of, sole_writer
from navigator.store.mailbox import Message
from navigator.tasks.applying import Workspace, apply
from navigator.tasks.commands import Command, Reply, Request, Result

PATIENCE = 60  # seconds, for an engine to take a command. Applying it may take longer


class NoEngine(UserError):
    """None runs, or it ended before it replied."""


async def send(layout: Layout, load: Callable[[], Workspace], command: Command, by_user: bool = True) -> Result:
    while True:
        with sole_writer(layout) as is_free:
            if is_free:
                workspace = load()
                workspace.board.forget_runners()
                return await apply(workspace, command, by_user)
        if result := await _post(layout, Request(body=command, by_user=by_user)):
            return result


async def send_to_engine(layout: Layout, command: Command) -> Result:
    if result := await _post(layout, Request(body=command)):
        return result
    raise NoEngine("The running rooroo has ended.")


async def _post(layout: Layout, request: Request) -> Result | None:
    """None if the lock came free before an engine took the command."""
    give_up_at = time.monotonic() + PATIENCE
    with closing(Message.post(layout.commands, request.model_dump_json().encode())) as message:
        while True:
            with sole_writer(layout) as is_free:
                if len(lines := message.lines()) > 1:  # read after the lock is tried: an engine replies before it ends
                    return _result_in(lines[1])
                if is_free and message.take():
                    return None
                if is_free:
                    raise NoEngine("The running rooroo ended before it replied. See `rooroo status`.")
            if time.monotonic() > give_up_at and message.take():
                raise UserError(
                    f"Another rooroo ({holder_of(layout)}) holds this workspace and does not reply, so nothing was "
                    "changed. If it is suspended, resume or end it."
                )
            await asyncio.sleep(0.02)


def _result_in(line: bytes) -> Result:
    try:
        reply = Reply.model_validate_json(line)
    except ValidationError:
        raise UserError("The running rooroo is another version. Restart it, and see `rooroo status`.") from None
    if reply.result is None:
        raise UserError(reply.error)
    return reply.result
