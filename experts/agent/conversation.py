"""Turns a transcript into the model's messages, and tracks the calls that have no result yet."""

from experts.models import images
from experts.models.protocol import NO_REQUEST, Json, ToolCall, calls_in
from experts.steps import (
    Answer,
    Briefing,
    Call,
    FreshContext,
    ModelReply,
    MoreRules,
    Note,
    ProcessStarted,
    Prompt,
    Refusal,
    Step,
    ToolResult,
)


class Conversation:
    """All state is derived from the steps, so a restarted expert continues where it stopped."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps: list[Step] = []
        self.prompt: Prompt | None = None  # fixed by the context's first reply
        self.messages: list[Json] = []
        self.open_calls: dict[str, ToolCall] = {}  # asked for, with no result yet
        self.started: dict[str, Call | ProcessStarted] = {}  # the latest call or process step of each open call
        self.call_failed = False  # a call in the latest reply has failed, or was sent back
        self.tokens = 0  # the size of the next request: the provider's last figure plus an estimate of the rest
        self.opening_tokens: int | None = None  # the size of this context's first request
        self._images: list[images.Image] = []  # nothing may come between the results of one reply's calls
        for step in steps:
            self.add(step)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        match step:
            case Briefing() | FreshContext():
                self._start_context(step)
            case ModelReply():
                self._add_reply(step)
            case Call() | ProcessStarted():
                self.started[step.call_id] = step
            case ToolResult():
                self.call_failed |= step.failed
                self._add_text(f"{step.text}\n{step.warning}" if step.warning else step.text, step.call_id)
            case Refusal() | Answer() | Note() | MoreRules():
                # This is the result of the call that ended the turn, or of one that a crash left open.
                self.call_failed = True  # so a report later in that reply, written without this news, does not count
                advice = step.advice if isinstance(step, Refusal) else ""
                self._add_text(f"{step.text}\n{advice}" if advice else step.text, next(iter(self.open_calls), None))
        if isinstance(step, ToolResult | Note) and step.image:
            self._images.append(step.image)
        if self._images and not self.open_calls:
            self.messages.append(images.message_with(self._images))
            self.tokens += images.USUAL_TOKENS * len(self._images)
            self._images = []

    def _start_context(self, step: Step) -> None:
        parts = [earlier.text for earlier in self.steps[:-1] if earlier.kind in ("briefing", "answer")]
        self.messages, self.open_calls, self.tokens, self.opening_tokens = [], {}, 0, None
        self.prompt, self._images = None, []
        self._add_text("\n\n".join([*parts, step.text]), None)

    def _add_reply(self, step: ModelReply) -> None:
        message = step.message
        self.prompt = self.prompt or step.prompt
        self.open_calls = {call.id: call for call in calls_in(message)}
        self.started, self.call_failed = {}, False
        has_content = self.open_calls or str(message.get("content") or "").strip()
        self.messages.append(message if has_content else message | {"content": "(no reply)"})  # or providers refuse it
        if self.opening_tokens is None and step.usage != NO_REQUEST:
            self.opening_tokens = step.usage.input_tokens if step.usage and step.usage.input_tokens else self.tokens
        self.tokens = step.usage.tokens if step.usage and step.usage.tokens else self.tokens + len(str(message)) // 4

    def _add_text(self, text: str, call_id: str | None) -> None:
        if call_id is not None and call_id in self.open_calls:
            del self.open_calls[call_id]
            self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text or "(no output)"})
        else:
            self.messages.append({"role": "user", "content": text})
        self.tokens += len(text.encode(errors="replace")) // 4
