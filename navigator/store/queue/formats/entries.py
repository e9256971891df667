"""Turns a task list into queue entries: decides what runs, what it waits for and what its id is."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Container
from itertools import groupby
from pathlib import PurePath

from experts.text import printable, some_of
from navigator.store.queue.aliases import checklist_id
from navigator.store.queue.entry import Entry
from navigator.store.queue.formats.item import (
    MAX_SIDE_BY_SIDE,
    History,
    ListItem,
    TaskList,
    link_steps,
    origin,
    sections,
)
from navigator.store.queue.held import hold_dependents, not_run
from navigator.store.queue.jsonl import MAX_DEPTH, MAX_ENTRY_CHARACTERS
from navigator.store.queue.reader import ParsedQueue


def to_entries(source: TaskList, path: str, links: list[str], history: History) -> ParsedQueue:
    """`path` is the list's place in the workspace, and `links` are the spec files beside it."""
    parsed = ParsedQueue(warnings=list(source.warnings), format=source.format)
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
    held = _held(items, parents, _missing(source, history))
    waits = _waits(_needs(source.items, parents), parents, held)
    hold_dependents(held, waits)
    parsed.warnings += not_run((_name(item), held[item]) for item in items if item in held)

    entries: dict[str, Entry] = {}
    goals = {item: _goal(item) for item in source.items}
    ran_as = {item: _checklist_entries(item, path, history) for item in items if not history(task_ids[item])}
    previous: list[str] = []
    for step, group in groupby((item for item in items if item not in held), key=lambda item: item.step):
        current: list[Entry] = []
        adopted: list[str] = []
        for item in group:
            if ran_as.get(item):
                entries |= ran_as[item]
                adopted += ran_as[item]
                continue
            needs = [task_id for other in waits[item] for task_id in ran_as.get(other) or [task_ids[other]]]
            entry = Entry(
                task_id=task_ids[item], goal=goals[item], rooroo_issue=item.issue, rooroo_issue_url=item.issue_url
            )
            entry.dependencies = list(dict.fromkeys(needs))
            entry.notes = _notes(item, [goals[one] for one in parents[item]], f"{path} ({source.format})", links)
            if len(entry.model_dump_json()) > MAX_ENTRY_CHARACTERS:
                parsed.errors.append(f"{item.id} is longer than {MAX_ENTRY_CHARACTERS:,} characters. Shorten it.")
            entries[entry.task_id] = entry
            current.append(entry)
        link_steps(previous, current)
        if step is not None:  # adopted checklist entries wait for nothing, so they cannot replace the step before
            previous = ([entry.task_id for entry in current] or previous) + adopted
    parsed.entries = list(entries.values())
    return parsed


def _goal(item: ListItem) -> str:
    return printable(sections(("", item.title or item.id), ("", item.description))).strip()


def _name(item: ListItem) -> str:
    return item.id if item.id != "item" else repr(item.title[:40])


def _notes(item: ListItem, parents_goals: list[str], path: str, links: list[str]) -> str:
    part_of = [("Part of", goal[:4000]) for goal in parents_goals[:3]]
    opening = origin(item.id if item.id != "item" else "an item", path)
    return printable(sections(("", opening), ("", item.notes), *part_of, ("The specification", links)))


def _safe_id(name: str) -> str:
    return re.sub(r"[^\w.#-]+", "-", name)[:40].strip(".") or "item"


def _task_ids(source: TaskList, path: str) -> dict[ListItem, str]:
    task_ids = {}
    seen: Counter[str] = Counter()
    for item in source.items:
        task_id = _safe_id(item.id)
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


def _needs(items: list[ListItem], parents: dict[ListItem, list[ListItem]]) -> dict[ListItem, list[ListItem]]:
    """For each unfinished item, the unfinished items that it or its parents depend on."""
    by_id = {item.id: item for item in items}
    needs = {}
    for item in (item for item in items if not item.done):
        needed = [by_id[name] for name in item.needs if name in by_id]
        for parent in parents[item]:
            needed += (by_id[name] for name in parent.needs if name in by_id and parent not in parents[by_id[name]])
        needs[item] = [other for other in needed if not other.done and not (other.is_group and other in parents[item])]
    return needs


def _waits(
    needs: dict[ListItem, list[ListItem]], parents: dict[ListItem, list[ListItem]], held: Container[ListItem]
) -> dict[ListItem, list[ListItem]]:
    """The same, with each epic replaced by its unfinished children."""
    members: dict[ListItem, list[ListItem]] = {}
    for item in (item for item in parents if not item.is_group):
        for epic in (parent for parent in parents[item] if parent.is_group):
            members.setdefault(epic, []).extend([] if item.done else [item])
    waiting = defaultdict(list)
    for item in (item for item in needs if item not in held):
        for other in needs[item]:
            waiting[other].append(item)
    # As in `link_steps`: where many wait for many, one goes alone, and the others wait for that one.
    firsts = {
        epic: min(waiting[epic], key=lambda item: len(needs[item]))
        for epic in members
        if min(len(members[epic]), len(waiting[epic])) > MAX_SIDE_BY_SIDE
    }
    waits: dict[ListItem, list[ListItem]] = {item: [] for item in needs if item not in held}
    for item in waits:
        needed = set(needs[item])
        for other in needs[item]:
            first = firsts.get(other, item)
            can_follow = first is not item and needed.issuperset(needs[first])  # so that no cycle can come of it
            waits[item] += [first] if can_follow else (one for one in members.get(other, [other]) if one is not item)
    return waits


def _missing(source: TaskList, history: History) -> set[str]:
    """The ids that items depend on, but that are neither in the list nor tasks that were done here."""
    missing = {name for item in source.items for name in item.needs} - {item.id for item in source.items}
    if source.scope is not None:  # its tasks' ids cannot be told from an item's id alone
        return missing
    return {name for name in missing if not (record := history(_safe_id(name))) or record.status != "done"}


def _held(items: list[ListItem], parents: dict[ListItem, list[ListItem]], missing: set[str]) -> dict[ListItem, str]:
    """The unfinished items that cannot run, by what they or their parents say, each with the reason."""
    reasons = {}
    for item in items:
        family = [one for one in (item, *parents[item]) if not one.done]
        if not_open := [one.status for one in family if not one.open]:
            reasons[item] = not_open[0][:40]
        elif item.is_group:
            reasons[item] = "an epic or a parent of other items"
        elif absent := [name[:60] for one in family for name in one.needs if name in missing]:
            reasons[item] = f"waiting for {some_of(absent, 5)}, which the list lacks"
    return reasons
