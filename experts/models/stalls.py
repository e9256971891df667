"""Gives up an attempt whose stream brings no content, whatever heartbeats it sends."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace

from experts.models.endpoint import Endpoint
from experts.models.protocol import Layer, Reply, Request
from experts.models.transports.errors import Stalled

LONGEST_LIMIT = 8  # times stall_seconds


@dataclass
class StallTimer(Layer):
    """A slow machine and hidden thinking look like a stall, so the limit grows.

    It doubles for a task's next attempt, and is at least twice the longest silence that a finished reply has had.
    """

    endpoint: Endpoint
    stall_seconds: float
    _longest_silence: float = 0
    _stalls: Counter[str] = field(default_factory=Counter)  # in a row, by task id

    async def complete(self, request: Request) -> Reply:
        usual = max(self.stall_seconds, 2 * self._longest_silence)
        limit = min(usual * 2 ** min(self._stalls[request.task_id], 10), LONGEST_LIMIT * self.stall_seconds)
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
                reply = await self.model.complete(replace(request, on_progress=restart))
        except TimeoutError:
            self._stalls[request.task_id] += 1
            raise Stalled(f"{self.endpoint} sent no content for {limit:.4g} s (stall_seconds)", billed=True) from None
        del self._stalls[request.task_id]
        self._longest_silence = max(self._longest_silence, longest)
        return reply
