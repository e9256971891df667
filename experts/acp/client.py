"""rooroo's side of a turn: records what the agent says and does, and answers its permission requests."""

import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from acp import schema

from experts.acp import permissions
from experts.acp.meter import Meter
from experts.errors import Mistake
from experts.models.protocol import Json, Usage
from experts.permissions.path_guard import PathGuard
from experts.sandbox.shell import Shell
from experts.secrets import mask, masked
from experts.steps import Call, ModelReply, Step, ToolResult
from experts.text import clip
from experts.tools.tool import Tool


@dataclass
class Client:
    guard: PathGuard
    shell: Shell
    meter: Meter
    tools: list[Tool]
    call_tool: Callable[[str, Json], Awaitable[ToolResult]]
    add: Callable[[Step], None]
    on_text: Callable[[str], None] | None
    in_turn: bool = False  # outside a turn, updates only replay a loaded session
    _unanswered: int = 0

    def start_turn(self) -> None:
        self.in_turn, self.is_cancelled = True, False
        self.text = ""  # of the message that is not recorded yet
        self.refusals: list[str] = []
        self.has_called = False
        self._heard_at = time.monotonic()
        self.open_calls: dict[str, schema.ToolCallUpdate] = {}
        self._recorded: list[str] = []

    @property
    def silent_seconds(self) -> float:
        return 0 if self._unanswered else time.monotonic() - self._heard_at

    @contextmanager
    def answering(self) -> Iterator[None]:
        """An agent that waits for rooroo is not silent: the user may take any time to approve."""
        self._unanswered += 1
        try:
            yield
        finally:
            self._unanswered -= 1
            self._heard_at = time.monotonic()

    def add_reply(self, usage: Usage | None = None) -> None:
        text, self.text = self.text, ""
        self.add(ModelReply(message={"role": "assistant", "content": mask(text)}, usage=usage))

    def before_call(self) -> None:
        """The protocol does not show model calls, so each tool call counts as one step."""
        self.has_called = True
        self.add_reply()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if not self.in_turn:
            return
        self._heard_at = time.monotonic()
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.text += text
                if self.on_text:
                    self.on_text(text)
            case schema.UsageUpdate():
                self.meter.update(update)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow(self._merged(update))

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        cancelled = schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        if not self.in_turn or self.is_cancelled:
            return cancelled
        call, answer = self._merged(tool_call), "allow_once"
        if not _is_ours(call):
            self._record_call(call)
            try:
                with self.answering():
                    await permissions.require(call, self.guard, self.shell)
            except Mistake as mistake:
                answer = "reject_once"
                self.refusals.append(f"{call.title}: {mistake}")
                self._record_result(call, f"Permission refused. {mistake}", failed=True)
        if chosen := next((option.option_id for option in options if option.kind == answer), None):
            return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))
        return cancelled

    def _merged(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """Each message about a call holds only what has changed."""
        call = self.open_calls.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
        changes = {name: value for name, value in update if value is not None and name != "session_update"}
        self.open_calls[call.tool_call_id] = call = call.model_copy(update=changes)
        return call

    def _follow(self, call: schema.ToolCallUpdate) -> None:
        has_ended = call.status in ("completed", "failed")
        is_known = bool(call.title)  # otherwise this is the end of a call that was refused
        if is_known and not _is_ours(call) and (has_ended or call.status == "in_progress"):
            self._record_call(call)
            if has_ended:
                self._record_result(call, _output(call), failed=call.status == "failed")
        if has_ended:
            self.open_calls.pop(call.tool_call_id, None)
            self.meter.next_call()

    def _record_call(self, call: schema.ToolCallUpdate) -> None:
        if call.tool_call_id not in self._recorded:
            self._recorded.append(call.tool_call_id)
            self.before_call()
            # Never "edit", which promises the working folder that the edit is still to come and touches one file.
            step = Call(
                call_id=call.tool_call_id,
                tool=call.kind or "other",
                effect="read" if call.kind in permissions.READS else "execute",
                arguments=masked(call.raw_input) if isinstance(call.raw_input, dict) else {"title": call.title},
                text=mask(self._subject(call))[:300],
            )
            self.add(step)

    def _subject(self, call: schema.ToolCallUpdate) -> str:
        with suppress(Mistake):
            if call.kind in permissions.EDITS and (paths := permissions.paths_of(call)):
                return ", ".join(dict.fromkeys(map(self.guard.name, paths)))
        return permissions.command_of(call) or call.title or ""

    def _record_result(self, call: schema.ToolCallUpdate, text: str, failed: bool) -> None:
        self.open_calls.pop(call.tool_call_id, None)
        # `Limits` pairs a named result with the latest call, which among parallel calls may be another one.
        tool = (call.kind or "other") if self._recorded[-1:] == [call.tool_call_id] else None
        edited = call.kind not in permissions.READS and not failed
        self.add(ToolResult(call_id=call.tool_call_id, tool=tool, text=clip(mask(text)), failed=failed, edited=edited))


def _is_ours(call: schema.ToolCallUpdate) -> bool:
    """Calls to rooroo's own tools are checked and recorded when they arrive over MCP.

    The protocol does not say which server a call goes to, so this knows the three ways in which agents show it.
    """
    if call.kind == "execute" and isinstance(call.raw_input, dict):
        return call.raw_input.get("server") == "rooroo" and not permissions.command_of(call)
    names = (call.title or "", call.tool_call_id)
    return call.kind == "other" and any(re.fullmatch(r"mcp_+rooroo_[\w-]+", name) for name in names)


def _output(call: schema.ToolCallUpdate) -> str:
    blocks = [part.content for part in call.content or [] if part.type == "content"]
    return "\n".join(block.text for block in blocks if block.type == "text") or str(call.raw_output or "")
