"""A worker's side of the budget: each attempt spends its own allowance, through models that all attempts share."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from experts.errors import BudgetReached
from experts.models.budget import ROOMY_REPLY, Budget, Hold
from experts.models.options import ModelOptions
from experts.models.protocol import Usage
from experts.models.registry import Models
from navigator.cluster.checkpoint import Allowance


class AttemptBudget:
    """The attempt's remaining budget, after what earlier workers spent."""

    def __init__(self, given: Allowance, push: Callable[[], Awaitable[None]]) -> None:
        self._given, self._push = given, push
        self._in_flight = Usage()
        tokens, usd = given.max_tokens, given.max_usd
        tokens = None if tokens is None else tokens - given.spent.tokens - given.unreported.tokens
        usd = None if usd is None else usd - given.dollars(given.spent) - (given.unreported.usd or 0)
        self.remaining = Budget(tokens, default_usd=usd) if given.is_default else Budget(tokens, usd)

    @property
    def allowance(self) -> Allowance:
        spent = self._given.spent + self.remaining.spent
        unreported = self._given.unreported + self.remaining.unreported + self._in_flight
        return self._given.model_copy(update={"spent": spent, "unreported": unreported})

    @asynccontextmanager
    async def reserve(self, input_tokens: int, output_tokens: int, *prices: float) -> AsyncIterator[tuple[Hold, int]]:
        """Push the call's worst-case cost first, so that it counts even if this worker dies during the call."""
        async with self.remaining.reserve(input_tokens, output_tokens, *prices) as (hold, limit):
            if not self._given.whole and limit < min(output_tokens, ROOMY_REPLY):
                hold.settle(Usage())
                raise BudgetReached("This attempt's share of the budget is too small for a full reply.")
            self._in_flight = Usage(input_tokens=hold.max_tokens or 0, usd=hold.max_usd or 0)
            try:
                await self._push()
                yield hold, limit
            finally:
                self._in_flight = Usage()


_current: ContextVar[AttemptBudget] = ContextVar("attempt_budget")


class _PerAttemptBudget(Budget):
    """Charges a call to the attempt that makes it."""

    @property
    def capped(self) -> bool:
        return _current.get().remaining.capped

    @property
    def has_default_cap(self) -> bool:
        return _current.get().remaining.has_default_cap

    @asynccontextmanager
    async def reserve(
        self, input_tokens: int, output_tokens: int, input_usd: float = 0, usd_per_output_token: float = 0
    ) -> AsyncIterator[tuple[Hold, int]]:
        async with _current.get().reserve(input_tokens, output_tokens, input_usd, usd_per_output_token) as reservation:
            yield reservation


class SharedModels:
    """Connections, back-off and an embedded model's weights belong to the worker, not to one attempt."""

    def __init__(self, options: ModelOptions, notify: Callable[[str], None]) -> None:
        self._any = Models(options, _PerAttemptBudget(), notify)
        self._priced = Models(options, _PerAttemptBudget(max_usd=math.inf), notify)  # refuses an unpriced model
        self._preparing = asyncio.Lock()

    async def prepare(self) -> str:
        return await self._any.prepare()

    async def charged_to(self, budget: AttemptBudget) -> Models:
        """From now on, the calls of the current asyncio task are charged to this budget."""
        _current.set(budget)
        if budget.remaining.max_usd is None:
            return self._any
        async with self._preparing:
            await self._priced.prepare()
        return self._priced

    async def close(self) -> None:
        await self._any.close()
        await self._priced.close()
