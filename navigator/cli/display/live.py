"""The live view: results are printed as lines, and the running tasks are redrawn below them."""

import asyncio
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from navigator.cli.display.frame import draw
from navigator.cli.display.lines import wrap
from navigator.cli.display.output import has_keyboard, ignoring_closed, in_foreground, keyboard_without, one_line, safe
from navigator.cli.display.progress import PlainLines, action_of
from navigator.store.activity import Event
from navigator.store.ids import short
from navigator.tasks import events
from navigator.tasks.view import View

FRAME_SECONDS = 0.125
MOST_LINES = 24
_TRANSIENT = (
    events.TaskStarted,
    events.TaskWaiting,
    events.ToolCalled,
    events.CheckStarted,
    events.CheckCompared,
    events.ReviewStarted,
    events.CheckPassed,
    events.ModelLoading,
)
_STYLES = {
    events.TaskDone: "green",
    events.TaskFailed: "red",
    events.Warned: "yellow",
    events.ReportRefused: "yellow",
    events.ModelSaid: "dim",
}


class LiveView(PlainLines):
    """Events only change state. Drawing is on a timer, so its cost does not grow with the number of jobs."""

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(file=sys.stderr, force_terminal=True, force_interactive=True, soft_wrap=True)
        self._view, self._since = View(), time.monotonic()
        self._said: dict[str, str] = {}
        self._goals: dict[str, str] = {}
        self._lines: list[Text] = []
        self._live: Live | None = None
        self._on_screen = ExitStack()
        self._is_paused = self._is_closed = False
        self._timer = asyncio.get_running_loop().call_later(FRAME_SECONDS, self._tick)

    def show(self, event: Event) -> None:
        self._view.take(event)
        self._said.pop(event.task_id or "", None)
        typed = events.parse(event)
        if isinstance(typed, events.TaskStarted):
            self._goals[event.task_id or ""] = typed.goal
        if not isinstance(typed, _TRANSIENT) and (line := self._line(event)):
            self._lines.append(self._permanent_line(event, typed, line))
        if isinstance(typed, events.RunStopping) or self._is_closed:
            self.close()

    def stream(self, task_id: str, text: str) -> None:
        self._said[task_id] = (self._said.get(task_id, "") + text)[-500:] if text else ""

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._leave_screen()
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def close(self) -> None:
        self._is_closed = True
        self._timer.cancel()
        if not self._is_paused:
            self._leave_screen()

    def _permanent_line(self, logged: Event, event: events.RunEvent, line: str) -> Text:
        width, style = self._console.width, _STYLES.get(type(event), "")
        if isinstance(event, events.TaskFailed):  # the whole reason follows, in a question or in the summary
            return Text(one_line(line, width), style)
        if not isinstance(event, events.TaskDone):
            return Text(wrap(safe(line), width, rest="  " if logged.task_id else ""), style)
        task_id, role = logged.task_id or "", logged.agent_slug.removeprefix("rooroo-")
        ending = (f" {action_of(event, role)}", "yellow" if event.evidence == "tests-changed" else style)
        start, goal = Text.assemble(safe(f"[{short(task_id)}] {role}"), ending, ": "), self._goals.pop(task_id, "")
        return start.append(one_line(goal, max(width - start.cell_len, 10)))

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(FRAME_SECONDS, self._tick)
        if self._is_paused:
            return
        if not in_foreground():
            self._leave_screen()
            return
        with ignoring_closed(sys.stderr):
            width, height = self._console.size
            seconds, rows = time.monotonic() - self._since, max(min(height - 2, MOST_LINES), 1)
            frame = draw(self._view, self._said, seconds, width - 1, rows)
            live = self._live = self._live or self._take_screen()
            self._print_lines()
            live.update(Group(*frame), refresh=True)

    def _take_screen(self) -> Live:
        # An echoed Enter would leave a copy of the view behind. A pager on stdout is left alone.
        if has_keyboard() and sys.stdout.isatty():
            self._on_screen.enter_context(keyboard_without(termios.ECHO))
        live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._on_screen.enter_context(live)
        self._console.show_cursor(True)  # a hidden cursor would stay hidden after Ctrl-Z or a kill
        return live

    def _leave_screen(self) -> None:
        self._live = None
        with ignoring_closed(sys.stderr):
            self._on_screen.close()
            self._print_lines()

    def _print_lines(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            self._console.print(Text("\n").join(lines))
