"""The terminal as a client of the engine: it sees what needs the user in the events, asks, and sends a command."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from typing import Protocol

from experts.envelope import Plan
from experts.errors import Mistake, UserError, explain
from experts.text import clip
from experts.tools.tool import parse
from navigator.cli.ask.keyboard import screen
from navigator.cli.ask.questions import Terminal
from navigator.cli.display.output import note
from navigator.cli.options import Invocation
from navigator.engine.engine import Engine
from navigator.store.activity import Event
from navigator.store.question import EDITED, Question
from navigator.store.task import Task
from navigator.store.task_store import Tasks
from navigator.tasks import events, plans
from navigator.tasks.commands import Answer, Command, Result, Retry

_SETTLES = (events.QuestionAnswered, events.TaskCancelled, events.TaskRetried, events.TaskStarted)
_log = logging.getLogger(__name__)


class EngineLink(Protocol):
    """The engine, in this process or in another."""

    @property
    def followers(self) -> list[Callable[[Event], None]]: ...

    @property
    def is_stopping(self) -> bool: ...

    @property
    def is_serial(self) -> bool:
        """With one job, the next task waits for the user too."""

    def is_mine(self, task_id: str) -> bool: ...

    async def submit(self, command: Command) -> Result: ...

    def hold(self, pauses: bool) -> AbstractContextManager[None]: ...

    def stop(self, exit_code: int, message: str) -> None: ...


class OwnEngine:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.followers = engine, engine.events.followers
        self.submit, self.hold = engine.submit, engine.hold

    @property
    def is_stopping(self) -> bool:
        return bool(self._engine.runner.run.stop)

    @property
    def is_serial(self) -> bool:
        return self._engine.runner.run.jobs == 1

    def is_mine(self, task_id: str) -> bool:
        return task_id in self._engine.runner.scope.ids

    def stop(self, exit_code: int, message: str) -> None:
        self._engine.runner.run.stop.set(exit_code, message)


@asynccontextmanager
async def answering(call: Invocation, terminal: Terminal, link: EngineLink) -> AsyncIterator[None]:
    client = _Client(call, terminal, link)
    link.followers.append(client.follow)
    try:
        yield
    finally:
        link.followers.remove(client.follow)
        for dialogue in client.dialogues:
            dialogue.cancel()
        await asyncio.gather(*client.dialogues, return_exceptions=True)


class _Client:
    def __init__(self, call: Invocation, terminal: Terminal, link: EngineLink) -> None:
        self._call, self._terminal, self._link = call, terminal, link
        self.dialogues: set[asyncio.Task[None]] = set()
        self._asking: dict[str, asyncio.Task[None]] = {}  # by task, those that have no answer yet

    def follow(self, logged: Event) -> None:
        if not (task_id := logged.task_id) or not self._link.is_mine(task_id):
            return
        event = events.parse(logged)
        if isinstance(event, _SETTLES) and (dialogue := self._asking.pop(task_id, None)):
            dialogue.cancel()  # another client was first
        if not isinstance(event, events.TaskWaiting | events.TaskFailed | events.TaskDone):
            return
        if (task := Tasks(self._call.layout).load(task_id)) is None:
            return
        if isinstance(event, events.TaskWaiting):
            if task.question and task.question.id == event.question_id and event.kind != "landing":
                self._open(task, self._answer, self._link.is_serial)
        elif not self._link.is_stopping and task.status == "failed":
            self._open(task, self._after_failure, self._link.is_serial)
        elif not self._link.is_stopping and not task.entry.auto_proceed_plan:
            self._open(task, self._after_success, pauses=True)

    def _open(self, task: Task, decide: Callable[[Task], Awaitable[Command | None]], pauses: bool) -> None:
        held = ExitStack()
        held.enter_context(self._link.hold(pauses))  # at once, before the run can end or start the next task
        self._asking[task.id] = dialogue = asyncio.create_task(self._decide_and_submit(task, decide))
        self.dialogues.add(dialogue)
        dialogue.add_done_callback(self.dialogues.discard)
        dialogue.add_done_callback(lambda _: held.close())

    async def _decide_and_submit(self, task: Task, decide: Callable[[Task], Awaitable[Command | None]]) -> None:
        try:
            try:
                command = await decide(task)
            finally:
                if self._asking.get(task.id) is asyncio.current_task():
                    del self._asking[task.id]
            if command:
                await self._link.submit(command)
        except Exception as error:
            _log.debug("answer refused", exc_info=True)
            note(explain(error), screen())
            now = Tasks(self._call.layout).load(task.id)
            if isinstance(error, UserError) and now and (now.status, now.question) == (task.status, task.question):
                self._open(now, decide, self._link.is_serial)

    async def _answer(self, task: Task) -> Answer | None:
        question, terminal = task.question, self._terminal
        assert question is not None
        text: str | None
        if question.plan:
            return await self._review(task, question, question.plan)
        if question.kind == "command":
            text = "yes" if await terminal.approve(task.id, question.command or "") else "no"
        elif question.kind in ("handoff", "idea"):
            text = await terminal.choose(task.id, question.text, question.choices, task)
        else:
            text = await terminal.ask(task.id, question.text, task)
        return Answer(id=task.id, text=text, question=question.id) if text else None

    async def _review(self, task: Task, question: Question, plan: Plan) -> Answer | None:
        *accepting, drop = question.choices
        while True:
            choices = [*accepting, "change", EDITED, drop, "later"]
            match choice := await self._terminal.choose(task.id, question.text, choices, task):
                case "change":
                    if wish := await self._terminal.ask(task.id, "What should change?"):
                        return Answer(id=task.id, text=wish, question=question.id)
                case "edit":
                    if edited := await self._edited(task, plan):
                        return Answer(id=task.id, text=EDITED, question=question.id, plan=edited)
                case "later":
                    self._link.stop(3, "The plan waits for your review.")
                    return None
                case _:
                    return Answer(id=task.id, text=choice, question=question.id)

    async def _edited(self, task: Task, plan: Plan) -> Plan | None:
        import yaml

        board = self._call.board()
        text = yaml.safe_dump(plan.model_dump(), sort_keys=False, allow_unicode=True, width=100)
        while True:
            text = await self._terminal.edit(text)
            try:
                edited = parse(Plan, json.loads(json.dumps(yaml.safe_load(text), default=str)))
                faults = plans.faults_in(edited, board, board.team_of(task))
            except (Mistake, yaml.YAMLError, ValueError, RecursionError) as error:
                faults = [str(error)]
            if not faults:
                return edited
            why = f"That plan is not valid. {' '.join(faults)}"
            if await self._terminal.choose(task.id, why, ["edit", "discard"]) != "edit":
                return None

    async def _after_failure(self, task: Task) -> Retry | None:
        assert task.envelope is not None
        lines = [
            f"Failed: {task.message}",
            clip(task.envelope.error_details or "", 1200).strip(),
            "Retry it with a hint, have it planned anew, skip it, or stop the run?",
        ]
        text = "\n".join(filter(None, lines))
        choice = await self._terminal.choose(task.id, text, ["retry", "replan", "skip", "stop"])
        if choice == "stop":
            self._link.stop(1, "You stopped the run.")
        if choice in ("skip", "stop"):
            return None
        return Retry(id=task.id, hint=await self._terminal.ask(task.id, "Any hint?"), replan=choice == "replan")

    async def _after_success(self, task: Task) -> None:
        if all(other.finished for other in self._call.board().tasks.values()):
            return
        if await self._terminal.choose(task.id, "Done. Go on with the rest?", ["proceed", "stop"]) == "stop":
            self._link.stop(3, "You stopped the run.")
