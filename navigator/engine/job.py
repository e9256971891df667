"""One task while a run works on it: its state, its transcript and its folder."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from experts.envelope import Envelope, Outcome, Plan
from experts.errors import CopyVanished, Mistake
from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.roles.role import Role
from experts.roles.team import Team
from experts.rules.prompt import did_not_fit
from experts.secrets import mask
from experts.steps import Answer, Call, Cause, Ending, Note, Refusal, Step, this_turn, usage_of
from experts.text import clip
from experts.tools.tool import MACHINE_FAULTS
from navigator.engine.context import RunContext
from navigator.engine.verify.check_runner import Examining
from navigator.machine import Event, Status
from navigator.memory.note import Kind
from navigator.store.queue.entry import Route
from navigator.store.task import Task
from navigator.store.transcript import append_step, read_steps, side_steps, usage_in
from navigator.tasks import effects, events
from navigator.tasks.follow_ups import NextSteps, next_steps
from navigator.tasks.messages import Inbox
from navigator.workspace.isolation import Owner, Work, WorkDir
from navigator.workspace.memory_edits import BankEdits


class Job:
    def __init__(self, run: RunContext, task: Task) -> None:
        self.run, self.task = run, task
        self.folder = run.board.store.folder(task.id)
        self.steps: list[Step] = []
        self.holds_slot = True
        self.asking, self.answered = asyncio.Lock(), asyncio.Event()  # for the approval of its commands
        self.is_ending = False
        self.queue_only = run.terms(task).queue_only  # what follows this task is left for a later run
        self.bank_edits = BankEdits(run.root, task.id)
        self.examiner: Examining | None = None  # it ends with the folder
        self._tree: WorkDir | None = None
        self._next: tuple[int, NextSteps] | None = None
        self._saved_phase = task.phase
        self._at_close: dict[str, Callable[[], None]] = {}

    @property
    def role(self) -> Role:
        return self.run.board.role_of(self.task)

    @property
    def team(self) -> Team:
        return self.run.board.team_of(self.task)

    @property
    def route(self) -> Route:
        if self.task.entry.route is None:
            self.task.entry.route = Route(team=self.team.name)
        return self.task.entry.route

    @property
    def outcome(self) -> Outcome:
        """How the expert ended its latest turn."""
        ending = self.steps[-1]
        assert isinstance(ending, Ending)
        return ending.outcome

    @property
    def report(self) -> Envelope:
        """The latest outcome as an envelope, also where it was a plan or a triage decision."""
        match outcome := self.outcome:
            case Envelope():
                return outcome
            case Plan():
                return Envelope(status="Done", message=f"Planned {len(outcome.tasks)} task(s). {outcome.summary}")
            case _:
                return Envelope(status="Done", message="Triaged and queued.")

    @property
    def next(self) -> NextSteps:
        """What would follow if the latest outcome were accepted."""
        if self._next is None or self._next[0] != len(self.steps):
            self._next = (len(self.steps), next_steps(self.run.board, self.task, self.outcome))
        return self._next[1]

    @property
    def model(self) -> str | None:
        """In place of the model that the settings give its role."""
        return self.task.attempt.model or self.task.model or self.task.entry.model or None

    @property
    def teammates(self) -> list[Role]:
        return [mate for mate in self.run.board.catalog.members(self.team) if mate.slug != self.task.role]

    def emit(self, event: events.RunEvent) -> None:
        self.run.events.emit(event, self.task)

    def access(self, tree: WorkDir) -> Access:
        role = self.role
        if self.route.stage and self.route.stage.updates_memory:
            role = role.model_copy(update={"updates_memory": True})
        if role.updates_memory and not self.route.updates_memory:  # naming it in a queue does not unlock the bank
            role = role.model_copy(update={"updates_memory": False})
        return Access(
            role=role,
            folder=tree.folder,
            home=self.run.root,
            task_id=self.task.id,
            plan_id=self.task.plan_id,
            protect=list(self.route.protect),
            others=self.teammates,
            is_examined=self.run.settings.examine,
        )

    def guard(self, tree: WorkDir) -> PathGuard:
        return PathGuard(self.access(tree))

    def load_transcript(self) -> None:
        self.steps = read_steps(self.folder, repair=True)
        self.task.usage = usage_in(self.steps + side_steps(self.folder))

    def record(self, step: Step) -> None:
        if step.kind == "call" and self._tree:
            self._before_call(self._tree, step)
        append_step(self.folder, step)
        self.steps.append(step)
        if step.kind == "result":
            self.bank_edits.settle()
            # An agent may edit at any time, so its whole turn counts as one command.
            if self._tree and not any(step.kind == "session" for step in this_turn(self.steps)):
                self._tree.note_result()
        self.announce(step, self.task.role)
        if self.examiner:
            self.examiner.watch(step)

    def announce(self, step: Step, role: str) -> None:
        """Count and show a step, by the task's expert or by a second model."""
        if usage := usage_of(step):
            self.task.usage += usage
            self.run.events.emit(events.ModelReplied(usage.tokens, usage.usd), self.task, role)
        if step.kind == "call":
            self.run.events.emit(events.ToolCalled(step.tool, step.text), self.task, role)
        elif step.kind == "reply" and (step.message.get("tool_calls") or not usage):  # an agent's calls come separately
            if said := str(step.message.get("content") or "").strip():
                self.run.events.emit(events.ModelSaid(mask(said)[:1000]), self.task, role)
        elif step.kind == "result":
            self.run.events.listener.stream(self.task.id, "")
        elif step.kind == "rules" and step.cut:
            self.run.prompts.warn_once(did_not_fit(step.cut))

    def send_note(self, note: Note) -> None:
        self.record(note.model_copy(update={"text": clip(mask(note.text))}))

    def deliver_messages(self) -> bool:
        """Open the ended turn again if the user has sent a message that the expert has not read."""
        steps = Inbox(self.task.messages, self.steps).take()
        for step in steps:
            self.record(step)
        return bool(steps)

    def refuse(self, why: str, cause: Cause = "report", advice: str = "") -> Literal[Event.REFUSED]:
        """Send the outcome back. The user may see `why`; the advice is for the model alone."""
        self.record(Refusal(text=clip(mask(why)), cause=cause, advice=mask(advice)))
        self.emit(events.ReportRefused(why.splitlines()[0]))
        return Event.REFUSED

    def ask_again(self, why: str, cause: Cause, advice: str) -> Literal[Event.REFUSED]:
        """Like `refuse`, but it does not use up one of the expert's tries."""
        self.send_note(Note(text=f"{why}\n{advice}", cause=cause))
        self.emit(events.ReportRefused(why))
        return Event.REFUSED

    def relay(self, words: str, rejects: bool = False) -> Literal[Event.ANSWERED]:
        """Give the user's words to the expert, in the same conversation."""
        self.record(Answer(text=mask(words), rejects=rejects))
        return Event.ANSWERED

    def reassign(self, role: str, handover: str, cause: str | None = None) -> Literal[Event.REASSIGNED]:
        previous = self.task.role
        self.task.pass_to(role, handover)
        self.mark("running", events.TaskReassigned(previous, cause, self.task.attempt.model))
        return Event.REASSIGNED

    def remember(self, kind: Kind, text: str, question: str | None = None) -> None:
        """The note reaches the memory bank with the next change of status."""
        effects.add_note(self.run.services.bank, self.task, kind, text, question)

    def save(self) -> None:
        self.run.board.store.save(self.task)
        self._saved_phase = self.task.phase

    def save_phase(self) -> None:
        """Call before a slow step, so that `show` is up to date while it runs."""
        if self._saved_phase != self.task.phase:
            self.save()

    def mark(self, status: Status, event: events.RunEvent) -> None:
        effects.mark(self.run.board, self.run.services.bank, self.task, status, event)
        self._saved_phase = self.task.phase

    def release_slot(self) -> None:
        if self.holds_slot:
            self.holds_slot = False
            self.run.slots.release()
            self.run.wake.set()

    async def tree(self) -> WorkDir:
        if self._tree is None:
            work = self.task.work = self.task.work or Work(isolation=self.run.isolation)
            self._tree = await self.run.services.isolations.open(Owner(self.task.id, work, self.save, self._held_work))
        return self._tree

    def at_close(self, name: str, release: Callable[[], None]) -> None:
        """Have something given up together with the folder. A name counts once."""
        self._at_close[name] = release

    async def end(self) -> None:
        """End the job, whatever stopped it. An interrupted task is pending again."""
        self.is_ending, interrupted = True, self.task.status == "running"
        try:
            if self._tree and interrupted and self.steps and self.steps[-1].kind != "outcome":
                with suppress(CopyVanished):
                    self.task.changes = await self._tree.changes()
        finally:
            await self.close()
        if interrupted:
            self.run.board.set_status(self.task, "pending", events.TaskInterrupted())

    async def close(self) -> None:
        while self._at_close:
            self._at_close.popitem()[1]()
        examiner, self.examiner = self.examiner, None
        if examiner:
            await examiner.close()
        tree, self._tree = self._tree, None
        if tree:
            await tree.close()

    def _held_work(self) -> dict[str, Work]:
        return {other.id: other.work for other in self.run.held_under(self.task) if other.work}

    def _before_call(self, tree: WorkDir, step: Call) -> None:
        """Let the working folder record the state that this call is about to change."""
        if step.effect == "edit":
            try:
                path = self.guard(tree).writable(step.path, follow=step.tool != "delete_file")
                tree.note(path)
                self.bank_edits.note(path)
            except (Mistake, OSError) as error:  # the tool meets the same error, and tells the model
                if getattr(error, "errno", None) in MACHINE_FAULTS:
                    raise
        elif step.effect == "execute":
            tree.note_command()
        else:
            tree.note_read()
