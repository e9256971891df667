"""Writes the plain chat that the model sees, from the texts in prompts.md."""

import json
import re
from functools import cache
from itertools import groupby
from pathlib import Path

from experts.models.constrained.history import History, PastCall
from experts.models.protocol import Json, calls_in
from experts.models.transports.openai_format import text_of
from experts.text import clip

LONGEST_REMINDER = 400  # characters of the goal


def without_tools(history: History) -> list[Json]:
    return _merged(_plain(history))


def with_tools(history: History, shapes: dict[str, Json]) -> list[Json]:
    """Its start is the same on every turn, so that the server's prompt cache can be used."""
    lines = [
        f"- {name}({_fields(shapes[name])}): {tool.get('description', '')}" for name, tool in history.tools.items()
    ]
    menu = "\n".join(line.rstrip(": ") for line in lines)
    plain, example = _plain(history), _example(set(history.tools))
    system = [turn for turn in plain if turn["role"] == "system"]
    turns = [turn for turn in plain if turn["role"] != "system"]
    if example and turns:
        turns[0] = {**turns[0], "content": prompt("begin", briefing=turns[0]["content"])}
    if forced := history.request.force_tool:
        turns.append({"role": "user", "content": prompt("forced", tool=forced)})
    rules = {"role": "system", "content": prompt("rules", tools=menu)}
    return _merged([*system, rules, *example, *turns])


def prompt(title: str, **values: str) -> str:
    return _prompts()[title].format(**values)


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


def _plain(history: History) -> list[Json]:
    """The same conversation with each tool call as an action, followed by its result as a user message."""
    past, turns = iter(history.calls), []
    for message in history.request.messages:
        if calls := calls_in(message):
            for _, call in zip(calls, past, strict=False):
                action = {"thought": text_of(message), "tool": call.tool, "arguments": call.arguments}
                turns.append({"role": "assistant", "content": json.dumps(action, ensure_ascii=False)})
                turns.append({"role": "user", "content": _result(call, history)})
        elif message["role"] != "tool":
            turns.append({"role": message["role"], "content": text_of(message)})
    return turns


def _result(call: PastCall, history: History) -> str:
    """Where a change should come next, the goal is said again, since a small model loses sight of it."""
    result, goal = prompt("result", tool=call.tool, result=call.result), history.request.goal
    facts = history.request.file_facts(call.path) if call.is_read and call.path else None
    if not goal or not history.writer:
        return result
    if call.is_refused_done or (facts and history.follows_a_refusal(call)):  # that file may well be the test
        advice = "refused"
    elif facts is None:
        return result
    elif not facts.is_writable:
        advice = "read-only file"
    else:
        advice = "short file" if history.is_written_whole(call.path or "") else "long file"
    return prompt("reminder", result=result.rstrip("\n"), goal=clip(goal, LONGEST_REMINDER), advice=prompt(advice))


def _merged(turns: list[Json]) -> list[Json]:
    """Join neighbouring messages of one role, since many chat templates require the roles to alternate."""
    runs = groupby(turns, key=lambda turn: turn["role"])
    return [{"role": role, "content": "\n\n".join(turn["content"] for turn in run)} for role, run in runs]


@cache
def _prompts() -> dict[str, str]:
    parts = re.split(r"^# (.+)$", Path(__file__).with_name("prompts.md").read_text("utf-8"), flags=re.MULTILINE)
    return {title: text.strip() for title, text in zip(parts[1::2], parts[2::2], strict=True)}
