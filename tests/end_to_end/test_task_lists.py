"""`check` and `batch` on other tools' task lists."""

import json

from tests.harness.model import done, give_up


def test_a_spec_runs_in_order_and_continues_after_a_failure(project, model):
    text = "- [ ] 1. Pond\n- [ ] 1.1 Dig it\n- [ ]* 1.2 Light it\n- [ ] 1.3 Fill it\n"
    project.write("spec/tasks.md", text)
    project.write("spec/design.md", "Round.")
    checked = project.run("check", "spec/tasks.md")
    assert "Format: Kiro." in checked.out and "not run (optional): 1.2." in checked.err
    dig, fill = (task["task_id"] for task in json.loads(project.run("check", "spec/tasks.md", "--json").out)["tasks"])
    model.on(dig, give_up(), done())
    model.on(fill, done())
    project.run("batch", "spec/tasks.md", code=1)
    assert "spec/design.md" in model.heard(dig)[0].text and not model.heard(fill)
    project.run("batch", "spec/tasks.md", "--retry-failed")
    assert project.statuses() == {dig: "done", fill: "done"} and project.read("spec/tasks.md") == text


def test_issues_from_stdin_run_once(project, model):
    model.on("*", done())
    issues = json.dumps([{"number": 7, "title": "Update memory bank", "body": ""}])
    for _ in range(2):
        assert project.run("batch", "-", "--json", stdin=issues).tasks["issue-7"]["expert"] == "rooroo-developer"
    assert len(model.requests) == 1
