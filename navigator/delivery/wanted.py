"""Tells whether a run has anything to deliver. Most have not, and need not load the rest of this package."""

from navigator.config.kept_flags import KeptFlags
from navigator.config.layout import Layout
from navigator.config.loader import Config
from navigator.store.task import Task


def with_pr(layout: Layout, config: Config, tasks: list[Task]) -> list[Task]:
    """Those that get a pull request at the end of a run."""
    kept = KeptFlags(layout)
    return [task for task in tasks if kept.of(task.id, task.plan_id).get("pr", config.settings.pr)]
