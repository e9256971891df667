"""What the user can do to a task without a model. The caller is the workspace's only writer."""

from experts.errors import UserError
from experts.secrets import mask
from experts.text import clip, quoted
from navigator.config.trust import Trust
from navigator.machine import Status
from navigator.memory.bank import Bank
from navigator.store.archive import named_by
from navigator.store.dependents import Dependents
from navigator.store.ids import check_id, new_id
from navigator.store.question import EDITED, Question
from navigator.store.queue.entry import Entry
from navigator.store.queue.file import Queue
from navigator.store.task import Attempt, Task
from navigator.store.transcript import read_steps
from navigator.tasks import conversation, effects, events, plans
from navigator.tasks.board import Board
from navigator.tasks.commands import Answer
from navigator.workspace.memory_edits import BankEdits


def new_entry(
    board: Board, goal: str, expert: str | None, task_id: str | None, after: list[str], verify: str | None
) -> Entry:
    if not goal.strip():
        raise UserError('The goal is empty. Say what you want done, as in `rooroo add "Fix the failing test"`.')
    team = board.catalog.team(board.team_name)
    role = board.catalog.role(expert or team.default, team).slug
    task_id = new_id() if task_id is None else task_id
    return Entry(task_id=task_id, expert=role, goal=goal.strip(), dependencies=after, verify=verify or None)


def add(board: Board, entry: Entry, by_user: bool = True) -> Task:
    """With `by_user`, the entry's checks are approved too."""
    if problem := check_id(entry.task_id):
        raise UserError(f"--id {entry.task_id!r} cannot be used: {problem}")
    if entry.task_id.casefold() in map(str.casefold, [*board.tasks, *board.archive.ids]):
        raise UserError(f"There is already a task {entry.task_id}. Choose another --id, or leave it out.")
    entry.dependencies = [board.find(part).id for part in entry.dependencies]
    board.recall(named_by(entry))
    entry.context_file_path = f".rooroo/tasks/{entry.task_id}/context.md"
    task = board.require_sound().add(entry)
    try:
        board.require_sound().layout.create()
        if by_user:
            Trust(board.layout.root).grant(filter(None, [entry.verify, entry.route.verify if entry.route else None]))
        effects.write_context(board, task)
        board.queue.append([entry])
    except BaseException:
        board.withdraw(task)
        raise
    board.queued.add(task.id)
    board.events.emit(events.TaskQueued(task.goal), task)
    return task


def answer(board: Board, bank: Bank, task: Task, given: Answer, by_user: bool = True) -> Question:
    """An answer that no run has used yet is replaced."""
    text, name = EDITED if given.plan else given.text.strip(), quoted(task.id)
    refuse_placeholder(text)
    if not text:
        raise UserError(f'The answer is empty, so {task.id} still waits. Try `rooroo answer {name} "..."`.')
    if task.question is None and not _has_unused_answer(board, task):
        raise UserError(f"{task.id} is {task.status} and has no open question. `rooroo status` shows which wait.")
    question = task.questions[-1]
    if given.question not in (None, question.id):
        raise UserError(f"{task.id} asks something else by now. Read its question, and answer again.")
    commands = [question.command] if question.command else question.checks
    if commands and not by_user:  # an agent could allow its own check, or replace the user's "no"
        fix = f"Ask them to run `rooroo answer {name} {question.choices[0]}`."
        raise UserError(f"Only the user can allow `{commands[0]}`. {fix}")
    if question.kind == "plan" or given.plan:
        _take_plan(board, task, question, given)
    is_correction, question.answer = task.status == "pending", mask(text)
    if question.chosen not in (None, "no", "drop"):
        Trust(board.layout.root).grant(question.checks)  # kept where a cloned state.json cannot forge it
    if question.kind == "question":
        effects.add_note(bank, task, "answer", f"Correction: {text}" if is_correction else text, question.text)
    elif question.asks_for_change and question.kind == "approval":
        effects.add_note(bank, task, "answer", text, question.text)
    status: Status = "running" if question.kind == "command" else "pending"  # its job waits in the middle of a call
    effects.mark(board, bank, task, status, events.QuestionAnswered(question.text, text, question.id))
    return question


