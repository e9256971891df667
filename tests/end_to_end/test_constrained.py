"""A model with no tool calls, which answers with one JSON action a turn."""

import json
import re

from tests.harness.model import Turn


def test_lines_are_tried_until_the_check_passes_from_a_short_prompt(project, model):
    project.write("sums.py", "def add_up():\n    more = 0\n    return 1\n")
    fixes = [("more = 0", "more = 2"), ("return 1", "return 3")]
    model.on("*", *(Turn(text=json.dumps({"buggy_line": old, "fixed_line": new})) for old, new in fixes))
    flags = ["--expert", "developer", "--tool-calls", "constrained", "--verify", "grep 'return 3' sums.py"]
    project.run("run", "add_up() in sums.py must give three.", *flags)
    assert project.read("sums.py") == "def add_up():\n    more = 0\n    return 3\n"
    assert len(model.requests) == 2 and re.findall("## (.*)", model.requests[0].text) == ["Acceptance"]


def test_doctor_tries_the_model_on_actions(project, model):
    actions = [("report", "Done"), ("report", "Done"), ("handoff", "Half")]
    model.on("doctor", *(Turn(text=json.dumps({"tool": t, "arguments": {"status": s}})) for t, s in actions))
    project.run("doctor", "--tool-calls", "constrained")
    assert len(model.requests) == 3


def test_a_briefing_that_does_not_fit_is_still_named_as_the_cause(project, model):
    project.write("names.py")
    model.on("*", Turn(status=400, text="This model's maximum context length is 10 tokens."))
    ended = project.run("run", "Fix names.py.", "--expert", "developer", "--tool-calls", "constrained", code=1)
    assert "briefing alone does not fit" in ended.out and len(model.requests) == 1
