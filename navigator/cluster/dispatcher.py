"""One workspace's errands, from the navigator's side. Each has a name, a ref and a workflow."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable

from experts import disk
from experts.errors import UserError
from navigator.cluster.checkpoint import Check, Fault, Parcel, digest
from navigator.cluster.git_remote import Remote
from navigator.cluster.retry import Patience
from navigator.cluster.temporal import Progress, Server
from navigator.cluster.workflow import Ticket
from navigator.config.settings import Settings
from navigator.workspace.git.repo import Repo, in_thread

SILENCE = 20.0  # seconds without a heartbeat after which a worker counts as dead
LOOK = 2.0  # seconds between looks at a running errand
NEGLECT = 10.0  # seconds that errands may wait, with none being served, before the user is told


class Errands:
    def __init__(self, repo: Repo, address: str, url: str, settings: Settings, notify: Callable[[str], None]) -> None:
        self.address, self.notify = address, notify
        self._repo, self._remote = repo, Remote(repo.git, url)
        self._patiently = Patience(settings.retry_seconds, notify)
        self._pause = LOOK * max(1, settings.jobs / 32)  # many jobs must not mean many more looks
        self._server: Server | None = None
        self._workspace = _identity(repo)
        self._out: dict[str, Parcel | None] = {}  # None: an earlier run's, not yet fetched
        self._spent: dict[str, str] = {}  # name -> commit
        self._served_at: float | None = time.monotonic()  # None once the user knows that nobody serves

    @property
    def server(self) -> Server:
        assert self._server
        return self._server

    @property
    def is_open(self) -> bool:
        return self._server is not None

    @property
    def names(self) -> list[str]:
        """The errands that are out, this run's and those that an earlier one left."""
        return list(self._out)

    @property
    def running(self) -> int:
        return sum(parcel is not None and not parcel.ended for parcel in self._out.values())

    async def open(self) -> None:
        left = await self._remote.refs(self._ref("*"))
        server = await Server.connect(self.address, await self._remote.queue())
        has_workers = await server.has_workers()
        self._server, self._out = server, {ref.rpartition("/")[2]: None for ref in left}
        if not has_workers:
            self._tell_of_neglect()

    async def find(self, name: str) -> Parcel | None:
        """The errand as it stands, if it is out. Unless it has ended, its workflow is running."""
        if name not in self._out:
            return None
        if await self._patiently(self.server.progress, self._id(name)):
            return await self._fetch(name)
        return await self.withdraw(name)

    async def send(self, name: str, parcel: Parcel, seconds: float | None) -> Parcel:
        parcel = await in_thread(parcel.store, self._repo.git)
        if name in self._out:
            await self._patiently(self.server.terminate, self._id(name))
        known = self._out.get(name)
        old = self._spent.pop(name, known.commit if known else None)
        # Spent refs go with the next push. Until then they show git how much of the history the remote has.
        spent, self._spent, self._out[name] = self._spent, {}, None
        deletions = {self._ref(other): (commit, None) for other, commit in spent.items()}
        ref = self._ref(name)
        try:
            while ref in await self._patiently(self._remote.move, {**deletions, ref: (old, parcel.commit)}):
                old = (await self._patiently(self._remote.refs, ref)).get(ref)  # a killed run's last push came late
        except BaseException:
            self._spent |= spent
            raise
        self._out[name] = parcel
        if len(self._out) == 1 and self._served_at:
            self._served_at = time.monotonic()
        ticket = Ticket(ref, parcel.commit, parcel.dispatch, SILENCE)
        await self._patiently(self.server.start, self._id(name), ticket, seconds, isinstance(parcel.errand, Check))
        return parcel

    async def follow(self, name: str, about: str, on_news: Callable[[Parcel], Awaitable[None]] | None = None) -> Parcel:
        """Wait until the errand has ended. Cancelling this leaves it running."""
        waiting = asyncio.ensure_future(self._patiently(self.server.ending, self._id(name)))
        seen = Progress()
        try:
            while not (await asyncio.wait([waiting], timeout=self._pause))[0]:
                now = await self._patiently(self.server.progress, self._id(name)) or seen
                self._note_service(now.taken)
                if now.shift > seen.shift:
                    self.notify(f"{about} goes to another worker, from its last pushed step. Cause: {now.setback}")
                if on_news and now.commit not in ("", seen.commit) and (parcel := await self._fetch(name, now.commit)):
                    await on_news(parcel)
                seen = now
        finally:
            if not waiting.cancel():
                waiting.exception()  # marks it as seen, in case another error is on its way out
        ending = waiting.result()
        self._note_service(True)
        parcel = await (self._fetch(name, ending.commit) if ending.commit else self.withdraw(name))
        if parcel is None:
            raise UserError(f"{self._ref(name)} was deleted from {self._remote.shown} while in use. Run this again.")
        if ending.failure:
            parcel.fault = Fault(kind="UserError", message=f"{about} could not be carried out: {ending.failure}")
        return parcel

    async def withdraw(self, name: str) -> Parcel | None:
        """End the errand where it stands. Since the ref moves, no worker can push again, or make another call."""
        while (parcel := await self._fetch(name)) and not parcel.ended:
            last = await in_thread(parcel.model_copy(update={"ended": True}).store, self._repo.git, parcel)
            if not await self._patiently(self._remote.move, {self._ref(name): (parcel.commit, last.commit)}):
                parcel = self._out[name] = last
                break
        await self._patiently(self.server.terminate, self._id(name))
        return parcel

    def forget(self, name: str) -> None:
        """All that was wanted of an ended errand has been kept, so its ref can go."""
        if parcel := self._out.pop(name, None):
            self._spent[name] = parcel.commit

    async def delete_spent(self) -> None:
        if self._spent:
            await self._remote.move({self._ref(name): (commit, None) for name, commit in self._spent.items()})
            self._spent = {}

    async def _fetch(self, name: str, commit: str | None = None) -> Parcel | None:
        """That commit of the errand, or else its latest. None if the ref is gone."""
        ref, known = self._ref(name), self._out.get(name)
        commit = commit or (await self._patiently(self._remote.refs, ref)).get(ref)
        if known and known.commit == commit:
            return known
        if not commit or not await self._patiently(self._remote.fetch, ref, known.commit if known else None):
            return None
        parcel = await in_thread(Parcel.load, self._repo.git, commit)
        if name in self._out:
            self._out[name] = parcel
        return parcel

    def _note_service(self, served: bool) -> None:
        if served:
            self._served_at = time.monotonic()
        elif self._served_at and time.monotonic() - self._served_at > NEGLECT + self._pause:
            self._tell_of_neglect()

    def _tell_of_neglect(self) -> None:
        self._served_at = None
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
