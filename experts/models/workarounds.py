"""Sends a refused request again in a form that the provider takes, and remembers what worked."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from experts.models.budget import SHORTEST_REPLY
from experts.models.protocol import Json, Model, Reply, Request, Usage
from experts.models.transports.errors import BadCall, InvalidRequest, NeedsResponses, OverTokenRate
from experts.models.transports.openai_format import encode, without_reasoning

log = logging.getLogger(__name__)

_ABOUT_FORCING = re.compile(r"tool[ _]?choice|forced tool|forces tool", re.IGNORECASE)
_ABOUT_REASONING = re.compile(r"thinking|reasoning|signature|encrypted", re.IGNORECASE)
_ABOUT_ROLE_ORDER = re.compile(r"role \W*user\W* after role \W*tool")
_BETWEEN_TOOL_AND_USER = {"role": "assistant", "content": "Noted."}


@dataclass(frozen=True)
class _Changes:
    """How requests are rewritten for this provider."""

    no_forced_tool: bool = False
    no_user_after_tool: bool = False
    # Hashes of the messages whose reasoning is left out. It must stay out of the conversation's later requests too,
    # since new reasoning is signed together with all that came before it.
    refused_reasoning: frozenset[int] = frozenset()

    def __or__(self, other: "_Changes") -> "_Changes":
        return _Changes(
            self.no_forced_tool or other.no_forced_tool,
            self.no_user_after_tool or other.no_user_after_tool,
            self.refused_reasoning | other.refused_reasoning,
        )

    def apply(self, request: Request) -> Request:
        messages: list[Json] = []
        for message in request.messages:
            if self.no_user_after_tool and message["role"] == "user" and messages and messages[-1]["role"] == "tool":
                messages.append(_BETWEEN_TOOL_AND_USER)
            is_refused = self.refused_reasoning and _hash(message) in self.refused_reasoning
            messages.append(without_reasoning(message) if is_refused else message)
        return replace(request, messages=messages, force_tool=None if self.no_forced_tool else request.force_tool)


class Workarounds:
    """A refused request is not billed, so all the forms of one request share one reservation in the budget."""

    def __init__(self, model: Model, over_responses: Callable[[], Model] | None = None) -> None:
        self._model = model
        self._over_responses = over_responses  # builds the same model on OpenAI's responses protocol
        self._changes = _Changes()
        self._tokens_per_minute: int | None = None

    @property
    def window(self) -> int | None:
        return self._model.window or self._tokens_per_minute

    async def complete(self, request: Request) -> Reply:
        changes = self._changes
        while True:
            model, sent = self._model, changes.apply(request)
            try:
                reply = await model.complete(sent)
            except BadCall as error:
                return Reply({"role": "assistant", "content": ""}, Usage(), stop="bad_call", detail=str(error))
            except NeedsResponses:
                if self._over_responses:
                    self._model, self._over_responses = self._over_responses(), None
                if self._model is model:
                    raise
            except OverTokenRate as error:
                self._tokens_per_minute = error.limit
                room = (request.max_tokens or 0) - max(1, error.requested - error.limit)
                if room < SHORTEST_REPLY:
                    raise
                request = replace(request, max_tokens=min(room, max(SHORTEST_REPLY, error.limit // 4)))
            except InvalidRequest as error:
                changes |= _change_for(error.body, sent)
                if changes.apply(request) == sent:
                    raise
            else:
                self._changes |= changes
                return reply
            log.debug("request changed after a refusal")


def _change_for(complaint: str, sent: Request) -> _Changes:
    if _ABOUT_ROLE_ORDER.search(complaint):
        return _Changes(no_user_after_tool=True)
    with_reasoning = [message for message in sent.messages if without_reasoning(message) != message]
    about_forcing = sent.force_tool and _ABOUT_FORCING.search(complaint)
    if with_reasoning and _ABOUT_REASONING.search(complaint) and not about_forcing:
        return _Changes(refused_reasoning=frozenset(map(_hash, with_reasoning)))
    # Servers refuse a forced tool in many words, so it is dropped whatever the complaint.
    return _Changes(no_forced_tool=bool(sent.force_tool))


def _hash(message: Json) -> int:
    return hash(encode(message))
