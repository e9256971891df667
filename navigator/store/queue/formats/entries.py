"""Turns a task list into queue entries: decides what runs, what it waits for and what its id is."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import PurePath

from experts.text import printable
from navigator.store.queue.aliases import checklist_id
from navigator.store.queue.entry import Entry
from navigator.store.queue.formats.item import History, ListItem, TaskList, sections
from navigator.store.queue.jsonl import MAX_DEPTH, MAX_ENTRY_CHARACTERS
from navigator.store.queue.reader import ParsedQueue


def to_entries(source: TaskList, path: str, links: list[str], history: History) -> ParsedQueue:
    """`path` is the list's place in the workspace, and `links` are the spec files beside it."""
    parsed = ParsedQueue(format=source.format)
    task_ids = _task_ids(source, path)
    for item in source.items:
        record = history(task_ids[item])
        if record and record.status in ("done", "cancelled") and not item.done:
            has_changed = record.entry.goal != _goal(item)
            if has_changed and item.open:
                parsed.warnings.append(f"{item.id} has changed since it was {record.status}, and is not run again.")
            if has_changed or not item.open:
                item.status = record.status
    items = [item for item in source.items if not item.done]
    parents = _parents(source.items)
    waits = _waits(source.items, parents, parsed.warnings)
    not_run = _not_run(items, parents, waits)
    by_reason = defaultdict(list)
    for item in filter(not_run.__contains__, items):
        by_reason[not_run[item]].append(item.id if item.id != "item" else repr(item.title[:40]))
    parsed.warnings += (f"not run ({reason}): {', '.join(ids)}." for reason, ids in by_reason.items())

    entries: dict[str, Entry] = {}
    ran_as = {item: _checklist_entries(item, path, history) for item in items if not history(task_ids[item])}
    previous: list[str] = []
    for step, group in groupby((item for item in items if item not in not_run), key=lambda item: item.step):
        current: list[str] = []
        adopted: list[str] = []
        for item in group:
            if ran_as.get(item):
                entries |= ran_as[item]
                adopted += ran_as[item]
                continue
            needs = [task_id for other in waits[item] for task_id in ran_as.get(other) or [task_ids[other]]]
            entry = Entry(
                task_id=task_ids[item], goal=_goal(item), rooroo_issue=item.issue, rooroo_issue_url=item.issue_url
            )
            entry.dependencies = list(dict.fromkeys(previous + needs))
            entry.notes = _notes(item, parents[item], f"{item.id} of {path} ({source.format})", links)
            if len(entry.model_dump_json()) > MAX_ENTRY_CHARACTERS:
                parsed.errors.append(f"{item.id} is longer than {MAX_ENTRY_CHARACTERS:,} characters. Shorten it.")
            entries[entry.task_id] = entry
            current.append(entry.task_id)
        if step is not None:  # adopted checklist entries wait for nothing, so they cannot replace the step before
            previous = (current or previous) + adopted
    parsed.entries = list(entries.values())
    return parsed


def _goal(item: ListItem) -> str:
    return printable(sections(("", item.title or item.id), ("", item.description))).strip()


def _notes(item: ListItem, parents: list[ListItem], origin: str, links: list[str]) -> str:
    part_of = [("Part of", _goal(parent)[:4000]) for parent in parents[:3]]
    opening = f"This is {origin}. Do only this item, and leave the list itself unchanged."
    return printable(sections(("", opening), ("", item.notes), *part_of, ("The specification", links)))


def _task_ids(source: TaskList, path: str) -> dict[ListItem, str]:
    task_ids = {}
    seen: Counter[str] = Counter()
    for item in source.items:
        task_id = re.sub(r"[^\w.#-]+", "-", item.id)[:40].strip(".") or "item"
        if source.scope is not None:  # such lists reuse their numbers, in other files and when they are regenerated
            identity = json.dumps([path.casefold(), source.scope, checklist_id(item.title)])
            task_id += f"-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"
        seen[task_id.casefold()] += 1
        copy = seen[task_id.casefold()]
        task_ids[item] = task_id if copy == 1 else f"{task_id}-copy{copy}"
    return task_ids


def _checklist_entries(item: ListItem, path: str, history: History) -> dict[str, Entry]:
    """The item's tasks from a run that read its file as a plain checklist. Using them repeats no work."""
    records = [history(task_id) for task_id in item.checklist_ids]
    started = [record.entry for record in records if record] if all(records) else []
    # Checklist ids come from the text alone, and another list may have had an item with the same words.
    sources = {entry.source or "stdin" for entry in started}
    if path != "stdin" and any(one != "stdin" and not PurePath(one).is_relative_to(path) for one in sources):
        return {}
    return {entry.task_id: Entry(task_id=entry.task_id, goal=entry.goal) for entry in started}


def _parents(items: list[ListItem]) -> dict[ListItem, list[ListItem]]:
    """Each item's parent, grandparent and so on."""
    by_id = {item.id: item for item in items}
    parents: dict[ListItem, list[ListItem]] = {item: [] for item in items}
    for item, found in parents.items():
        parent = by_id.get(item.parent)
        while parent and parent is not item and parent not in found and len(found) < MAX_DEPTH:
            found.append(parent)
            parent = by_id.get(parent.parent)
    return parents


def _waits(
    items: list[ListItem], parents: dict[ListItem, list[ListItem]], warnings: list[str]
) -> dict[ListItem, list[ListItem]]:
    """The unfinished items that each item or its parents depend on. An epic is replaced by its children."""
    by_id = {item.id: item for item in items}
    members = defaultdict(list)
    for item in items:
        for parent in parents[item]:
            if parent.is_group and not item.is_group:
                members[parent].append(item)
    waits: dict[ListItem, list[ListItem]] = {item: [] for item in items if not item.done}
    for item in waits:
        if missing := [name for name in item.needs if name not in by_id]:
            warnings.append(f"{item.id} depends on {', '.join(missing)}, not in the list: taken as done.")
        needed = [by_id[name] for name in item.needs if name in by_id]
        for parent in parents[item]:
            needed += (by_id[name] for name in parent.needs if name in by_id and parent not in parents[by_id[name]])
        for other in needed:
            if not other.done and not (other.is_group and other in parents[item]):
                waits[item] += (one for one in members.get(other, [other]) if not one.done and one is not item)
    return waits


def _not_run(
    items: list[ListItem], parents: dict[ListItem, list[ListItem]], waits: dict[ListItem, list[ListItem]]
) -> dict[ListItem, str]:
    """The unfinished items that are not run, each with the reason."""
    reasons = {}
    dependents = defaultdict(list)
    for item in items:
        held = [one for one in (item, *parents[item]) if not one.open and not one.done]
        if held or item.is_group:
            reasons[item] = held[0].status[:40] if held else "an epic or a parent of other items"
        for other in waits[item]:
            dependents[other].append(item)
    stack = list(reasons)
    while stack:
        for item in dependents[stack.pop()]:
            if item not in reasons:
                reasons[item] = "waiting for an item that is not run"
                stack.append(item)
    return reasons
