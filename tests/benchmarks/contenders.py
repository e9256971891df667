"""Who is measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contender:
    name: str
    peer: str | None = None  # None for rooroo
    transport: str = "direct"
    isolation: str = "inplace"
    in_git: bool = False


DIRECT = Contender("rooroo, direct")
HOSTED = Contender("rooroo, litellm", transport="litellm")
IN_GIT = Contender("rooroo, direct, in git", in_git=True)
WORKTREE = Contender("rooroo, worktree", isolation="worktree", in_git=True)
LANGGRAPH = Contender("LangGraph", "langgraph")
PYDANTIC_AI = Contender("pydantic-ai", "pydantic-ai")
AIOHTTP = Contender("bare aiohttp", "aiohttp")
LITELLM = Contender("bare litellm", "litellm")
GIT = Contender("bare git", "git", isolation="worktree", in_git=True)
