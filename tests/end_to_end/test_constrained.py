"""A model with no tool calls, which answers with one JSON action a turn."""

import json

from tests.harness.model import Turn
from tests.harness.project import task


def action(tool, **arguments):
    return Turn(text=json.dumps({"thought": "So.", "tool": tool, "arguments": arguments}))


def test_the_named_file_is_read_for_the_model_and_a_lazy_rewrite_loses_nothing(project, model):
    project.write("names.py", "def first(): ...\n")
    model.on("*", action("write_file", path="names.py", content="def last(): ..."), action("report", status="Done"))
    project.run("run", "Add last() to names.py, and check it.", "--expert", "developer", "--tool-calls", "constrained")
    assert project.read("names.py") == "def first(): ...\n\n\ndef last(): ...\n"
    assert len(model.requests) == 2 and "def first" in model.requests[0].text


def test_a_file_is_found_by_its_function_and_drafted_until_the_check_passes(project, model):
    project.write("sums.py", "def add_up(): return 1\n\n\ndef other(): ...\n")
    model.on("*", *(Turn(text=f"sums.py\n```\ndef add_up(): return {number}\n```") for number in (2, 3)))
    flags = ["--expert", "developer", "--tool-calls", "constrained", "--verify", "grep 'return 3' sums.py"]
    project.run("run", "add_up() must give three.", *flags)
    assert project.read("sums.py") == "def add_up(): return 3\n\n\ndef other(): ...\n"
    assert len(model.requests) == 2 and "return 2" in model.requests[1].text


def test_a_goal_that_names_nothing_is_drafted_from_the_file_that_shares_its_words(project, model):
    project.write("shop/till.py", "def total(prices):\n    return 0\n")
    project.write("shop/door.py", "def is_open(): ...\n")
    project.write("notes.md", "## Folders\n\nKeep them flat.\n")
    model.on("*", Turn(text="```\ndef total(prices):\n    return sum(prices)\n```"))
    project.queue(task("A", goal="My totals are always 0!", verify="true", context_file_path="notes.md"))
    project.run("batch", "--tool-calls", "constrained")
    assert "sum(prices)" in project.read("shop/till.py")
    (heard,) = model.requests
    assert "Keep them flat." in heard.text
    assert not any(words in heard.text for words in ("is_open", "must pass", "own folder", "Surroundings"))


def test_a_briefing_that_does_not_fit_is_still_named_as_the_cause(project, model):
    project.write("names.py")
    model.on("*", Turn(status=400, text="This model's maximum context length is 10 tokens."))
    ended = project.run("run", "Fix names.py.", "--expert", "developer", "--tool-calls", "constrained", code=1)
    assert "briefing alone does not fit" in ended.out and len(model.requests) == 1
