import pytest

from tests.harness.model import done, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

TEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        assert {}\n"


def test_a_red_check_of_two_parts_is_confirmed_once(project, model):
    for part, passes in (("api", False), ("web", True)):
        project.write(f"{part}/pyproject.toml", "")
        project.write(f"{part}/test_it.py", TEST.format(passes))
    project.commit()
    project.queue(task("A"))
    ended = project.run("batch", "--json", code=2)
    assert "`cd web && python3 -m unittest`" in ended.json["error"]
    started = [event for event in ended.events if "CHECK_STARTED" in event.values()]
    assert sum("cd api" in str(event) for event in started) == 2


def test_beside_the_tasks_own_checks_a_red_one_still_guards_its_green_tests_in_a_later_run_too(project, model):
    project.write("state.py", "works = True\n")
    project.write("test_red.py", TEST.format(False))
    project.write("test_green.py", TEST.format("__import__('state').works"))
    project.commit()
    project.queue(task("A", verify="test -e a"))
    breaks, fixes = (write("state.py", f"works = {value}\n") + done() for value in (0, 1))
    model.on("A", question("Go on?"), write("a") + breaks, fixes)
    project.run("batch", code=3)
    project.run("answer", "A", "Yes.")
    project.run("batch")
    assert "test_green" in model.requests[-1].last and project.read("state.py") == "works = 1\n"
