"""Tool calls for models that have none: a plain chat, with one action a turn held to a JSON schema."""

import json
import re
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from experts.envelope import objects_in
from experts.models.protocol import Json, Model, Reply, Request, calls_in

THOUGHT = {"type": "string", "maxLength": 300}
RELATIVE_PATH = {"type": "string", "pattern": r'^[^/~"\\\x00-\x20][^"\\\x00-\x1f]*$'}
MOST_LINES = 300  # a longer list of choices makes a grammar slow


class Constrained:
    """Wraps any model. Its caller sends and receives native tool calls."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def window(self) -> int | None:
        return self._model.window

    async def complete(self, request: Request) -> Reply:
        if not request.tools:
            return await self._model.complete(replace(request, messages=_merged(_plain(request.messages))))
        tools = {tool["function"]["name"]: tool["function"] for tool in request.tools}
        if request.force_tool:
            tools = {request.force_tool: tools[request.force_tool]}
        shapes = {name: _shape(tool.get("parameters") or {"type": "object"}) for name, tool in tools.items()}
        choices = _narrowed(shapes, _steps(request.messages))
        reply = await self._model.complete(
            replace(
                request,
                messages=_chat(request, tools, shapes),
                tools=[],
                force_tool=None,
                reply_schema={"anyOf": [_action_schema(name, shape) for name, shape in choices.items()]},
                on_text=None,  # half-written JSON is nothing to show a person
            )
        )
        actions = (found for found in objects_in(_text(reply.message)) if isinstance(found.get("tool"), str))
        if reply.truncated or not (action := next(actions, None)):
            return reply
        thought = str(action.get("thought") or "")
        if thought and request.on_text:
            request.on_text(thought)
        function = {"name": action["tool"], "arguments": json.dumps(action.get("arguments", {}), ensure_ascii=False)}
        call = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
        return replace(reply, message={"role": "assistant", "content": thought, "tool_calls": [call]})


@dataclass(frozen=True)
class _Step:
    tool: str
    arguments: Any
    result: str

    @property
    def path(self) -> str | None:
        path = self.arguments.get("path") if isinstance(self.arguments, dict) else None
        return path if isinstance(path, str) else None

    @property
    def missed(self) -> bool:
        """Whether this is an edit whose `old` was of no use."""
        return self.tool == "edit_file" and "`old`" in self.result

    def repeats(self, earlier: "_Step") -> bool:
        # A failure that keeps coming back gets a warning added to its text.
        same_call = (self.tool, self.arguments) == (earlier.tool, earlier.arguments)
        return same_call and self.result.startswith(earlier.result)


def _steps(messages: list[Json]) -> list[_Step]:
    steps, results = [], {}
    for message in reversed(messages):  # so that an id used twice finds the result that follows it
        results[message.get("tool_call_id")] = _text(message)
        for call in reversed(calls_in(message)):
            steps.append(_Step(call.name, _parsed(call.arguments), results.get(call.id, "")))
    return steps[::-1]


def _narrowed(shapes: dict[str, Json], steps: list[_Step]) -> dict[str, Json]:
    """Rule out what small models do wrong: absolute paths, reading by the line, blind edits and repeated calls."""
    shapes = {name: _with(shape, path=RELATIVE_PATH) for name, shape in shapes.items()}
    if "read_file" in shapes and not any("start_line=" in step.result for step in steps):
        shapes["read_file"] = _without(shapes["read_file"], "start_line", "end_line")
    if "edit_file" in shapes and "read_file" in shapes:
        seen = sorted({step.path for step in steps if step.tool in ("read_file", "write_file") and step.path})
        shapes["edit_file"] = _with(shapes["edit_file"], path={"type": "string", "enum": seen})
        if not seen:
            del shapes["edit_file"]
        elif lines := _lines_after_a_miss(steps):
            shapes["edit_file"] = _with(shapes["edit_file"], old={"type": "string", "enum": lines})
    if len(shapes) > 1 and any(steps[-1].repeats(earlier) for earlier in steps[:-1]):
        shapes.pop(steps[-1].tool, None)
    return shapes


def _lines_after_a_miss(steps: list[_Step]) -> list[str]:
    """If the last edit's `old` was refused, and at most that file was read since: the lines that it could name."""
    steps = [step for step in steps if step.tool != "report"]  # one that was sent back has mended nothing
    last = next((step for step in reversed(steps) if step.tool != "read_file"), steps[-1])
    if not last.missed or steps[-1].path != last.path:
        return []
    before = [step for step in steps if step.path == last.path and not step.missed]
    if not before or before[-1].tool != "read_file":  # the file may have changed since it was read
        return []
    lines = Counter(line.strip() for line in before[-1].result.splitlines())
    return [line for line, count in lines.items() if line and count == 1] if len(lines) <= MOST_LINES else []


