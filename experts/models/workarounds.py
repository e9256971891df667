"""Sends a refused request again in a form that the provider takes, and remembers what worked."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from experts.models.budget import SHORTEST_REPLY
from experts.models.protocol import Json, Layer, Model, Reply, Request, Usage
from experts.models.transports.errors import BadCall, InvalidRequest, NeedsResponses, OverTokenRate
from experts.models.transports.openai_format import encode, without_reasoning

log = logging.getLogger(__name__)

_ABOUT_FORCING = re.compile(r"tool[ _]?choice|forced tool|forces tool", re.IGNORECASE)
_ABOUT_REASONING = re.compile(r"thinking|reasoning|signature|encrypted", re.IGNORECASE)
_ABOUT_ROLE_ORDER = re.compile(r"role \W*user\W* after role \W*tool")
_BETWEEN_TOOL_AND_USER = {"role": "assistant", "content": "Noted."}

# A way to rewrite requests. A number is the hash of a message whose reasoning is left out. It must stay out of the
# conversation's later requests too, since new reasoning is signed together with all that came before it.
Change = Literal["no forced tool", "no user after tool"] | int


@dataclass
class Workarounds(Layer):
    """A refused request is not billed, so all the forms of one request share one reservation in the budget."""

    over_responses: Callable[[], Model] | None = None  # builds the same model on OpenAI's responses protocol
    _changes: set[Change] = field(default_factory=set)
    _tokens_per_minute: int | None = None

    @property
    def window(self) -> int | None:
        return self.model.window or self._tokens_per_minute

    async def complete(self, request: Request) -> Reply:
        changes = set(self._changes)
        while True:
            model, sent = self.model, _changed(request, changes)
            try:
                reply = await model.complete(sent)
            except BadCall as error:
                return Reply({"role": "assistant", "content": ""}, Usage(), stop="bad_call", detail=str(error))
            except NeedsResponses:
                if self.over_responses:
                    self.model, self.over_responses = self.over_responses(), None
                if self.model is model:
                    raise
            except OverTokenRate as error:
                self._tokens_per_minute = error.limit
                room = (request.max_tokens or 0) - max(1, error.requested - error.limit)
                if room < SHORTEST_REPLY:
                    raise
                request = replace(request, max_tokens=min(room, max(SHORTEST_REPLY, error.limit // 4)))
            except InvalidRequest as error:
                changes |= _changes_for(error.body, sent)
                if _changed(request, changes) == sent:
                    raise
            else:
                self._changes |= changes
                return reply
            log.debug("request changed after a refusal")


def _changed(request: Request, changes: set[Change]) -> Request:
    messages: list[Json] = []
    for message in request.messages:
        follows_tool = messages and messages[-1]["role"] == "tool"
        if "no user after tool" in changes and message["role"] == "user" and follows_tool:
            messages.append(_BETWEEN_TOOL_AND_USER)
        messages.append(without_reasoning(message) if changes and hash(encode(message)) in changes else message)
    return replace(request, messages=messages, force_tool=None if "no forced tool" in changes else request.force_tool)


def _changes_for(complaint: str, sent: Request) -> set[Change]:
    if _ABOUT_ROLE_ORDER.search(complaint):
        return {"no user after tool"}
    with_reasoning = [message for message in sent.messages if without_reasoning(message) != message]
    about_forcing = sent.force_tool and _ABOUT_FORCING.search(complaint)
    if with_reasoning and _ABOUT_REASONING.search(complaint) and not about_forcing:
        return {hash(encode(message)) for message in with_reasoning}
    # Servers refuse a forced tool in many words, so it is dropped whatever the complaint.
    return {"no forced tool"} if sent.force_tool else set()
