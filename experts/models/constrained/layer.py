"""Turns a request with tools into a plain chat with a reply schema, and the reply back into a tool call."""

import json
import uuid
from dataclasses import replace

from experts.envelope import objects_in
from experts.models.constrained import chat, rules
from experts.models.constrained.history import History
from experts.models.constrained.schemas import action_schema, shape_of
from experts.models.protocol import NO_REQUEST, Json, Layer, Reply, Request
from experts.models.transports.openai_format import text_of


class Constrained(Layer):
    """Wraps any model. Its caller sends and receives native tool calls."""

    async def complete(self, request: Request) -> Reply:
        history = History(request)
        if not request.tools:
            return await self.model.complete(replace(request, messages=chat.without_tools(history)))
        if read := rules.read_of_a_named_file(history):
            return Reply(_as_call(read, request), NO_REQUEST)
        shapes = {name: shape_of(tool.get("parameters") or {"type": "object"}) for name, tool in history.tools.items()}
        choices = rules.narrowed(shapes, history)
        reply = await self.model.complete(
            replace(
                request,
                messages=chat.with_tools(history, shapes),
                tools=[],
                force_tool=None,
                reply_schema={"anyOf": [action_schema(name, shape) for name, shape in choices.items()]},
                on_text=None,  # half-written JSON is of no use to a person
            )
        )
        actions = [found for found in objects_in(text_of(reply.message)) if isinstance(found.get("tool"), str)]
        if reply.stop != "end" or not actions:
            return reply
        action = rules.without_loss(actions[0], history)
        return replace(reply, message=_as_call(action, request))


def _as_call(action: Json, request: Request) -> Json:
    thought = str(action.get("thought") or "")
    if thought and request.on_text:
        request.on_text(thought)
    function = {"name": action["tool"], "arguments": json.dumps(action.get("arguments", {}), ensure_ascii=False)}
    call = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
    return {"role": "assistant", "content": thought, "tool_calls": [call]}
