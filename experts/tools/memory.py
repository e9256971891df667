"""The tools that reach the memory bank."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from experts.envelope import Arguments
from experts.tools.tool import Result, Tool, define


class Remember(Arguments):
    """Keep something that later tasks need. Give a decision's reason."""

    kind: Literal["decision", "pattern", "context", "product"]
    text: str = Field(max_length=4000)


class SearchMemory(Arguments):
    """Search the memory bank."""

    query: str


def memory_tools(search: Callable[[str], str]) -> list[Tool]:
    async def remember(_: Remember) -> Result:
        # Nothing is written yet: the navigator takes these calls from the transcript of a task that is done.
        return Result("It goes into the memory bank when this task is done.")

    async def search_memory(call: SearchMemory) -> Result:
        return Result(search(call.query))

    return [
        define("remember", "remember", Remember, remember),
        define("search_memory", "read", SearchMemory, search_memory),
    ]
