"""Tool calls for models that have none: a plain chat, with one action a turn held to a JSON schema."""

import json
import posixpath
import re
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from experts.envelope import objects_in
from experts.models.protocol import Json, Layer, Reply, Request, ToolUse, calls_in
from experts.models.transports.openai_format import text_of

THOUGHT = {"type": "string", "maxLength": 300}
RELATIVE_PATH = {"type": "string", "pattern": r'^[^/~"\\\x00-\x20][^"\\\x00-\x1f]*$'}
MOST_LINES = 300  # a longer list of choices makes a grammar slow
LONG_READ = 2000  # characters; after a result this long, the model may need to read a file in parts


class Constrained(Layer):
    """Wraps any model. Its caller sends and receives native tool calls."""

    async def complete(self, request: Request) -> Reply:
        if not request.tools:
            return await self.model.complete(replace(request, messages=_merged(_plain(request))))
        tools = _offered(request)
        shapes = {name: _shape(tool.get("parameters") or {"type": "object"}) for name, tool in tools.items()}
        choices = _narrowed(shapes, request)
        reply = await self.model.complete(
            replace(
                request,
                messages=_chat(request, tools, shapes),
                tools=[],
                force_tool=None,
                reply_schema={"anyOf": [_action_schema(name, shape) for name, shape in choices.items()]},
                on_text=None,  # half-written JSON is of no use to a person
            )
        )
        actions = [found for found in objects_in(text_of(reply.message)) if isinstance(found.get("tool"), str)]
        if reply.stop != "end" or not actions:
            return reply
        action = _read_before_overwriting(actions[0], request)
        thought = str(action.get("thought") or "")
        if thought and request.on_text:
            request.on_text(thought)
        function = {"name": action["tool"], "arguments": json.dumps(action.get("arguments", {}), ensure_ascii=False)}
        call = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
        return replace(reply, message={"role": "assistant", "content": thought, "tool_calls": [call]})


@dataclass(frozen=True)
class _Step:
    """An earlier tool call and its result."""

    tool: str
    use: ToolUse | None
    arguments: Json
    path: str | None
    result: str
    failed: bool

    @property
    def is_failed_edit(self) -> bool:
        return self.use is ToolUse.EDIT_FILE and self.failed

    def repeats(self, earlier: "_Step") -> bool:
        same_call = (self.tool, self.arguments) == (earlier.tool, earlier.arguments)
        same_result = self.result.startswith(earlier.result)  # a repeated result may have a warning appended
        return same_call and (same_result or (self.failed and earlier.failed))


def _steps(request: Request) -> list[_Step]:
    steps, results = [], {}
    for message in reversed(request.messages):  # backwards, so that an id used twice finds the result that follows it
        results[message.get("tool_call_id")] = text_of(message)
        for call in reversed(calls_in(message)):
            use, failed = request.tool_uses.get(call.name), call.id in request.failed_calls
            arguments = call.parse() or {}
            steps.append(_Step(call.name, use, arguments, _path_in(arguments), results.get(call.id, ""), failed))
    return steps[::-1]


def _path_in(arguments: Any) -> str | None:
    path = arguments.get("path") if isinstance(arguments, dict) else None
    return posixpath.normpath(path) if isinstance(path, str) else None


def _offered(request: Request) -> Json:
    """The tools that the model may choose from, by name."""
    tools = {tool["function"]["name"]: tool["function"] for tool in request.tools}
    if request.force_tool:
        return {request.force_tool: tools[request.force_tool]}
    return {name: tool for name, tool in tools.items() if request.tool_uses.get(name) is not ToolUse.FORCED_ONLY}


def _tool_for(use: ToolUse, request: Request) -> str | None:
    return next((name for name in _offered(request) if request.tool_uses.get(name) is use), None)


def _narrowed(shapes: dict[str, Json], request: Request) -> dict[str, Json]:
    """Rule out what small models do wrong: absolute paths, reading by the line, blind edits and repeated calls."""
    steps = _steps(request)
    reader, editor = _tool_for(ToolUse.READ_FILE, request), _tool_for(ToolUse.EDIT_FILE, request)
    shapes = {name: _with(shape, path=RELATIVE_PATH) for name, shape in shapes.items()}
    if reader:
        shapes[reader] = _required_only(shapes[reader], keep_integers=_needs_line_ranges(steps))
    if reader and editor:
        seen = _seen_paths(steps)
        shapes[editor] = _with(_required_only(shapes[editor]), path={"type": "string", "enum": seen})
        if not seen or _edit_failed_again(steps):
            del shapes[editor]
        elif lines := _lines_after_a_failed_edit(steps):
            shapes[editor] = _with(shapes[editor], old={"type": "string", "enum": lines})
    if len(shapes) > 1 and any(steps[-1].repeats(earlier) for earlier in steps[:-1]):
        shapes.pop(steps[-1].tool, None)
    return shapes


def _read_before_overwriting(action: Json, request: Request) -> Json:
    """The action, or a read in its place if it would replace a file that the model has not read."""
    reader, path = _tool_for(ToolUse.READ_FILE, request), _path_in(action.get("arguments"))
    if not reader or not path or request.tool_uses.get(action["tool"]) is not ToolUse.WRITE_FILE:
        return action
    steps = _steps(request)
    tried = [step.path for step in steps if step.use is ToolUse.READ_FILE]  # an unreadable file must stay writable
    if path in tried or path in _seen_paths(steps) or not request.file_exists(path):
        return action
    return {"thought": _prompts()["read first"], "tool": reader, "arguments": {"path": path}}


