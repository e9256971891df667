"""Takes one watched issue a step further. Every step is safe to repeat, since a kill can come between any two."""

from asyncio import to_thread
from dataclasses import dataclass

from experts.errors import UserError
from experts.text import some_of
from navigator.delivery.gh import GitHub
from navigator.delivery.pull_requests import PullRequests
from navigator.engine.engine import Engine
from navigator.store.delivered import pull_request_of
from navigator.store.queue.issues import record_issue, without_closing_words
from navigator.store.task import Task
from navigator.store.watched import Merge, Round, Watched
from navigator.tasks import goals
from navigator.tasks.board import Board
from navigator.tasks.commands import Answer, Cancel, Retry, Revise, Start
from navigator.tasks.events import IssueUpdated
from navigator.watch import comments, repairs
from navigator.watch.api import Pull, Thread
from navigator.watch.branch import IssueBranch
from navigator.watch.consent import replies_to
from navigator.watch.repairs import Repair
from navigator.workspace.git.repo import Repo

MOST_ROUNDS = 3


@dataclass
class Poll:
    """What all issues share during one poll."""

    engine: Engine
    github: GitHub
    repo: Repo
    board: Board  # as it was when the poll began


class Follower:
    def __init__(self, poll: Poll, record: Watched) -> None:
        self._poll, self._engine, self._board, self._record = poll, poll.engine, poll.board, record
        self._issue, self._branch = Thread(poll.github, record.url), IssueBranch(poll.repo, record.branch)

    @property
    def tasks(self) -> list[Task]:
        """Those that the user has added to its branch too. Oldest first."""
        board, record = self._board, self._record
        on_branch = [task.id for task in board.tasks.values() if task.branch and task.branch.name == record.branch]
        return sorted(board.family([*record.task_ids, *on_branch]), key=lambda task: task.ended_at or float("inf"))

    async def step(self, may_open: bool) -> None:
        """`may_open` is False at the limit of open pull requests."""
        record = self._record
        pull = await self._look_at_pull_request()
        if record.ending or record.is_withdrawn:
            return
        if record.cancelled:
            await self._resume()
        elif record.to_queue:
            await self._queue()
        elif unfinished := [task for task in self.tasks if not task.finished]:
            # One at a time, since a reply does not say which it is for.
            stuck = [task for task in unfinished if task.status in ("waiting", "failed")]
            asked = [task for task in stuck if _key_of(task) in record.posted and _takes_a_reply(task)]
            for task in asked[:1] or stuck:
                await self._ask(task)
                if _takes_a_reply(task):
                    break
        elif pull or may_open:
            has_pushed = await self._deliver()
            await self._answer_rounds()
            if pull and not has_pushed:  # after a push, what GitHub said is out of date
                await self._repair(pull)

    async def _look_at_pull_request(self) -> Pull | None:
        record = self._record
        if not record.pull_request:
            return None
        pull = await to_thread(self._pull_request.pull)
        if pull.state != "open":
            if not record.ending:  # what the user starts afterwards is theirs
                await self.cancel()
            self._show(ending="merged" if pull.merged else "closed")
            return None
        self._show(ending=None)
        self._runs = await to_thread(self._pull_request.check_runs, pull.head.sha)
        self._statuses = await to_thread(self._pull_request.statuses, pull.head.sha)
        self._show(ci=repairs.ci_state(self._runs, self._statuses))
        return pull

    async def cancel(self) -> None:
        record = self._record
        if unfinished := [task.id for task in self.tasks if not task.finished]:
            record.cancelled = list(dict.fromkeys([*record.cancelled, *unfinished]))
            self._save()
            for task_id in unfinished:
                await self._engine.submit(Cancel(id=task_id), by_user=False)

    async def _resume(self) -> None:
        """The label is back, or the pull request is open again."""
        for task in self._board.among(self._record.cancelled):
            if task.status == "cancelled":
                await self._engine.submit(Retry(id=task.id), by_user=False)
        self._record.cancelled = []
        self._save()

    async def _queue(self) -> None:
        record, entry = self._record, self._record.to_queue
        assert entry
        if entry.task_id not in self._board.tasks:
            if not record.rounds:
                record_issue(self._board.layout.root, entry)
                await to_thread(self._branch.start)
            elif drafted := record.rounds[-1].merge:
                await to_thread(self._branch.hand_to_task, drafted, entry.task_id)
            await self._engine.submit(Start(entry=entry.model_copy(deep=True)), by_user=False)
        record.to_queue = None
        self._save()

    async def _ask(self, task: Task) -> None:
        """Post its question or its failure, and pass on the reply. That changes the task, so none is used twice."""
        question, key = task.question, _key_of(task)
        await self._say(self._issue, key, comments.asking(task, question) if question else comments.failed(task))
        replies = await to_thread(replies_to, self._issue, self._record.posted[key]) if _takes_a_reply(task) else []
        if not replies:
            return
        text = without_closing_words("\n\n".join(reply.body for reply in replies))
        if question and question.model_copy(update={"answer": replies[-1].body}).chosen:
            text = replies[-1].body
        command = Answer(id=task.id, text=text, question=question.id) if question else Retry(id=task.id, hint=text)
        try:
            await self._engine.submit(command, by_user=False)
        except UserError as error:
            await self._say(self._issue, f"refused {replies[-1].id}", comments.refused(str(error)))

    async def _deliver(self) -> bool:
        """True if there was something to push."""
        record, tasks, layout = self._record, self.tasks, self._board.layout
        done = [task for task in tasks if task.status == "done"]
        if record.rounds and (drafted := record.rounds[-1].merge):
            await to_thread(self._branch.settle, drafted, any(task.id == record.rounds[-1].task_id for task in done))
        if not (record.pull_request or any(task.landed_commit for task in done)):
            if done:
                await self._say(self._issue, "unchanged", comments.unchanged(done[-1]))
            return False
        if await self._state() == record.pushed:
            return False
        pull_requests = PullRequests(layout.root, self._engine.config, lambda _: None, waits=False)
        for delivery in await to_thread(pull_requests.deliver, self._board, tasks):
            if delivery.error:
                raise UserError(delivery.error)
        record.pushed = await self._state()
        urls = [url for task in tasks if (url := pull_request_of(layout, task))]
        self._show(pull_request=urls[-1] if urls else record.pull_request)
        self._save()
        return True

    async def _state(self) -> str:
        """It changes whenever there is something new to push or to describe."""
        return f"{await to_thread(self._branch.tip)} {sum(task.status == 'done' for task in self.tasks)}"

    async def _answer_rounds(self) -> None:
        for round_ in (one for one in self._record.rounds if not one.is_answered):
            tasks = list(self._board.family([round_.task_id]))
            await self._say(self._pull_request, round_.key, comments.revised(self._board, round_, tasks))
            round_.is_answered = True
            self._save()

    async def _repair(self, pull: Pull) -> None:
        """Start one revision: for a review, else for a conflict, else for red CI."""
        record = self._record
        handled = {one.key for one in record.rounds}
        if "limit" in record.posted:
            return
        repair, drafted = await to_thread(self._next_review, handled), None
        is_red = record.ci == "failing" and f"ci {pull.head.sha}" not in handled
        if not (repair or is_red or pull.mergeable is False):
            return
        if len(record.rounds) >= MOST_ROUNDS:
            await self._say(self._pull_request, "limit", comments.out_of_rounds(MOST_ROUNDS))
            return
        base = await to_thread(self._branch.catch_up, pull.base.ref)
        is_current = await to_thread(self._branch.tip) == pull.head.sha
        if not repair and is_current and pull.mergeable is False and base and f"base {base}" not in handled:
            repair, drafted = await to_thread(self._merge, pull.base.ref, base)
        elif not repair and is_current and is_red:
            repair = await to_thread(repairs.for_red_ci, self._pull_request, pull.head.sha, self._runs, self._statuses)
        if repair:
            await self._revise(repair, drafted)

    def _next_review(self, handled: set[str]) -> Repair | None:
        record, thread = self._record, self._pull_request
        submitted = (one for one in thread.reviews() if one.state != "PENDING")
        new = [one for one in submitted if one.id not in record.passed_over and f"review {one.id}" not in handled]
        line_comments = thread.line_comments() if new else []
        for review in new:
            if repair := repairs.for_review(thread, review, line_comments):
                return repair
            record.passed_over.add(review.id)
            self._save()
        return None

    def _merge(self, base: str, tip: str) -> tuple[Repair | None, Merge | None]:
        if self._branch.has(tip) or not (found := self._branch.merge(base, tip)):
            return None, None
        goal = f"Resolve the conflicts with {base}\n\nIt has been merged in, and these files have conflict markers: "
        goal += f"{some_of(found[1], 50)}. Keep what both sides meant, and the tests of both."
        return Repair(f"base {tip}", "the conflict with its base", goal), found[0]

    async def _revise(self, repair: Repair, drafted: Merge | None) -> None:
        board, record = self._board, self._record
        done = [task for task in self.tasks if task.status == "done" and task.changes]
        if not done:  # the user has undone it all
            return
        earlier = board.tasks.get(done[-1].plan_id, done[-1])
        revise = Revise(id=earlier.id, text=without_closing_words(repair.goal), expert=done[-1].role)
        entry = await goals.revision(board, self._engine.config.settings, revise)
        entry.notes = "\n\n".join(filter(None, [repair.notes, entry.notes]))
        record.rounds.append(Round(key=repair.key, subject=repair.subject, task_id=entry.task_id, merge=drafted))
        record.to_queue = entry
        self._save()
        await self._queue()

    @property
    def _pull_request(self) -> Thread:
        assert self._record.pull_request
        return Thread(self._poll.github, self._record.pull_request)

    async def _say(self, thread: Thread, key: str, text: str) -> None:
        record = self._record
        if key not in record.posted:
            record.posted[key] = await to_thread(comments.post_once, thread, record.salt, key, text)
            self._save()

    def _show(self, **changes: str | None) -> None:
        """Change what the page shows."""
        record = self._record
        if any(getattr(record, name) != value for name, value in changes.items()):
            for name, value in changes.items():
                setattr(record, name, value)
            self._save()
            event = IssueUpdated(record.url, record.pull_request, record.ending, record.ci)
            self._engine.events.emit(event, self._board.tasks.get(record.task_id))

    def _save(self) -> None:
        self._record.save(self._board.layout)


def _key_of(task: Task) -> str:
    return f"{task.id} {task.turn} {task.question.id if task.question else task.status}"


def _takes_a_reply(task: Task) -> bool:
    return task.question is None or comments.can_be_answered(task.question)
