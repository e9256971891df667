"""Turns a request with tools into a plain chat with a reply schema, and the reply back into a tool call."""

import asyncio
import json
import uuid
from dataclasses import replace

from experts.envelope import objects_in
from experts.models.constrained import chat, drafts, relevant_files, rules
from experts.models.constrained.history import NOT_CHOSEN, History
from experts.models.constrained.schemas import QUESTION, action_schema, shape_of
from experts.models.protocol import NO_REQUEST, Json, Layer, Reply, Request, Usage
from experts.models.transports.openai_format import text_of

DRAFTS_IN_A_STEP = 3


class Constrained(Layer):
    """Wraps any model. Its caller sends and receives native tool calls."""

    async def complete(self, request: Request) -> Reply:
        history = History(request)
        if not request.tools:
            return await self.model.complete(replace(request, messages=chat.without_tools(history)))
        if not history.reader:
            return await self._choose(history)
        is_starting = all(call.tool == history.reader for call in history.calls)
        relevant = await asyncio.to_thread(relevant_files.of_the_goal, history) if is_starting else []
        if (is_starting or history.calls[-1].is_refused_done) and (draft := drafts.due(history, relevant)):
            return await self._draft(draft)
        if path := relevant_files.next_to_read(relevant or relevant_files.of_a_failed_check(history), history):
            return Reply(_as_calls([rules.read(path, history)], request, NOT_CHOSEN), NO_REQUEST)
        return await self._choose(history)

    async def _draft(self, draft: drafts.Draft) -> Reply:
        """Write the files and report, so that the checks run. If the replies change no file, choose an action."""
        request, usage = draft.history.request, Usage()
        for _ in range(DRAFTS_IN_A_STEP):
            reply = await self._ask(request, draft.chat())
            usage += reply.usage
            if reply.stop != "end":
                break
            earlier, draft = draft, draft.after(text_of(reply.message))
            if draft.guesses() or not draft.faults or draft == earlier:
                break
        if draft.guesses():
            reply = await self._ask_the_user(draft)
        elif actions := draft.actions():
            return Reply(_as_calls(actions, request, NOT_CHOSEN), usage)
        else:
            reply = await self._choose(draft.history)
        return replace(reply, usage=usage + reply.usage)

    async def _ask_the_user(self, draft: drafts.Draft) -> Reply:
        """A small model seldom chooses to ask, so it only words the question."""
        request = draft.history.request
        reply = await self._ask(request, replace(draft, changes={}).chat(chat.prompt("question")), QUESTION)
        for found in objects_in(text_of(reply.message)):
            report = {"status": "NeedsClarification", "clarification_question": found.get("question")}
            return replace(reply, message=_as_calls([{"tool": "report", "arguments": report}], request))
        return reply

    async def _choose(self, history: History) -> Reply:
        shapes = {name: shape_of(tool.get("parameters") or {"type": "object"}) for name, tool in history.tools.items()}
        schema = {"anyOf": [action_schema(name, shape) for name, shape in rules.narrowed(shapes, history).items()]}
        reply = await self._ask(history.request, chat.with_tools(history, shapes), schema)
        actions = [found for found in objects_in(text_of(reply.message)) if isinstance(found.get("tool"), str)]
        if reply.stop != "end" or not actions:
            return reply
        return replace(reply, message=_as_calls([rules.without_loss(actions[0], history)], history.request))

    async def _ask(self, request: Request, messages: list[Json], schema: Json | None = None) -> Reply:
        """Nothing streams, since half-written JSON is of no use to a person."""
        plain = replace(request, messages=messages, tools=[], force_tool=None, reply_schema=schema, on_text=None)
        return await self.model.complete(plain)


def _as_calls(actions: list[Json], request: Request, id_start: str = "call_") -> Json:
    thought = str(actions[0].get("thought") or "")
    if thought and request.on_text:
        request.on_text(thought)
    calls = []
    for action in actions:
        function = {"name": action["tool"], "arguments": json.dumps(action.get("arguments", {}), ensure_ascii=False)}
        calls.append({"id": id_start + uuid.uuid4().hex[:12], "type": "function", "function": function})
    return {"role": "assistant", "content": thought, "tool_calls": calls}
