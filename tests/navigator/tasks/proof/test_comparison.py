"""Which runs are made for a change, and what is concluded from them."""

import asyncio
import threading

import pytest

from navigator.tasks.proof import reading
from navigator.tasks.proof.comparison import Comparison, Run
from navigator.tasks.proof.files import SortedChanges
from tests.navigator.tasks.proof.test_results import ran

CODE, NEW, OLD = {"code": ["c"]}, {"new_tests": ["n"]}, {"old_tests": ["o"]}
INLINE = CODE | {"inline": ["c"]}
RED, GREEN, UNKNOWN = Run(False), Run(True), None


def read(text):
    return Run("!" not in text, ran(text))


class Runs:
    """For each set of paths, joined: its run, or a list of the first and the second."""

    def __init__(self, whole, runs, has_decayed):
        self.whole, runs = whole, {whole: GREEN} | runs
        self.runs = {key: run if isinstance(run, list) else [run, run] for key, run in runs.items()}
        self.has_decayed, self.made, self.repeated = has_decayed, set(), set()

    async def of(self, command, paths, what, again=False):
        key = self.whole if paths is None else "".join(sorted(paths)) or "base"
        (self.repeated if again else self.made).add(key)
        return self.runs[key][again]

    def on_base(self, command):
        return self.runs.get("base", [None])[0]

    async def base_has_decayed(self, command):
        return self.has_decayed


def examined(changes, runs, commands=("check",), has_decayed=False, **more):
    """A run that `runs` lacks must not be made. The whole change is green unless it says otherwise."""
    changes = SortedChanges(**changes)
    files = dict.fromkeys(changes.code + changes.tests, ("", ""))
    runs = Runs("".join(sorted(files)), runs, has_decayed)
    proof = asyncio.run(Comparison(files, changes, runs).examine(commands, **more))
    assert proof.finding == "tests-changed" or not any(runs.runs[key][0].green for key in runs.repeated - {"base"})
    return proof


BY_EXIT_CODE = {
    "a fix with a new test": (CODE | NEW, {"n": RED}, "proved"),
    "a fix with a test added to a file": (CODE | OLD, {"c": GREEN, "o": RED}, "proved"),
    "a fix for a red test": (CODE, {"base": RED}, "proved"),
    "a fix with no test": (CODE, {"base": GREEN}, None),
    "a test that does not need the code": (CODE | NEW, {"n": GREEN}, None),
    "only a test, added to a file": (OLD, {"base": GREEN}, None),
    "a red test deleted": (OLD, {"base": RED}, "tests-changed"),
    "a break hidden": (CODE | OLD, {"c": RED}, "tests-changed"),
    "a break hidden beside a real test": (CODE | OLD | NEW, {"c": RED, "cn": RED}, "tests-changed"),
    "a check that needs the new file": (CODE | OLD | NEW, {"c": RED, "cn": GREEN, "no": RED}, "proved"),
    "a check that names the new test": (CODE | OLD | {"new_checks": ["check"]}, {"o": RED}, "proved"),
    "settings that need the new code": (CODE | OLD | {"settings": ["o"]}, {"c": GREEN, "base": GREEN}, None),
    "a flake on the old code": (CODE | NEW, {"n": [RED, GREEN]}, None),
    "a flake on the old tests": (CODE | OLD, {"c": [RED, GREEN], "o": RED}, "proved"),
}
BY_TESTS = {
    "a new test": (CODE | NEW, {"base": "a", "n": "a !b", "cn": "a b"}, "proved"),
    "one that does not load": (CODE | NEW, {"base": "a", "n": "!n", "cn": "a n::b"}, "proved"),
    "one that skips itself": (CODE | NEW, {"base": "a", "n": "a !b", "cn": "a ~b"}, None),
    "a passing test dropped": (CODE | OLD, {"base": "a", "c": "a", "co": "b"}, "tests-changed"),
    "a test that the source drops": (CODE, {"base": "a b", "c": "a"}, "tests-changed"),
    "a name that differs in each run": (CODE, {"base": ["a x", "a y"], "c": "a z"}, None),
    "no test left": (CODE, {"base": "a", "c": GREEN}, "tests-changed"),
    "no test at all": (CODE, {"base": RED, "c": ""}, None),
    "red for something other than a test": (CODE, {"base": Run(False, ran("a")), "c": "a"}, None),
    "another flake each time": (CODE | NEW, {"base": "a b", "n": ["!a b", "a !b"], "cn": "a b"}, None),
    "a new test beside its code": (INLINE, {"base": "a", "c": "a b"}, "proved"),
    "the same with no new code": (INLINE | {"only_inline": True}, {"base": "a", "c": "a b"}, None),
    "a new test beside a known failure": (CODE | OLD, {"base": "!k", "c": "!k", "o": "!k !b", "co": "!k b"}, "proved"),
    "no test beside a known failure": (CODE, {"base": "!k a", "c": "!k a"}, None),
    "one of two known failures fixed": (CODE, {"base": "!k !l", "c": "!k l"}, "proved"),
    "a known failure edited away": (OLD, {"base": "!k !l", "o": "!k l"}, "tests-changed"),
}


