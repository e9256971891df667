"""Polls for labelled issues, and waits out whatever goes wrong."""

import asyncio
import json
import logging
import shutil
import time
from asyncio import to_thread
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from experts.errors import UserError, explain
from navigator.config.settings import Settings
from navigator.delivery import gh
from navigator.delivery.remotes import Remotes
from navigator.engine.branches import DEFAULT_PATTERN, ID, branch_name
from navigator.engine.engine import Engine
from navigator.store.watched import Watched, load_watched
from navigator.tasks.events import WatchChanged
from navigator.tasks.intake import QueueFile
from navigator.watch import comments
from navigator.watch.api import Issue, Thread, labelled_issues
from navigator.watch.consent import Consent, Refusal, consent_to
from navigator.watch.issue import Follower, Poll
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import CannotLand

MOST_OPEN = 10
_POLL = "The poll"
_log = logging.getLogger(__name__)


@dataclass
class Trouble:
    text: str
    wait: float
    until: float


class Watcher:
    def __init__(self, root: Path, settings: Settings, label: str) -> None:
        """Raises UserError for what no waiting would fix."""
        repo, self._pattern = Repo.find(root), settings.branch or DEFAULT_PATTERN
        if not label.strip():
            raise UserError("--watch needs the name of a label, as in `--watch ready`.")
        if not (repo and shutil.which("gh")):
            raise UserError("--watch needs a git repository and gh. Get gh from https://cli.github.com.")
        if ID not in self._pattern:
            raise UserError(
                f"--watch gives each issue its own branch, so --branch needs {ID}, as in {DEFAULT_PATTERN}."
            )
        remotes = Remotes(repo)
        self._github = gh.GitHub(repo.top, remotes.repository, remotes.fork_owner, notify=None)
        self._repo, self._label, self._seconds = repo, label, settings.poll_seconds
        self._troubles: dict[str, Trouble] = {}  # by what has them: the poll, or an issue
        self._refused: dict[str, tuple[str, str]] = {}  # by address: when the issue was last updated, and why
        self._is_full = False

    @asynccontextmanager
    async def watching(self, engine: Engine) -> AsyncIterator[None]:
        polling = asyncio.create_task(self._watch(engine))
        try:
            yield
        finally:
            polling.cancel()
            await asyncio.gather(polling, return_exceptions=True)

    async def _watch(self, engine: Engine) -> None:
        shown: list[str] = []
        while True:
            if self._is_due(_POLL):
                with self._waiting_out(_POLL):
                    await self._poll(engine)
            if shown != self._problems():
                shown = self._problems()
                engine.events.emit(WatchChanged(shown))
            await asyncio.sleep(self._seconds)

    async def _poll(self, engine: Engine) -> None:
        listed = {issue.url: issue for issue in await to_thread(labelled_issues, self._github, self._label)}
        records = {record.url: record for record in await to_thread(load_watched, engine.layout)}
        self._refused = {url: refusal for url, refusal in self._refused.items() if url in listed}
        followed = [one for one in records.values() if _is_followed(one, one.url in listed)]
        new = [issue for issue in listed.values() if issue.url not in records and not self._stays_refused(issue)]
        names = {_POLL, *map(_name, [*listed, *(record.url for record in followed)])}
        self._troubles = {name: trouble for name, trouble in self._troubles.items() if name in names}
        self._is_full = False
        if not (followed or new):
            return
        poll = Poll(engine, self._github, self._repo, await engine.snapshot())
        for record in (record for record in followed if self._is_due(_name(record.url))):
            with self._waiting_out(_name(record.url)):
                await self._follow_label(poll, record, listed.get(record.url))
                await Follower(poll, record).step(may_open=sum(map(_is_open, followed)) < MOST_OPEN)
        # Work under way will need a pull request too. Work that waits for a person does not hold up the rest.
        taken = sum(_is_open(record) or _is_under_way(poll, record) for record in followed)
        for issue in (issue for issue in new if self._is_due(_name(issue.url))):
            if taken >= MOST_OPEN:
                self._is_full = True
                break
            with self._waiting_out(_name(issue.url)):
                taken += await self._take_on(poll, issue)

    async def _follow_label(self, poll: Poll, record: Watched, issue: Issue | None) -> None:
        if issue and record.is_withdrawn:
            is_withdrawn = self._stays_refused(issue) or await self._consent_to(issue) is None
        elif not issue and not record.is_withdrawn:  # the list comes from a search, which can lag or miss one
            is_withdrawn = not await to_thread(Thread(self._github, record.url).is_open_with, self._label)
        else:
            return
        if is_withdrawn != record.is_withdrawn:
            if is_withdrawn:
                await Follower(poll, record).cancel()
            record.is_withdrawn = is_withdrawn
            record.save(poll.engine.layout)

    async def _take_on(self, poll: Poll, issue: Issue) -> bool:
        if (consent := await self._consent_to(issue)) is None:
            return False
        as_listed = json.dumps([{"number": issue.number, "url": issue.url, "title": issue.title, **asdict(consent)}])
        reading = QueueFile.read(Path("GitHub"), self._repo.root, as_listed.encode()).reading
        if not reading.entries or reading.errors:
            self._refused[issue.url] = issue.updated_at, [*reading.errors, *reading.warnings, "it has no work"][0]
            return False
        entry = reading.entries[0]
        known = poll.board.tasks.get(entry.task_id)  # `batch` may have taken it on
        branch = known.branch.name if known and known.branch else branch_name(self._pattern, entry.task_id)
        record = Watched(url=issue.url, task_id=entry.task_id, branch=branch, to_queue=entry)
        record.save(poll.engine.layout)
        await Follower(poll, record).step(may_open=False)
        return True

    async def _consent_to(self, issue: Issue) -> Consent | None:
        thread = Thread(self._github, issue.url)
        found = await to_thread(consent_to, thread, issue, self._label)
        self._refused.pop(issue.url, None)
        if not isinstance(found, Refusal):
            return found
        if found.key:
            await to_thread(comments.post_once, thread, issue.url, found.key, comments.not_started(found.reason))
        self._refused[issue.url] = issue.updated_at, found.reason
        return None

    def _stays_refused(self, issue: Issue) -> bool:
        return self._refused.get(issue.url, ("", ""))[0] == issue.updated_at

    def _is_due(self, name: str) -> bool:
        return name not in self._troubles or self._troubles[name].until <= time.monotonic()

    @contextmanager
    def _waiting_out(self, name: str) -> Iterator[None]:
        """Trouble with one issue holds up no other. A rate limit holds up the poll."""
        try:
            yield
            self._troubles.pop(name, None)
        except Exception as error:
            is_rate_limit = gh.is_rate_limit(error)
            if is_rate_limit and name != _POLL:
                raise
            is_expected = isinstance(error, UserError | CannotLand)
            if not is_expected:
                _log.exception("watch failed")
            least = max(self._seconds, 6 * gh.FIRST_WAIT if is_rate_limit else 0)
            wait = max(least, min(2 * self._troubles[name].wait, gh.LONGEST_WAIT) if name in self._troubles else 0)
            self._troubles[name] = Trouble(str(error) if is_expected else explain(error), wait, time.monotonic() + wait)

    def _problems(self) -> list[str]:
        problems = [f"{name} failed, and is tried again. {trouble.text}" for name, trouble in self._troubles.items()]
        problems += [f"{_name(url)} is not worked on: {why.rstrip('.')}." for url, (_, why) in self._refused.items()]
        full = f"More issues wait, since {MOST_OPEN} pull requests are open or under way."
        return problems[:20] + [full] * self._is_full


def _name(url: str) -> str:
    return f"Issue {url.rpartition('/')[2]}"


def _is_open(record: Watched) -> bool:
    return bool(record.pull_request) and not record.ending


def _is_followed(record: Watched, is_listed: bool) -> bool:
    if record.ending:  # a closed pull request can be reopened
        return record.ending == "closed" and is_listed
    return is_listed or _is_open(record) or not record.is_withdrawn


def _is_under_way(poll: Poll, record: Watched) -> bool:
    tasks = [] if record.ending or record.is_withdrawn else Follower(poll, record).tasks
    if any(task.status in ("waiting", "failed") for task in tasks):
        return False
    return any(not task.finished or (task.status == "done" and task.changes) for task in tasks)
