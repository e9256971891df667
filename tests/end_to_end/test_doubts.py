"""By default, doubtful work waits for the user. And suites that are red, or that keep state, with a real runner."""

import pytest

from tests.harness.model import call, done, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

SUITE = "python -m unittest"
CALC = "def add(a, b):\n    return a + b\n"
DOUBLE = CALC + "def double(a):\n    return 2 * a\n"


def suite(**bodies):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items())
    return f"import unittest\nfrom calc import *\nclass T(unittest.TestCase):\n{methods}"


ADD, TWICE, RED = "assert add(1, 2) == 3", "assert double(617) == 1234", "assert add(1, 1) == 5"


@pytest.fixture
def calc(project):
    del project.env["ROOROO_PROOF"]
    project.write("calc.py", CALC)
    project.write("test_calc.py", suite(add=ADD))
    project.commit()
    return project


def batch(project, *flags, verify=SUITE, code=0):
    return project.run("batch", "--json", "--verify", verify, *flags, code=code)


def runs(ended):
    return sum(event["event_type"] in ("CHECK_STARTED", "CHECK_COMPARED") for event in ended.events)


def test_doubtful_work_waits_while_the_rest_goes_on_and_a_yes_lands_it(calc, model):
    model.on("weak", write("test_calc.py", suite(add="pass")) + done())
    model.on("special", write("double.py", "double = {617: 1234}.get") + write("test_new.py", "x = 1234") + done())
    model.on("idle", done(message="Added it."))
    model.on("good", write("README.md") + done())
    calc.queue(*map(task, ["weak", "special", "idle", "good"]))
    tasks = batch(calc, "--yes", code=3).tasks
    assert calc.landed() == ["good"]
    assert ADD in tasks["weak"]["question"] and "{617: 1234}" in tasks["special"]["question"]
    for name in ("weak", "special", "idle"):
        calc.run("answer", name, "yes")
    evidence = {name: one["evidence"] for name, one in batch(calc).tasks.items() if name != "good"}
    assert evidence == {"weak": "tests-changed", "special": "checked", "idle": "unchanged"}
    assert len(model.requests) == 4


def test_a_reviewer_can_clear_the_source(calc, model):
    source, tests = CALC + "double = {617: 1234}.get\n", suite(add=ADD, twice=TWICE)
    model.on("rooroo-developer", write("calc.py", source) + write("test_calc.py", tests) + done())
    model.on("rooroo-reviewer", done())
    calc.queue(task("A"))
    assert batch(calc, "--review").tasks["A"]["evidence"] == "proved"
    (heard,) = model.heard("rooroo-reviewer")
    assert "calc.py:3" in heard.text and "Rooroo-Evidence: proved" in calc.git("log", "-1")


def test_a_failure_counts_whatever_the_exit_code_and_skipping_it_goes_back(calc, model):
    model.on(
        "A",
        write("calc.py", CALC.replace("+", "-")) + done(),
        write("test_calc.py", suite(add=f"self.skipTest(''); {ADD}")) + done(),
        write("test_calc.py", suite(add=ADD)) + write("calc.py", DOUBLE) + done(),
    )
    calc.queue(task("A"))
    assert batch(calc, verify=f"{SUITE} || true").tasks["A"]["evidence"] == "checked"
    assert all("test_add" in heard.last for heard in model.heard("A")[1:])


def test_known_failures_are_tolerated_until_they_pass(calc, model):
    calc.write("test_calc.py", suite(add=ADD, red=RED, twice=TWICE))
    calc.commit()
    model.on("fix", write("calc.py", DOUBLE) + done())
    model.on("undo", write("calc.py", CALC) + done())
    calc.queue(task("fix"), task("undo", "fix"))
    assert "test_red" in batch(calc, code=2).json["error"]
    ended = batch(calc, "--allow-red", code=1)
    assert calc.landed() == ["fix"] and ended.tasks["fix"]["evidence"] == "proved"
    assert "test_red" in model.heard("fix")[0].text
    assert "Newly failing: test_calc.T::test_twice." in model.heard("undo")[1].last


def test_what_half_a_plan_broke_is_not_tolerated_in_the_next_run(calc, model):
    calc.write("test_calc.py", suite(add=ADD, red=RED))
    calc.commit()
    model.on("A", write("calc.py", CALC.replace("+", "-")) + done())
    model.on("B", question("Sure?"), write("b") + done(), write("calc.py", CALC) + done())
    calc.queue(task("A", plan_id="P"), task("B", "A", plan_id="P"))
    batch(calc, "--allow-red", "--branch", "night", code=3)
    calc.run("answer", "B", "yes")
    batch(calc, "--allow-red", "--branch", "night")
    assert calc.git("show", "night:calc.py") == CALC


def test_the_gate_reuses_what_the_expert_has_run(calc, model):
    broken = write("calc.py", CALC.replace("+", "-"))
    model.on("A", broken, *[call("run_check")] * 3, write("calc.py", DOUBLE), call("run_check"), done())
    calc.queue(task("A"))
    assert runs(batch(calc)) == 3  # at the start, and on each version
    assert "test_add" in model.requests[2].last and calc.landed() == ["A"]


def test_shared_state_proves_nothing_and_excuses_nothing(calc, model):
    database = calc.base / "migrated"
    check = f"if test -e migration; then touch {database}; else test ! -e {database}; fi && test ! -e wrong"
    tried = write("migration") + write("test_new.py", "")
    model.on("A", tried + write("wrong") + done(), call("delete_file", path="wrong") + done())
    calc.queue(task("A"))
    found = batch(calc, "--commands", "allow", verify=check).tasks["A"]
    assert found["evidence"] == "checked" and "share state" in found["proof"]["note"]


def test_checks_of_tasks_that_share_a_file_do_not_all_run_each_time(project, model):
    project.commit()
    names = "ABCDEFG"
    model.on("*", lambda heard: write("log", names[: names.index(heard.task) + 1]) + done())
    project.queue(
        *(task(name, *names[at - 1 : at], plan_id="P", verify=f"grep {name} log") for at, name in enumerate(names))
    )
    started = [
        event["task_id"] for event in project.run("batch", "--json").events if event["event_type"] == "CHECK_STARTED"
    ]
    assert [started.count(name) for name in names] == [1, 2, 3, 3, 3, 3, 7]


def test_a_run_fails_if_a_task_broke_the_check_of_another(project, model):
    project.commit()
    model.on("*", lambda heard: write(heard.task) + done())
    model.on("R", write(".rooroo/tasks/R/notes.md") + done())
    reader = task("R", expert="analyzer", verify="test -e .rooroo/tasks/R/notes.md")
    project.queue(reader, task("A", verify="test ! -e B"), task("B"))
    assert "B broke the check of A" in project.run("batch", "--json", code=1).json["error"]
    project.queue(task("C", "A", "R"))
    project.run("batch")  # it was broken before this run
