"""The diagnostic log: what rooroo and its libraries did, for finding a fault afterwards."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from experts.secrets import mask

MAX_BYTES = 5_000_000  # for the log, and for the one older log that is kept beside it
# Below these levels the libraries log whole requests.
_LEVELS = {"navigator": "DEBUG", "experts": "DEBUG", "LiteLLM": "WARNING", "mcp": "INFO", "temporalio": "INFO"}

# structlog would load rich for its console output, which this log does not use. That takes most of its import time.
_hides_rich = sys.modules.setdefault("rich", None) is None  # type: ignore[arg-type]
import structlog  # noqa: E402

if _hides_rich:
    del sys.modules["rich"]


class _Handler(RotatingFileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))

    def shouldRollover(self, record: logging.LogRecord) -> bool:
        # The inherited test formats each record a second time.
        return self.stream is not None and self.stream.tell() >= MAX_BYTES

    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written never stops the work."""


@contextmanager
def debug_log(path: Path) -> Iterator[None]:
    """Send every module's `logging` records to this file, as JSON lines."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    handler = _Handler(path, maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8", errors="replace", delay=True)
    fields: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.ExtraAdder(),
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    output = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.JSONRenderer(ensure_ascii=False),
    ]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=fields, processors=output))  # type: ignore[arg-type]
    for name, level in _LEVELS.items():
        logging.getLogger(name).setLevel(level)
    if not path.is_symlink():  # a cloned project must not aim the log at another file
        logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()


def bind_task(task_id: str) -> None:
    """Put this id on all that the current asyncio task logs from now on."""
    structlog.contextvars.bind_contextvars(task_id=task_id)