def _with(shape: Json, **narrower: Json) -> Json:
    if "properties" not in shape:
        return shape
    return {**shape, "properties": {key: narrower.get(key, value) for key, value in shape["properties"].items()}}


def _without(shape: Json, *names: str) -> Json:
    return {
        **shape,
        "properties": {key: value for key, value in shape.get("properties", {}).items() if key not in names},
    }


def _shape(schema: Any, root: Json | None = None, depth: int = 0) -> Json:
    """The part of a schema that every server's grammar understands, with references filled in."""
    if not isinstance(schema, dict) or depth > 8:  # a recursive schema must end somewhere
        return {}
    root = root or schema
    if "$ref" in schema:
        definitions = root.get("$defs") or root.get("definitions") or {}
        return _shape(definitions.get(schema["$ref"].rpartition("/")[2]), root, depth + 1)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        # An optional argument is left out, never null.
        shapes = [_shape(option, root, depth + 1) for option in options if option != {"type": "null"}]
        return {"anyOf": shapes} if len(shapes) > 1 else next(iter(shapes), {})
    shape = {key: schema[key] for key in ("type", "enum", "const", "required", "minItems") if key in schema}
    if "items" in schema:
        shape["items"] = _shape(schema["items"], root, depth + 1)
    if "properties" in schema:
        shape["properties"] = {key: _shape(value, root, depth + 1) for key, value in schema["properties"].items()}
        shape["additionalProperties"] = False
    return shape


def _action_schema(tool: str, arguments: Json) -> Json:
    properties = {"thought": THOUGHT, "tool": {"const": tool}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _chat(request: Request, tools: Json, shapes: dict[str, Json]) -> list[Json]:
    """Nothing here depends on the steps so far, so each turn only extends a prompt that the model has cached."""
    prompts = _prompts()
    menu = "\n".join(_signature(tool, shapes[name]) for name, tool in tools.items())
    system = [message for message in request.messages if message["role"] == "system"]
    turns = _plain([message for message in request.messages if message["role"] != "system"])
    if (example := _example(set(tools))) and turns:
        turns[0] = {**turns[0], "content": prompts["begin"].format(briefing=turns[0]["content"])}
    if request.force_tool:
        turns.append({"role": "user", "content": prompts["forced"].format(tool=request.force_tool)})
    rules = {"role": "system", "content": prompts["rules"].format(tools=menu)}
    return _merged([*_plain(system), rules, *example, *turns])


def _signature(tool: Json, shape: Json) -> str:
    return f"- {tool['name']}({_fields(shape)}): {tool.get('description', '')}".rstrip(": ")


def _fields(shape: Json) -> str:
    fields = []
    for name, field in shape.get("properties", {}).items():
        inner = _fields(field.get("items", {}))
        detail = "|".join(map(str, field.get("enum", []))) or (inner and f"[{{{inner}}}]")
        fields.append(name + ("" if name in shape.get("required", []) else "?") + (detail and f": {detail}"))
    return ", ".join(fields)


def _example(tools: set[str]) -> list[Json]:
    """The first worked example that uses only these tools."""
    for title, text in _prompts().items():
        if title.startswith("example:") and set(title.split()[1:]) <= tools:
            turns = re.findall(r"^([<>]) (.*?)\s*(?=^[<>] |\Z)", text, re.MULTILINE | re.DOTALL)
            return [{"role": "user" if mark == ">" else "assistant", "content": words} for mark, words in turns]
    return []


def _plain(messages: list[Json]) -> list[Json]:
    """The same conversation with each tool call as an action, followed by its result in the user's voice."""
    steps, turns = iter(_steps(messages)), []
    for message in messages:
        if calls := calls_in(message):
            for _, step in zip(calls, steps, strict=False):
                action = {"thought": _text(message), "tool": step.tool, "arguments": step.arguments}
                result = _prompts()["result"].format(tool=step.tool, result=step.result)
                turns.append({"role": "assistant", "content": json.dumps(action, ensure_ascii=False)})
                turns.append({"role": "user", "content": result})
        elif message["role"] != "tool":
            turns.append({"role": message["role"], "content": _text(message)})
    return turns


def _merged(turns: list[Json]) -> list[Json]:
    """Many chat templates insist that the speakers take turns."""
    runs = groupby(turns, key=lambda turn: turn["role"])
    return [{"role": role, "content": "\n\n".join(turn["content"] for turn in run)} for role, run in runs]


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


@cache
def _prompts() -> dict[str, str]:
    parts = re.split(r"^# (.+)$", (files("experts.models") / "constrained.md").read_text("utf-8"), flags=re.MULTILINE)
    return {title: text.strip() for title, text in zip(parts[1::2], parts[2::2], strict=True)}
