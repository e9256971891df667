"""The floor: a bare aiohttp loop that keeps no state."""

import asyncio
from functools import partial

import aiohttp
from workload import TOOLS, URL, converse, work_through


async def main() -> None:
    async with aiohttp.ClientSession(raise_for_status=True) as session:

        async def ask(messages: list[dict]) -> dict:
            body = {"model": "loopback", "messages": messages, "tools": TOOLS}
            async with session.post(f"{URL}/chat/completions", json=body) as response:
                return (await response.json())["choices"][0]["message"]

        await work_through(partial(converse, ask))


asyncio.run(main())
