"""Serves the queue to an editor's agent over MCP. It runs no task and calls no model."""

import json
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from experts.errors import UserError
from experts.secrets import masked
from experts.text import quoted
from navigator.memory.bank import Bank
from navigator.store.lock import navigator_is_running
from navigator.store.task import Task
from navigator.tasks import actions
from navigator.tasks.board import Board
from navigator.tasks.summary import Summary

Json = dict[str, Any]
TaskId = Annotated[str, Field(description="A task's id, or any unique part of it")]

_INSTRUCTIONS = (
    "Queue work for rooroo and follow it. Tasks run when the user starts `rooroo batch` or `rooroo resume`. "
    "Put a task's question to the user, and pass on their answer: never guess it."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES = ToolAnnotations(destructive_hint=False, open_world_hint=False)


def build_server(load: Callable[[], Board], bank: Bank, details: Callable[[Board, Task], Json]) -> MCPServer:
    server = MCPServer("rooroo", instructions=_INSTRUCTIONS, version=version("rooroo"), log_level="WARNING")
    one_at_a_time = threading.Lock()  # the SDK runs calls in threads, and two calls could pick the same id

    def reply(act: Callable[[Board], Json]) -> CallToolResult:
        try:
            with one_at_a_time:
                result = masked(act(load()))
        except (UserError, OSError) as error:
            return CallToolResult(content=[TextContent(type="text", text=masked(str(error)))], is_error=True)
        text = json.dumps(result, ensure_ascii=False)
        return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=result)

    @server.tool(annotations=_WRITES)
    def add(
        goal: Annotated[str, Field(description="What must be done, in words that stand alone", max_length=500_000)],
        expert: Annotated[str | None, Field(description="A role. Default: the team's developer")] = None,
        task_id: Annotated[str | None, Field(description="Default: a generated one")] = None,
        after: Annotated[list[str] | None, Field(description="Ids of the tasks that must finish first")] = None,
        verify: Annotated[str | None, Field(description="A shell command that exits 0 only when it is done")] = None,
    ) -> CallToolResult:
        """Queue one task."""

        def act(board: Board) -> Json:
            if "\0" in f"{goal}{verify}":  # a command line cannot contain NUL, so only MCP needs this check
                raise UserError("The goal or the check holds a NUL character. Remove it.")
            entry = actions.new_entry(board.require_sound(), goal, expert, task_id, after or [], verify)
            return _listing(board, [actions.add(board, entry, by_user=False)])

        return reply(act)

    @server.tool(annotations=_READS)
    def status(
        limit: Annotated[int, Field(description="The most tasks to list; those that need the user first", ge=1)] = 50,
    ) -> CallToolResult:
        """List the tasks with their states and open questions."""

        def act(board: Board) -> Json:
            tasks = list(board.require_sound().tasks.values())
            pressing = sorted(tasks, key=_urgency)[:limit]
            return _listing(board, pressing) | {"left_out": len(tasks) - len(pressing)}

        return reply(act)

    @server.tool(annotations=_READS)
    def show(task_id: TaskId) -> CallToolResult:
        """Show one task's briefing, questions, report, checks and changes."""
        return reply(lambda board: details(board, board.find(task_id)))

    @server.tool(annotations=_WRITES)
    def answer(task_id: TaskId, text: Annotated[str, Field(description="The user's answer")]) -> CallToolResult:
        """Answer a waiting task's question."""

        def act(board: Board) -> Json:
            task = board.find(task_id)
            if task.question and task.question.command:  # an agent must not approve a check that it queued itself
                raise UserError(
                    f"Only the user can allow the check `{task.question.command}`. "
                    f"Ask them to run `rooroo answer {quoted(task.id)} yes`."
                )
            actions.answer(board, bank, task, text)
            board = load()
            return _listing(board, [board.tasks[task.id]])

        return reply(act)

    return server


def _listing(board: Board, tasks: list[Task]) -> Json:
    summary = Summary(blocked=board.blocked())
    return {"tasks": [summary.describe(task) for task in tasks], "running": navigator_is_running(board.layout)}


def _urgency(task: Task) -> tuple[bool, bool, float]:
    return task.status not in ("waiting", "failed", "running"), task.finished, -(task.ended_at or 0)