def _take_plan(board: Board, task: Task, question: Question, given: Answer) -> None:
    if question.kind != "plan":
        raise UserError(f"{task.id} has no plan under review.")
    if given.plan:
        if faults := plans.faults_in(given.plan, board, board.team_of(task)):
            raise UserError(f"That plan is not valid. {' '.join(faults)}")
        question.plan = given.plan
    elif question.answer == EDITED:
        raise UserError(f"The edited plan of {task.id} is shown for review in the next run. Answer then.")
    elif given.text.strip().lower() in {EDITED, "change", "later", "queue"}.difference(question.choices):
        raise UserError(f"The plan still waits. Answer {', '.join(question.choices)}, or say what must change.")


def _has_unused_answer(board: Board, task: Task) -> bool:
    if task.status != "pending" or not task.questions:
        return False
    question = task.questions[-1]
    has_taken_effect = (question.command and question.agreed) or (task.work and task.work.commit)
    if not question.answer or has_taken_effect:
        return False
    return question.at == len(read_steps(board.store.folder(task.id)))


def refuse_placeholder(text: str | None) -> None:
    if text and text.strip(" \"'") in ("...", "…"):
        raise UserError('"..." only marks where your own words go. Give the command again with them.')


def tell(board: Board, task: Task, text: str) -> list[Task]:
    """Send a message to the task, or to the unfinished tasks of its plan. Returns those that will read it."""
    refuse_placeholder(text)
    name = quoted(task.id)
    if not text.strip():
        raise UserError(f'The message is empty. Try `rooroo tell {name} "..."`.')
    board.layout.create()
    readers = [one for one in conversation.covered_by(board, task) if one.status in ("pending", "running", "waiting")]
    for reader in readers:
        board.store.save_messages(reader, [*reader.messages, _storable(text)])
        board.events.emit(events.TaskTold(text.strip()), reader)
    if not readers:
        way = f'retry {name} --hint "..."' if task.status == "failed" else f'revise {name} "..."'
        raise UserError(f"{task.id} has ended, so it would not read that. Use `rooroo {way}`.")
    return readers


def _storable(text: str) -> str:
    return mask(text.strip().encode(errors="replace").decode())


def require_retryable(task: Task) -> None:
    if task.status == "done":
        raise UserError(f"{task.id} is done. `rooroo revise` changes its result, and `rooroo undo` takes it back.")
    if task.has_job:
        raise UserError(f"{task.id} is running. Run `rooroo cancel {quoted(task.id)}` first.")
    if not task.started_at:
        raise UserError(f"{task.id} has not started, so there is nothing to retry. `rooroo batch` runs it.")


def retry(board: Board, task: Task, hint: str | None = None, model: str | None = None, replan: bool = False) -> None:
    refuse_placeholder(hint)
    require_retryable(task)
    was_dequeued = task.finished
    _reopen(board, task, hint)
    task.model = model or task.model
    if replan:  # its dependents then wait for the new plan's tasks
        task.role = board.team_of(task).planner
    board.set_status(task, "pending", events.TaskRetried(hint))
    if was_dequeued and all(entry.task_id != task.id for entry in Queue(board.layout.queue).read().entries):
        board.queue.append([task.entry])


def _reopen(board: Board, task: Task, hint: str | None) -> None:
    """Give the task a fresh context that says what went wrong. The edits made so far stay."""
    role = task.attempt.relay[-1] if task.attempt.relay else task.role
    if edited := board.edits.pop(task.id, None):
        role = role if edited.expert == task.entry.expert else board.catalog.role(edited.expert).slug
        task.entry = edited.model_copy(update={"route": edited.route or task.entry.route})
    parts = [task.handover] if task.handover and task.status != "failed" else []  # it may not have been read yet
    if task.envelope and task.envelope.status == "Failed":
        cause = clip(f"{task.envelope.message}\n{task.envelope.error_details or ''}".strip(), 6000)
        parts.append(f"An earlier attempt failed, and its edits are still in place. {cause}")
    if hint:
        task.messages.append(_storable(hint))
    if task.work and task.work.undone:
        task.work = task.work.discard(board.layout.root, task.id)
        task.changes, task.undone_turns = [], task.turn
    task.pass_to(role, "\n\n".join(parts))
    task.attempt = Attempt(first_turn=task.turn)
    task.questions = [question for question in task.questions if question.kind == "question" and question.answer]


