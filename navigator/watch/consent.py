"""Whose words on GitHub count. Anyone can open an issue, edit their own, and comment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from navigator.store.queue.visible import visible
from navigator.watch.api import Comment, Issue, Thread

MARK = "<!-- rooroo "  # starts each of rooroo's comments, which come from the user's own account
_MAIL_QUOTE = re.compile(r"^On .*(\n.*)?wrote:\s*^(?=>)", re.MULTILINE)
_QUOTATION = re.compile(r"(?:^>.*\n?)+", re.MULTILINE)
_SIGNATURE = re.compile(r"^-- $(?s:.*)", re.MULTILINE)


@dataclass(frozen=True)
class Refusal:
    reason: str
    key: str | None = None  # set if the issue is to be told, once for each key


@dataclass(frozen=True)
class Consent:
    body: str
    author_can_write: bool


def consent_to(thread: Thread, issue: Issue, label: str) -> Consent | Refusal:
    """The issue's text, if somebody with write access has labelled it as it stands."""
    events = thread.events()
    labelled = [
        one for one in events if one.event == "labeled" and one.label and one.label.name.lower() == label.lower()
    ]
    # An issue template adds labels in the name of whoever opens the issue.
    if labelled and not thread.can_write(labelled[-1].actor):
        return Refusal("its label was added by somebody without write access")
    if thread.can_write(issue.author):  # then only such people can have edited it
        return Consent(issue.body, author_can_write=True)
    if not labelled:
        return Refusal("GitHub does not say who added its label")
    text, at = thread.text(), labelled[-1].created_at
    edits = [one.created_at for one in events if one.event == "renamed"] + [text.edited_at or ""]
    if max(edits) >= at:
        return Refusal("it was edited after it got its label", key=f"edited {at}")
    # Its author can close and reopen it at will, and each time would pay for a fresh attempt.
    reopened = [one for one in events if one.event == "reopened" and one.created_at >= at]
    if reopened and not thread.can_write(reopened[-1].actor):
        return Refusal("it was reopened by somebody without write access", key=f"reopened {at}")
    return Consent(text.body, author_can_write=False)


def replies_to(thread: Thread, comment_id: int) -> list[Comment]:
    """What people with write access have said since that comment, without their quotations of it or of strangers."""
    comments = thread.comments()
    later = [one for one in comments if one.id > comment_id and not one.body.startswith(MARK)]
    if not (replies := by_writers(thread, later)):
        return []
    asked = next((one.body for one in comments if one.id == comment_id), "")
    foreign = f"{asked}\n{strangers_words(thread, comments)}"
    replies = [one.model_copy(update={"body": own_words(one.body, foreign)}) for one in replies]
    return [one for one in replies if one.body]


def by_writers(thread: Thread, comments: Sequence[Comment]) -> list[Comment]:
    users = {one.user.login: one.user for one in comments if one.user}
    writers = {login for login, user in users.items() if thread.can_write(user)}
    return [one for one in comments if one.user and one.user.login in writers]


def strangers_words(thread: Thread, comments: Sequence[Comment]) -> str:
    writers = by_writers(thread, comments)
    return "\n".join(one.body for one in comments if one not in writers)


def own_words(reply: str, foreign: str) -> str:
    """Without what it quotes of `foreign`. In an email all quotations go, and the answer may be below or among them."""
    text = reply.replace("\r\n", "\n")
    if found := _MAIL_QUOTE.search(text):
        text = text[: found.start()] + _QUOTATION.sub("", text[found.end() :])
        text = _SIGNATURE.sub("", text)
    return _QUOTATION.sub(lambda found: _quoted_again(found[0], foreign), text).strip()


def _quoted_again(quotation: str, foreign: str) -> str:
    """GitHub quotes a comment's source, with all that is hidden in it. Its author may have edited it since."""
    lines = [line[1:].removeprefix(" ") for line in quotation.splitlines()]
    if any(line.strip("> ") and line.strip("> ") in foreign for line in lines):
        return ""
    return "".join(f"> {line}".rstrip() + "\n" for line in visible("\n".join(lines)).splitlines())
