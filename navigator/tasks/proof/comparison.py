"""Decides which runs of a check can show something about a change, and what their results mean."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath
from threading import Thread
from typing import Protocol

from experts.results.outcomes import Results
from experts.text import some_of
from navigator.store.task import Proof
from navigator.tasks.proof import assertions, inline, reading, results
from navigator.tasks.proof.files import SortedChanges, Texts

_MOST_REASONS = 8


@dataclass(frozen=True)
class Run:
    green: bool  # with no failure, not even one that is tolerated
    tests: Results | None = None


class Runs(Protocol):
    async def of(self, command: str, paths: Collection[str] | None, what: str, again: bool = False) -> Run | None:
        """The check on the base with the changes to these paths, or all of them, which `what` says in words.

        None if it cannot be run. `again` asks for a second run on the same files.
        """

    def on_base(self, command: str) -> Run | None:
        """What is known without running it."""

    async def base_has_decayed(self, command: str) -> bool:
        """Whether a check that passed on the base now fails there, as when all runs share one database."""


@dataclass
class Comparison:
    files: Mapping[str, Texts]
    changes: SortedChanges
    runs: Runs
    goal: str = ""
    proof: Proof = field(default_factory=Proof)

    async def examine(self, commands: Sequence[str], others: Sequence[str] = (), own: str | None = None) -> Proof:
        """`commands` are the checks that the task has passed, `own` among them. `others` cannot prove it."""
        changes, proof = self.changes, self.proof
        wholes = {command: run for command in commands if (run := await self._whole(command))}
        proof.exit_code_only = [command for command, whole in wholes.items() if whole.tests is None]
        is_read = len(proof.exit_code_only) < len(wholes)
        for command in [*wholes, *(others if changes.old_tests else ())]:
            await self._compare_old_tests(command, wholes.get(command))
            if proof.finding:
                break
        signs = islice(reading.signs(changes, self.files, self.goal, is_read), _MOST_REASONS)
        await _in_background(lambda: self._read_tests(wholes))
        await _in_background(lambda: proof.signs.extend(signs))
        for command, whole in wholes.items():
            if not proof.finding and await self._is_proved_by(command, whole, command == own):
                proof.finding, proof.command = "proved", command
        if proof.finding:
            proof.note = ""
        elif changes.removes_lines and (proof.note or not (commands or others)):
            proof.note = f"It changed {some_of(changes.old_tests)}, and the old tests could not be tried."
        return proof

    async def _compare_old_tests(self, command: str, whole: Run | None) -> None:
        changes = self.changes
        if changes.old_tests and command not in changes.new_checks and (red := await self._fails_old_tests(command)):
            whole = whole or await self._whole(command)
            if whole and _is_worse(red, whole):
                failed = _newly_failing(red, whole)
                fails = f"With the old tests it fails {results.listed(failed)}." if failed else ""
                text = f"`{command}` passes only because this task changed {some_of(changes.old_tests)}. {fails}"
                self._tests_changed(command, changes.old_tests, text.strip())
                if red.tests and whole.tests:
                    self.proof.skipped_while_red = results.losses(red.tests, whole.tests).skipped_while_red
                return
        if whole and (lost := await self._losses(command, whole)):
            self.proof.skipped_while_red = lost.skipped_while_red
            skipped = lost.skipped + lost.skipped_while_red
            told = [f"no longer runs {results.listed(lost.gone)}"] * bool(lost.gone)
            told += [f"now skips {results.listed(skipped)}"] * bool(skipped)
            self._tests_changed(command, changes.old_tests + changes.inline, f"`{command}` {', and '.join(told)}.")

    async def _fails_old_tests(self, command: str) -> Run | None:
        """The new code's run against the old tests, if that is red twice."""
        changes, known = self.changes, self.runs.on_base(command)
        tries = {"with the old tests": changes.code}
        if changes.new_tests:  # the check may name a new test file, or there were no tests before
            tries["with the old and the added tests"] = changes.code + changes.new_tests
        for what, paths in tries.items():
            run = await self._run(command, paths, what)
            if run is None or run.green or results.ran_no_test(run.tests):
                return None
            if known and run.tests and results.fails_only(run.tests, results.named_failures(known.tests)):
                whole = await self._whole(command)
                if whole and not _is_worse(run, whole):
                    return None  # only the failures that are tolerated
        second = await self._run(command, paths, what, again=True)
        return second if second and run and _fail_alike(run, second) else None

    async def _losses(self, command: str, whole: Run) -> results.Losses:
        base = await self._run(command, [], "without its changes") if whole.tests else self.runs.on_base(command)
        if not (base and base.tests):
            return results.Losses()
        lost = results.losses(base.tests, whole.tests or Results())
        if lost.gone and not (self.changes.old_tests or self.changes.inline):
            # Some tests have another name in each run.
            second = await self._run(command, [], "without its changes", again=True)
            if second and second.tests and second.green == base.green:
                unsteady = set(results.losses(base.tests, second.tests).gone)
                lost.gone = [name for name in lost.gone if name not in unsteady]
        return lost

    def _read_tests(self, wholes: Mapping[str, Run]) -> None:
        changes, proof = self.changes, self.proof
        doctests = [path for path in changes.inline if inline.has_doctests(path) and _runs_doctests(path, wholes)]
        weakened = reading.weakened(changes, self.files, doctests)
        if weakened:
            paths = sorted({old.path for old, _ in weakened})
            self._tests_changed(None, paths, f"It removes or alters assertions in {some_of(paths)}.")
            proof.reasons += assertions.describe(weakened[:_MOST_REASONS])
            proof.reasons += [f"And {len(weakened) - _MOST_REASONS} more."] * (len(weakened) > _MOST_REASONS)
        elif proof.finding:
            proof.reasons += assertions.changed_lines({path: self.files[path] for path in proof.files[:_MOST_REASONS]})
        elif skips := reading.added_skips(changes, self.files, may_skip=not self._skips_no_more(wholes)):
            self._tests_changed(None, list(skips), f"It switches a test off in {some_of(skips)}.")
            proof.reasons += [f"{path}:\n+ {line[:200]}" for path, line in skips.items()][:_MOST_REASONS]

    def _skips_no_more(self, wholes: Mapping[str, Run]) -> bool:
        """A skip for another platform, say, leaves the test running here."""
        pairs = [(self.runs.on_base(command), whole.tests) for command, whole in wholes.items() if whole.tests]
        return bool(pairs) and all(
            len(tests.skipped) <= (len(base.tests.skipped) if base and base.tests else 0) for base, tests in pairs
        )

    def _tests_changed(self, command: str | None, paths: list[str], reason: str) -> None:
        proof = self.proof
        proof.finding, proof.command = "tests-changed", proof.command or command
        proof.files = sorted({*proof.files, *paths})
        proof.reasons.append(reason)

    async def _is_proved_by(self, command: str, whole: Run, is_own: bool) -> bool:
        changes = self.changes
        if whole.tests and not whole.tests.passed:
            return False
        if changes.code and set(changes.tests) - set(changes.settings):
            if await self._needs_the_change(command, whole, changes.tests, "on the old code with the new tests"):
                return True
            if not is_own:
                return False
        if changes.adds_skips and not whole.tests:  # a skipped test is enough to turn "no tests found" into a pass
            return False
        return await self._needs_the_change(command, whole, [], "without its changes")

    async def _needs_the_change(self, command: str, whole: Run, paths: Collection[str], what: str) -> bool:
        if (first := await self._run(command, paths, what)) is None:
            return False
        if not _is_worse(first, whole):
            # A test beside its code cannot be run on the old code, so it is enough that it is new.
            has_both = bool(self.changes.inline) and not self.changes.only_inline
            return has_both and bool(first.tests and whole.tests and results.turned_green(first.tests, whole.tests))
        if whole.tests and not _turned_green(first, whole.tests):
            return False
        second = await self._run(command, paths, what, again=True)
        if not (second and _is_worse(second, whole)):
            return False
        if whole.tests and not _turned_green(first, whole.tests) & _turned_green(second, whole.tests):
            return False
        if not self._spares_old_tests(command, second) and await self.runs.base_has_decayed(command):
            self.proof.note = "The checks share state outside the project, so a failure on the old code proves nothing."
            return False
        return True

    def _spares_old_tests(self, command: str, run: Run) -> bool:
        """If so, the run did not fail because of its surroundings."""
        base = self.runs.on_base(command)
        passed = set(base.tests.passed) if base and base.tests else set()
        return bool(passed and run.tests) and passed <= set(run.tests.passed if run.tests else ())

    async def _whole(self, command: str) -> Run | None:
        return await self._run(command, None, "with all its changes")

    async def _run(self, command: str, paths: Collection[str] | None, what: str, again: bool = False) -> Run | None:
        if (run := await self.runs.of(command, paths, what, again)) is None:
            self.proof.note = "A check could not be run on a part of the change, so not everything was compared."
        return run


