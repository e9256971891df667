"""`rooroo serve`: an engine that gives itself a new run whenever there is work, and pauses where a run would end.

Each run starts from nothing, as `batch` does. That is how changed settings, roles, hooks and dependencies are seen, and
why nothing piles up in memory.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from experts import secrets
from experts.errors import UserError, explain
from experts.folders import user_folder
from experts.models.daily_budget import DailyBudget
from experts.roles.catalog import Catalog
from experts.sandbox.untracked import not_in_git
from navigator.config.loader import Config
from navigator.engine import session
from navigator.engine.context import RunRequest
from navigator.engine.engine import Engine
from navigator.engine.runner import can_go_on
from navigator.tasks.events import Paused, Resumed
from navigator.tasks.summary import Summary

POLL_SECONDS = 1
TASKS_PER_RUN = 200
FIRST_PAUSE, LONGEST_PAUSE = 5, 600  # seconds; each pause in a row is twice as long
# What a run reads only at its start.
_SETUP = (".rooroo/config.toml", ".rooroo/roles", ".rooroo/teams", ".roomodes", ".roo/mcp.json", ".mcp.json", ".env")
_log = logging.getLogger(__name__)


class Service:
    def __init__(self, engine: Engine, request: RunRequest, load_config: Callable[[], Config]) -> None:
        """Raises UserError for what keeps it from starting. Later, the same things only pause it."""
        self._engine, self._request, self._load_config = engine, request, load_config
        self._pause_seconds = FIRST_PAUSE
        self._git_dirs: tuple[Path, Path] | None = None  # this checkout's, and the one that worktrees share
        self._surroundings: object = None  # as the latest run found them
        self._prepare()

    async def work(self, after_run: Callable[[Summary], Awaitable[None]]) -> None:
        """Returns when the engine is interrupted."""
        engine, is_prepared = self._engine, True
        while not engine.signal:
            try:
                if not is_prepared:
                    self._prepare()
                is_prepared = False
                summary = await session.carry_out(engine, self._prepared)
                self._budget.save()
                stop = engine.runner.run.stop
                if (engine.runner.ended or any(task.finished for task in summary.tasks)) and not engine.signal:
                    await after_run(summary)
                if stop.exit_code == 1:  # a plan that was cut short has left its check red
                    engine.events.warn(stop.message)
                if stop.exit_code in (2, 4, 5):
                    self._pause(stop.exit_code, stop.message)
                else:
                    self._pause_seconds = FIRST_PAUSE
                self._forget_finished()
            except Exception as error:
                if not isinstance(error, UserError):
                    _log.exception("run failed")
                self._pause(2, explain(error))
            await self._wait_for_work()

    def _prepare(self) -> None:
        engine, root = self._engine, self._engine.layout.root
        earlier = engine.runner.run if engine.is_open else None
        self._setup = self._stamp_setup()
        secrets.learn(root)
        engine.config = self._load_config()
        settings = engine.config.settings
        engine.board.catalog, engine.board.team_name = Catalog(root), settings.team
        caps = settings.max_tokens, settings.max_usd, settings.deadline, settings.default_usd
        self._budget = DailyBudget(engine.layout.spent, *caps)
        self._prepared = session.prepare(engine, self._request, self._budget)
        runner = engine.runner
        if (repo := runner.run.services.repo) and not self._git_dirs:
            self._git_dirs = repo.git_dir, repo.common_dir
            self._setup = self._stamp_setup()
        installed = partial(_stamp_dependencies, repo.top if repo else root, is_repository=repo is not None)
        at_start = self._setup, installed()
        if earlier and not earlier.stop and at_start == self._surroundings:
            runner.run.results = earlier.results  # or each answer would wait for the opening check again
        self._surroundings = at_start
        runner.is_stale = lambda: engine.runner.ended >= TASKS_PER_RUN or (self._stamp_setup(), installed()) != at_start

    def _pause(self, exit_code: int, reason: str) -> None:
        until = datetime.now().astimezone() + timedelta(seconds=self._pause_seconds)
        self._pause_seconds = min(2 * self._pause_seconds, LONGEST_PAUSE)
        if exit_code == 4:
            reason = "Today's time for work is used up." if self._budget.seconds_left == 0 else reason
            until = self._budget.renews_at
        self._engine.standing.pause = pause = Paused(secrets.mask(reason), exit_code, until.isoformat("T", "seconds"))
        self._engine.events.emit(pause)
        self._engine.runner.follow_queue()  # what came before the pause does not end it
        self._engine.woken.clear()

    def _forget_finished(self) -> None:
        board, standing = self._engine.board, self._engine.standing
        if not standing.holds:  # or a command is using them
            board.archive_finished()
            standing.guests = {goal: terms for goal, terms in standing.guests.items() if goal in board.tasks}

    async def _wait_for_work(self) -> None:
        engine, checkout = self._engine, self._stamp_checkout()
        pause, is_due = engine.standing.pause, False
        until = datetime.fromisoformat(pause.until) if pause else None
        has_news = not pause
        while not engine.signal:
            has_news |= engine.woken.is_set() | engine.runner.follow_queue()
            tasks = engine.board.tasks.values()
            if (until and datetime.now().astimezone() >= until) or self._stamp_setup() != self._setup:
                is_due = True
            elif (now := self._stamp_checkout()) != checkout:  # a commit may fix a red check, or clear an obstacle
                checkout = now
                is_due |= pause.exit_code == 2 if pause else any(can_go_on(engine.runner.run, task) for task in tasks)
            is_due |= has_news and (pause is not None or any(map(engine.runner.will_work_on, tasks)))
            if is_due and not engine.standing.holds:  # not in the middle of a command
                break
            has_news = False
            engine.woken.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(engine.woken.wait(), POLL_SECONDS)
        engine.woken.clear()
        if pause and not engine.signal:
            engine.standing.pause = None
            engine.events.emit(Resumed())

    def _stamp_setup(self) -> list[object]:
        paths = [user_folder("config") / "config.toml", *(self._engine.layout.root / name for name in _SETUP)]
        if self._git_dirs:
            paths += [self._git_dirs[0] / "HEAD", self._git_dirs[1] / "config", self._git_dirs[1] / "hooks"]
        return _stamp(paths)

    def _stamp_checkout(self) -> list[object]:
        return _stamp([self._git_dirs[0] / "index", self._git_dirs[0] / "logs/HEAD"] if self._git_dirs else [])


def _stamp_dependencies(top: Path, is_repository: bool) -> list[object]:
    """What tasks are lent. Only where packages are installed does a change count, or a log file would."""
    paths = [top / name for name in not_in_git(top, is_repository)]
    packages = [path for path in paths if path.name == "node_modules"]
    packages += [folder for path in paths for folder in path.glob("lib/*/site-packages")]
    return [*paths, *map(_stamp_of, packages)]


def _stamp(paths: list[Path]) -> list[object]:
    """It differs once one of these files, or one in these folders, is made, changed or deleted."""
    inside = (f"{folder}/{name}" for path in paths for folder, _, names in os.walk(path) for name in names)
    return [*map(_stamp_of, paths), *map(_stamp_of, sorted(inside))]


def _stamp_of(path: Path | str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - this is most of what an idle engine does
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode
