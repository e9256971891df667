"""Tells a GitHub issue number that rooroo read from `gh` from one that somebody wrote into a queue.

A pull request closes its task's issue, and a cloned repository can bring its own queue. So each number is also
recorded in the user's own folder, and only counts if it is found there.
"""

import hashlib
from pathlib import Path

from experts.folders import user_folder
from navigator.store.queue.entry import Entry


def record_issue(root: Path, entry: Entry) -> None:
    path = _record(root, entry)
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.touch()


def issue_number(root: Path, entry: Entry) -> int | None:
    """The issue that this entry's work closes, if any."""
    return entry.rooroo_issue if entry.rooroo_issue and _record(root, entry).exists() else None


def _record(root: Path, entry: Entry) -> Path:
    key = ascii((str(root.resolve()), entry.task_id, entry.goal, entry.rooroo_issue))
    return user_folder("state") / "issues" / hashlib.sha256(key.encode()).hexdigest()
