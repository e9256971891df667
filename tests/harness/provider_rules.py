"""Rules that real providers enforce, for the loopback servers. Each returns the provider's complaint, or None."""

import hashlib
import json
import re

BOUND_ELSEWHERE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


def signature(*earlier):
    """Binds a model's thinking to everything that came before it. Cache marks are no part of that."""

    def unmarked(value):
        if isinstance(value, dict):
            return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
        return [unmarked(inner) for inner in value] if isinstance(value, list | tuple) else value

    return hashlib.sha256(json.dumps(unmarked(earlier), sort_keys=True).encode()).hexdigest()[:8]


def unpaired_calls(messages):
    """Each call's result must come before anything else is said."""
    unanswered = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool result answers no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        else:
            unanswered = {call["id"] for call in message.get("tool_calls") or []}
    return "a tool call lacks its result" if unanswered else None


def changed_history(body):
    """Claude's rule in OpenAI's format: the tools and the messages before a signed reply never change."""
    for n, message in enumerate(body["messages"]):
        if "signature" in message and message["signature"] != signature(body.get("tools"), body["messages"][:n]):
            return f"messages.{n}: {BOUND_ELSEWHERE}"
    return None


def invalid_schema(schemas):
    """OpenAI's and Anthropic's rules for a tool's parameters."""

    def lacks_items(node):
        if isinstance(node, list):
            return any(map(lacks_items, node))
        if not isinstance(node, dict):
            return False
        return (node.get("type") == "array" and "items" not in node) or lacks_items(list(node.values()))

    for schema in schemas:
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            return "Invalid schema for function: it must be a plain object at the top level."
        if lacks_items(schema):
            return "Invalid schema for function: array schema missing items."
    return None


def chat_complaint(body):
    """What a server of OpenAI's chat format objects to. Some rules hold only for the models named here."""
    model, messages = body["model"], body["messages"]
    roles = " ".join(message["role"] for message in messages)
    if "deepseek" in model and "tool_choice" in body:
        return "Thinking mode does not support this tool_choice"
    if "lm-studio" in model and isinstance(body.get("tool_choice"), dict):
        return "Invalid tool_choice type: 'object'. Supported string values: none, auto, required"
    if "mistral" in model and "tool user" in roles:
        return "Unexpected role 'user' after role 'tool'"
    if re.match(r"gpt-(5\.6|6)", model) and body.get("tools") and body.get("reasoning_effort") != "none":
        return f"Function tools with reasoning_effort are not supported for {model} here. Please use /v1/responses."
    if any(message.keys() & {"answered_by", "block_order"} for message in messages):
        return "Unknown field in a message."
    schemas = [tool["function"]["parameters"] for tool in body.get("tools", [])]
    return unpaired_calls(messages) or invalid_schema(schemas) or changed_history(body)
