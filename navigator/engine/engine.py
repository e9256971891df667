"""The one writer of a workspace. It holds the lock and the board, and applies every client's commands."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from experts import secrets
from experts.errors import UserError, explain
from experts.roles.catalog import Catalog
from navigator.config.loader import Config
from navigator.engine import handover
from navigator.engine.runner import Runner
from navigator.engine.services import Connect
from navigator.engine.standing import Standing
from navigator.memory.bank import Bank
from navigator.store import mailbox
from navigator.store.activity import Activity, Event
from navigator.store.debug_log import debug_log
from navigator.store.lock import sole_engine
from navigator.store.task import Task
from navigator.tasks import applying
from navigator.tasks.board import Board
from navigator.tasks.commands import Apply, Command, Done, Reply, Request, Result, Start, Undo, Wait
from navigator.tasks.emitter import Listener
from navigator.tasks.events import RunStopping, TaskInterrupted

POLL_SECONDS = 0.1
_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class Engine:
    """Use it with `async with`. `session.prepare` gives it a run, and `serve` gives it one after another."""

    runner: Runner  # of the latest run, even if that has ended

    def __init__(self, root: Path, config: Config, listener: Listener, connect: Connect) -> None:
        secrets.learn(root)
        self.config, self.connect = config, connect
        self.board = Board(root, config.settings.team, listener)
        self.layout, self.events = self.board.layout, self.board.events
        self.bank = Bank(root, self.events.warn)
        self.standing = Standing()
        self.is_open = False
        self.signal: int | None = None  # the exit code, once the user has interrupted it
        self.working: asyncio.Task[None] | None = None
        self.woken = asyncio.Event()  # a command may have given an idle engine work
        self._held = ExitStack()
        self._is_locked = False
        self._applying, self._reading = asyncio.Lock(), asyncio.Lock()
        self._is_closing = False
        self._mailbox: asyncio.Task[None] | None = None
        self._under_way: set[asyncio.Task[Any]] = set()  # commands, and replies to messages

    async def __aenter__(self) -> "Engine":
        if self.layout.folder.is_dir():  # nothing is created until the input is known to be valid
            self._lock()
        return self

    async def __aexit__(self, *error: object) -> None:
        with self._held:
            self._is_closing = True
            if self._mailbox:
                self._mailbox.cancel()
            while self._under_way:  # what has been taken is finished under the lock
                await asyncio.wait(self._under_way)

    def open(self) -> None:
        """From here on it writes, and takes commands."""
        if not self.is_open:
            self.layout.create()
            self._lock()
            self.layout.navigator.write_text(f"pid {os.getpid()}\n")
            self._held.enter_context(debug_log(self.layout.debug_log))
            self._mailbox, self.is_open = asyncio.create_task(self._read_mailbox()), True
        while self.board.abandoned:
            if (task := self.board.abandoned.pop()).status == "pending":
                self.board.set_status(task, "pending", TaskInterrupted(killed=True))

    async def submit(self, command: Command, by_user: bool = True) -> Result:
        """Raises UserError if it is refused."""
        if isinstance(command, Wait):
            return await self._outcome_of(command.id)
        # A client that goes away must not leave a command half applied.
        return await asyncio.shield(self._see_through(self._apply(command, by_user)))

    async def snapshot(self) -> Board:
        """Every task as it is stored now. Unlike `board`, it holds the archived ones, and no job changes it."""
        async with self._reading:  # one at a time, since each holds the whole history in memory
            return await asyncio.to_thread(Board(self.layout.root, self.board.team_name).load)

    def events_after(self, seq: int | None) -> AsyncIterator[Event]:
        """From the log, and then as they happen. With None, from now on."""
        return _follow(self.events.activity, self.events.activity.offset_after(seq))

    @contextmanager
    def hold(self, pauses: bool) -> Iterator[None]:
        """Keep the run from ending, and with `pauses` from starting a task, while a client decides something."""
        self.standing.holds.append(pauses)
        try:
            yield
        finally:
            self.standing.holds.remove(pauses)
            self.runner.run.wake.set()

    def interrupt(self, exit_code: int) -> None:
        self.signal = exit_code
        self.runner.run.stop.set(exit_code, "Interrupted. Nothing is lost.")
        self.events.emit(RunStopping())
        self.woken.set()
        if self.working:
            self.working.cancel()

    def _lock(self) -> None:
        if not self._is_locked:
            self._held.enter_context(sole_engine(self.layout))
            self._is_locked = True

    def _see_through(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        self._under_way.add(task := asyncio.create_task(work))
        task.add_done_callback(self._under_way.discard)
        return task

    async def _apply(self, command: Command, by_user: bool) -> Result:
        board = self.board
        async with self._applying:
            with self.hold(pauses=True):
                if self.working and self.working.done():  # between two runs, a role may have been written
                    board.catalog = Catalog(self.layout.root)
                if self.runner.follow_queue():
                    self.woken.set()
                if isinstance(command, Start):
                    handover.require_honoured(command, self.config.settings, self.runner.run)
                known = {*board.tasks, *board.archive.ids}
                while self.runner.end_jobs(tasks := applying.concerned(board, command), applying.stops_jobs(command)):
                    await asyncio.sleep(0.01)
                result = await self._change(command, tasks, by_user)
                if isinstance(command, Start) and command.terms:
                    self.standing.guests[command.entry.task_id] = command.terms
                changed = dict.fromkeys([*result.tasks, *(task.id for task in tasks)])
                result.will_run = self.runner.take_up(board.among(changed), known)
                self.woken.set()
                return result

    async def _change(self, command: Command, tasks: list[Task], by_user: bool) -> Result:
        board, at_rest = self.board, [task for task in tasks if not task.has_job]
        workspace = applying.Workspace(board, self.bank, self.config.settings)
        try:
            async with self.standing.landing if isinstance(command, Undo | Apply | Done) else nullcontext():
                return await applying.apply(workspace, command, by_user)
        except OSError:  # what could not be saved has not happened
            for task in at_rest:
                stored = board.store.load(task.id)
                unstarted = Task(entry=task.entry, role=task.role, messages=task.messages)
                board.tasks[task.id] = stored if stored and stored.started_at else unstarted
            self.runner.take_up(board.among(task.id for task in at_rest), known=board.tasks)
            self.woken.set()
            raise

    async def _outcome_of(self, goal_id: str) -> Result:
        while (result := handover.outcome(self.runner, goal_id, is_woken=self.woken.is_set())) is None:
            if self._is_closing:
                raise asyncio.CancelledError  # with no reply, its sender goes on with the goal
            await asyncio.sleep(POLL_SECONDS)
        return result

    async def _read_mailbox(self) -> None:
        while True:
            for message in mailbox.collect(self.layout.commands):
                self._see_through(self._reply_to(message))
            await asyncio.sleep(POLL_SECONDS)

    async def _reply_to(self, message: mailbox.Message) -> None:
        with closing(message):
            try:
                request = Request.model_validate_json(message.lines()[0])
                reply = Reply(result=await self.submit(request.body, request.by_user))
            except ValidationError:
                reply = Reply(error="The running rooroo is another version, and does not know that. Restart it.")
            except Exception as error:
                if not isinstance(error, UserError):
                    _log.exception("command failed")
                reply = Reply(error=explain(error))
            with suppress(OSError):
                message.write(reply.model_dump_json().encode())


async def _follow(log: Activity, offset: int) -> AsyncIterator[Event]:
    while True:
        events, end = log.read(offset, most_bytes=65_536)
        for event in (event for event in events if event.seq):
            yield replace(event, details=secrets.masked(event.details))  # a secret may have become known since
        await asyncio.sleep(2 * POLL_SECONDS if end == offset else 0)
        offset = end
