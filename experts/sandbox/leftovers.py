"""Keeps a check from passing on what it made in the user's checkout, from the user's code.

Nothing marks an ignored path as a check's output. So the check is tried without the paths that could be, and those
that it then makes are never lent to it again. A build tree counts only if the check builds in it.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from experts.git_queries import git_output
from experts.sandbox import choice, copies
from experts.sandbox.untracked import INCLUDE_FILE, Untracked, as_repository, is_environment, may_be_shown, outermost
from experts.sandbox.view import View
from experts.text import some_of

_MOST_SEARCHED = 50  # names; with more, the search would cost more than it saves
_MOST_TRIALS = 3
_NOT_CODE = ("*ignore", "*.md", "*.rst")


class Ran(Protocol):
    @property
    def ok(self) -> bool: ...

    @property
    def output(self) -> str: ...


Result = TypeVar("Result", bound=Ran)


class Leftovers:
    """What one run has learnt about its checks."""

    def __init__(self) -> None:
        self._outputs: dict[str, set[str]] = defaultdict(set)  # by command
        self._tried: dict[str, bool] = {}  # by command, whether it was green then

    async def run(
        self, command: str, view: View, found: Untracked, run: Callable[[], Awaitable[Result]]
    ) -> tuple[Result, str]:
        """The result, and for a red one, lines that say what it was not lent."""
        is_tried = self._tried.get(command)
        suspects = {} if is_tried else await asyncio.to_thread(_suspects, command, view, found, self._outputs[command])
        trees = [] if view.moved else [name for name in found.build_trees if name not in found.listed]
        runs = _Runs(view, run, trees, await asyncio.to_thread(copies.times, view.top) if suspects or trees else {})
        ran = await self._try(command, view, runs, suspects)
        if ran.ok:
            return ran, ""
        notes = []
        if made := sorted(self._outputs[command]):
            notes.append(f"The check makes {some_of(made)}, so it starts without the user's")
        old = await asyncio.to_thread(choice.outdated, found, view.checkout, view.top) if view.checkout else set()
        if names := sorted(old.union(runs.only_read)):
            notes.append(f"The user's {some_of(names)} was built from older source, so the check must build its own")
        return ran, "".join(f"[{note}, unless {INCLUDE_FILE} lists that.]\n" for note in notes)

    async def _try(self, command: str, view: View, runs: "_Runs[Result]", suspects: dict[str, Path]) -> Result:
        """A command is tried on its first run. A red one may not have got far, so also when it first passes."""
        tried, outputs = self._tried.get(command), set(self._outputs[command])
        ran = await runs.without(outputs)
        if not suspects or (tried is False and not ran.ok):
            if not suspects:
                self._tried[command] = True
            return ran
        # A check that repairs files, as a formatter does, passes the second time for that reason alone.
        stays_red = not ran.ok and await asyncio.to_thread(runs.have_edited)
        left_out = set(suspects)
        for _ in range(_MOST_TRIALS):
            trial = await runs.without(outputs | left_out)
            made = {name for name in left_out if _is_made_again(view.top / name, suspects[name], trial.ok)}
            # It may have stopped early, for want of something that it only reads.
            missed = {name for name in left_out - made if name.rpartition("/")[2] in trial.output}
            self._outputs[command] |= made
            if trial.ok or not missed or left_out == made | missed:
                break
            left_out -= missed
        if self._outputs[command] != outputs and not stays_red:
            is_trial_exact = self._outputs[command] == outputs | left_out
            ran = trial if is_trial_exact else await runs.without(self._outputs[command])
        self._tried[command] = ran.ok
        return ran


class _Runs(Generic[Result]):
    """Runs of one check in one folder, none of which sees the files that an earlier one added."""

    def __init__(
        self, view: View, run: Callable[[], Awaitable[Result]], build_trees: list[str], before: dict[str, int]
    ) -> None:
        self._view, self._run, self._build_trees, self._before = view, run, build_trees, before
        self._has_run = False
        self.only_read: list[str] = []  # the build trees that a run had to do without

    async def without(self, names: Collection[str]) -> Result:
        ran = await self._once({*names, *self.only_read})
        if ran.ok and self._build_trees and not self.only_read and await asyncio.to_thread(self._used_old_build):
            self.only_read = self._build_trees
            ran = await self._once({*names, *self.only_read})
        return ran

    async def _once(self, names: Collection[str]) -> Result:
        if self._has_run:
            await asyncio.to_thread(self._remove_new_files)
        self._has_run = True
        with self._view.layers.withholding(names):
            return await self._run()

    def have_edited(self) -> bool:
        return not self._before.items() <= copies.times(self._view.top).items()

    def _used_old_build(self) -> bool:
        """Whether the latest run compiled nothing, though the code has changed, as with `ctest` alone."""
        view, layers = self._view, self._view.layers
        assert view.checkout
        for name in self._build_trees:
            for folder in (layers.upper(name, "check"), layers.copy(name), view.top / name):
                if _has_new_binary(folder, layers.started()):
                    return False
        return choice.compiled_code_differs(view.checkout, view.top)

    def _remove_new_files(self) -> None:
        for name in outermost(copies.times(self._view.top).keys() - self._before.keys()):
            copies.remove(self._view.top / name)


def _suspects(command: str, view: View, found: Untracked, known: set[str]) -> dict[str, Path]:
    """The lent paths that the check could make, with their content. It or the project's code must name them."""
    lent = {name: view.checkout / name for name in found.needed} if view.checkout else {}
    lent |= {name: view.layers.upper(name, "setup") for name in view.layers.made_by_setup()}
    suspects = {
        name: source
        for name, source in lent.items()
        if not (name in known or name in found.listed or os.path.lexists(view.top / name))
        and not (is_environment(source) or is_environment((view.checkout or view.top) / name))
    }
    leaves = {name.rpartition("/")[2] for name in suspects}
    if not leaves or len(leaves) > _MOST_SEARCHED:
        return suspects
    with as_repository(view.top, is_repository=False) as where:
        patterns = [word for leaf in leaves for word in ("-e", leaf)]
        skipped = [f":!{glob}" for glob in _NOT_CODE]
        matches = git_output(view.top, *where, "grep", "--no-index", "-IFwoh", *patterns, "--", *skipped)
    named = {*"".join(matches).splitlines(), *(leaf for leaf in leaves if leaf in command)}
    return {name: source for name, source in suspects.items() if name.rpartition("/")[2] in named}


def _has_new_binary(folder: Path, since: int) -> bool:
    for name, modified in copies.times(folder).items():
        with suppress(OSError):
            if modified >= since and (folder / name).is_file():
                with (folder / name).open("rb") as file:
                    if b"\0" in file.read(1000):
                        return True
    return False


def _is_made_again(made: Path, lent: Path, has_passed: bool) -> bool:
    """A program that only reads a folder or a database often creates an empty one before it fails."""
    if not os.path.lexists(made):
        return False
    if has_passed or not made.is_dir():
        return has_passed or made.lstat().st_size > 0
    files = [name for name, time in copies.times(lent).items() if time and may_be_shown(name)]
    return not files or 2 * sum(os.path.lexists(made / name) for name in files) > len(files)
