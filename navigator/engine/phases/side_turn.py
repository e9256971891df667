"""A turn of a second model on a task. It has a transcript of its own, so one that was cut short goes on."""

from functools import partial

from experts.assignment import Assignment, Purpose
from experts.envelope import Handoff, Outcome
from experts.permissions.access import Access
from experts.secrets import mask
from experts.steps import Briefing, FreshContext, Step
from navigator.engine.job import Job
from navigator.store.transcript import SIDE_TRANSCRIPTS, append_step, read_steps
from navigator.workspace.isolation import WorkDir


class SideTurn:
    def __init__(self, job: Job, purpose: Purpose, role: str, is_secret: bool = False) -> None:
        """With `is_secret`, its words and its tools' arguments stay out of the log, which the author can read."""
        self._job, self._purpose, self._role, self._is_secret = job, purpose, role, is_secret
        self._name = SIDE_TRANSCRIPTS[purpose]
        self._steps = read_steps(job.folder, self._name, repair=True)

    def has_begun(self, number: int) -> bool:
        return any(step.kind == "briefing" and step.turn == number for step in self._steps)

    def begin(self, number: int, briefing: str) -> None:
        told = len(self._job.task.messages) if self._is_secret else 0  # its briefing holds them
        self.record(Briefing(role=self._role, turn=number, text=mask(briefing), told=told))

    def record(self, step: Step) -> None:
        append_step(self._job.folder, step, self._name)
        self._steps.append(step)
        shown = step.model_copy(update={"text": "", "message": {}}) if self._is_secret else step
        self._job.announce(shown, self._role)

    async def work(self, tree: WorkDir, access: Access) -> Outcome:
        run = self._job.run
        on_text = (lambda text: None) if self._is_secret else partial(run.events.listener.stream, access.task_id)
        while True:
            prompt = await run.prompts.of(access.role, [], does_the_task=not access.is_blind)
            assignment = Assignment(
                access=access,
                system=prompt.text,
                rules=prompt.rules,
                steps=self._steps,
                purpose=self._purpose,
                max_steps=run.settings.max_steps,
                handoff_tokens=run.settings.handoff_tokens,
            )
            outcome = await run.services.executor.work(assignment, tree, self.record, on_text)
            if not isinstance(outcome, Handoff):
                return outcome
            text = f"So far: {outcome.status}\n{outcome.context}\nStill to do: {outcome.remaining}"
            self.record(FreshContext(text=text))
