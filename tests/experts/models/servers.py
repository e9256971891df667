"""A loopback server that plays scripted answers in the protocols of OpenAI, Anthropic, Gemini and Ollama."""

import asyncio
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from experts.models.budget import Budget
from experts.models.options import ModelOptions
from experts.models.protocol import Request
from experts.models.registry import Models
from tests.harness import provider_rules as rules

SIGNATURE = "c2lnbmVkLXRob3VnaHQ="
TOOL = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    },
}


@dataclass
class Answer:
    """A good reply: 100 tokens in, 20 out."""

    words: tuple = ("Hello", " there")
    paths: tuple = ()  # one read_file call for each
    thinks: bool = False
    cut_off: bool = False
    ends_early: bool = False
    plain_json: bool = False
    reports_usage: bool = True
    cached: int = 0
    delay: float = 0
    order: str = ""  # Claude's blocks: T for thinking, W for the words, C for a call
    stop: str = ""  # the provider's own finish reason


@dataclass
class Raw:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    gap: float = 0  # seconds before each event of a stream


@dataclass
class Seen:
    path: str
    headers: object
    body: dict
    at: float


def sse(*events, gap=0):
    def framed(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    return Raw("".join(map(framed, events)), headers={"Content-Type": "text/event-stream"}, gap=gap)


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def refusal(status, message, headers=None, /, **more):
    return Raw({"error": {"message": message, **more}}, status, headers or {})


def openai(answer):
    finish = answer.stop or ("length" if answer.cut_off else "tool_calls" if answer.paths else "stop")
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": answer.cached}
    calls = [(f"call_{n}", json.dumps({"path": path})) for n, path in enumerate(answer.paths)]
    if answer.plain_json:
        made = [{"id": i, "type": "function", "function": {"name": "read_file", "arguments": a}} for i, a in calls]
        message = {"role": "assistant", "content": "".join(answer.words), "tool_calls": made}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Raw(chunk() | {"object": "chat.completion", "choices": [choice], "usage": usage})
    events = [chunk(role="assistant"), *(chunk(content=word) for word in answer.words)]
    for index, (call_id, arguments) in enumerate(calls):
        start = {"index": index, "id": call_id, "type": "function", "function": {"name": "read_file", "arguments": ""}}
        if answer.thinks:
            start["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
        rest = [{"index": index, "function": {"arguments": piece}} for piece in (arguments[:5], arguments[5:])]
        events += [chunk(tool_calls=[part]) for part in (start, *rest)]
    if answer.ends_early:
        return sse(*events)
    return sse(*events, chunk(finish), *[chunk() | {"choices": [], "usage": usage}] * answer.reports_usage, "[DONE]")


def responses(answer):
    """OpenAI's newer protocol, which litellm uses for its reasoning models."""
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    usage["input_tokens_details"] = {"cached_tokens": answer.cached}
    text = {"type": "output_text", "text": "".join(answer.words), "annotations": []}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    items = [thought] * answer.thinks + [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]
    for n, path in enumerate(answer.paths):
        call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": "read_file"}
        items.append(call | {"arguments": json.dumps({"path": path})})
    status = "incomplete" if answer.cut_off else "completed"
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": []}
    whole = head | {"status": status, "output": [item | {"status": "completed"} for item in items], "usage": usage}
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if answer.cut_off else None
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = item | {"content": []} if "content" in item else item | {"arguments": ""} if "name" in item else item
        events.append({"type": "response.output_item.added", "item": empty, **place})
        if "content" in item:
            events += [{"type": "response.output_text.delta", "delta": word, **place} for word in answer.words]
        if "name" in item:
            events.append({"type": "response.function_call_arguments.delta", "delta": item["arguments"], **place})
        events.append({"type": "response.output_item.done", "item": item, **place})
    return sse(*events) if answer.ends_early else sse(*events, {"type": f"response.{status}", "response": whole})


def anthropic(answer, body):
    stop = answer.stop or ("max_tokens" if answer.cut_off else "tool_use" if answer.paths else "end_turn")
    usage = {"input_tokens": 100 - answer.cached, "cache_read_input_tokens": answer.cached, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "content": [], "usage": usage}
    uses = [{"type": "tool_use", "id": f"toolu_{len(body['messages'])}_{n}"} for n, _ in enumerate(answer.paths)]
    uses = [use | {"name": "read_file", "input": {"path": path}} for use, path in zip(uses, answer.paths, strict=True)]
    text = {"type": "text", "text": "".join(answer.words)}
    if answer.plain_json:
        return Raw(message | {"content": [text, *uses], "stop_reason": stop, "usage": usage | {"output_tokens": 20}})
    events, written = [{"type": "message_start", "message": message}], []
    for index, kind in enumerate(answer.order or "T" * answer.thinks + "W" + "C" * len(uses)):
        if kind == "T":
            block = {"type": "thinking", "thinking": "Hmm.", "signature": sign(body, body["messages"], written)}
            empty = {"type": "thinking", "thinking": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        elif kind == "W":
            block, empty = text, {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in answer.words]
        else:
            block = uses.pop(0)
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        written.append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    if answer.ends_early:
        return sse(*events)
    last = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    return sse(*events, last, {"type": "message_stop"})


def sign(body, messages, blocks):
    return SIGNATURE + rules.signature(body.get("system"), body.get("tools"), messages, blocks)


def anthropic_complaint(body):
    """Claude 5.5 and later take no forced tool, and check each thinking block against all that precedes it."""
    if re.search(r"5-[5-9]", body["model"]) and body.get("tool_choice", {}).get("type") in ("tool", "any"):
        return 'tool_choice: type "tool" is not supported for this model.'
    for n, message in enumerate(body["messages"]):
        for at, block in enumerate(message["content"]):
            if block["type"] == "thinking" and block["signature"] != sign(
                body, body["messages"][:n], message["content"][:at]
            ):
                return f"messages.{n}.content.{at}: {rules.BOUND_ELSEWHERE}"
    return rules.invalid_schema([tool["input_schema"] for tool in body.get("tools", [])])


def speak(answer, seen):
    """The answer in the protocol that was asked for, unless the request breaks one of that provider's rules."""
    if "/messages" in seen.path:
        complaint = anthropic_complaint(seen.body)
        return refusal(400, complaint) if complaint else anthropic(answer, seen.body)
    if "/responses" in seen.path:
        return responses(answer)
    if "/models/" in seen.path:
        return gemini(answer)
    complaint = rules.chat_complaint(seen.body)
    return refusal(400, complaint) if complaint else openai(answer)


def gemini(answer):
    def event(parts, **more):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **more}]}

    calls = [{"functionCall": {"name": "read_file", "args": {"path": path}}} for path in answer.paths]
    if answer.thinks:
        calls[0]["thoughtSignature"] = SIGNATURE
    finish = answer.stop or ("MAX_TOKENS" if answer.cut_off else "STOP")
    counts = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    usage = {"usageMetadata": counts | {"cachedContentTokenCount": answer.cached}} if answer.reports_usage else {}
    if answer.plain_json:
        return Raw(event([{"text": "".join(answer.words)}, *calls], finishReason=finish) | usage)
    events = [event([{"text": word}]) for word in answer.words] + [event([call]) for call in calls]
    return sse(*events) if answer.ends_early else sse(*events, event([{"text": ""}], finishReason=finish) | usage)