def delete_records(board: Board, tasks: list[Task]) -> None:
    for task in tasks:
        for path in board.store.records(task.id):
            path.unlink()
        if task.messages:
            board.store.save_messages(task, [])


def require_unlanded(task: Task) -> None:
    if task.work and (task.work.landed or task.work.commit) and task.status != "waiting":
        raise UserError(f"{task.id} is being landed. Let a run finish it, then `rooroo undo {quoted(task.id)}`.")


def cancel(board: Board, bank: Bank, task: Task) -> list[Task]:
    """Cancels the task, or what is left of the plan that it made. Returns the tasks that this ended."""
    ended = [other for other in board.family([task.id]) if not other.finished]
    for member in ended:
        require_unlanded(member)
    for member in ended:
        board.layout.create()
        if member.stage and member.stage.approval:
            BankEdits(board.layout.root, member.id).take_back()  # later tasks would take that text as approved
        effects.add_note(bank, member, "cancelled", member.goal)
        effects.mark(board, bank, member, "cancelled", events.TaskCancelled())
    if not ended and task.status == "done":
        raise UserError(f"{task.id} is already done. `rooroo undo {quoted(task.id)}` takes its changes back.")
    return ended


async def undo(board: Board, bank: Bank, task: Task) -> str:
    """Take back a task, or a goal with its plan, latest first."""
    members = conversation.covered_by(board, task)
    with_work = [member for member in reversed(members) if member.work and not member.work.undone]
    said: list[str] = []
    for member in with_work or [task]:
        has_edits = member.changes or BankEdits(board.layout.root, member.id).changes()
        try:
            outcome = await _undo_one(board, bank, member)
        except UserError as error:
            rest = [f"Only a part of the goal is undone. `rooroo undo {quoted(task.id)}` goes on."] if said else []
            raise UserError("\n".join([*said, str(error), *rest])) from None
        if has_edits or (member is task and not said):
            said.append(outcome)
    if len(members) > 1 and not all(member.finished for member in members):
        ended = cancel(board, bank, task)
        said.append(f"Cancelled the rest of its plan: {', '.join(other.id for other in ended)}.")
    if later := _built_on(board, {member.id for member in members}):
        said.append(f"These finished tasks built on it, and their changes stay: {', '.join(later)}.")
    return "\n".join(said)


def _built_on(board: Board, ids: set[str]) -> list[str]:
    board.recall_all()
    done = {task.id: [*task.entry.dependencies, *task.after] for task in board.tasks.values() if task.status == "done"}
    found = Dependents(done).of(ids, known=ids)
    return [task_id for task_id in done if task_id in found]


async def _undo_one(board: Board, bank: Bank, task: Task) -> str:
    from navigator.workspace.undo import undo as take_back

    work = task.work
    if work is None and task.status == "done" and task.attempt.by_user:
        effects.add_note(bank, task, "undone", task.goal)
        effects.mark(board, bank, task, "cancelled", events.TaskCancelled())
        return f"{task.id} no longer counts as done. To have it run: rooroo retry {quoted(task.id)}"
    if work is None:
        raise UserError(f"{task.id} has changed nothing, so there is nothing to undo.")

    edits = BankEdits(board.layout.root, task.id)
    in_bank, conflicts = [change.path for change in edits.changes()], []

    def save() -> None:
        if work.undone:
            conflicts.extend(edits.take_back())
        if work.undone and task.status != "cancelled":  # in the same write, so that no crash leaves it done
            effects.add_note(bank, task, "undone", task.goal)
            board.set_status(task, "cancelled", events.TaskCancelled())
        else:
            board.store.save(task)

    was_open = not task.finished
    said = await take_back(board.layout.root, task.id, work, save)
    save()
    if restored := [name for name in in_bank if name not in conflicts]:
        in_project = said if task.changes else f"{task.id} changed no project file."
        said = f"{in_project} Put back {', '.join(restored)}."
    if conflicts:
        said += f" Its text stays in {', '.join(conflicts)}, because later edits conflict. Remove it by hand."
    if was_open:
        said += f" It is now cancelled. To have it run: rooroo retry {quoted(task.id)}"
    effects.apply(board, bank, task)
    board.events.emit(events.TaskUndone(said), task)
    return said
