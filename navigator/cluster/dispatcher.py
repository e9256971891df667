"""One workspace's errands, from the navigator's side. Each has a name, a ref and a workflow."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable

from experts import disk
from experts.errors import UserError
from navigator.cluster.checkpoint import CheckJob, Checkpoint, Fault, digest
from navigator.cluster.git_remote import Remote
from navigator.cluster.retry import RetryUnreachable
from navigator.cluster.temporal import Progress, TemporalServer
from navigator.cluster.workflow import JobRef
from navigator.config.settings import Settings
from navigator.workspace.git.repo import Repo, in_thread

HEARTBEAT_TIMEOUT = 20.0  # seconds without a heartbeat after which a worker counts as dead
POLL_SECONDS = 2.0  # seconds between looks at a running errand
NO_WORKER_SECONDS = 10.0  # seconds that errands may wait, with none being served, before the user is told


class Dispatcher:
    def __init__(self, repo: Repo, address: str, url: str, settings: Settings, notify: Callable[[str], None]) -> None:
        self.address, self.notify = address, notify
        self._repo, self._remote = repo, Remote(repo.git, url)
        self._retry = RetryUnreachable(settings.retry_seconds, notify)
        self._pause = POLL_SECONDS * max(1, settings.jobs / 32)  # many jobs must not mean many more looks
        self._server: TemporalServer | None = None
        self._workspace = _identity(repo)
        self._jobs: dict[str, Checkpoint | None] = {}  # None: an earlier run's, not yet fetched
        self._to_delete: dict[str, str] = {}  # name -> commit
        self._worker_seen_at: float | None = time.monotonic()  # None once the user knows that nobody serves

    @property
    def server(self) -> TemporalServer:
        assert self._server
        return self._server

    @property
    def is_open(self) -> bool:
        return self._server is not None

    @property
    def names(self) -> list[str]:
        """The errands that are out, this run's and those that an earlier one left."""
        return list(self._jobs)

    @property
    def running(self) -> int:
        return sum(checkpoint is not None and not checkpoint.ended for checkpoint in self._jobs.values())

    async def open(self) -> None:
        left = await self._remote.refs(self._ref("*"))
        server = await TemporalServer.connect(self.address, await self._remote.queue())
        has_workers = await server.has_workers()
        self._server, self._jobs = server, {ref.rpartition("/")[2]: None for ref in left}
        if not has_workers:
            self._warn_no_worker()

    async def find(self, name: str) -> Checkpoint | None:
        """The errand as it stands, if it is out. Unless it has ended, its workflow is running."""
        if name not in self._jobs:
            return None
        if await self._retry(self.server.progress, self._id(name)):
            return await self._fetch(name)
        return await self.withdraw(name)

    async def send(self, name: str, checkpoint: Checkpoint, seconds: float | None) -> Checkpoint:
        checkpoint = await in_thread(checkpoint.store, self._repo.git)
        if name in self._jobs:
            await self._retry(self.server.terminate, self._id(name))
        known = self._jobs.get(name)
        old = self._to_delete.pop(name, known.commit if known else None)
        # Spent refs go with the next push. Until then they show git how much of the history the remote has.
        spent, self._to_delete, self._jobs[name] = self._to_delete, {}, None
        deletions = {self._ref(other): (commit, None) for other, commit in spent.items()}
        ref = self._ref(name)
        try:
            while ref in await self._retry(self._remote.move, {**deletions, ref: (old, checkpoint.commit)}):
                old = (await self._retry(self._remote.refs, ref)).get(ref)  # a killed run's last push came late
        except BaseException:
            self._to_delete |= spent
            raise
        self._jobs[name] = checkpoint
        if len(self._jobs) == 1 and self._worker_seen_at:
            self._worker_seen_at = time.monotonic()
        job_ref = JobRef(ref, checkpoint.commit, checkpoint.dispatch, HEARTBEAT_TIMEOUT)
        await self._retry(self.server.start, self._id(name), job_ref, seconds, isinstance(checkpoint.job, CheckJob))
        return checkpoint

    async def follow(
        self, name: str, about: str, on_checkpoint: Callable[[Checkpoint], Awaitable[None]] | None = None
    ) -> Checkpoint:
        """Wait until the errand has ended. Cancelling this leaves it running."""
        waiting = asyncio.ensure_future(self._retry(self.server.result, self._id(name)))
        seen = Progress()
        try:
            while not (await asyncio.wait([waiting], timeout=self._pause))[0]:
                now = await self._retry(self.server.progress, self._id(name)) or seen
                self._note_worker_activity(now.taken)
                if now.worker_number > seen.worker_number:
                    self.notify(f"{about} goes to another worker, from its last pushed step. Cause: {now.last_failure}")
                if (
                    on_checkpoint
                    and now.commit not in ("", seen.commit)
                    and (checkpoint := await self._fetch(name, now.commit))
                ):
                    await on_checkpoint(checkpoint)
                seen = now
        finally:
            if not waiting.cancel():
                waiting.exception()  # marks it as seen, in case another error is on its way out
        result = waiting.result()
        self._note_worker_activity(True)
        checkpoint = await (self._fetch(name, result.commit) if result.commit else self.withdraw(name))
        if checkpoint is None:
            raise UserError(f"{self._ref(name)} was deleted from {self._remote.shown} while in use. Run this again.")
        if result.failure:
            checkpoint.fault = Fault(kind="UserError", message=f"{about} could not be carried out: {result.failure}")
        return checkpoint

    async def withdraw(self, name: str) -> Checkpoint | None:
        """End the errand where it stands. Since the ref moves, no worker can push again, or make another call."""
        while (checkpoint := await self._fetch(name)) and not checkpoint.ended:
            last = await in_thread(checkpoint.model_copy(update={"ended": True}).store, self._repo.git, checkpoint)
            if not await self._retry(self._remote.move, {self._ref(name): (checkpoint.commit, last.commit)}):
                checkpoint = self._jobs[name] = last
                break
        await self._retry(self.server.terminate, self._id(name))
        return checkpoint

    def forget(self, name: str) -> None:
        """All that was wanted of an ended errand has been kept, so its ref can go."""
        if checkpoint := self._jobs.pop(name, None):
            self._to_delete[name] = checkpoint.commit

    async def delete_finished(self) -> None:
        if self._to_delete:
            await self._remote.move({self._ref(name): (commit, None) for name, commit in self._to_delete.items()})
            self._to_delete = {}

    async def _fetch(self, name: str, commit: str | None = None) -> Checkpoint | None:
        """That commit of the errand, or else its latest. None if the ref is gone."""
        ref, known = self._ref(name), self._jobs.get(name)
        commit = commit or (await self._retry(self._remote.refs, ref)).get(ref)
        if known and known.commit == commit:
            return known
        if not commit or not await self._retry(self._remote.fetch, ref, known.commit if known else None):
            return None
        checkpoint = await in_thread(Checkpoint.load, self._repo.git, commit)
        if name in self._jobs:
            self._jobs[name] = checkpoint
        return checkpoint

    def _note_worker_activity(self, served: bool) -> None:
        if served:
            self._worker_seen_at = time.monotonic()
        elif self._worker_seen_at and time.monotonic() - self._worker_seen_at > NO_WORKER_SECONDS + self._pause:
            self._warn_no_worker()

    def _warn_no_worker(self) -> None:
        self._worker_seen_at = None
        self.notify(
            f"No worker is taking tasks from {self.server.queue} in the namespace {self.server.client.namespace}, "
            f"so they wait. Start one: rooroo worker --temporal {self.address} --remote {self._remote.shown}"
        )

    def _ref(self, name: str) -> str:
        return f"refs/{self._id(name)}"

    def _id(self, name: str) -> str:
        return f"rooroo/{self._workspace}/{name}"


def _identity(repo: Repo) -> str:
    """The token tells clones at one path apart, and the path tells copies of one clone apart."""
    token = repo.common_dir / "rooroo" / "cluster-token"
    if not token.exists():
        token.parent.mkdir(exist_ok=True)
        disk.replace(token, os.urandom(16).hex().encode())
    return digest(token.read_text(), str(repo.root))
