"""What every peer's script shares. Each is run as `python SCRIPT URL QUEUE JOBS`."""

import asyncio
import json
import sys
from pathlib import Path

URL, JOBS = sys.argv[1], int(sys.argv[3])
TASKS = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
SYSTEM = "You are a developer."
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "write_file", "parameters": PARAMETERS}}]


async def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(content)
    return "Written."


async def work_through(do) -> None:
    waiting = iter(TASKS)

    async def job() -> None:
        for task in waiting:
            await do(task)

    await asyncio.gather(*(job() for _ in range(JOBS)))


async def converse(ask, task: dict) -> None:
    """The least that a tool loop can be."""
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task["goal"]}]
    while calls := (reply := await ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            result = await write_file(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
