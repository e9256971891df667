"""Waits out a provider's passing faults, with one back-off for all the jobs that use it."""

import asyncio
import random
import time
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from experts.errors import ModelUnavailable
from experts.models.budget import Budget
from experts.models.protocol import Model, Reply, Request
from experts.models.transports.errors import Transient

FIRST_WAIT = 0.5  # seconds; doubles with each failure
LONGEST_WAIT = 30.0
FIRST_CONTACT_SECONDS = 2.0  # a server that has never answered is more likely a wrong address than an outage


class Backoff:
    """What all jobs know of one server."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.has_answered = False
        self._notify = notify
        self._until = 0.0

    def pause(self, seconds: float, reason: str) -> None:
        now = time.monotonic()
        # Jobs that hit the same limit together make one notice.
        if self._until <= now or now + seconds > self._until + LONGEST_WAIT:
            self._notify(f"{reason}. Trying again in {seconds:.3g} s.")
        self._until = max(self._until, now + seconds)

    async def wait(self) -> None:
        while (seconds := self._until - time.monotonic()) > 0:
            await asyncio.sleep(seconds + random.uniform(0, min(seconds / 10, 1)))  # so they do not all return at once


class Retrying:
    def __init__(self, model: Model, backoff: Backoff, budget: Budget, retry_seconds: float) -> None:
        self._model = model
        self._backoff = backoff
        self._budget = budget
        self._retry_seconds = retry_seconds

    @property
    def window(self) -> int | None:
        return self._model.window

    async def complete(self, request: Request) -> Reply:
        failing_since: float | None = None

        def pause_or_give_up(state: RetryCallState) -> None:
            nonlocal failing_since
            fault = state.outcome.exception() if state.outcome else None
            assert isinstance(fault, Transient)
            failing_since = failing_since or time.monotonic()
            self._after(fault, state.attempt_number, time.monotonic() - failing_since)

        self._budget.check()
        # tenacity's own wait stays at zero: every attempt waits on the shared back-off instead.
        retrying = AsyncRetrying(retry=retry_if_exception_type(Transient), before_sleep=pause_or_give_up)
        async with self._budget.until_deadline():
            return await retrying(self._attempt, request)

    async def _attempt(self, request: Request) -> Reply:
        await self._backoff.wait()
        reply = await self._model.complete(request)
        self._backoff.has_answered = True
        return reply

    def _after(self, fault: Transient, failures: int, failing_for: float) -> None:
        self._backoff.has_answered |= not fault.unreachable
        wait = min(FIRST_WAIT * 2 ** min(failures - 1, 20), LONGEST_WAIT)
        if not self._backoff.has_answered and failing_for + wait > min(FIRST_CONTACT_SECONDS, self._retry_seconds):
            raise ModelUnavailable(f"{fault}. Start the server, or check --api-base and the network.") from None
        patience = self._retry_seconds - failing_for
        asked = fault.retry_after or 0
        if patience <= 0 or asked > patience:
            why = f"It asks for a wait of {asked:.0f} s" if asked else f"Gave up after {failing_for:.0f} s"
            raise ModelUnavailable(f"{fault}. {why}. Run again later, or raise retry_seconds in the config.") from None
        self._backoff.pause(max(asked, min(wait, patience)), str(fault))
