"""Tells which kind of task list a file holds, and reads it."""

import re
from collections import defaultdict
from pathlib import PurePath

from navigator.store.queue.aliases import checklist_id, written_as
from navigator.store.queue.formats.checklist import Box, add_goals, find_boxes, is_checklist
from navigator.store.queue.formats.item import History, TaskList
from navigator.store.queue.formats.json_lists import beads, github_issues, ralph, task_master
from navigator.store.queue.formats.markdown_lists import kiro, openspec, spec_kit
from navigator.store.queue.jsonl import Scan, scan_json
from navigator.store.queue.reader import ParsedQueue, to_parsed_queue

FORMATS = (
    "rooroo reads its own queues, Markdown checklists, Task Master, Beads, Ralph's prd.json, "
    "`gh issue list --json number,title,body`, spec-kit, Kiro, OpenSpec and Backlog.md."
)


def recognize(text: str, name: str, path: PurePath, history: History) -> TaskList | ParsedQueue:
    """Another tool's list, or else a parsed queue or plain checklist. `name` starts each message."""
    return _from_markdown(text, name, path, history) if is_checklist(text, name) else _from_json(text, name)


def _from_markdown(text: str, name: str, path: PurePath, history: History) -> TaskList | ParsedQueue:
    scan = Scan()
    boxes = find_boxes(text, scan)
    # Other tools also use marks such as [~] for a started item. Their readers see each of those as [-].
    dashed = re.sub(r"(?<=[-*+] )\[[~/!?>]\]", "[-]", text)
    marked = boxes if dashed == text else find_boxes(dashed, Scan())
    source = (spec_kit(marked, path) or openspec(marked, path) or kiro(marked, path)) if marked else None
    if source and not scan.errors:
        return source
    add_goals(text, boxes, scan)
    _separate_repeats(boxes, scan, history)
    return _own_format("Markdown checklist", scan, name, is_certain=bool(boxes))


def _from_json(text: str, name: str) -> TaskList | ParsedQueue:
    scan = scan_json(text)
    objects = [item.keys for item in scan.items]
    has_goals = any(written_as(key) in ("goal_for_expert", "context_file_path") for keys in objects for key in keys)
    source = ralph(objects)
    if not source and not has_goals:
        source = task_master(objects) or beads(objects) or github_issues(objects)
    if source:
        return to_parsed_queue(Scan(errors=scan.errors), name) if scan.errors else source
    is_broken_json = bool(scan.errors and re.match(r"[\s\[]*\{", text))
    if is_broken_json and not has_goals:
        scan.items = []  # they may be fragments of the broken object
    return _own_format("rooroo queue", scan, name, is_certain=has_goals or is_broken_json)


def _own_format(kind: str, scan: Scan, name: str, is_certain: bool) -> ParsedQueue:
    """A file that may be of some other kind gets only one error, which lists the formats."""
    parsed = to_parsed_queue(scan, name)
    if parsed.errors and not is_certain:
        return ParsedQueue(errors=[f"{parsed.errors[0]} {FORMATS}"])
    parsed.format = kind
    return parsed


def _separate_repeats(boxes: list[Box], scan: Scan, history: History) -> None:
    """Make one wording under two headings two tasks. One keeps the plain id; the other's includes its heading."""
    items = {item.line: item.keys for item in scan.items}
    copies = defaultdict(list)
    for box in boxes:
        copies[checklist_id(box.goal)].append(box)
    for plain_id, group in copies.items():
        headings = dict.fromkeys(box.heading for box in group)
        still_open = [box for box in group if box.line in items]
        if not still_open:
            continue
        record = history(plain_id)
        owner = getattr(record and record.entry, "rooroo_heading", still_open[0].heading)
        if owner not in list(headings):  # the heading has been renamed, or the item moved
            owner = group[0].heading
        for box in still_open:
            keys = items[box.line]
            keys["rooroo_heading"] = box.heading
            if len(headings) > 1:
                keys["rooroo_notes"] = f"Listed under: {box.heading}"
            own_id = checklist_id(f"{box.heading}\n{box.goal}")
            if box.heading != owner or history(own_id):
                keys["id"] = own_id
