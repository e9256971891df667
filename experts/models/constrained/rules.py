"""Rules out the usual slips of small models, by narrowing their choices or by reading a file for them."""

from collections import Counter

from experts.models.constrained.chat import prompt
from experts.models.constrained.history import History, PastCall, path_in
from experts.models.constrained.rewrites import with_definitions
from experts.models.constrained.schemas import required_only, with_fields
from experts.models.protocol import Json, ToolUse

RELATIVE_PATH = {"type": "string", "pattern": r'^[^/~"\\\x00-\x20][^"\\\x00-\x1f]*$'}
MOST_LINES = 300  # a longer list of choices makes a grammar slow
LONG_READ = 2000  # characters; after a result this long, the model may need to read a file in parts


def without_loss(action: Json, history: History) -> Json:
    """The action, unless it would overwrite text by mistake."""
    path = path_in(action.get("arguments"))
    if not history.reader or not path or action["tool"] != history.writer:
        return action
    if not history.has_opened(path) and history.request.file_facts(path):
        return read(path, history)
    held, content = history.short_text(path), action["arguments"].get("content")
    if not held or not isinstance(content, str):
        return action
    if all(call.is_read for call in history.calls if call.path == path):
        content = with_definitions(held, content, history.request.goal)
    if held.endswith("\n") and content and not content.endswith("\n"):
        content += "\n"
    return {**action, "arguments": {"path": path, "content": content}}


def read(path: str, history: History) -> Json:
    return {"thought": prompt("read first"), "tool": history.reader, "arguments": {"path": path}}


def narrowed(shapes: dict[str, Json], history: History) -> dict[str, Json]:
    """The tools for the next action, with the shapes of their arguments."""
    calls, reader, editor = history.calls, history.reader, history.editor
    shapes = {name: with_fields(shape, path=RELATIVE_PATH) for name, shape in shapes.items()}
    if reader:
        shapes[reader] = required_only(shapes[reader], keep_integers=_needs_line_ranges(calls))
    if reader and editor:
        paths = [path for path in history.seen_paths() if not history.is_written_whole(path)]
        shapes[editor] = with_fields(required_only(shapes[editor]), path={"type": "string", "enum": paths})
        if not paths or _edit_failed_again(calls):
            del shapes[editor]
        elif lines := _lines_after_a_failed_edit(calls):
            shapes[editor] = with_fields(shapes[editor], old={"type": "string", "enum": lines})
    for tool in _withheld_tools(history):
        if len(shapes) > 1:
            shapes.pop(tool, None)
    return shapes


def _withheld_tools(history: History) -> list[str]:
    """Those whose call repeated. A file tool or a report is back after a turn, any other once something new is done."""
    calls = history.calls
    withheld: list[str] = []
    for number, call in enumerate(calls):
        if any(map(call.repeats, calls[:number])):
            if call.use is None or call is calls[-1]:
                withheld.append(call.tool)
        elif not call.failed and not call.is_read:
            withheld.clear()
    if history.writer and calls and calls[-1].is_refused_done:  # so that it tries a fix before it gives up
        withheld.append(calls[-1].tool)
    return withheld


def _needs_line_ranges(calls: list[PastCall]) -> bool:
    """Whether a read may have shown only a part of its file: it was long, or the model asked for the file again."""
    reads = [call for call in calls if call.is_read]
    return any(len(call.result) >= LONG_READ for call in reads) or len({call.path for call in reads}) < len(reads)


def _attempts(calls: list[PastCall]) -> list[PastCall]:
    """The calls that could have changed a file."""
    return [call for call in calls if call.use not in (ToolUse.READ_FILE, ToolUse.FINISH)]


def _edit_failed_again(calls: list[PastCall]) -> bool:
    """Whether the latest call is a failed edit, and the attempt before it was a failed edit of the same file."""
    failed_on = [call.path for call in _attempts(calls)[-2:] if call.is_failed_edit]
    return calls[-1].is_failed_edit and failed_on == [calls[-1].path] * 2


def _lines_after_a_failed_edit(calls: list[PastCall]) -> list[str]:
    """The file's unique lines, if the last attempt was a failed edit and the model is still on that file."""
    attempts = _attempts(calls)
    if not attempts or not attempts[-1].is_failed_edit:
        return []
    path = attempts[-1].path
    calls = [call for call in calls if call.use is not ToolUse.FINISH]
    if calls[-1].path != path:
        return []
    successes = [call for call in calls if call.path == path and not call.failed]
    if not successes or not successes[-1].is_read:  # the file has changed since it was read
        return []
    lines = Counter(line.strip() for line in successes[-1].result.splitlines())
    return [line for line, count in lines.items() if line and count == 1] if len(lines) <= MOST_LINES else []
