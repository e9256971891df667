"""Gives a goal to the engine that is already running in the workspace, and follows it from here."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from experts.models.protocol import Usage
from navigator.cli.options import Invocation
from navigator.config.trust import Trust
from navigator.engine import consent, handover
from navigator.engine.context import RunRequest
from navigator.store.activity import Activity, Event, now
from navigator.store.lock import holder_of
from navigator.tasks.commands import Command, Result, Start, Terms, Wait
from navigator.tasks.emitter import Listener
from navigator.tasks.events import Notice
from navigator.tasks.sending import send_to_engine
from navigator.tasks.summary import Summary


class Guest:
    """To the terminal's questions, it stands for the engine."""

    is_stopping = is_serial = False

    def __init__(self, call: Invocation, request: RunRequest, listener: Listener) -> None:
        self._call, self._request, self._listener = call, request, listener
        self._goal_id = request.goals[0].task_id
        self._mine = {self._goal_id}
        self._log = Activity(call.layout.activity)
        self._offset = self._log.offset_after(None)
        self._holds = self._commands = 0
        self.followers: list[Callable[[Event], None]] = []

    async def follow(self) -> Summary:
        """Raises NoEngine if the engine ends first. The goal is then queued, or was never taken."""
        call, request = self._call, self._request
        settings, trust = call.config.settings, Trust(call.root)
        consent.require(call.config, {}, trust)
        trust.grant(filter(None, [settings.verify]))
        terms = Terms(asks=request.attended, yes=settings.yes, queue_only=request.queue_only)
        start = Start(entry=request.goals[0], terms=terms, settings=handover.settings_of(call.config))
        self._mine.update((await send_to_engine(call.layout, start)).tasks)
        said = f"Another rooroo ({holder_of(call.layout)}) is working here, and does the goal with its own settings."
        self._listener.show(Event(now(), "rooroo-navigator", "info", None, Notice.event_type, {"message": said}))
        try:
            return self._summary(await self._outcome())
        except asyncio.CancelledError:  # Ctrl-C
            problem = "The other rooroo goes on with the goal. `rooroo cancel` ends it."
            return self._summary(Result(tasks=list(self._mine), exit_code=130, message=problem))

    def is_mine(self, task_id: str) -> bool:
        return task_id in self._mine

    async def submit(self, command: Command) -> Result:
        self._commands += 1
        return await self._call.send(command)

    @contextmanager
    def hold(self, pauses: bool) -> Iterator[None]:
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def stop(self, exit_code: int, message: str) -> None:
        """The engine is somebody else's, so it goes on."""

    async def _outcome(self) -> Result:
        while True:
            commands, was_held = self._commands, self._holds
            waiting = asyncio.create_task(send_to_engine(self._call.layout, Wait(id=self._goal_id)))
            try:
                while not waiting.done():
                    await asyncio.wait([waiting], timeout=0.1)
                    self._show_news()
            finally:
                waiting.cancel()
            result = waiting.result()
            if not (was_held or self._holds) and commands == self._commands:
                return result
            while self._holds and commands == self._commands:  # an answer may give the engine more to do
                await asyncio.sleep(0.1)
                self._show_news()

    def _show_news(self) -> None:
        events, self._offset = self._log.read(self._offset)
        for event in (event for event in events if event.seq and event.task_id in self._mine):
            self._mine.update(event.details.get("queued", ()))
            self._listener.show(event)
            for follower in self.followers:
                follower(event)

    def _summary(self, result: Result) -> Summary:
        board = self._call.board()
        tasks = [task for task in board.tasks.values() if task.id in result.tasks]
        usage = sum((task.usage for task in tasks), Usage())
        return Summary(tasks, board.blocked(), usage, result.exit_code or 0, result.message or None)
