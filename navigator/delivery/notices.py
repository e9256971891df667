"""Runs the user's `notify` command when a task needs them, and when a run ends."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from experts.environment import keyless_env
from experts.sandbox.process import execute
from experts.secrets import masked
from experts.text import clip
from navigator.config.loader import Config
from navigator.config.trust import is_approved
from navigator.store.activity import Event
from navigator.tasks.emitter import Listener
from navigator.tasks.events import ModelReplied, Paused, QuestionAnswered, TaskDone, TaskFailed, TaskWaiting

TIMEOUT = 15.0


class Notices:
    """A Listener that passes everything on to the display. Commands run in order, beside the work."""

    def __init__(self, root: Path, config: Config) -> None:
        self._root, self._config, self._command = root, config, config.settings.notify or ""
        self._display: Listener | None = None
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._warnings: list[str] = []
        self._ending = self._hung = False
        self._standing: dict[str | None, object] = {}  # what was last sent of each task, and under None of a pause

    def wrap(self, display: Listener) -> Listener:
        self._display = display
        return self

    def show(self, event: Event) -> None:
        assert self._display
        self._display.show(event)
        if self._command and self._is_news(event):
            self._sender.submit(self._send_unless_stuck, vars(event))

    def stream(self, task_id: str, text: str) -> None:
        assert self._display
        self._display.stream(task_id, text)

    def pass_on(self, summary: dict[str, Any]) -> list[str]:
        """Send the summary of one of `serve`'s runs, and return the warnings so far."""
        if self._command:
            self._sender.submit(self._send, summary)
        warnings, self._warnings = self._warnings, []
        return list(dict.fromkeys(warnings))

    def finish(self, summary: dict[str, Any] | None) -> list[str]:
        """Send the run's summary last, and return the warnings."""
        self._ending = True
        self._sender.shutdown()
        if summary and self._command and self._is_approved():
            self._send(summary)
        return list(dict.fromkeys(self._warnings))

    def _is_news(self, event: Event) -> bool:
        """`serve` looks at an obstacle or an outage again and again, which is worth one notice."""
        kind, task_id = event.event_type, event.task_id
        if kind in (ModelReplied.event_type, QuestionAnswered.event_type, TaskDone.event_type):
            self._standing.pop(task_id, None)
            self._standing.pop(None, None)
        if kind not in (TaskWaiting.event_type, Paused.event_type):
            return kind == TaskFailed.event_type
        earlier, self._standing[task_id] = self._standing.get(task_id), event.details.get("exit_code", event.details)
        return earlier != self._standing[task_id]

    def _is_approved(self) -> bool:
        """A run can end before it asks for trust, or because trust was refused."""
        return "notify" not in self._config.needs_trust or is_approved(self._root, self._config)

    def _send_unless_stuck(self, event: dict[str, Any]) -> None:
        if self._ending and self._hung:  # each one would keep the run from ending for another TIMEOUT
            self._warnings.append("The notices that were waiting behind it were not sent.")
        else:
            self._send(event)

    def _send(self, event: dict[str, Any]) -> None:
        try:
            with NamedTemporaryFile(prefix="rooroo-notice-", buffering=0) as file:
                file.write(json.dumps(masked(event)).encode() + b"\n")
                argv = ["/bin/sh", "-c", 'exec /bin/sh -c "$0" <"$1"', self._command, file.name]
                code, output = asyncio.run(execute(argv, self._root, keyless_env(), TIMEOUT, None))
        except OSError as error:
            code, output = 127, str(error)
        self._hung = code is None
        if code != 0:
            outcome = f"exited with {code}" if code else f"was ended after {TIMEOUT:g} s"
            self._warnings.append(f"The notify command {outcome}. {clip(output, 500)}".strip())
