"""Tells a GitHub issue number that rooroo read from `gh` from one that somebody wrote into a queue.

A pull request closes its task's issue, and a cloned repository can bring its own queue. So each number is also
recorded in the user's own folder, and only counts if it is found there.
"""

import hashlib
import re
from pathlib import Path

from experts.folders import user_folder
from experts.text import printable
from navigator.store.queue.entry import Entry

# In a commit or a pull request, these words before a reference make GitHub close the issue referred to.
_CLOSES_ISSUE = re.compile(
    r"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b:?)\s*+(?=\S{0,200}?(?:#|gh-|/issues/)\d)", re.I
)


def without_closing_words(text: str) -> str:
    return _CLOSES_ISSUE.sub(r"\1 issue ", printable(text))


def record_issue(root: Path, entry: Entry) -> None:
    path = _record(root, entry)
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.touch()


def issue_number(root: Path, entry: Entry) -> int | None:
    """The issue that this entry's work closes, if any."""
    return entry.rooroo_issue if entry.rooroo_issue and _record(root, entry).exists() else None


def _record(root: Path, entry: Entry) -> Path:
    key = ascii((str(root.resolve()), entry.task_id, entry.goal, entry.rooroo_issue, entry.rooroo_issue_url))
    return user_folder("state") / "issues" / hashlib.sha256(key.encode()).hexdigest()
