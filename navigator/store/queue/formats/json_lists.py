"""Task lists in JSON. Each function takes a file's objects, and returns None if they have another shape."""

import re
from datetime import date
from typing import Any

from navigator.store.queue.formats.item import ListItem, TaskList, by_priority, ids_of, sections, text_of
from navigator.store.queue.issues import without_closing_words
from navigator.store.queue.jsonl import BadEntry

Objects = list[dict[str, Any]]

_BEADS_PARENTS = ("epic", "milestone", "molecule", "convoy")
_BEADS_NOT_WORK = ("merge-request", "message", "gate", "decision", "event", "agent", "role")


def task_master(objects: Objects) -> TaskList | None:
    if len(objects) != 1:
        return None
    tags = {"master": objects[0]} if isinstance(objects[0].get("tasks"), list) else objects[0]
    lists = {tag: keys["tasks"] for tag, keys in tags.items() if isinstance(keys, dict) and "tasks" in keys}
    if not lists or not all(_are_items(tasks, "id") for tasks in lists.values()):
        return None
    items = [
        ListItem(
            id=f"{tag}-{task['id']}",
            title=text_of(task.get("title")),
            description=sections(("", task.get("description")), ("How to test it", task.get("testStrategy"))),
            notes=sections(("Details", task.get("details")), *map(_subtask, _objects_in(task.get("subtasks")))),
            status=text_of(task.get("status")),
            needs=[f"{tag}-{other.partition('.')[0]}" for other in ids_of(task.get("dependencies"))],  # 2.1 is in 2
        )
        for tag, tasks in lists.items()
        for task in by_priority(tasks)
    ]
    return TaskList("Task Master", items, scope="")


def _subtask(keys: dict[str, Any]) -> tuple[str, str]:
    after = ", ".join(ids_of(keys.get("dependencies")))
    label = f"Subtask {keys.get('id')} ({keys.get('status') or 'pending'}{f', after {after}' if after else ''})"
    return label, sections(*(("", keys.get(key)) for key in ("title", "description", "details", "testStrategy")))


def ralph(objects: Objects) -> TaskList | None:
    if len(objects) != 1 or not _are_items(objects[0].get("userStories"), "id"):
        return None
    prd = objects[0]
    stories = by_priority(prd["userStories"])
    has_dependencies = any(story.get("dependsOn") for story in stories)
    items = [
        ListItem(
            id=text_of(story["id"]),
            title=text_of(story.get("title")),
            description=sections(("", story.get("description")), ("Acceptance", story.get("acceptanceCriteria"))),
            notes=sections(
                ("", story.get("notes")),
                ("Files to create", story.get("filesToCreate")),
                ("Files to change", story.get("filesToModify")),
                ("Part of", prd.get("description")),
            ),
            status="done" if text_of(story.get("passes")).lower() == "true" else text_of(story.get("status")),
            needs=ids_of(story.get("dependsOn")),
            step=None if has_dependencies else place,
        )
        for place, story in enumerate(stories)
    ]
    return TaskList("Ralph", items, scope=text_of(prd.get("branchName")))


def beads(objects: Objects) -> TaskList | None:
    issues = [keys for keys in objects if keys.get("_type", "issue") == "issue"]  # exports also hold memories
    if not _are_items(issues, "id") or not any("issue_type" in issue for issue in issues):
        return None
    items = []
    for issue in by_priority(list({text_of(issue["id"]): issue for issue in issues}.values())):
        item = ListItem(
            id=text_of(issue["id"]),
            title=text_of(issue.get("title")),
            description=sections(("", issue.get("description")), ("Acceptance", issue.get("acceptance_criteria"))),
            notes=sections(("Design", issue.get("design")), ("", issue.get("notes"))),
            status="closed" if issue.get("status") == "tombstone" else text_of(issue.get("status")),
            is_group=issue.get("issue_type") in _BEADS_PARENTS,
        )
        for link in _objects_in(issue.get("dependencies")):
            kind, other = link.get("type"), text_of(link.get("depends_on_id"))
            if kind == "parent-child":
                item.parent = other
            elif kind in ("blocks", "waits-for"):
                item.needs.append(other)
            elif kind == "conditional-blocks" and item.open:
                item.status = "only wanted if another issue fails"
        is_work = issue.get("issue_type") not in _BEADS_NOT_WORK and not issue.get("is_template")
        if item.open and (issue.get("pinned") or not is_work):
            item.status = "not coding work"
        elif item.open and text_of(issue.get("defer_until"))[:10] > date.today().isoformat():
            item.status = "deferred"
        items.append(item)
    return TaskList("Beads", items)


def github_issues(objects: Objects) -> TaskList | None:
    """Strangers write issues, so only the number, the address, the text and the state are read."""
    if not objects or not _are_items(objects, "number"):
        return None
    for issue in objects:
        if not re.fullmatch(r"[1-9][0-9]{0,9}", str(issue["number"])):
            raise BadEntry(f"has {issue['number']!r:.40} as an issue's number. Write a whole number.")
    items = []
    for number, issue in {int(issue["number"]): issue for issue in objects}.items():
        title, body = (without_closing_words(text_of(issue.get(key))) for key in ("title", "body"))
        status = "closed" if issue.get("closed") is True else text_of(issue.get("state"))
        # With the number in front, a title cannot be taken for a request such as "update memory bank".
        item = ListItem(f"issue-{number}", f"Issue {number}: {title}", body, status=status)
        url = text_of(issue.get("url"))
        if not url or re.fullmatch(rf"https?://[\w.:-]+/[\w.-]+/[\w.-]+/issues/{number}", url):
            item.issue, item.issue_url = number, url or None
        items.append(item)
    return TaskList("GitHub issues", items)


def _are_items(objects: Any, id_key: str) -> bool:
    if not isinstance(objects, list) or not all(isinstance(one, dict) and id_key in one for one in objects):
        return False
    return not objects or any("title" in one for one in objects)


def _objects_in(value: Any) -> Objects:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
