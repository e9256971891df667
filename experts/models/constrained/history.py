"""What a request says about the tools on offer and the calls made so far."""

import posixpath
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from experts.models.protocol import Json, Request, ToolUse, calls_in
from experts.models.transports.openai_format import text_of

NOT_CHOSEN = "auto_"  # starts the id of a call that a rule or a draft has made
_COMMENT = re.compile(r"\"\"\"|'''|(?:^|\s)(?:#|//|/\*|<!--|-- )")


@dataclass(frozen=True)
class PastCall:
    tool: str
    use: ToolUse | None
    arguments: Json
    result: str
    failed: bool
    is_chosen: bool  # by the model, from the list of tools

    @property
    def path(self) -> str | None:
        return path_in(self.arguments)

    @property
    def is_read(self) -> bool:
        return self.use is ToolUse.READ_FILE and not self.failed

    @property
    def is_failed_edit(self) -> bool:
        return self.use is ToolUse.EDIT_FILE and self.failed

    @property
    def is_refused_done(self) -> bool:
        """An accepted report would have ended the conversation."""
        return self.use is ToolUse.FINISH and self.arguments.get("status") == "Done"

    def repeats(self, earlier: "PastCall") -> bool:
        same_call = (self.tool, self.arguments) == (earlier.tool, earlier.arguments)
        same_result = self.result.startswith(earlier.result)  # a repeated result may have a warning appended
        return same_call and (same_result or (self.failed and earlier.failed))


class History:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.calls = _past_calls(request)
        self.tools = _offered(request)
        by_use = {request.tool_uses.get(name): name for name in self.tools}
        self.reader = by_use.get(ToolUse.READ_FILE)
        self.editor = by_use.get(ToolUse.EDIT_FILE)
        self.writer = by_use.get(ToolUse.WRITE_FILE)

    def seen_paths(self) -> list[str]:
        """The files that this conversation has read or written."""
        showing = (ToolUse.READ_FILE, ToolUse.WRITE_FILE)
        return sorted({call.path for call in self.calls if call.use in showing and call.path and not call.failed})

    def short_text(self, path: str | None) -> str | None:
        """The file's text, if it is short and the model saw it exactly."""
        facts = self.request.file_facts(path) if path and self.writer else None
        return facts.short_text if facts and facts.is_writable else None

    def is_written_whole(self, path: str) -> bool:
        """A small model rewrites a short file better than it edits it, but leaves out comments when it does."""
        text = self.short_text(path)
        return text is not None and (path.endswith(".md") or not _COMMENT.search(text))

    def follows_a_refusal(self, call: PastCall) -> bool:
        return any(later is call and earlier.is_refused_done for earlier, later in pairwise(self.calls))

    def has_opened(self, path: str) -> bool:
        """A failed read counts too, since an unreadable file must stay writable."""
        reads = [call.path for call in self.calls if call.use is ToolUse.READ_FILE]
        return path in reads or path in self.seen_paths()


def path_in(arguments: Any) -> str | None:
    path = arguments.get("path") if isinstance(arguments, dict) else None
    return posixpath.normpath(path) if isinstance(path, str) else None


def _past_calls(request: Request) -> list[PastCall]:
    calls, results = [], {}
    for message in reversed(request.messages):  # backwards, so that an id used twice finds the result that follows it
        results[message.get("tool_call_id")] = text_of(message)
        for call in reversed(calls_in(message)):
            use, failed = request.tool_uses.get(call.name), call.id in request.failed_calls
            is_chosen = not call.id.startswith(NOT_CHOSEN)
            calls.append(PastCall(call.name, use, call.parse() or {}, results.get(call.id, ""), failed, is_chosen))
    return calls[::-1]


def _offered(request: Request) -> Json:
    """The tools that the model may choose from, by name."""
    tools = {tool["function"]["name"]: tool["function"] for tool in request.tools}
    if request.force_tool:
        return {request.force_tool: tools[request.force_tool]}
    return {name: tool for name, tool in tools.items() if request.tool_uses.get(name) is not ToolUse.FORCED_ONLY}
