"""Sends a refused request again in a form that the provider takes, and remembers what worked."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from experts.errors import ContextOverflow, ModelUnavailable
from experts.models.budget import ROOMY_REPLY, SHORTEST_REPLY
from experts.models.images import as_text, has_images
from experts.models.protocol import Json, Layer, Model, Reply, Request, Usage
from experts.models.transports.errors import (
    BadCall,
    InvalidRequest,
    NeedsResponses,
    OverTokenRate,
    TooLong,
    Transient,
    Unaffordable,
)
from experts.models.transports.openai_format import encode, without_reasoning

log = logging.getLogger(__name__)

_ABOUT_FORCING = re.compile(r"tool[ _]?choice|forced tool|forces tool", re.IGNORECASE)
_ABOUT_REASONING = re.compile(r"thinking|reasoning|signature|encrypted", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(r"image|multi.?modal", re.IGNORECASE)
_ABOUT_ROLE_ORDER = re.compile(r"role \W*user\W* after role \W*tool")
_ABOUT_OUTPUT_LIMIT = re.compile(r"max_?(completion|output|new)?_?tokens", re.IGNORECASE)
_MOST_TOOLS = re.compile(r"\btools\b.{0,120}?maximum (?:length|number of items is|is) (\d{2,4})\b")
_BETWEEN_TOOL_AND_USER = {"role": "assistant", "content": "Noted."}

# A way to rewrite requests. A number is the hash of a message whose images or reasoning are left out. They must stay
# out of the conversation's later requests too, since new reasoning is signed together with all that came before it.
Change = Literal["no forced tool", "no user after tool"] | int


@dataclass
class Workarounds(Layer):
    """A refused request is not billed, so all the forms of one request share one reservation in the budget."""

    over_responses: Callable[[], Model] | None = None  # builds the same model on OpenAI's responses protocol
    notify: Callable[[str], None] = lambda notice: None
    _changes: set[Change] = field(default_factory=set)
    _tokens_per_minute: int | None = None
    _most_tools: int | None = None
    _longest_reply: int | None = None  # the output limit that worked after a higher one was refused

    @property
    def window(self) -> int | None:
        return self.model.window or self._tokens_per_minute

    async def complete(self, request: Request) -> Reply:
        changes, longest = set(self._changes), self._longest_reply
        if longest and request.max_tokens:
            request = replace(request, max_tokens=min(request.max_tokens, longest))
        while True:
            request = replace(request, tools=_first_tools(request.tools, self._most_tools))
            model, sent = self.model, _changed(request, changes)
            try:
                reply = await model.complete(sent)
            except BadCall as error:
                return Reply({"role": "assistant", "content": ""}, Usage(), stop="bad_call", detail=str(error))
            except TooLong as error:
                return Reply({"role": "assistant", "content": ""}, Usage(), stop="length", detail=str(error))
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
            except Unaffordable as error:
                asked = request.max_tokens or 8 * ROOMY_REPLY
                fits = asked // 2 if error.most is None else error.most
                if fits < ROOMY_REPLY or (request.max_tokens and fits >= asked):
                    raise
                request = replace(request, max_tokens=fits)
            except ContextOverflow as error:  # some servers count the output limit as a part of the prompt
                if not (shorter := _shorter_limit(str(error), sent)):
                    raise
                request = replace(request, max_tokens=shorter)
            except InvalidRequest as error:
                if most := _MOST_TOOLS.search(error.body):
                    self._limit_tools(request.tools, int(most[1]))
                elif shorter := _shorter_limit(error.body, sent):
                    request, longest = replace(request, max_tokens=shorter), shorter
                else:
                    changes |= _changes_for(error.body, sent)
                if _changed(request, changes) == sent and _first_tools(sent.tools, self._most_tools) == sent.tools:
                    raise
            except (Transient, ModelUnavailable) as error:  # servers refuse an image with 404 or 500 too
                is_busy = isinstance(error, Transient) and error.affects_all  # a rate limit may count images
                if is_busy or not (_ABOUT_IMAGES.search(str(error)) and _with_images(sent)):
                    raise
                changes |= _with_images(sent)
            else:
                self._changes |= changes
                self._longest_reply = longest or self._longest_reply
                return reply
            log.debug("request changed after a refusal")

    def _limit_tools(self, tools: list[Json], most: int) -> None:
        kept = _first_tools(tools, most)
        if most != self._most_tools and (names := [tool["function"]["name"] for tool in tools if tool not in kept]):
            self.notify(
                f"The model takes only {most} tools, so {len(names)} MCP tools are left out, from {names[0]} on. "
                "To choose which, list those that you do not need in their server's disabledTools."
            )
        self._most_tools = most


def _first_tools(tools: list[Json], most: int | None) -> list[Json]:
    """Leave out the last MCP tools. rooroo's own are all needed."""
    if most is None or len(tools) <= most:
        return tools
    from_servers = [place for place, tool in enumerate(tools) if tool["function"]["name"].startswith("mcp_")]
    left_out = from_servers[most - len(tools) :]
    return [tool for place, tool in enumerate(tools) if place not in left_out]


def _shorter_limit(complaint: str, sent: Request) -> int | None:
    """Half the output limit, if the complaint is about it. An unlisted model's own maximum is found this way."""
    limit = sent.max_tokens or 0
    is_about_limit = _ABOUT_OUTPUT_LIMIT.search(complaint) or re.search(rf"\b{limit}\b", complaint)
    return max(limit // 2, ROOMY_REPLY) if limit > ROOMY_REPLY and is_about_limit else None


def _changed(request: Request, changes: set[Change]) -> Request:
    messages: list[Json] = []
    for message in request.messages:
        follows_tool = messages and messages[-1]["role"] == "tool"
        if "no user after tool" in changes and message["role"] == "user" and follows_tool:
            messages.append(_BETWEEN_TOOL_AND_USER)
        is_refused = changes and hash(encode(message)) in changes
        messages.append(as_text(without_reasoning(message)) if is_refused else message)
    return replace(request, messages=messages, force_tool=None if "no forced tool" in changes else request.force_tool)


def _with_images(sent: Request) -> set[Change]:
    """The latest message that has any. Earlier images have usually been accepted."""
    return {hash(encode(message)) for message in list(filter(has_images, sent.messages))[-1:]}


def _changes_for(complaint: str, sent: Request) -> set[Change]:
    if _ABOUT_ROLE_ORDER.search(complaint):
        return {"no user after tool"}
    with_reasoning = [message for message in sent.messages if without_reasoning(message) != message]
    about_forcing = sent.force_tool and _ABOUT_FORCING.search(complaint)
    if with_reasoning and _ABOUT_REASONING.search(complaint) and not about_forcing:
        return {hash(encode(message)) for message in with_reasoning}
    # Servers refuse a forced tool or an image in many words, so it is dropped whatever the complaint.
    return {"no forced tool"} if sent.force_tool else _with_images(sent)
