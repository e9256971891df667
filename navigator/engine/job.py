"""One task while a run works on it: its state, its transcript and its folder."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from experts.envelope import Outcome
from experts.errors import Mistake
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.roles.role import Role
from experts.roles.team import Team
from experts.secrets import mask
from experts.steps import Answer, Call, Refusal, Step, outcome_of, usage_of
from experts.text import clip
from navigator.engine import protection
from navigator.engine.context import Run
from navigator.machine import Event
from navigator.memory.note import Kind
from navigator.store.queue.entry import Entry, Route
from navigator.store.task import Question, QuestionKind, Status, Task
from navigator.store.transcript import append_step, read_steps, usage_in
from navigator.tasks import effects
from navigator.workspace.isolation import Work, WorkDir
from navigator.workspace.memory_edits import BankEdits


class ChangedExternally(Exception):
    """Another command has answered or cancelled the task."""


class Job:
    def __init__(self, run: Run, task: Task) -> None:
        self.run, self.task = run, task
        self.folder = run.board.store.folder(task.id)
        self.steps: list[Step] = []
        self.holds_slot = True
        self.queue_only = run.queue_only  # what follows this task is left for a later run
        self.adopted: list[Entry] = []  # goals that the user took from it
        self.bank_edits = BankEdits(run.root, task.id)
        self._tree: WorkDir | None = None
        self._closers = AsyncExitStack()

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
        outcome = outcome_of(self.steps[-1])
        assert outcome is not None
        return outcome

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
            others=self.run.teammates(self.role, self.team),
        )

    def load_transcript(self) -> None:
        self.steps = read_steps(self.folder, mend=True)
        self.task.usage = usage_in(self.steps)

    def record(self, step: Step) -> None:
        if step.kind == "call" and self._tree:
            self._warn_tree(self._tree, step)
        append_step(self.folder, step)
        self.steps.append(step)
        if usage := usage_of(step):
            self.task.usage += usage
            self.run.tell("MODEL_REPLIED", self.task, tokens=usage.tokens, usd=usage.usd)
        if step.kind == "call":
            self.run.tell("TOOL_CALLED", self.task, tool=step.tool, subject=step.text)
        elif step.kind == "result":
            self.bank_edits.settle()
            self.run.listener.stream(self.task.id, "")

    def refuse(self, why: str) -> Event:
        self.record(Refusal(text=clip(mask(why))))
        self.run.tell("REPORT_REFUSED", self.task, "warning", message=why.splitlines()[0])
        return Event.REFUSED

    def relay(self, words: str, rejects: bool = False) -> Event:
        """Give the user's words to the expert, in the same conversation."""
        self.record(Answer(text=mask(words), rejects=rejects))
        return Event.ANSWERED

    def reassign(self, role: str, handover: str) -> Event:
        previous = self.task.role
        self.task.pass_to(role, handover)
        self.mark("running")
        self.run.tell("TASK_REASSIGNED", self.task, previous=previous)
        return Event.REASSIGNED

    def remember(self, kind: Kind, text: str, question: str | None = None) -> None:
        """The note reaches the memory bank with the next change of status."""
        effects.owe_note(self.run.bank, self.task, kind, text, question)

    def save(self) -> None:
        if self.run.board.store.save(self.task):
            raise ChangedExternally

    def mark(self, status: Status) -> None:
        self.task.become(status)
        self.save()
        if effects.apply(self.run.board, self.run.bank, self.task):
            self.save()

    async def ask(self, kind: QuestionKind, text: str, command: str | None = None) -> Question | None:
        """The question with its answer, given now or earlier. None if the task must wait."""
        text, at = mask(text), len(self.steps)
        question = next((asked for asked in self.task.questions if (asked.at, asked.text) == (at, text)), None)
        if question and question.answer and kind != "landing":
            return question
        if question:
            self.task.questions.remove(question)
        elif kind == "question":
            self.remember("question", text)
        self.task.questions.append(question := Question(kind=kind, text=text, at=at, command=command))
        self.mark("waiting")
        self.run.tell("TASK_WAITING", self.task, kind=kind, question=text)
        if self.run.user is None or kind == "landing":
            return None
        async with self.waiting_for_user():
            answer = await self.run.user.ask(self.task.id, text)
        if not answer:
            return None
        effects.take_answer(self.run.bank, self.run.trust, self.task, answer)
        self.mark("running")
        self.run.tell("QUESTION_ANSWERED", self.task, question=text, answer=answer)
        return question

    @asynccontextmanager
    async def waiting_for_user(self) -> AsyncIterator[None]:
        """While the user thinks, the task holds no folder and lets another job have its slot."""
        await self.close()
        if self.run.jobs > 1:
            self.release_slot()
        yield
        if not self.holds_slot:
            await self.run.slots.acquire()
            self.holds_slot = True

    def release_slot(self) -> None:
        if self.holds_slot:
            self.holds_slot = False
            self.run.slots.release()
            self.run.wake.set()

    async def tree(self) -> WorkDir:
        if self._tree is None:
            work = self.task.work = self.task.work or Work(isolation=self.run.isolation)
            if work.isolation == "inplace" and self.run.repo:
                await self._closers.enter_async_context(self.run.in_place)
            self._tree = await self.run.site(work.isolation).open(self.task.id, work, self.save)
            self._closers.push_async_callback(self._tree.close)
        return self._tree

    async def end(self) -> None:
        """End the job, whatever stopped it. A task that was cut short is pending again."""
        cut_short = self.task.status in ("running", "cancelled")
        try:
            if self._tree and cut_short and self.steps and self.steps[-1].kind != "outcome":
                self.task.changes = await self._tree.changes()
        finally:
            await self.close()
        if self.task.status == "running":
            self.task.become("pending")
        if cut_short:
            self.save()

    async def close(self) -> None:
        tree, self._tree, work = self._tree, None, self.task.work
        async with self._closers.pop_all():
            if tree and work and work.isolation == "inplace" and not work.landed:
                # Or the next task's check would run on them.
                changed = protection.changed_by(self.task)
                await protection.take_back(self.run, self.task, tree, changed, "that is protected")
                if changed:
                    self.save()

    def _warn_tree(self, tree: WorkDir, step: Call) -> None:
        """Let the tree record how things stood before a call changes them."""
        if step.effect == "edit":
            with suppress(Mistake):
                path = Gate(self.access(tree)).writable(step.path)
                tree.note(path)
                self.bank_edits.note(path)
        elif step.effect == "execute":
            tree.note_command()
