"""The only workflow: run a job on a worker, and on another if that one stops sending heartbeats."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "carry_out"
MAX_WORKERS = 20  # stops a job that kills each worker that takes it


@dataclass(frozen=True)
class JobRef:
    """All that Temporal is told. The job itself is in the ref."""

    ref: str
    commit: str  # the first checkpoint
    dispatch: str
    silence: float  # seconds without a heartbeat after which a worker counts as dead


@workflow.defn(name="rooroo-errand")
class JobWorkflow:
    @workflow.run
    async def run(self, job_ref: JobRef) -> str:
        """Returns the commit of the last checkpoint."""
        commit: str = await workflow.execute_activity(
            ACTIVITY,
            job_ref,
            result_type=str,
            start_to_close_timeout=timedelta(days=30),  # steps and commands have limits of their own
            heartbeat_timeout=timedelta(seconds=job_ref.silence),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=MAX_WORKERS),
        )
        return commit