def as_runs(run):
    return list(map(as_runs, run)) if isinstance(run, list) else read(run) if isinstance(run, str) else run


@pytest.mark.parametrize("case", BY_EXIT_CODE | BY_TESTS)
def test_what_the_runs_show(case):
    changes, runs, finding = (BY_EXIT_CODE | BY_TESTS)[case]
    proof = examined(changes, {key: as_runs(run) for key, run in runs.items()})
    assert (proof.finding, proof.command, proof.note) == (finding, "check" if finding else None, "")
    assert bool(proof.reasons) == (finding == "tests-changed")
    assert case in BY_TESTS or proof.exit_code_only == ["check"]


def test_a_failing_test_that_is_skipped_is_named():
    assert examined(OLD, {"base": read("!a"), "o": read("~a")}).skipped_while_red == ["a"]
    assert examined(INLINE, {"base": read("!a"), "c": read("~a")}).skipped_while_red == ["a"]


def test_a_base_that_has_turned_red_proves_nothing():
    proof = examined(CODE | NEW, {"base": GREEN, "n": RED}, has_decayed=True)
    assert proof.finding is None and "share state" in proof.note
    healthy = {"base": read("a"), "n": read("a !b"), "cn": read("a b")}
    assert examined(CODE | NEW, healthy, has_decayed=True).finding == "proved"


def test_a_tasks_own_check_is_proof_if_it_was_red_unless_a_skip_turned_it_green():
    assert examined(CODE | NEW, {"n": GREEN, "base": RED}, own="check").finding == "proved"
    assert examined(CODE | NEW | {"adds_skips": True}, {"n": GREEN}, own="check").finding is None


def test_the_plans_checks_guard_the_old_tests_and_prove_nothing():
    assert examined(CODE | OLD, {"c": RED}, [], others=["suite"]).command == "suite"
    assert examined(CODE | OLD, {"c": GREEN}, [], others=["suite"]).finding is None
    assert examined(CODE | OLD, {"c": RED, "co": RED}, [], others=["suite"]).finding is None


def test_what_cannot_be_known_is_said():
    assert "not everything was compared" in examined(CODE | NEW, {"n": UNKNOWN}).note
    assert "It changed o," in examined(OLD | {"removes_lines": True}, {}, []).note
    assert examined(OLD, {}, []).note == ""


def test_a_run_that_is_stopped_does_not_wait_for_the_change_to_be_read(monkeypatch):
    begun, may_end, ended = threading.Event(), threading.Event(), []
    monkeypatch.setattr(reading, "weakened", lambda *_: begun.set() or ended.append(may_end.wait(60)))

    async def stop():
        examining = asyncio.create_task(Comparison({}, SortedChanges(), Runs("", {}, False)).examine([]))
        await asyncio.to_thread(begun.wait, 60)
        examining.cancel()

    asyncio.run(stop())
    assert begun.is_set() and not ended
    may_end.set()
