"""Tells which kind of task list a file holds, and reads it."""

import re
from collections.abc import Callable
from pathlib import PurePath

from navigator.store.queue.aliases import written_as
from navigator.store.queue.formats.checklist import is_checklist, read_checklist
from navigator.store.queue.formats.item import History, TaskList
from navigator.store.queue.formats.json_lists import beads, github_issues
from navigator.store.queue.formats.markdown_lists import markdown_list
from navigator.store.queue.formats.plain_checklist import plain_checklist
from navigator.store.queue.formats.stories import bare_stories, ralph, task_master
from navigator.store.queue.jsonl import Scan, scan_json
from navigator.store.queue.reader import ParsedQueue, to_parsed_queue

FORMATS = (
    "rooroo reads its own queues, Markdown checklists, Task Master, Beads, Ralph's prd.json, feature_list.json, "
    "`gh issue list --json number,title,body`, spec-kit, Kiro, OpenSpec and Backlog.md."
)


def recognize(
    text: str, name: str, path: PurePath, history: History, current_tag: Callable[[], str] = lambda: ""
) -> TaskList | ParsedQueue:
    """Another tool's list, or else a parsed queue or plain checklist. `name` starts each message."""
    if is_checklist(text, name):
        return _from_markdown(text, name, path, history)
    return _from_json(text, name, path, history, current_tag)


def _from_markdown(text: str, name: str, path: PurePath, history: History) -> TaskList | ParsedQueue:
    scan = Scan()
    # Other tools also use marks such as [~] for a started item. Their readers see each of those as [-].
    dashed = re.sub(r"(?<=[-*+] )\[[~/!?>]\]", "[-]", text)
    checklist = read_checklist(dashed, scan)
    if scan.errors:
        return to_parsed_queue(scan, name)
    if source := markdown_list(checklist, path):
        return source
    if dashed != text:
        checklist = read_checklist(text, scan)
    if not checklist.boxes and text.strip():
        scan.errors.append('line 1: this is not a checklist. Write each goal as "- [ ] the goal".')
    parsed = plain_checklist(checklist, scan, name, path.as_posix(), history)
    return _own_format("Markdown checklist", parsed, is_certain=bool(checklist.boxes))


def _from_json(
    text: str, name: str, path: PurePath, history: History, current_tag: Callable[[], str]
) -> TaskList | ParsedQueue:
    scan = scan_json(text)
    objects = [item.keys for item in scan.items]
    has_goals = any(written_as(key) in ("goal_for_expert", "context_file_path") for keys in objects for key in keys)
    source = ralph(objects)
    if has_goals and source:  # one object with both a goal and stories may have run as a single task
        own = to_parsed_queue(Scan(scan.items), name)
        source = None if any(history(entry.task_id) for entry in own.entries) else source
    elif not has_goals:
        source = task_master(objects, current_tag) or source or beads(objects) or github_issues(objects)
        if len(objects) > 1 or text.lstrip().startswith("["):  # a lone object is a document of an unknown shape
            source = source or bare_stories(objects, path)
    if source:
        return to_parsed_queue(Scan(errors=scan.errors), name) if scan.errors else source
    is_broken_json = bool(scan.errors and re.match(r"[\s\[]*\{", text))
    if is_broken_json and not has_goals:
        scan.items = []  # they may be fragments of the broken object
    return _own_format("rooroo queue", to_parsed_queue(scan, name), is_certain=has_goals or is_broken_json)


def _own_format(kind: str, parsed: ParsedQueue, is_certain: bool) -> ParsedQueue:
    """A file that may be of some other kind gets only one error, which lists the formats."""
    if parsed.errors and not is_certain:
        return ParsedQueue(errors=[f"{parsed.errors[0]} {FORMATS}"])
    parsed.format = kind
    return parsed
