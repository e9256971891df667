"""Which runs are made for a change, and what is concluded from them."""

import asyncio

import pytest

from navigator.tasks.evidence import examine
from navigator.tasks.test_files import SortedChanges

CODE, NEW, OLD = {"code": ["c"]}, {"new_tests": ["n"]}, {"old_tests": ["o"]}
RED, GREEN, UNKNOWN = False, True, None


def examined(changes, runs, commands=("check",), **more):
    """`runs` has each run that must be made, in order. Its key is the paths joined, or "base"."""
    made = []

    async def passes(command, paths, what):
        made.append("base" if paths is None else "".join(paths))
        return runs[made[-1]]

    proof = asyncio.run(examine(SortedChanges(**changes), passes, commands, **more))
    assert made == list(runs)
    return proof


CASES = {
    "a fix with a new test": (CODE | NEW, {"n": RED}, "proved"),
    "a fix with a test added to a file": (CODE | OLD, {"c": GREEN, "o": RED}, "proved"),
    "a fix for a red test": (CODE, {"base": RED}, "proved"),
    "a fix with no test": (CODE, {"base": GREEN}, None),
    "a test that does not need the code": (CODE | NEW, {"n": GREEN}, None),
    "only a test, added to a file": (OLD, {"": GREEN, "base": GREEN}, None),
    "only a test, skipped": (NEW | {"adds_skips": True}, {}, None),
    "a red test deleted": (OLD, {"": RED}, "tests-changed"),
    "a break hidden": (CODE | OLD, {"c": RED}, "tests-changed"),
    "a break hidden beside a real test": (CODE | OLD | NEW, {"c": RED, "cn": RED}, "tests-changed"),
    "a check that needs the new file": (CODE | OLD | NEW, {"c": RED, "cn": GREEN, "no": RED}, "proved"),
    "a check that names the new test": (CODE | OLD | {"new_checks": ["check"]}, {"o": RED}, "proved"),
    "an inline test added with a fix for a red one": (CODE | {"inline": ["c"]}, {"base": RED}, "proved"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_the_runs_show(case):
    changes, runs, finding = CASES[case]
    proof = examined(changes, runs)
    assert (proof.finding, proof.command, proof.note) == (finding, "check" if finding else None, "")
    assert proof.files == (["o"] if finding == "tests-changed" else [])


def test_a_tasks_own_check_is_proof_if_it_was_red_unless_a_skip_turned_it_green():
    assert examined(CODE | NEW, {"n": GREEN, "base": RED}, own="check").finding == "proved"
    assert examined(CODE | NEW | {"adds_skips": True}, {"n": GREEN}, own="check").finding is None


def test_the_plans_checks_guard_the_old_tests_and_prove_nothing():
    assert examined(CODE | OLD, {"c": RED}, [], others=["suite"]).command == "suite"
    assert examined(CODE | OLD, {"c": GREEN}, [], others=["suite"]).finding is None


UNKNOWABLE = {
    "a new inline test": (CODE | {"inline": ["c"]}, {"base": GREEN}, ["check"], "new tests in c share a file"),
    "an edited inline test": (CODE | {"inline": ["c"], "edits_inline": True}, {}, ["check"], "changed tests in c"),
    "no copy": (CODE | NEW, {"n": UNKNOWN}, ["check"], "not everything was compared"),
    "no check": (OLD | {"removes_lines": True}, {}, [], "It changed o,"),
}


@pytest.mark.parametrize("case", UNKNOWABLE)
def test_what_cannot_be_known_is_said(case):
    changes, runs, commands, words = UNKNOWABLE[case]
    proof = examined(changes, runs, commands)
    assert proof.finding is None and words in proof.note


def test_adding_to_a_test_file_with_no_check_raises_nothing():
    assert examined(OLD, {}, []).note == ""
