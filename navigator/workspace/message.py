"""Builds a task's commit message. Only the engine writes its trailers."""

import re
from collections.abc import Iterable, Mapping

from experts.secrets import mask
from experts.text import printable

TASK_TRAILER = "Rooroo-Task"
IDENTITY_TRAILER = "Rooroo-Work"
_SUBJECT_LENGTH = 72


def commit_message(goal: str, body: Iterable[str], trailers: Mapping[str, str], override: str | None = None) -> str:
    """`override` is the expert's own message. If it is only a subject, the goal and `body` still follow it.

    Every key in `trailers` must start with "Rooroo-".
    """
    goal = _clean(goal)
    subject, _, own_body = _clean(override or "").partition("\n")
    subject = subject or _subject(goal)
    paragraphs = [own_body] if own_body else [goal if goal.removesuffix(".") != subject else "", *body]
    text = "\n\n".join(filter(None, map(_clean, [subject, *paragraphs])))
    return with_trailers(_without_trailers(text), trailers)


def with_trailers(message: str, trailers: Mapping[str, str]) -> str:
    """Add the trailers that the message lacks, to the engine's own trailer block if it ends in one."""
    message = message.strip()
    wanted = (f"{key}: {' '.join(printable(value).split())}" for key, value in trailers.items())
    missing = [line for line in wanted if line not in message.split("\n")]
    if not missing:
        return f"{message}\n"
    ends_in_our_block = re.search(r"\n\n(.+\n)*Rooroo-\w+: .*(\n.+)*\Z", message)
    return message + ("\n" if ends_in_our_block else "\n\n") + "\n".join(missing) + "\n"


def _clean(text: str) -> str:
    return mask(printable(text)).strip()


def _subject(goal: str) -> str:
    line = " ".join(goal.partition("\n")[0].split()).removesuffix(".")
    if len(line) <= _SUBJECT_LENGTH:
        return line or "Finish a task"
    start = line[: _SUBJECT_LENGTH - 3]
    whole_words = start.rpartition(" ")[0]
    # Some scripts put no spaces between words.
    return (whole_words if len(whole_words) > len(start) // 2 else start) + "..."


def _without_trailers(text: str) -> str:
    """Alter the lines that could pass for our trailers, for a person's sign-off, or for the end of the message."""
    text = re.sub(r"(?i)\b(rooroo)-(\w+)[ \t]*:", r"\1 \2:", text)
    return re.sub(r"(?im)^(?=[ \t]*[\w-]+-by[ \t]*:|---|. -+ >8)", "> ", text)