async def _in_background(read: Callable[[], None]) -> None:
    """Reading a large change takes seconds. Other jobs go on meanwhile, and a run that is stopped does not wait."""
    ended = Future[None]()
    ended.set_running_or_notify_cancel()  # from now on, a cancellation only stops the waiting

    def run() -> None:
        try:
            read()
            ended.set_result(None)
        except Exception as error:
            ended.set_exception(error)

    Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(ended)


def _is_worse(part: Run, whole: Run) -> bool:
    """The whole change is green, or fails only tests that are known to be red."""
    if part.green or whole.green:
        return whole.green and not part.green
    known = results.named_failures(whole.tests)
    return bool(known) and not results.fails_only(part.tests, known)


def _fail_alike(first: Run, second: Run) -> bool:
    one, other = results.named_failures(first.tests), results.named_failures(second.tests)
    return not second.green and (not (one and other) or not set(one).isdisjoint(other))


def _newly_failing(part: Run, whole: Run) -> list[str]:
    known = set(results.named_failures(whole.tests))
    return [name for name in (part.tests.failed if part.tests else []) if name not in known]


def _turned_green(red: Run, tests: Results) -> set[str]:
    """A run with no results, such as one that did not compile, lacks every test."""
    return set(results.turned_green(red.tests or Results(), tests))


def _runs_doctests(path: str, wholes: Mapping[str, Run]) -> bool:
    module = PurePosixPath(path.removesuffix("/__init__.py")).stem
    names = (name for whole in wholes.values() if whole.tests for name in whole.tests.passed)
    is_named = any(name.startswith(path) or module in name.partition("::")[0].split(".")[-2:] for name in names)
    return is_named or any("doctest" in command for command in wholes)
