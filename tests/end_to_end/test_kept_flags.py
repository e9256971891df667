"""Flags stay with the tasks that a run took on."""

import json

import pytest

from tests.harness.model import done, plan, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow


def checks(ended):
    """The commands that were run for each task."""
    passed = [event for event in ended.events if event["event_type"] == "CHECK_PASSED" and event.get("task_id")]
    return {event["task_id"]: event["details"]["command"] for event in passed}


def test_each_task_goes_on_with_its_own_flags_and_a_new_one_with_none(project, model):
    project.queue(task("A"), task("B", "A"), path="night.jsonl")
    project.queue(task("C"), path="day.jsonl")
    project.commit()
    for name in "AC":
        model.on(name, question("Which?"), write(f"{name}.txt") + done())
    for name in "BD":
        model.on(name, write(f"{name}.txt") + done())
    flags = ["--verify", "true night", "--branch", "night", "--model", "openai/night"]
    first = project.run("batch", "night.jsonl", *flags, "--jobs", 2, code=3)
    assert "rooroo batch night.jsonl --jobs 2\n" in first.out
    project.run("batch", "day.jsonl", "--verify", "true day", code=3)
    for name in "AC":
        project.run("answer", name, "That.")
    project.run("add", "More.", "--id", "D")

    ended = project.run("batch", "--json")
    assert ended.statuses == dict.fromkeys("ABCD", "done")
    assert checks(ended) == {"A": "true night", "B": "true night", "C": "true day"}
    assert [ended.tasks[name]["branch"] for name in "ABCD"] == ["night", "night", None, None]
    assert [model.heard(name)[-1].body["model"] for name in "ABCD"] == ["night", "night", "fake", "fake"]
    assert ended.json["usage"]["tokens"] == sum(heard.tokens + 10 for heard in model.requests[2:])


def test_a_plan_keeps_its_goals_cap_until_a_flag_replaces_it(project, model):
    model.on("rooroo-planner", plan("a"))
    model.on("rooroo-developer", question("Which?"), write("a.txt") + done())
    ended = project.run("run", "Go.", "--plan", "--max-tokens", "30k", "--review", "--json", code=3)
    (waiting,) = (name for name, status in ended.statuses.items() if status == "waiting")
    project.run("answer", waiting, "That.")
    kept = json.loads(project.read(".rooroo/flags.json"))
    del kept["tasks"][waiting]  # as if the run had been killed just as it queued the plan's task
    project.write(".rooroo/flags.json", json.dumps(kept))
    stopped = project.run("resume", "--max-tokens", 10, code=4)
    assert "Kept from an earlier run: --review" in stopped.out + stopped.err
    project.run("resume", code=4)
    project.run("resume", "--max-tokens", "30k", "--no-review")
    assert not model.heard("rooroo-reviewer")


def test_a_run_that_is_refused_keeps_nothing_and_repeats_its_flags(project, model):
    project.queue(task("A"))
    project.commit()
    model.on("A", write("a.txt") + done())
    refused = project.run("batch", "--verify", "false", "--branch", "night", code=2)
    assert "rooroo batch --verify false --branch night" in refused.out
    assert project.run("batch", "--json").tasks["A"]["branch"] is None
