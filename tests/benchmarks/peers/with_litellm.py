"""A bare litellm loop that keeps no state."""

import asyncio
from functools import partial

import litellm
from workload import TOOLS, URL, converse, work_through


async def ask(messages: list[dict]) -> dict:
    response = await litellm.acompletion(model="openai/loopback", api_base=URL, messages=messages, tools=TOOLS)
    return response.choices[0].message.model_dump(exclude_none=True)


asyncio.run(work_through(partial(converse, ask)))
