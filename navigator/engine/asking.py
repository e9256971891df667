"""Puts a question to the user, and makes the task wait if nobody answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from experts.secrets import mask
from navigator.engine.job import Job
from navigator.machine import Event
from navigator.store.task import Question, QuestionKind
from navigator.tasks import effects, events


async def ask_user(job: Job, kind: QuestionKind, text: str, command: str | None = None) -> Question | None:
    """The question with its answer, given now or earlier. None if the task must wait."""
    run, task = job.run, job.task
    if kind == "approval" and (earlier := answered(job, text)):
        return earlier
    text, at = mask(text), len(job.steps)
    question = next((asked for asked in task.questions if (asked.at, asked.text) == (at, text)), None)
    if question and question.answer and kind != "landing":
        return question
    if question:
        task.questions.remove(question)
    elif kind == "question":
        job.remember("question", text)
    question = Question(kind=kind, text=text, at=at, command=command)
    task.questions.append(question)
    job.mark("waiting")
    job.emit(events.TaskWaiting(kind, text))
    if run.user is None or kind == "landing":
        return None
    async with waiting_for_user(job):
        answer = await run.user.ask(task.id, text)
    if not answer:
        return None
    effects.take_answer(run.services.bank, run.services.trust, task, answer)
    job.mark("running")
    job.emit(events.QuestionAnswered(text, answer))
    return question


async def park(job: Job, obstacle: str) -> Literal[Event.PARKED]:
    """Wait for something that only the user can clear away. Each run looks again, with no model call."""
    await ask_user(job, "landing", obstacle)
    return Event.PARKED


def has_asked(job: Job) -> bool:
    """Whether the latest outcome has been put to the user."""
    return any(asked.at == len(job.steps) and asked.kind != "landing" for asked in job.task.questions)


def answered(job: Job, text: str) -> Question | None:
    """This question about the latest outcome, if the user has answered it."""
    about_it = (asked for asked in job.task.questions if asked.at == len(job.steps) and asked.answer)
    start = mask(text).rpartition("(")[0]  # the choices at the end differ between releases
    return next((asked for asked in about_it if asked.text.rpartition("(")[0] == start), None)


@asynccontextmanager
async def waiting_for_user(job: Job) -> AsyncIterator[None]:
    """While the user thinks, the task holds no folder and lets another job have its slot."""
    await job.close()
    if job.run.jobs > 1:
        job.release_slot()
    yield
    if not job.holds_slot:
        await job.run.slots.acquire()
        job.holds_slot = True
