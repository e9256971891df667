"""Reserves each attempt's worst-case cost in the budget before it starts, and prices the reply."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass, replace

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.models.budget import Budget
from experts.models.prices import FREE, Facts
from experts.models.protocol import Model, Reply, Request, Usage
from experts.models.transports.errors import Transient
from experts.models.transports.openai_format import encode

FRAMING_TOKENS = 600  # for the chat template and the provider's own words on tool use
# Under a cap every call needs an output limit. A model's own maximum would reserve far more than it ever writes.
OUTPUT_TOKENS = 16_384
OUTPUT_TOKENS_IF_UNKNOWN = 4096
REMEMBERED_TASKS = 2048  # more than can run at once


@dataclass(frozen=True)
class _Counted:
    """A prompt whose size the provider has reported."""

    length: int
    digest: bytes
    usage: Usage


class Metered:
    def __init__(self, model: Model, facts: Facts, budget: Budget, max_output_tokens: int | None = None) -> None:
        self._model = model
        self._facts = facts
        self._budget = budget
        self._max_output_tokens = max_output_tokens
        self._counted: OrderedDict[str, _Counted] = OrderedDict()

    @property
    def window(self) -> int | None:
        return min(filter(None, (self._model.window, self._facts.window)), default=None)

    async def complete(self, request: Request) -> Reply:
        limit = min(filter(None, (request.max_tokens, self._max_output_tokens)), default=None)
        # The closing brackets are cut off, so that this prompt is a prefix of the task's next one.
        parts = [request.tools, request.force_tool, request.reply_schema, request.messages]
        prompt = encode(parts)[:-2] if self._budget.capped else b""
        most = self._most_input(request.task_id, prompt)
        price = self._facts.price(most) or FREE
        input_usd = most * max(price.input, price.cache_write or 0, price.cache_read or 0) / 1e6
        reservation = self._budget.reserve(most, limit or self._usual_limit(), input_usd, price.output / 1e6)
        async with reservation as (hold, fitted):
            if self._budget.capped or self._facts.needs_output_limit:
                limit = fitted
            try:
                reply = await self._model.complete(replace(request, max_tokens=limit))
            except (Transient, ContextOverflow, ModelUnavailable, RequestRejected) as error:
                if not getattr(error, "billed", False):
                    hold.settle(Usage())
                raise
            if not reply.usage.tokens:
                return reply
            usage = reply.usage.model_copy(update={"usd": self._facts.cost(reply)})
            hold.settle(usage)
        if prompt and usage.input_tokens:
            self._remember(request.task_id, _Counted(len(prompt), hashlib.sha256(prompt).digest(), usage))
        return replace(reply, usage=usage)

    def _most_input(self, task_id: str, prompt: bytes) -> int:
        """An upper bound on the prompt: the provider's last count, plus one token for each byte added since."""
        last = self._counted.get(task_id)
        if last and hashlib.sha256(prompt[: last.length]).digest() == last.digest:
            # The last output counts too: hidden reasoning comes back as a signature far shorter than itself.
            return last.usage.tokens + len(prompt) - last.length
        return len(prompt) + FRAMING_TOKENS + self._facts.hidden_tokens

    def _usual_limit(self) -> int:
        most = min(self._facts.max_output_tokens or OUTPUT_TOKENS_IF_UNKNOWN, OUTPUT_TOKENS)
        return min(most, max(1, self.window // 4)) if self.window else most

    def _remember(self, task_id: str, counted: _Counted) -> None:
        self._counted[task_id] = counted
        self._counted.move_to_end(task_id)
        if len(self._counted) > REMEMBERED_TASKS:
            self._counted.popitem(last=False)
