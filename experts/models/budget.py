"""Hard limits on tokens, dollars and time, shared by every job of a run."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from experts.errors import BudgetReached
from experts.models.options import UNKNOWN_PRICE
from experts.models.protocol import Usage

SHORTEST_REPLY = 256  # tokens; a call with less room than this would only be cut off
ROOMY_REPLY = 4096  # tokens; with this much room a call starts at once instead of waiting for more
_TOO_LATE = "The deadline has passed. Run again, or give a later --deadline."


def counted_dollars(usage: Usage, under_default_cap: bool) -> float:
    return usage.tokens * UNKNOWN_PRICE / 1e6 if usage.usd is None and under_default_cap else usage.usd or 0


@dataclass(eq=False)
class Hold:
    """A reserved part of the budget. All of it counts as used unless `settle` is called."""

    max_tokens: int | None
    max_usd: float | None
    usage: Usage | None = None
    unreported: Usage = field(default_factory=Usage)

    def settle(self, usage: Usage, unreported: Usage | None = None) -> None:
        """Record what was really used. A worker also passes on its own budget's `unreported`."""
        self.usage, self.unreported = usage, unreported or Usage()


class Budget:
    """The default cap holds for models whatever is known of their price, and is soft for agents."""

    def __init__(
        self,
        max_tokens: int | None = None,
        max_usd: float | None = None,
        deadline: float | None = None,
        default_usd: float | None = None,
    ) -> None:
        self.max_tokens = max_tokens
        self.max_usd = max_usd
        self.default_usd = default_usd  # only where the user has given no cap
        self.spent = Usage()  # the provider's own figures
        # The worst-case cost of calls that reported no usage. It counts against the caps, on top of `spent`.
        self.unreported = Usage(usd=0)
        self._counted_usd = 0.0  # one unpriced call makes `spent.usd` None
        self._ends_at = None if deadline is None else time.monotonic() + deadline
        self._holds: list[Hold] = []
        self._released = asyncio.Event()

    @property
    def capped(self) -> bool:
        """Whether the user has given a cap."""
        return self.max_tokens is not None or self.max_usd is not None

    @property
    def has_default_cap(self) -> bool:
        return self.default_usd is not None

    @property
    def seconds_left(self) -> float | None:
        return None if self._ends_at is None else max(0.0, self._ends_at - time.monotonic())

    def check(self) -> None:
        if self.seconds_left == 0:
            raise BudgetReached(_TOO_LATE)
        if self._tokens_left < 1:
            raise self._out_of_tokens()
        if self._usd_left <= 0:
            raise self._out_of_dollars()

    def dollars_for(self, usage: Usage) -> float:
        """What the usage counts as."""
        return counted_dollars(usage, self.has_default_cap)

    def follow(self, earlier: "Budget", seconds: float) -> None:
        """Count what the same command has used under another budget, in that much time."""
        self.spent, self.unreported, self._counted_usd = earlier.spent, earlier.unreported, earlier._counted_usd
        if self._ends_at is not None:
            self._ends_at -= seconds

    def charge(self, usage: Usage, unreported: Usage) -> None:
        """Count what was used. A negative `unreported` takes an earlier estimate back."""
        self.spent += usage
        self._counted_usd += self.dollars_for(usage)
        self.unreported += Usage(input_tokens=unreported.tokens, usd=unreported.usd or 0)
        self._released.set()
        self._released = asyncio.Event()

    @asynccontextmanager
    async def until_deadline(self) -> AsyncIterator[None]:
        """Cut the enclosed work short when the deadline passes."""
        try:
            async with asyncio.timeout(self.seconds_left) as timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise BudgetReached(_TOO_LATE) from None
            raise

    @asynccontextmanager
    async def reserve(
        self, input_tokens: int, output_tokens: int, input_usd: float = 0, usd_per_output_token: float = 0
    ) -> AsyncIterator[tuple[Hold, int]]:
        """Reserve the most that one call can use. Yields the hold, and the output limit lowered to fit."""

        def room(tokens: float, usd: float) -> float:
            if usd < input_usd:
                return 0
            affordable = (usd - input_usd) / usd_per_output_token if usd_per_output_token else math.inf
            return min(output_tokens, tokens - input_tokens, affordable)

        shortest = min(output_tokens, SHORTEST_REPLY)
        while True:
            self.check()
            if room(self._tokens_left, math.inf) < shortest:
                raise self._out_of_tokens(f", and the next call may need {input_tokens + shortest:,} more")
            at_best = room(self._tokens_left, self._usd_left)
            if at_best < shortest:
                need = input_usd + shortest * usd_per_output_token
                raise self._out_of_dollars(f", and the next call may need ${need:.4f} more")
            limit = int(room(*self._free()))
            if limit >= int(min(at_best, ROOMY_REPLY)):
                break
            await self._next_release()
        with self._holding(input_tokens + limit, input_usd + limit * usd_per_output_token) as hold:
            yield hold, limit

    @asynccontextmanager
    async def slice(self, parts: int) -> AsyncIterator[Hold]:
        """Reserve one of `parts` shares of what is left, for a worker that keeps a budget of its own."""
        while True:
            self.check()
            tokens, usd = max(1, self._tokens_left / parts), self._usd_left / parts
            free_tokens, free_usd = self._free()
            # Half a share is worth starting with; insisting on a whole one would leave workers idle.
            if free_tokens >= max(1, tokens / 2) and free_usd >= usd / 2:
                break
            await self._next_release()
        with self._holding(min(tokens, free_tokens), min(usd, free_usd)) as hold:
            yield hold

    def exhausted(self) -> BudgetReached:
        """For a worker that had all that was left, and could not make its next call."""
        need = ", and the next call may need more than is left"
        cap = self.max_usd or self.default_usd
        if cap and (self.max_tokens is None or self._usd_left / cap < self._tokens_left / self.max_tokens):
            return self._out_of_dollars(need)
        return self._out_of_tokens(need)

    @property
    def _tokens_left(self) -> float:
        return math.inf if self.max_tokens is None else self.max_tokens - self.spent.tokens - self.unreported.tokens

    @property
    def _usd_left(self) -> float:
        cap = self.default_usd if self.max_usd is None else self.max_usd
        return math.inf if cap is None else cap - self._counted_usd - (self.unreported.usd or 0)

    def _free(self) -> tuple[float, float]:
        """The tokens and dollars that are left and not reserved."""
        tokens = self._tokens_left - sum(hold.max_tokens or 0 for hold in self._holds)
        return tokens, self._usd_left - sum(hold.max_usd or 0 for hold in self._holds)

    async def _next_release(self) -> None:
        async with self.until_deadline():
            await self._released.wait()

    @contextmanager
    def _holding(self, tokens: float, usd: float) -> Iterator[Hold]:
        has_usd = self.max_usd is not None or self.has_default_cap
        hold = Hold(None if self.max_tokens is None else int(tokens), usd if has_usd else None)
        self._holds.append(hold)
        try:
            yield hold
        finally:
            self._holds.remove(hold)
            if hold.usage is None:
                self.charge(Usage(), Usage(input_tokens=hold.max_tokens or 0, usd=hold.max_usd))
            elif hold.usage.tokens and hold.usage.usd is None and not self.has_default_cap:  # so all its dollars count
                self.charge(hold.usage, Usage(input_tokens=hold.unreported.tokens, usd=hold.max_usd))
            else:
                self.charge(hold.usage, hold.unreported)

    def _out_of_tokens(self, need: str = "") -> BudgetReached:
        unsure = f"{self.unreported.tokens:,}" if self.unreported.tokens else ""
        return _reached("token", f"{self.spent.tokens:,} of {self.max_tokens:,}", unsure, need, "--max-tokens")

    def _out_of_dollars(self, need: str = "") -> BudgetReached:
        unsure = f"${self.unreported.usd:.4f}" if self.unreported.usd else ""
        if self.has_default_cap:
            used = f"${self._counted_usd + (self.unreported.usd or 0):.2f} of ${self.default_usd:g} used"
            is_unpriced = self.spent.tokens and self.spent.usd is None
            rate = f", with ${UNKNOWN_PRICE} for a million tokens of unknown price" if is_unpriced else ""
            advice = 'Run again for as much more, give a --max-usd of your own, or lift the cap with --max-usd "".'
            return BudgetReached(f"The default budget is reached: {used}{rate}{need}. {advice}")
        return _reached("dollar", f"${self._counted_usd:.4f} of ${self.max_usd:g}", unsure, need, "--max-usd")


def _reached(kind: str, used: str, unsure: str, need: str, flag: str) -> BudgetReached:
    note = f" (and up to {unsure} by calls that reported nothing)" if unsure else ""
    return BudgetReached(f"The {kind} budget is reached: {used} used{note}{need}. Run again, or raise {flag}.")
