"""Checks the cluster's settings and builds its executor. Temporal is imported only after that check."""

from collections.abc import Callable
from importlib.util import find_spec

from experts.errors import UserError
from experts.extras import install_command
from experts.models.budget import Budget
from navigator.config.settings import Settings
from navigator.engine.executor import Executor
from navigator.workspace.git.repo import Repo


def cluster_executor(settings: Settings, repo: Repo, budget: Budget, notify: Callable[[str], None]) -> Executor:
    address, url = addresses(settings)
    from navigator.cluster.dispatcher import Dispatcher
    from navigator.cluster.executor import ClusterExecutor

    return ClusterExecutor(repo, Dispatcher(repo, address, url, settings, notify), budget, settings.jobs)


def addresses(settings: Settings) -> tuple[str, str]:
    """The Temporal server and the git remote."""
    if not settings.temporal:
        raise UserError("A worker needs a Temporal server. Name it with --temporal HOST:PORT.")
    if not settings.remote:
        raise UserError(
            "--temporal needs --remote GIT_URL: a git repository that the navigator and every worker can push to."
        )
    if find_spec("temporalio") is None:
        raise UserError(f"--temporal needs the cluster extra. Run: {install_command('cluster')}")
    return settings.temporal, settings.remote
