"""The expert for a model that calls tools: ask the model, run its tools, record, repeat."""

import asyncio
import logging
from contextlib import suppress

from experts.agent import handoff
from experts.agent.expert import Expert
from experts.agent.local_rules import LocalRules
from experts.agent.prompt import pack, template, unpack_tools
from experts.envelope import OUTCOMES, Handoff, Outcome
from experts.errors import ContextOverflow, Mistake, RequestRejected
from experts.models.protocol import Reply, Request, ToolCall, calls_in
from experts.models.transports.errors import InvalidRequest
from experts.secrets import mask
from experts.steps import Ending, ModelReply, Note, Prompt, Refusal, ToolResult
from experts.text import clip
from experts.tools.tool import list_arguments, parse, schema_of

log = logging.getLogger(__name__)

MAX_EMPTY_REPLIES = 8  # in a row; the task is then set aside, since the provider is the likely cause
EMPTY_REPLY_PAUSE = 0.05  # seconds; doubles with each empty reply
_STOPPED_EARLY = {  # what happened, and advice for the model
    "length": ("The reply was too long, so none of it was run.", "Write less at once."),
    "refusal": ("The model refused the request.", "Find another approach, or report Failed."),
    "filter": ("The provider's content filter blocked the reply.", "Find another approach, or report Failed."),
    "bad_call": ("The provider could not parse the tool call, so it was not run.", "Send it again as valid JSON."),
}


