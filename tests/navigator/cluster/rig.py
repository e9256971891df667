"""A real Temporal server on loopback, a bare remote, and worker processes that each have a home of their own."""

import asyncio
import itertools
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

import pytest

from tests.harness.project import Project, until

HEARTBEAT_TIMEOUT = 4.0  # seconds: long enough for a live worker's heartbeat on a busy machine


def require_temporal():
    if find_spec("temporalio") is None:
        pytest.skip("needs the cluster extra")
    if not shutil.which("temporal"):
        pytest.skip("needs `temporal` on PATH: conda-forge's temporalio-cli")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill(running):
    running.signal(signal.SIGKILL)
    running.process.join()


def hurry(heartbeat_timeout=60.0):
    """Runs in a navigator before it starts. Only tests that lose a worker shorten the wait for its heartbeat."""
    from navigator.cluster import dispatcher

    dispatcher.HEARTBEAT_TIMEOUT, dispatcher.POLL_SECONDS, dispatcher.NO_WORKER_SECONDS = heartbeat_timeout, 0.25, 3.0


class Temporal:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", f"--db-filename={self.folder / 'db'}"]
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [shutil.which("temporal"), "server", "start-dev", "--namespace=other", *options],
                env={"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
            )
        until(lambda: self.address in self._log or "localhost" in self._log or self._process.poll() is not None)
        assert self._process.poll() is None, self._log

    def kill(self):
        self._process.kill()
        self._process.wait()

    def histories(self, part, namespace="default"):
        """Each workflow run whose id has this part: its id, its status, and its history as bytes."""
        from temporalio.client import Client

        async def read():
            client, found = await Client.connect(self.address, namespace=namespace), []
            async for run in client.list_workflows():
                if part in run.id:
                    handle = client.get_workflow_handle(run.id, run_id=run.run_id)
                    events = (await handle.fetch_history()).events
                    status = (await handle.describe()).status.name
                    found.append((run.id, status, b"".join(event.SerializeToString() for event in events)))
            return found

        return asyncio.run(read())

    @property
    def _log(self):
        return (self.folder / "log").read_text()


class Worker:
    def __init__(self, machine, running):
        self.machine, self.running, self.signal = machine, running, running.signal

    @property
    def said(self):
        return (self.machine.base / "0.err").read_text()

    def ready(self):
        until(lambda: "at a time" in self.said or not self.running.process.is_alive())
        assert "at a time" in self.said, self.said
        return self

    def kill(self):
        kill(self.running)


class Cluster:
    """Its remote has a name of its own, and so has its task queue."""

    _numbers = itertools.count()

    def __init__(self, folder, temporal, model):
        self.folder, self.temporal, self.model = folder, temporal, model
        self.remote = folder / f"remote{next(self._numbers)}.git"
        subprocess.run(["git", "init", "--quiet", "--bare", self.remote], env={"HOME": str(folder)}, check=True)
        self.flags = ["--temporal", temporal.address, "--remote", str(self.remote)]
        self.workers = []

    def worker(self, *flags, **env):
        (base := self.folder / f"worker{len(self.workers)}").mkdir()
        machine = Project(base, self.model.url)
        machine.env |= {"TMPDIR": str(base), **env}
        self.workers.append(worker := Worker(machine, machine.start("worker", *self.flags, *flags)))
        return worker

    def start(self, project, *arguments, heartbeat_timeout=60.0, first=None):
        """A navigator, which has no model and no key."""
        for name in ("ROOROO_MODEL", "ROOROO_API_BASE", "OPENAI_API_KEY"):
            project.env.pop(name, None)
        return project.start(*arguments, *self.flags, first=first or partial(hurry, heartbeat_timeout))

    def run(self, project, *arguments, code=0):
        return self.start(project, *arguments).wait(code)

    def git(self, *arguments):
        ran = subprocess.run(["git", *arguments], cwd=self.remote, env={"HOME": str(self.folder)}, capture_output=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def refs(self):
        return self.git("for-each-ref", "--format=%(refname)").decode().split()

    def check_states(self):
        """For each check that has been sent, whether it waits for a worker (SCHEDULED) or has one (STARTED)."""
        from temporalio.api.enums.v1 import PendingActivityState
        from temporalio.client import Client
        from temporalio.service import RPCError

        async def read():
            client, states = await Client.connect(self.temporal.address), []
            for ref in self.refs():
                with suppress(RPCError):  # its workflow has not started yet
                    found = await client.get_workflow_handle(ref.removeprefix("refs/")).describe()
                    states += [
                        pending.state for pending in found.raw_description.pending_activities if "-check-" in ref
                    ]
            return sorted(PendingActivityState.Name(state).rpartition("_")[2] for state in states)

        return asyncio.run(read())

    def close(self):
        for worker in self.workers:
            worker.machine.close()
