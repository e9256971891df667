"""The loopback model, run as a process of its own: it asks for one file to be written, and then finishes."""

import json
import re
import socket
import time

from aiohttp import web

GOAL = re.compile(r"Write the file (src/new/[\w-]+\.txt)")
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
heard: dict = {}


async def complete(request: web.Request) -> web.Response:
    heard.setdefault("first_at", time.monotonic())
    body = await request.json()
    heard.setdefault("first", body)
    heard["requests"] = heard.get("requests", 0) + 1
    message = reply_to(body)
    head = {"id": f"reply-{heard.get('requests')}", "created": 1, "model": body["model"]}
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    if not body.get("stream"):
        choices = [{**choice, "message": message}]
        return web.json_response({**head, "object": "chat.completion", "choices": choices, "usage": USAGE})
    chunks = [
        {"choices": [{"index": 0, "delta": message}]},
        {"choices": [{**choice, "delta": {}}]},
        {"choices": [], "usage": USAGE},
    ]
    events = [*(json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks), "[DONE]"]
    return web.Response(text="".join(f"data: {event}\n\n" for event in events), content_type="text/event-stream")


def reply_to(body: dict) -> dict:
    tools = {tool["function"]["name"] for tool in body.get("tools", [])}
    goal = GOAL.search(" ".join(str(message["content"]) for message in body["messages"] if message["role"] == "user"))
    if goal and "write_file" in tools and body["messages"][-1]["role"] != "tool":
        return call("write_file", path=goal[1], content=goal[1])
    if goal and "report" in tools:  # naming the artifact makes rooroo check it
        return call("report", status="Done", message="Written.", output_artifact_paths=[goal[1]])
    return {"role": "assistant", "content": "Written."}


def call(tool: str, **arguments: object) -> dict:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"index": 0, "id": f"call_{tool}", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


async def take_heard(_: web.Request) -> web.Response:
    response = web.json_response(heard)
    heard.clear()
    return response


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.post("/heard", take_heard)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
