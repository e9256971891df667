"""Gives up an attempt whose stream brings no content, whatever heartbeats it sends."""

import asyncio
from collections import Counter
from dataclasses import replace

from experts.models.endpoint import Endpoint
from experts.models.protocol import Model, Reply, Request
from experts.models.transports.errors import Stalled

MOST_PATIENCE = 8  # times stall_seconds


class StallTimer:
    """A slow machine and hidden thinking look like a stall, so the limit grows.

    It doubles for a task's next attempt, and is at least twice the longest silence that a finished reply has had.
    """

    def __init__(self, model: Model, endpoint: Endpoint, stall_seconds: float) -> None:
        self._model = model
        self._endpoint = endpoint
        self._stall_seconds = stall_seconds
        self._longest_silence = 0.0
        self._stalls: Counter[str] = Counter()  # in a row, by task id

    @property
    def window(self) -> int | None:
        return self._model.window

    async def complete(self, request: Request) -> Reply:
        usual = max(self._stall_seconds, 2 * self._longest_silence)
        limit = min(usual * 2 ** min(self._stalls[request.task_id], 10), MOST_PATIENCE * self._stall_seconds)
        clock = asyncio.get_running_loop().time
        longest = 0.0

        def restart() -> None:
            nonlocal longest
            due = timeout.when()
            if due is not None:
                longest = max(longest, clock() - (due - limit))
            if not timeout.expired():
                timeout.reschedule(clock() + limit)

        try:
            # The transport starts the timer when it sends, so that importing litellm does not count.
            async with asyncio.timeout(None) as timeout:
                reply = await self._model.complete(replace(request, on_progress=restart))
        except TimeoutError:
            self._stalls[request.task_id] += 1
            raise Stalled(f"{self._endpoint} sent no content for {limit:.4g} s (stall_seconds)", billed=True) from None
        del self._stalls[request.task_id]
        self._longest_silence = max(self._longest_silence, longest)
        return reply
