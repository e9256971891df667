"""The tools that reach the memory bank."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from experts.envelope import Arguments
from experts.models.protocol import Json
from experts.steps import Effect
from experts.tools.tool import Result, Tool, parse, schema_of


class Remember(Arguments):
    """Keep something that later tasks need. Give a decision's reason."""

    kind: Literal["decision", "pattern", "context", "product"]
    text: str = Field(max_length=4000)


class SearchMemory(Arguments):
    """Search the memory bank."""

    query: str


def memory_tools(search: Callable[[str], str]) -> list[Tool]:
    async def remember(arguments: Json) -> Result:
        # Nothing is written yet: the navigator takes these calls from the transcript of a task that is done.
        parse(Remember, arguments)
        return Result("It goes into the memory bank when this task is done.")

    async def search_memory(arguments: Json) -> Result:
        return Result(search(parse(SearchMemory, arguments).query))

    described = [schema_of("remember", Remember)["function"], schema_of("search_memory", SearchMemory)["function"]]
    effects: tuple[Effect, ...] = ("remember", "read")
    return [
        Tool(function["name"], function["description"], function["parameters"], run, effect)
        for function, run, effect in zip(described, (remember, search_memory), effects, strict=True)
    ]
