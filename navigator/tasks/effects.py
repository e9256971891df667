"""A task's pending writes to the queue and the memory bank. They are saved in state.json first, and safe to repeat."""

from experts.secrets import mask
from navigator.config.trust import Trust
from navigator.memory.bank import Bank
from navigator.memory.note import Kind, Note
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.briefing import context_of


def add_note(bank: Bank, task: Task, kind: Kind, text: str, question: str | None = None) -> None:
    if bank.active:
        commit = task.work.commit if task.work and task.work.landed else None
        task.pending_notes.append(Note(kind=kind, text=mask(text), task_id=task.id, commit=commit, question=question))


def take_answer(bank: Bank, trust: Trust, task: Task, answer: str) -> None:
    question = task.questions[-1]
    question.answer = mask(answer)
    if question.command and question.agreed:
        trust.grant([question.command])  # kept outside the repository, where a cloned state.json cannot forge it
    if question.kind == "question" or (question.kind == "approval" and not question.agreed):
        add_note(bank, task, "answer", answer, question.text)


def write_context(board: Board, task: Task) -> None:
    """Give a queued task its context.md, for people to read and edit before it starts."""
    if not task.started_at:
        board.store.write_context(task.id, context_of(board, task))


def apply(board: Board, bank: Bank, task: Task) -> bool:
    """True if any write was pending; the caller then saves the task."""
    if not task.pending_entries and not task.pending_notes:
        return False
    if task.pending_entries:
        children = [board.tasks.get(entry.task_id) or board.add(entry) for entry in task.pending_entries]
        for child in children:
            write_context(board, child)
        # Appending again after a crash leaves identical duplicates, which the reader collapses.
        board.queue.append([child.entry for child in children if not child.started_at])
    bank.record(task.pending_notes)
    task.pending_entries, task.pending_notes = [], []
    return True
