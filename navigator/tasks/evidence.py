"""Decides which runs of a check can show something about a change, and what their results mean."""

from collections.abc import Awaitable, Callable, Collection

from navigator.store.task import Proof
from navigator.tasks.test_files import Sorted

# Runs a check on the base with only the changes to some paths, described in words. None: that cannot be found out.
Passes = Callable[[str, Collection[str], str], Awaitable[bool | None]]


async def examine(changes: Sorted, commands: list[str], passes: Passes) -> Proof:
    """Each of `commands` is green with the whole change."""
    results: list[bool | None] = []
    for command in commands if changes.old_tests else ():
        results.append(await _old_tests_pass(changes, command, passes))
        if results[-1] is False:
            return Proof(finding="tests-changed", command=command, files=changes.old_tests)
    if changes.inline:
        files = ", ".join(changes.inline[:10])
        return Proof(note=f"The tests in {files} share a file with the code, so the two cannot be run apart.")
    for command in commands:
        results.append(await _passes_without_the_change(changes, command, passes))
        if results[-1] is False:
            return Proof(finding="proved", command=command)
    if None in results:
        return Proof(note="The checks could not be run in a copy of the project, so nothing was compared.")
    if not commands and changes.old_tests and (changes.removes_lines or changes.adds_skips):
        return Proof(note=f"It changed {', '.join(changes.old_tests[:10])}, and the old tests were not run.")
    return Proof()


async def _old_tests_pass(changes: Sorted, command: str, passes: Passes) -> bool | None:
    if changes.names_a_new_test(command):
        return True
    result = await passes(command, changes.code, "with the old tests")
    if result is False and changes.new_tests:  # the check may name a new test file, or there were no tests before
        return await passes(command, changes.code + changes.new_tests, "with the old and the added tests")
    return result


async def _passes_without_the_change(changes: Sorted, command: str, passes: Passes) -> bool | None:
    if changes.code and changes.tests:
        result = await passes(command, changes.tests, "on the old code with the new tests")
        if not result:
            return result
    if changes.adds_skips:  # a check that finds no test is red, and a skipped one is enough to turn it green
        return True
    return await passes(command, [], "without its changes")
