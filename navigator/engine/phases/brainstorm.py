"""Phase 0: keep what a brainstorm decided, and offer to act on it."""

import textwrap
from typing import Literal

from experts.envelope import Envelope
from experts.secrets import mask
from navigator.config.layout import write_text
from navigator.engine.asking import answered, ask, has_asked
from navigator.engine.job import Job
from navigator.machine import Event
from navigator.store.queue.entry import Entry
from navigator.tasks import events
from navigator.tasks.routing import entry_for


async def save_idea(job: Job) -> Literal[Event.ACCEPTED, Event.REFUSED, Event.PARKED]:
    run, task, report = job.run, job.task, job.outcome
    if not isinstance(report, Envelope) or not report.message:
        return job.refuse(
            "The report has no message.",
            advice="Your message becomes the handoff document. Put the decision and its reasons in it.",
        )
    write_text(run.root / _path(job), _document(job) + "\n")
    if not has_asked(job):
        job.emit(events.IdeaSaved(_path(job)))
    if run.terms(task).asks and ask(job, "idea", f"{report.message}\n\nRun this as a goal?") is None:
        return Event.PARKED
    return Event.ACCEPTED


def adopted(job: Job) -> list[Entry]:
    """The goal that the user has chosen to run, if any. It comes from their stored answer, which outlasts a kill."""
    if not ((question := answered(job, "idea")) and question.agreed):
        return []
    goal = f"Carry out what the brainstorm decided on: {job.task.goal}"
    notes = f"From {_path(job)}:\n\n{_document(job)}"
    return [entry_for(goal, job.run.board.catalog, job.run.settings, notes=notes)]


def _path(job: Job) -> str:
    layout = job.run.layout
    return layout.relative(layout.brainstorming / f"{job.task.id}_handoff.md")


def _document(job: Job) -> str:
    task = job.task
    talk = [f"{asked.text}\n\n{textwrap.indent(asked.answer, '> ')}" for asked in task.dialogue if asked.answer]
    sections = [f"# {task.goal}", job.report.message]
    if talk:
        sections += ["## The dialogue", *talk]
    return mask("\n\n".join(sections))
