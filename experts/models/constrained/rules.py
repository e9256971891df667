"""Rules out the usual slips of small models, by narrowing their choices or by reading a file for them."""

import posixpath
import re
from collections import Counter
from itertools import dropwhile

from experts.models.constrained.chat import prompt
from experts.models.constrained.history import History, PastCall, path_in
from experts.models.constrained.schemas import required_only, with_fields
from experts.models.protocol import Json, ToolUse

RELATIVE_PATH = {"type": "string", "pattern": r'^[^/~"\\\x00-\x20][^"\\\x00-\x1f]*$'}
MOST_LINES = 300  # a longer list of choices makes a grammar slow
MOST_NAMED_FILES = 3
LARGEST_NAMED_FILE = 3000  # bytes; larger ones could fill a small window before the model has acted
SEARCHED = 2000  # characters of a goal or a check's output in which file names are looked for
LONG_READ = 2000  # characters; after a result this long, the model may need to read a file in parts
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")
_DEFINED_NAME = re.compile(r"\b(?:def|class|function|func|fn) (\w+)[(:]")


def read_of_a_named_file(history: History) -> Json | None:
    """A read of a file that the goal or a failed check names. A small model would guess what it holds."""
    calls = history.calls
    if not history.reader:
        return None
    if all(call.use is ToolUse.READ_FILE for call in calls):
        paths = _files_named_in(history.request.goal[:SEARCHED], history)[:MOST_NAMED_FILES]
    elif calls[-1].is_refused_done:
        paths = _files_named_in(calls[-1].result[-SEARCHED:], history)[-1:]  # a traceback ends nearest the fault
    else:
        return None
    for path in paths:
        facts = history.request.file_facts(path)
        if facts and facts.size <= LARGEST_NAMED_FILE and not history.has_opened(path):
            return _read(path, history)
    return None


def _files_named_in(text: str, history: History) -> list[str]:
    """Each name's longest ending that is a project file, since a check may print absolute paths."""
    paths = []
    for name in _FILE_NAME.findall(text):
        parts = posixpath.normpath(name).strip("/").split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        paths += [ending for ending in endings if history.request.file_facts(ending)][:1]
    return list(dict.fromkeys(paths))


def without_loss(action: Json, history: History) -> Json:
    """The action, unless it would overwrite text by mistake."""
    path = path_in(action.get("arguments"))
    if not history.reader or not path or action["tool"] != history.writer:
        return action
    if not history.has_opened(path) and history.request.file_facts(path):
        return _read(path, history)
    held, content = history.short_text(path), action["arguments"].get("content")
    if not held or not isinstance(content, str):
        return action
    is_first_write = all(call.is_read for call in history.calls if call.path == path)
    if is_first_write and _is_only_the_new_part(content, held, history.request.goal):
        old_lines = set(held.splitlines())
        new_lines = dropwhile(lambda line: line in old_lines, content.splitlines())  # such as repeated imports
        content = held.rstrip() + "\n\n\n" + "\n".join(new_lines) + "\n"
    elif held.endswith("\n") and content and not content.endswith("\n"):
        content += "\n"
    return {**action, "arguments": {"path": path, "content": content}}


def _is_only_the_new_part(content: str, held: str, goal: str) -> bool:
    """Asked to add a function, a small model often writes just that: none of the old names is in it or the goal."""
    old_names = set(_DEFINED_NAME.findall(held))
    if not (old_names and _DEFINED_NAME.search(content) and re.search(r"\badd\b", goal, re.IGNORECASE)):
        return False
    return old_names.isdisjoint(re.findall(r"\w+", f"{content} {goal}"))


def _read(path: str, history: History) -> Json:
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
