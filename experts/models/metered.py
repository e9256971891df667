"""Reserves each attempt's worst-case cost in the budget before it starts, and prices the reply."""

from dataclasses import dataclass, field, replace

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.models import images
from experts.models.budget import Budget
from experts.models.options import UNKNOWN_PRICE, Price
from experts.models.prices import FREE, Facts
from experts.models.protocol import Layer, Reply, Request, Usage
from experts.models.transports.errors import Transient
from experts.models.transports.openai_format import encode

FRAMING_TOKENS = 600  # for the chat template and the provider's own words on tool use
# Under a cap every call needs an output limit. A model's own maximum would reserve far more than it ever writes.
OUTPUT_TOKENS = 16_384  # doubled after each reply that it cuts off, since thinking counts as output
MOST_OUTPUT_IF_UNKNOWN = 128_000
_ASSUMED = Price(input=UNKNOWN_PRICE, output=UNKNOWN_PRICE)
_AS_LONG_AS_AN_IMAGE = "x" * images.MOST_TOKENS  # a prompt is measured in bytes


@dataclass
class Metered(Layer):
    facts: Facts
    budget: Budget
    max_output_tokens: int | None = None
    # task id -> the length and hash of its last prompt, and the tokens that the provider counted for that call
    _counted: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    _output_tokens: int = OUTPUT_TOKENS

    @property
    def window(self) -> int | None:
        return min(filter(None, (self.model.window, self.facts.window)), default=None)

    @property
    def _is_capped(self) -> bool:
        return self.budget.capped or (self.budget.has_default_cap and self.facts.price(0) != FREE)

    async def complete(self, request: Request) -> Reply:
        limit = min(filter(None, (request.max_tokens, self.max_output_tokens)), default=None)
        # The closing brackets are cut off, so that this prompt is a prefix of the task's next one.
        messages = [images.as_text(message, _AS_LONG_AS_AN_IMAGE) for message in request.messages]
        parts = [request.tools, request.force_tool, request.reply_schema, messages]
        prompt = encode(parts)[:-2] if self._is_capped else b""
        most = self._most_input(request.task_id, prompt)
        price = self.facts.price(most) or (_ASSUMED if self.budget.has_default_cap else FREE)
        input_usd = most * max(price.input, price.cache_write or 0, price.cache_read or 0) / 1e6
        reservation = self.budget.reserve(most, limit or self._usual_limit(), input_usd, price.output / 1e6)
        async with reservation as (hold, fitted):
            if self._is_capped or self.facts.needs_output_limit:
                limit = fitted
            try:
                reply = await self.model.complete(replace(request, max_tokens=limit))
            except (Transient, ContextOverflow, ModelUnavailable, RequestRejected) as error:
                if not getattr(error, "billed", False):
                    hold.settle(Usage())
                raise
            if reply.stop == "length" and limit and limit == self._output_tokens:
                self._output_tokens *= 2
            if not reply.usage.tokens:
                return reply
            usage = self._priced(reply)
            # An alias may lead to a model that is not listed yet. The default cap then counts the alias's own price.
            hold.settle(usage, Usage(usd=self.facts.cost(reply)) if usage.usd is None else None)
        if prompt and usage.input_tokens:
            self._counted[request.task_id] = len(prompt), hash(prompt), usage.tokens
        return replace(reply, usage=usage)

    def _priced(self, reply: Reply) -> Usage:
        if reply.usage.usd is not None:  # the provider has stated it
            return reply.usage
        served = self.facts.as_served(reply)
        if (served.price(0) or FREE).output > (self.facts.price(0) or FREE).output:
            self.facts = served  # later calls are reserved at the higher price
        return reply.usage.model_copy(update={"usd": served.cost(reply)})

    def _most_input(self, task_id: str, prompt: bytes) -> int:
        """An upper bound on the prompt: the provider's last count, plus one token for each byte added since."""
        length, digest, tokens = self._counted.get(task_id, (0, 0, 0))
        if length and hash(prompt[:length]) == digest:
            # The last output counts too: hidden reasoning comes back as a signature far shorter than itself.
            return tokens + len(prompt) - length
        return len(prompt) + FRAMING_TOKENS + self.facts.hidden_tokens

    def _usual_limit(self) -> int:
        most = min(self.facts.max_output_tokens or MOST_OUTPUT_IF_UNKNOWN, self._output_tokens)
        return min(most, max(1, self.window // 4)) if self.window else most
