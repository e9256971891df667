"""Reserves a share of the run's budget for each attempt, and records what its workers spend."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from experts.models.budget import Budget, Hold
from experts.models.protocol import Usage
from navigator.cluster.checkpoint import Allowance, Checkpoint


class BudgetShare:
    def __init__(self, hold: Hold, is_default: bool, whole: bool) -> None:
        self.allowance = Allowance(max_tokens=hold.max_tokens, max_usd=hold.max_usd, is_default=is_default, whole=whole)
        self._hold = hold
        self._earlier: Usage | None = None  # what the attempt had spent when this run first saw it
        hold.settle(Usage())

    def covers(self, theirs: Allowance) -> bool:
        """Whether an attempt that an earlier run started can use the rest of its allowance within this share."""
        units = (
            (self.allowance.max_tokens, theirs.max_tokens, theirs.spent.tokens),
            (self.allowance.max_usd, theirs.max_usd, theirs.dollars(theirs.spent)),
        )
        return all(ours is None or (cap is not None and cap - spent <= ours) for ours, cap, spent in units)

    def is_all_of(self, theirs: Allowance) -> bool:
        """Whether a worker that has used up that allowance has used up the run's budget."""
        ours = self.allowance
        is_fresh = not (self._earlier and self._earlier.tokens)
        return ours.whole and is_fresh and (ours.max_tokens, ours.max_usd) == (theirs.max_tokens, theirs.max_usd)

    def record(self, checkpoint: Checkpoint) -> None:
        """Until the job has ended, the rest of the share counts as used, since a worker may still spend it."""
        theirs = checkpoint.allowance
        earlier = self._earlier = self._earlier or theirs.spent
        spent = Usage(
            input_tokens=theirs.spent.input_tokens - earlier.input_tokens,
            output_tokens=theirs.spent.output_tokens - earlier.output_tokens,
            usd=None if theirs.spent.usd is None else theirs.spent.usd - (earlier.usd or 0),
        )
        rest = Usage(
            input_tokens=max(0, (self.allowance.max_tokens or 0) - spent.tokens),
            usd=max(0, (self.allowance.max_usd or 0) - theirs.dollars(spent)),
        )
        self._hold.settle(spent, theirs.unreported if checkpoint.ended else rest)


class BudgetShares:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._reserved = 0
        self._all_released = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, parts: int) -> AsyncIterator[BudgetShare]:
        """Reserve one of `parts` shares of what is left. With one part, wait until no other share is reserved."""
        is_capped = self._budget.capped or self._budget.has_default_cap
        while parts == 1 and is_capped and self._reserved:
            await self._all_released.wait()
        async with self._budget.slice(parts) as hold:
            self._reserved += 1
            self._all_released.clear()
            try:
                yield BudgetShare(hold, self._budget.has_default_cap, whole=parts == 1 or not is_capped)
            finally:
                self._reserved -= 1
                if not self._reserved:
                    self._all_released.set()
