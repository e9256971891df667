"""Issue trackers' exports. Each function takes a file's objects, and returns None if they have another shape."""

import hashlib
import re
from collections.abc import Callable
from datetime import date
from typing import Any

from experts.text import printable, some_of
from navigator.store.queue.entry import Entry
from navigator.store.queue.formats.item import ListItem, TaskList, by_priority, other_fields, sections, text_of
from navigator.store.queue.issues import without_closing_words
from navigator.store.queue.jsonl import MAX_ENTRY_CHARACTERS, BadEntry

Objects = list[dict[str, Any]]

_GH_LIMIT = 30
_BEADS_PARENTS = ("epic", "milestone", "molecule", "convoy")
_BEADS_READ = ("title", "description", "acceptance_criteria", "dependencies", "issue_type", "_type")
_BEADS_NOT_WORK = ("merge-request", "message", "gate", "decision", "event", "agent", "role")


def beads(objects: Objects) -> TaskList | None:
    issues = [keys for keys in objects if keys.get("_type", "issue") == "issue"]  # exports also hold memories
    if not are_items(issues, "id") or not any("issue_type" in issue for issue in issues):
        return None
    items = []
    for issue in by_priority(list({text_of(issue["id"]): issue for issue in issues}.values())):
        item = ListItem(
            id=text_of(issue["id"]),
            title=text_of(issue.get("title")),
            description=sections(("", issue.get("description")), ("Acceptance", issue.get("acceptance_criteria"))),
            notes=sections(*other_fields(issue, _BEADS_READ)),
            status="closed" if issue.get("status") == "tombstone" else text_of(issue.get("status")),
            is_group=issue.get("issue_type") in _BEADS_PARENTS,
        )
        for link in objects_in(issue.get("dependencies")):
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
    if not objects or not are_items(objects, "number"):
        return None
    from navigator.store.queue.visible import has_gaps, visible, without_invisible  # it loads a Markdown parser

    for issue in objects:
        if not re.fullmatch(r"[1-9][0-9]{0,9}", str(issue["number"])):
            raise BadEntry(f"has {issue['number']!r:.40} as an issue's number. Write a whole number.")
        if len(text_of(issue.get("body"))) > MAX_ENTRY_CHARACTERS:
            raise BadEntry(f"has over {MAX_ENTRY_CHARACTERS:,} characters in issue {issue['number']}. Shorten it.")
    items: dict[tuple[int, str], ListItem] = {}
    for issue in objects:
        number, url = int(issue["number"]), text_of(issue.get("html_url") or issue.get("url"))
        title, body = (printable(text_of(issue.get(key))) for key in ("title", "body"))
        # Whoever chose the issue has read only what its page shows. A folded part often holds the traceback, so it
        # goes only if the author is known to be a stranger. Only `--watch` knows that.
        can_write = issue.get("author_can_write")
        body = body if can_write is True else visible(body, unfold=can_write is None)
        title, body = without_closing_words(without_invisible(title)), without_closing_words(body)
        status = "closed" if issue.get("closed") is True else text_of(issue.get("state"))
        # With the number in front, a title cannot be taken for a request such as "update memory bank".
        item = ListItem(f"issue-{number}", f"Issue {number}: {title}", body, status=status)
        if not url or re.fullmatch(rf"https?://[\w.:-]+/[\w.-]+/[\w.-]+/issues/{number}", url):
            item.issue, item.issue_url = number, url or None
        if not url and items.get((number, ""), item).title != item.title:
            raise BadEntry(f"has two issues with the number {number}. To tell them apart, add url to `--json`.")
        items[number, url.lower()] = item
    source = TaskList("GitHub issues", list(items.values()))
    if len(objects) == _GH_LIMIT:
        source.warnings.append(f"exactly {_GH_LIMIT} issues, which is where gh stops. To get all, add `--limit 1000`.")
    if bare := [item.id for item in source.items if item.open and not item.description]:
        fix = "" if any("body" in issue for issue in objects) else " Add body to `--json`."
        source.warnings.append(f"no body, so the expert gets only the title: {', '.join(bare)}.{fix}")
    if cut := [item.id for item in source.items if item.open and has_gaps(item.description)]:
        source.warnings.append(f"parts that could hide text do not reach the expert: {some_of(cut, 50)}.")
    read = ("number", "title", "body", "url", "html_url", "labels", "author_can_write")
    if unread := dict.fromkeys(key[:60] for issue in objects for key, _ in other_fields(issue, read)):
        source.warnings.append(f"these fields do not reach the expert: {some_of(unread, 50)}.")
    return source


def separate_repositories(items: list[ListItem], entry_of: Callable[[str], Entry | None]) -> None:
    """In the first repository seen, an id is issue-NUMBER. In any other, it includes a hash of the address."""
    owners: dict[str, str] = {}
    for item in items:
        if not (url := (item.issue_url or "").lower()):
            continue
        known = entry_of(item.id)
        if known and known.rooroo_issue_url:
            owners[item.id] = known.rooroo_issue_url.lower()
        own_id = f"{item.id}-{hashlib.sha256(url.encode()).hexdigest()[:6]}"
        if owners.setdefault(item.id, url) != url or entry_of(own_id):
            item.id = own_id


def are_items(objects: Any, id_key: str) -> bool:
    if not isinstance(objects, list) or not all(isinstance(one, dict) and id_key in one for one in objects):
        return False
    return not objects or any("title" in one for one in objects)


def objects_in(value: Any) -> Objects:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