class Loop(Expert):
    async def work(self) -> Outcome:
        self.model = await self.equipment.models.get(self.role.slug, self.assignment.model)
        self._local_rules = LocalRules(self.calls.guard, self.assignment.rules)
        await self._add_optional_tools()
        try:
            await self._show_the_goals_images()
            return await self._loop()
        finally:
            await self.calls.session.close()

    async def _show_the_goals_images(self) -> None:
        if self.conversation.steps[-1].kind == "briefing" and "read_file" in self.calls.tools:
            for image in await self.calls.images_named_in(self.assignment.goal):
                self._add(Note(text=f"The goal names the image {image.name}.", image=image))

    async def _loop(self) -> Outcome:
        while not (outcome := self.outcome):
            last = self.conversation.steps[-1]
            if self.conversation.open_calls:
                await self._run_next_call()
            elif isinstance(last, ModelReply):
                self._read_plain_reply(last)
            else:
                self._give_rules()
                self._read_inbox()
                await self._think()
        return outcome

    def _give_rules(self, preface: str = "") -> bool:
        """Whether any were due."""
        if rules := self._local_rules.due(self.conversation.steps, self.model.window):
            self._add(rules.model_copy(update={"text": preface + rules.text}))
        return rules is not None

    async def _think(self) -> None:
        if reached := self.limits.reached:
            return self._fail(*reached)
        prompt = self.conversation.prompt or self._new_prompt()
        try:
            if handoff.is_due(self.conversation, self.assignment.handoff_tokens, self.model.window):
                return await self._hand_off(prompt)
            reply = await self._ask(prompt)
        except (ContextOverflow, InvalidRequest) as error:
            is_first = self.conversation.opening_tokens is None  # then a fresh context would be no different
            if isinstance(error, InvalidRequest) and (is_first or not error.is_about_history):
                raise
            if is_first:
                return self._fail("The briefing alone does not fit this model's window.", str(error))
            log.debug("conversation refused", extra={"reason": str(error)})
            return self._end("handoff", handoff.from_transcript(self.conversation.steps), overflowed=True)
        self._add_reply(reply, prompt)
        if count := self.limits.empty_replies:
            if count % MAX_EMPTY_REPLIES == 0:
                raise RequestRejected(f"The model sent {count} empty replies in a row. Try later, or another --model.")
            await asyncio.sleep(EMPTY_REPLY_PAUSE * 2 ** (count % MAX_EMPTY_REPLIES))
        return None

    def _new_prompt(self) -> Prompt:
        schemas = [tool.schema for tool in self.calls.tools.values()]
        schemas += [schema_of(name, OUTCOMES[name]) for name in (*self.role.finishes, "handoff")]
        return pack(self.assignment.system, schemas)

    async def _ask(self, prompt: Prompt, forced: str | None = None) -> Reply:
        messages = [{"role": "system", "content": prompt.system}, *self.conversation.messages]
        if forced:
            messages.append({"role": "user", "content": template(forced)})
        tools, task_id = unpack_tools(prompt.tools), self.assignment.access.task_id
        request = Request(self.role.slug, task_id, messages, tools, force_tool=forced, on_text=self.on_text)
        return await self._next_reply(request)

    async def _next_reply(self, request: Request) -> Reply:
        return await self.model.complete(request)

    def _add_reply(self, reply: Reply, prompt: Prompt) -> None:
        message = reply.message
        if reply.stop != "end":  # its calls are dropped here, so that no restart can run them
            words = mask(str(message.get("content") or "")) if reply.stop == "length" else ""
            message = {"role": "assistant", "content": clip(words, 1000)}
        step = ModelReply(
            message=message,
            usage=reply.usage,
            cut_off=reply.stop == "length",
            stop=reply.stop,
            text=mask(reply.detail),
            prompt=None if self.conversation.prompt else prompt,
        )
        self._add(step)

    async def _hand_off(self, prompt: Prompt) -> None:
        written = handoff.from_transcript(self.conversation.steps)
        try:
            reply = await self._ask(prompt, forced="handoff")
        except RequestRejected as rejection:
            log.debug("handoff request refused", extra={"reason": str(rejection)})
            return self._end("handoff", written)
        for call in calls_in(reply.message):
            if call.name == "handoff" and reply.stop == "end":
                with suppress(Mistake):
                    written = parse(Handoff, call.parse() or {})
        return self._add(Ending(tool="handoff", arguments=written.model_dump(), usage=reply.usage))

    async def _run_next_call(self) -> None:
        # A call that ends the turn goes last, whatever its place in the reply.
        call = min(self.conversation.open_calls.values(), key=lambda call: call.name in self.role.finishes)
        if call.name in self.role.finishes:
            return self._finish_by(call)
        started = self.conversation.started.get(call.id)
        result = self.calls.abandon(call, started) if started else await self.calls.run(call)
        result.warning = self.limits.warning(result)
        return self._add(result)

    def _finish_by(self, call: ToolCall) -> None:
        if len(self.conversation.open_calls) > 1:
            return self._add(ToolResult(call_id=call.id, text="Ignored: only your last such call counts."))
        try:
            arguments = call.parse()
            if arguments is None:
                raise Mistake("The arguments are not a JSON object.")
            outcome = parse(OUTCOMES[call.name], arguments)
        except Mistake as mistake:
            text = f"The {call.name} call was not accepted. {mistake}"
            return self._add(Refusal(cause="form", text=text, advice=list_arguments(OUTCOMES[call.name])))
        if self.conversation.call_failed and getattr(outcome, "status", "Done") == "Done":
            text = f"The {call.name} call was not accepted: another call in the same reply failed."
            return self._add(Refusal(cause="form", text=text, advice="Read its result, then finish again."))
        if self._give_rules(f"Check your work against what follows, then call {call.name} again.\n"):
            return None
        return self._end(call.name, outcome)

    def _read_plain_reply(self, reply: ModelReply) -> None:
        stop = "length" if reply.cut_off else reply.stop
        if stop != "end":
            detail = f" The reason given: {reply.text}" if reply.text else ""
            what, advice = _STOPPED_EARLY[stop]
            return self._add(Refusal(cause="form", text=what + detail, advice=advice))
        advice = f"Use a tool, or call {' or '.join(self.role.finishes)} to finish."
        if reply.is_empty:
            return self._add(Note(text=f"The reply was empty. {advice}"))
        if offered := self._outcome_in(str(reply.message["content"])):
            return self._end(*offered)
        return self._add(Refusal(cause="form", text="The reply called no tool.", advice=advice))
