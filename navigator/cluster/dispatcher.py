"""Sends, follows and withdraws one workspace's jobs. Each job has a name, a ref and a workflow."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable

from experts import disk
from experts.errors import RunError
from navigator.cluster.checkpoint import CheckJob, Checkpoint, Fault, digest
from navigator.cluster.git_remote import SharedRemote
from navigator.cluster.retry import RetryUnreachable
from navigator.cluster.temporal import Progress, TemporalServer
from navigator.cluster.workflow import JobRef
from navigator.config.settings import Settings
from navigator.workspace.git.repo import Repo, in_thread

HEARTBEAT_TIMEOUT = 20.0  # seconds without a heartbeat after which a worker counts as dead
POLL_SECONDS = 2.0
NO_WORKER_SECONDS = 10.0  # how long no job may be running before the user is told


class Dispatcher:
    def __init__(self, repo: Repo, address: str, url: str, settings: Settings, notify: Callable[[str], None]) -> None:
        self.address, self.notify = address, notify
        self._repo, self._remote = repo, SharedRemote(repo.git, url)
        self._retry = RetryUnreachable(settings.retry_seconds, notify)
        self._pause = POLL_SECONDS * max(1, settings.jobs / 32)  # bounds the rate of polls with many jobs
        self.is_open = False
        self._workspace = _identity(repo)
        self.jobs: dict[str, Checkpoint | None] = {}  # includes earlier runs' jobs; None if not yet fetched
        self._to_delete: dict[str, str] = {}  # name -> commit
        self._worker_seen_at: float | None = time.monotonic()  # None after the user has been warned

    async def open(self) -> None:
        left = await self._remote.refs(self._ref("*"))
        self._server = await TemporalServer.connect(self.address, await self._remote.queue())
        if not await self._server.has_workers():
            self._warn_no_worker()
        self.jobs = {ref.rpartition("/")[2]: None for ref in left}
        self.is_open = True

    async def find(self, name: str) -> Checkpoint | None:
        """The job's latest checkpoint, if it was sent. A job whose workflow no longer runs is marked as ended."""
        if name not in self.jobs:
            return None
        if await self._retry(self._server.progress, self._id(name)):
            return await self._fetch(name)
        return await self.withdraw(name)

    async def send(self, name: str, checkpoint: Checkpoint, seconds: float | None) -> None:
        checkpoint = await in_thread(checkpoint.store, self._repo.git)
        if name in self.jobs:
            await self._retry(self._server.terminate, self._id(name))
        known = self.jobs.get(name)
        old = self._to_delete.pop(name, known.commit if known else None)
        # Finished refs are deleted with the next push. Until then they tell git which history the remote has.
        finished, self._to_delete = self._to_delete, {}
        self.jobs[name] = None
        deletions = {self._ref(other): (commit, None) for other, commit in finished.items()}
        ref = self._ref(name)
        try:
            while ref in await self._retry(self._remote.move, {**deletions, ref: (old, checkpoint.commit)}):
                old = (await self._retry(self._remote.refs, ref)).get(ref)  # a killed run's last push came late
        except BaseException:
            self._to_delete |= finished
            raise
        self.jobs[name] = checkpoint
        if len(self.jobs) == 1 and self._worker_seen_at:
            self._worker_seen_at = time.monotonic()
        job_ref = JobRef(ref, checkpoint.commit, checkpoint.dispatch, HEARTBEAT_TIMEOUT)
        await self._retry(self._server.start, self._id(name), job_ref, seconds, isinstance(checkpoint.job, CheckJob))

    async def follow(
        self, name: str, about: str, on_checkpoint: Callable[[Checkpoint], Awaitable[None]] | None = None
    ) -> Checkpoint:
        """Wait until the job has ended. Cancelling this call leaves the job running."""
        waiting = asyncio.ensure_future(self._retry(self._server.result, self._id(name)))
        seen = Progress()
        try:
            while not (await asyncio.wait([waiting], timeout=self._pause))[0]:
                now = await self._retry(self._server.progress, self._id(name)) or seen
                self._note_worker_activity(now.taken)
                if now.worker_number > seen.worker_number:
                    self.notify(f"{about} goes to another worker, from its last pushed step. Cause: {now.last_failure}")
                is_new = now.commit not in ("", seen.commit)
                if on_checkpoint and is_new and (checkpoint := await self._fetch(name, now.commit)):
                    await on_checkpoint(checkpoint)
                seen = now
        finally:
            if not waiting.cancel():
                waiting.exception()  # or asyncio would log it if another error is being raised
        result = waiting.result()
        self._note_worker_activity(True)
        checkpoint = await (self._fetch(name, result.commit) if result.commit else self.withdraw(name))
        if checkpoint is None:
            raise RunError(f"{self._ref(name)} was deleted from {self._remote.shown} while in use. Run this again.")
        if result.failure:
            checkpoint.fault = Fault(kind="UserError", message=f"{about} could not run: {result.failure}")
        return checkpoint

    async def withdraw(self, name: str) -> Checkpoint | None:
        """End the job at its latest checkpoint. Since the ref moves, no worker can push or call a model again."""
        while (checkpoint := await self._fetch(name)) and not checkpoint.ended:
            last = await in_thread(checkpoint.model_copy(update={"ended": True}).store, self._repo.git, checkpoint)
            if not await self._retry(self._remote.move, {self._ref(name): (checkpoint.commit, last.commit)}):
                checkpoint = self.jobs[name] = last
                break
        await self._retry(self._server.terminate, self._id(name))
        return checkpoint

    def forget(self, name: str) -> None:
        """Call when an ended job's results have been saved. Its ref is deleted later."""
        if checkpoint := self.jobs.pop(name, None):
            self._to_delete[name] = checkpoint.commit

    async def delete_finished(self) -> None:
        if self._to_delete:
            await self._remote.move({self._ref(name): (commit, None) for name, commit in self._to_delete.items()})
            self._to_delete = {}

    async def _fetch(self, name: str, commit: str | None = None) -> Checkpoint | None:
        """The job's checkpoint at that commit, or else its latest. None if the ref is gone."""
        ref, known = self._ref(name), self.jobs.get(name)
        commit = commit or (await self._retry(self._remote.refs, ref)).get(ref)
        if known and known.commit == commit:
            return known
        if not commit or not await self._retry(self._remote.fetch, ref, known.commit if known else None):
            return None
        checkpoint = await in_thread(Checkpoint.load, self._repo.git, commit)
        if name in self.jobs:
            self.jobs[name] = checkpoint
        return checkpoint

    def _note_worker_activity(self, has_worker: bool) -> None:
        if has_worker:
            self._worker_seen_at = time.monotonic()
        elif self._worker_seen_at and time.monotonic() - self._worker_seen_at > NO_WORKER_SECONDS + self._pause:
            self._warn_no_worker()

    def _warn_no_worker(self) -> None:
        self._worker_seen_at = None
        self.notify(
            f"No worker is taking tasks from {self._server.queue} in the namespace {self._server.client.namespace}, "
            f"so they wait. Start one: rooroo worker --temporal {self.address} --remote {self._remote.shown}"
        )

    def _ref(self, name: str) -> str:
        return f"refs/{self._id(name)}"

    def _id(self, name: str) -> str:
        return f"rooroo/{self._workspace}/{name}"


def _identity(repo: Repo) -> str:
    """Names the workspace. The token differs between clones at one path, and the path between copies of a clone."""
    token = repo.common_dir / "rooroo" / "cluster-token"
    if not token.exists():
        token.parent.mkdir(exist_ok=True)
        disk.replace(token, os.urandom(16).hex().encode())
    return digest(token.read_text(), str(repo.root))
