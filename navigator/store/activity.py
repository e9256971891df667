"""The activity log: one JSON event a line, for people. The engine never acts on it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from experts.secrets import masked
from experts.text import decode

_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
# Logs written by editor agents with `echo` often have a literal backslash-n, not a line break, between events.
_EVENT_START = re.compile(r'(?:^|(?<=\}))(?:[\s,\ufeff]|\\[rn])*+(?=\{\s*+")')


@dataclass(frozen=True)
class Event:
    timestamp: str
    agent_slug: str
    severity: str
    task_id: str | None
    event_type: str
    details: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        """One line of ASCII, so that no control character reaches a terminal."""
        return json.dumps(vars(self))


class Activity:
    def __init__(self, path: Path) -> None:
        self.path = path

    def write(
        self,
        event_type: str,
        task_id: str | None = None,
        agent: str = "rooroo-navigator",
        severity: str = "info",
        **details: object,
    ) -> Event:
        """Record an event. A log that cannot be written never stops the work."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        event = Event(now, agent, severity, task_id, event_type, masked(details))
        line = event.to_json().encode() + b"\n"
        with suppress(OSError):
            try:
                self._append(line)
            except FileNotFoundError:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._append(line)
        return event

    def read(self, offset: int = 0) -> tuple[list[Event], int]:
        """The events from this byte on, and the offset for the next call. Unreadable lines are skipped."""
        if not self.path.is_file():
            return [], 0
        with self.path.open("rb") as file:
            replaced = os.fstat(file.fileno()).st_size < offset
            offset = file.seek(0 if replaced else offset)
            data = file.read()
        events: list[Event] = []
        for line in data.splitlines(keepends=True):
            # PowerShell appends UTF-16, which is readable enough without its NULs and byte-order mark.
            text = decode(line.replace(b"\0", b"").lstrip(b"\xff\xfe"))[0]
            found = [_event(keys) for keys in _objects(text)]
            if not line.endswith((b"\n", b"\r")) and not (found and text.rstrip(" \\rn").endswith("}")):
                break  # the last line is still being written
            events += found
            offset += len(line)
        return events, offset

    def _append(self, line: bytes) -> None:
        handle = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            size = os.fstat(handle).st_size
            unfinished = size and os.pread(handle, 1, size - 1) != b"\n"
            os.write(handle, b"\n" + line if unfinished else line)
        finally:
            os.close(handle)


def _objects(line: str) -> Iterator[dict[str, Any]]:
    at = 0
    while start := _EVENT_START.search(line, at):
        try:
            keys, at = _DECODER.raw_decode(line, start.end())
        except (ValueError, RecursionError):
            at = start.end() + 1
        else:
            yield keys


def _event(keys: dict[str, Any]) -> Event:
    def take(*names: str) -> str:
        values = [keys.pop(name, None) for name in names]
        return next((str(value) for value in values if value is not None), "")

    details = keys.pop("details", None)
    if not isinstance(details, dict):
        details = {} if details is None else {"message": details}
    timestamp, agent = take("timestamp"), take("agent_slug", "agent")
    severity, event_type = take("severity", "level").lower(), take("event_type", "eventType", "event")
    task_id = take("task_id", "taskId") or details.get("taskId") or details.get("task_id")
    return Event(timestamp, agent, severity or "info", str(task_id) if task_id else None, event_type, keys | details)
