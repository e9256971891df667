"""Fills the templates."""

import asyncio
import base64
import hashlib
import time
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from navigator.report import escape, graph, task_details
from navigator.report.overview import Overview
from navigator.tasks.board import Board
from navigator.tasks.summary import MEANINGS, cost

_TEMPLATES = Path(__file__).with_name("templates")
_ESCAPES = ("plain", "rendered", "line", "short", "code", "words", "cell", "fenced")
MARKDOWN_BYTES = 60_000  # GitHub takes 65,536 characters in a comment, and more in a job summary


def html(board: Board) -> str:
    report = Overview(board)
    drawings, alone = graph.draw(board, report.status)
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    template = _environment().get_template("page.html")
    return template.render(
        report=report,
        anchors={task_id: f"task-{number}" for number, task_id in enumerate(board.tasks, 1)},
        tasks=board.tasks,
        drawings=drawings,
        alone=alone,
        graph=graph,
        task_details=asyncio.run(task_details.gather(board)),
        style=(_TEMPLATES / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        now=time.time(),
    )


def markdown(board: Board) -> str:
    report, template = Overview(board), _environment().get_template("summary.md")
    # Whole items are dropped until it fits, since a cut could leave a code block open.
    most = 128
    while len((text := template.render(report=report, most=most)).encode()) > MARKDOWN_BYTES and most:
        most //= 2
    return text


def junit(board: Board) -> str:
    return _environment().get_template("junit.xml").render(report=Overview(board))


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=select_autoescape(),
        finalize=_plain,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["meanings"] = MEANINGS
    environment.filters |= {
        **{name: getattr(escape, name) for name in _ESCAPES},
        "cost": cost,
        "number": "{:,}".format,
        "dollars": lambda usd: "unknown" if usd is None else f"${usd:,.{2 if usd >= 1 else 4}f}",
        "clock": lambda at: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(at)),
        "duration": _duration,
    }
    return environment


def _plain(value: object) -> object:
    """Every value that a template prints passes through here, so that no template can forget to mask secrets."""
    return escape.plain(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
