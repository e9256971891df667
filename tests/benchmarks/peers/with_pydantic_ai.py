"""A pydantic-ai agent, which keeps no state."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from workload import SYSTEM, URL, work_through, write_file

model = OpenAIChatModel("loopback", provider=OpenAIProvider(base_url=URL))
agent = Agent(model, instructions=SYSTEM, tools=[write_file])
asyncio.run(work_through(lambda task: agent.run(task["goal"])))
