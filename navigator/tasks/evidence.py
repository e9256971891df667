"""Decides which runs of a check can show something about a change, and what their results mean."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from experts.text import some_of
from navigator.store.task import Proof
from navigator.tasks.test_files import SortedChanges

# Runs a check with only the changes to some paths, which the last argument says in words. No paths at all (None) is the
# project before the task. The result is None if it cannot be found out.
Passes = Callable[[str, Collection[str] | None, str], Awaitable[bool | None]]


async def examine(
    changes: SortedChanges, passes: Passes, commands: Sequence[str], others: Sequence[str] = (), own: str | None = None
) -> Proof:
    """`commands` are the task's green checks, `own` among them. `others` are its plan's, and cannot prove it."""
    results: list[bool | None] = []
    if changes.old_tests:
        for command in [*commands, *others]:
            results.append(command in changes.new_checks or await _old_tests_pass(changes, command, passes))
            if results[-1] is False:
                return Proof(finding="tests-changed", command=command, files=changes.old_tests)
    if not changes.edits_inline:  # deleting a red inline test would look like a fix
        for command in commands:
            results.append(await _passes_without_the_change(changes, command, passes, command == own))
            if results[-1] is False:
                return Proof(finding="proved", command=command)
    if changes.inline:
        files, which = some_of(changes.inline), "changed" if changes.edits_inline else "new"
        return Proof(note=f"The {which} tests in {files} share a file with the code, so the two cannot be run apart.")
    was_compared = bool(results) and None not in results
    if not was_compared and (changes.removes_lines or (changes.old_tests and changes.adds_skips)):
        return Proof(note=f"It changed {some_of(changes.old_tests)}, and the old tests could not be tried.")
    if None in results and commands:
        return Proof(note="A check could not be run on a part of the change, so not everything was compared.")
    return Proof()


async def _old_tests_pass(changes: SortedChanges, command: str, passes: Passes) -> bool | None:
    result = await passes(command, changes.code, "with the old tests")
    if result is False and changes.new_tests:  # the check may name a new test file, or there were no tests before
        return await passes(command, changes.code + changes.new_tests, "with the old and the added tests")
    return result


async def _passes_without_the_change(changes: SortedChanges, command: str, passes: Passes, is_own: bool) -> bool | None:
    if changes.code and changes.tests:
        result = await passes(command, changes.tests, "on the old code with the new tests")
        if not (result and is_own):
            return result
    if changes.adds_skips:  # a check that finds no test is red, and a skipped one is enough to turn it green
        return True
    return await passes(command, None, "without its changes")