def _seen_paths(steps: list[_Step]) -> list[str]:
    showing = (ToolUse.READ_FILE, ToolUse.WRITE_FILE)
    return sorted({step.path for step in steps if step.use in showing and step.path and not step.failed})


def _needs_line_ranges(steps: list[_Step]) -> bool:
    """Whether a read may have shown only a part of its file: it was long, or the model asked for the file again."""
    reads = [step for step in steps if step.use is ToolUse.READ_FILE and not step.failed]
    return any(len(step.result) >= LONG_READ for step in reads) or len({step.path for step in reads}) < len(reads)


def _attempts(steps: list[_Step]) -> list[_Step]:
    """The steps that could have changed a file."""
    return [step for step in steps if step.use not in (ToolUse.READ_FILE, ToolUse.FINISH)]


def _edit_failed_again(steps: list[_Step]) -> bool:
    """Whether the latest step is a failed edit, and the attempt before it was a failed edit of the same file."""
    failed_on = [step.path for step in _attempts(steps)[-2:] if step.is_failed_edit]
    return steps[-1].is_failed_edit and failed_on == [steps[-1].path] * 2


def _lines_after_a_failed_edit(steps: list[_Step]) -> list[str]:
    """The file's unique lines, if the last attempt was a failed edit and the model is still on that file."""
    attempts = _attempts(steps)
    if not attempts or not attempts[-1].is_failed_edit:
        return []
    path = attempts[-1].path
    steps = [step for step in steps if step.use is not ToolUse.FINISH]
    if steps[-1].path != path:
        return []
    successes = [step for step in steps if step.path == path and not step.failed]
    if not successes or successes[-1].use is not ToolUse.READ_FILE:  # the file has changed since it was read
        return []
    lines = Counter(line.strip() for line in successes[-1].result.splitlines())
    return [line for line, count in lines.items() if line and count == 1] if len(lines) <= MOST_LINES else []


def _required_only(shape: Json, keep_integers: bool = False) -> Json:
    kept = {
        name: field
        for name, field in shape["properties"].items()
        if name in shape["required"] or (keep_integers and field.get("type") == "integer")
    }
    return {**shape, "properties": kept}


def _with(shape: Json, **narrower: Json) -> Json:
    if "properties" not in shape:
        return shape
    return {**shape, "properties": {key: narrower.get(key, value) for key, value in shape["properties"].items()}}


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
    """The prompt. Its start is the same on every turn, so that the server's prompt cache can be used."""
    prompts = _prompts()
    lines = (f"- {name}({_fields(shapes[name])}): {tool.get('description', '')}" for name, tool in tools.items())
    menu = "\n".join(line.rstrip(": ") for line in lines)
    plain, example = _plain(request), _example(set(tools))
    system = [turn for turn in plain if turn["role"] == "system"]
    turns = [turn for turn in plain if turn["role"] != "system"]
    if example and turns:
        turns[0] = {**turns[0], "content": prompts["begin"].format(briefing=turns[0]["content"])}
    if request.force_tool:
        turns.append({"role": "user", "content": prompts["forced"].format(tool=request.force_tool)})
    rules = {"role": "system", "content": prompts["rules"].format(tools=menu)}
    return _merged([*system, rules, *example, *turns])


def _fields(shape: Json) -> str:
    fields = []
    for name, field in shape.get("properties", {}).items():
        text = name if name in shape.get("required", []) else f"{name}?"
        if field.get("enum"):
            text += ": " + "|".join(map(str, field["enum"]))
        elif inner := _fields(field.get("items", {})):
            text += ": [{" + inner + "}]"
        fields.append(text)
    return ", ".join(fields)


def _example(tools: set[str]) -> list[Json]:
    """The first worked example that uses only these tools."""
    for title, text in _prompts().items():
        if title.startswith("example:") and set(title.split()[1:]) <= tools:
            turns = re.findall(r"^([<>]) (.*?)\s*(?=^[<>] |\Z)", text, re.MULTILINE | re.DOTALL)
            return [{"role": "user" if mark == ">" else "assistant", "content": words} for mark, words in turns]
    return []


def _plain(request: Request) -> list[Json]:
    """The same conversation with each tool call as an action, followed by its result as a user message."""
    steps, turns = iter(_steps(request)), []
    for message in request.messages:
        if calls := calls_in(message):
            for _, step in zip(calls, steps, strict=False):
                action = {"thought": text_of(message), "tool": step.tool, "arguments": step.arguments}
                result = _prompts()["result"].format(tool=step.tool, result=step.result)
                turns.append({"role": "assistant", "content": json.dumps(action, ensure_ascii=False)})
                turns.append({"role": "user", "content": result})
        elif message["role"] != "tool":
            turns.append({"role": message["role"], "content": text_of(message)})
    return turns


def _merged(turns: list[Json]) -> list[Json]:
    """Join neighbouring messages of one role, since many chat templates require the roles to alternate."""
    runs = groupby(turns, key=lambda turn: turn["role"])
    return [{"role": role, "content": "\n\n".join(turn["content"] for turn in run)} for role, run in runs]


@cache
def _prompts() -> dict[str, str]:
    parts = re.split(r"^# (.+)$", Path(__file__).with_suffix(".md").read_text("utf-8"), flags=re.MULTILINE)
    return {title: text.strip() for title, text in zip(parts[1::2], parts[2::2], strict=True)}
