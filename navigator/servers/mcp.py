"""Serves the queue to an editor's agent over MCP. It runs no task and calls no model."""

import asyncio
import json
import threading
from collections.abc import Callable, Coroutine
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from experts.errors import UserError
from experts.secrets import masked
from navigator.report.task_json import details_of
from navigator.store.lock import engine_is_running
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.commands import Add, Answer, Command, Result, made
from navigator.tasks.summary import Summary

Json = dict[str, Any]
TaskId = Annotated[str, Field(description="A task's id, or any unique part of it")]

_INSTRUCTIONS = (
    "Queue work for rooroo and follow it. Tasks run when the user starts `rooroo batch` or `rooroo resume`. "
    "Put a task's question to the user, and pass on their answer: never guess it."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = ToolAnnotations(destructive_hint=False, open_world_hint=False)
_ONE_AT_A_TIME = threading.Lock()  # the SDK runs calls in threads, and two calls could pick the same id


def build_server(load: Callable[[], Board], send: Callable[[Command], Coroutine[Any, Any, Result]]) -> MCPServer:
    """`send` must mark its commands as not the user's own."""

    def changed_by(command: Command) -> Json:
        result, board = asyncio.run(send(command)), load()
        return _listing(board, board.among(result.tasks))

    def add(
        goal: Annotated[str, Field(description="What must be done, in words that stand alone", max_length=500_000)],
        expert: Annotated[str | None, Field(description="A role. Default: the team's developer")] = None,
        task_id: Annotated[str | None, Field(description="Default: a generated one")] = None,
        after: Annotated[list[str] | None, Field(description="Ids of the tasks that must finish first")] = None,
        verify: Annotated[str | None, Field(description="A shell command that exits 0 only when it is done")] = None,
    ) -> Json:
        """Queue one task."""
        return changed_by(made(Add, goal=goal, expert=expert, id=task_id, after=after or [], verify=verify))

    def status(
        limit: Annotated[int, Field(description="The most tasks to list; those that need the user first", ge=1)] = 50,
    ) -> Json:
        """List the tasks with their states and open questions."""
        board = load().require_sound()
        pressing = sorted(board.tasks.values(), key=_urgency)[:limit]
        return _listing(board, pressing) | {"left_out": len(board.tasks) - len(pressing)}

    def show(task_id: TaskId) -> Json:
        """Show one task's briefing, questions, report, checks and changes."""
        board = load()
        return details_of(board, board.find(task_id))

    def answer(task_id: TaskId, text: Annotated[str, Field(description="The user's answer")]) -> Json:
        """Answer a waiting task's question."""
        return changed_by(made(Answer, id=task_id, text=text))

    server = MCPServer("rooroo", instructions=_INSTRUCTIONS, version=version("rooroo"), log_level="WARNING")
    for function, annotations in ((add, _WRITES), (status, _READS), (show, _READS), (answer, _WRITES)):
        server.add_tool(_as_tool(function), annotations=annotations, structured_output=False)
    return server


def _as_tool(function: Callable[..., Json]) -> Callable[..., CallToolResult]:
    """Masks secrets in the function's result, and turns its errors into the tool's."""

    @wraps(function)
    def tool(**arguments: Any) -> CallToolResult:
        try:
            with _ONE_AT_A_TIME:
                result = masked(function(**arguments))
        except (UserError, OSError) as error:
            return CallToolResult(content=[TextContent(type="text", text=masked(str(error)))], is_error=True)
        text = json.dumps(result, ensure_ascii=False)
        return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=result)

    return tool


def _listing(board: Board, tasks: list[Task]) -> Json:
    summary = Summary(blocked=board.blocked())
    return {"tasks": [summary.describe(task) for task in tasks], "running": engine_is_running(board.layout)}


def _urgency(task: Task) -> tuple[bool, bool, float]:
    return task.status not in ("waiting", "failed", "running"), task.finished, -task.end_time