class Server(ThreadingHTTPServer):
    """Plays its script in order; the last step repeats. A step is an Answer, a Raw, or a function from Seen to one."""

    block_on_close = False
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.steps = [], [Answer()]
        self.closing, self.lock = threading.Event(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, *steps):
        self.steps = list(steps)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        seen = Seen(self.path, self.headers, body, time.monotonic())
        with self.server.lock:
            self.server.seen.append(seen)
            step = self.server.steps.pop(0) if self.server.steps[1:] else self.server.steps[0]
        step = step(seen) if callable(step) else step
        if isinstance(step, Answer):
            self.server.closing.wait(step.delay)
            step = speak(step, seen)
        data = (step.body if isinstance(step.body, str) else json.dumps(step.body, indent=1)).encode()
        self.send_response(step.status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | step.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in re.split(rb"(?<=\n\n)", data) if step.gap else [data]:
            self.server.closing.wait(step.gap)
            self.wfile.write(piece)
        self.close_connection = "Content-Length" in step.headers

    do_GET = do_POST


def dead_address():
    """A socket of our own that is bound but not listening, so connections to it are refused."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


def request(text="Hi.", task="T", **more):
    return Request("rooroo-developer", task, more.pop("messages", [{"role": "user", "content": text}]), **more)


class Client:
    """Models as a run uses them: prepared, used, closed."""

    def __init__(self, **options):
        self.options, self.budget, self.notices = options, Budget(), []

    def run(self, work):
        async def whole():
            models = Models(ModelOptions(**self.options), self.budget, self.notices.append)
            try:
                self.phrase = await models.prepare()
                return await work(models)
            finally:
                await models.close()

        return asyncio.run(whole())

    def ask(self, *arguments, **more):
        async def complete(models):
            return await (await models.get("rooroo-developer")).complete(request(*arguments, **more))

        return self.run(complete)

    def prepare(self):
        self.run(lambda models: asyncio.sleep(0))
        return self.phrase
