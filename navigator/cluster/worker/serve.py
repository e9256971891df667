"""A worker's process: connects, runs jobs until a signal stops it, and cleans up."""

import asyncio
import logging
import math
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from experts.errors import UserError
from experts.models.options import is_agent
from experts.sandbox.shell import Shell
from experts.secrets import learn, mask
from experts.text import clip
from experts.tools.mcp.config import read_servers
from experts.tools.mcp.tools import Connections
from navigator.cluster.git_remote import SharedRemote
from navigator.cluster.retry import RetryUnreachable
from navigator.cluster.temporal import TemporalServer
from navigator.cluster.worker.attempt import RefMissing, RefMoved, WorkerAttempt, WorkerContext
from navigator.cluster.worker.budget import SharedModels
from navigator.cluster.worker.clone import Clone, WorkerSlot
from navigator.cluster.workflow import ACTIVITY, JobRef, JobWorkflow
from navigator.config.loader import Config
from navigator.config.settings import Settings
from navigator.config.trust import Trust
from navigator.engine import consent
from navigator.engine.executor import default_check_jobs
from navigator.engine.setup import Setup
from navigator.engine.stop import stop_signals

HEARTBEAT_SECONDS = 1.0  # the answer to a heartbeat says whether the job was withdrawn
REMOTE_RETRY_SECONDS = 30  # after this, a worker that cannot reach the remote leaves the job to another
SERVER_POLL_SECONDS = 10
log = logging.getLogger(__name__)


async def serve(root: Path, config: Config, address: str, url: str, notify: Callable[[str], None]) -> int:
    """Returns the exit code for the signal that has stopped it."""
    settings, servers = config.settings, read_servers(root)
    for name in (settings.model, *settings.models.values()):
        if name and is_agent(name):  # every job that this worker took would stop its run
            raise UserError(f"{name} is an agent, which cannot run on a worker. Name a model instead.")
    shell = Shell(settings)
    learn(root)
    consent.require(config, servers, Trust(root))
    async with AsyncExitStack() as held:
        clone = Clone(url, partial(_set_up, shell, settings.setup) if settings.setup else None)
        held.callback(clone.close)
        remote = SharedRemote(clone.git, url)
        await remote.refs("HEAD")
        server = await TemporalServer.connect(address, await remote.queue())
        await server.has_workers()  # fails if the namespace or the key is wrong
        models, mcp = SharedModels(settings, notify), Connections(servers, root, None, notify)
        held.push_async_callback(models.close)
        held.push_async_callback(mcp.close)
        model = await models.prepare()
        name = f"{os.getpid()}@{socket.gethostname()}"
        retry = RetryUnreachable(REMOTE_RETRY_SECONDS, notify)
        worker = WorkerContext(name, clone, remote, retry, models, settings, shell, mcp.tools, notify)
        for warning in filter(None, [*config.warnings, await shell.warning(), _ignored(settings)]):
            notify(f"Warning: {warning}")
        check_jobs = settings.check_jobs or default_check_jobs(await shell.surroundings(), settings.jobs)
        notify(f"Worker: {name}\nModel: {model}")
        notify(f"Taking {settings.jobs} task(s) and {check_jobs} check(s) at a time from {server.queue} at {address}")
        return await _until_stopped(worker, server, settings.jobs, check_jobs)


async def _until_stopped(worker: WorkerContext, server: TemporalServer, jobs: int, check_jobs: int) -> int:
    @activity.defn(name=ACTIVITY)
    async def run_job(job_ref: JobRef) -> str:
        return await _run_job(worker, job_ref)

    pollers = [
        Worker(
            server.client,
            task_queue=queue,
            identity=worker.name,
            workflows=[JobWorkflow],
            activities=[run_job],
            max_concurrent_activities=most,
            workflow_runner=UnsandboxedWorkflowRunner(),  # the workflow is one call
            max_cached_workflows=0,  # a cached workflow waits for its own worker, even a dead one
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        )
        for queue, most in ((server.queue, jobs), (server.check_queue, check_jobs))
    ]
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[int] = loop.create_future()

    def stop(code: int) -> None:
        if stopped.done():  # a second signal does not wait
            os._exit(code)
        stopped.set_result(code)

    for number, code in stop_signals().items():
        loop.add_signal_handler(number, stop, code)
    running = asyncio.gather(*(poller.run() for poller in pollers))
    watching = asyncio.create_task(_watch(server, worker.notify))
    either: list[asyncio.Future[Any]] = [running, stopped]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    watching.cancel()
    error = running.exception() if running.done() else None
    worker.notify("Stopping. Other workers continue its tasks.")
    await asyncio.gather(*(poller.shutdown() for poller in pollers))
    if error:
        cause = error.__cause__ or error
        raise UserError(f"The Temporal server at {server.address} refuses this worker: {cause}")
    return stopped.result()


async def _run_job(worker: WorkerContext, job_ref: JobRef) -> str:
    attempt = WorkerAttempt(worker, job_ref, activity.info().attempt)

    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            activity.heartbeat(attempt.commit)

    beating = asyncio.create_task(beat())
    try:
        return await attempt.run()
    except asyncio.CancelledError:
        worker.notify(f"Stopped working on {job_ref.ref}.")
        raise
    except RefMoved:
        problem, is_final = f"Stopped working on {job_ref.ref}: it is no longer {worker.name}'s job.", False
    except Exception as error:
        log.exception("job failed")
        is_known = isinstance(error, UserError | OSError | RefMissing)
        problem = str(error) if is_known else f"rooroo has a bug: {type(error).__name__}: {error}"
        is_final = isinstance(error, RefMissing) or not is_known
    finally:
        beating.cancel()
    worker.notify(problem)
    # Raised outside the `except`, or the text of its cause would enter Temporal's history unmasked.
    raise ApplicationError(clip(mask(problem), 1000), non_retryable=is_final)


async def _watch(server: TemporalServer, notify: Callable[[str], None]) -> None:
    """Tell the user when the server is unreachable. The SDK reconnects by itself, but prints nothing."""
    retry = RetryUnreachable(math.inf, notify)
    with suppress(UserError):  # a refusal stops the worker, which then says why
        while True:
            await asyncio.sleep(SERVER_POLL_SECONDS)
            await retry(server.has_workers)


async def _set_up(shell: Shell, command: str, slot: WorkerSlot) -> None:
    slot.workspace.mkdir(exist_ok=True)
    await Setup(shell, command, slot.workspace).first(slot.folder)


def _ignored(settings: Settings) -> str | None:
    given = [key for key in ("max_tokens", "max_usd", "deadline") if getattr(settings, key)]
    return f"A worker ignores {' and '.join(given)}: budgets are the navigator's." if given else None
