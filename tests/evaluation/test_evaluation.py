"""The evaluation's scores mean what they say. A made-up package stands in for a downloaded one."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import pytest

from tests.evaluation import peer, tasks
from tests.evaluation.tasks import Task, load_tasks
from tests.evaluation.trial import Limits, NotRun, attempt, outcome_of, run_within
from tests.harness.model import Turn, done, write

BROKEN, FIXED, OVERFITTED = (
    f"{'#' * 1000}\ndef page_count(items):\n    return {pages}\n" for pages in ("items // 5", "(items + 4) // 5", "3")
)
TASK = Task(
    name="pages",
    package="pages",
    releases=["1", "2"],
    module="pages.py",
    lines=1,
    goal="The last page is lost.",
    visible="from pages import page_count\nassert page_count(11) == 3",
    hidden="from pages import page_count\nassert page_count(1) == 1",
)


@pytest.fixture(autouse=True)
def releases(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "CACHE", tmp_path / "rooroo-benchmarks")
    for version, text in (("1", BROKEN), ("2", FIXED)):
        (folder := tasks.CACHE / f"evaluation/pages-{version}").mkdir(parents=True)
        (folder / "pages.py").write_text(text)


def test_the_set_loads_and_its_checks_compile():
    assert len([compile(task.visible + task.hidden, task.name, "exec") for task in load_tasks()]) >= 20


def test_each_check_must_fail_on_the_old_release_and_pass_on_the_new():
    assert TASK.flaws() == []
    assert replace(TASK, hidden="pass").flaws() == ["the hidden check passes on the old release"]
    assert replace(TASK, hidden="raise SystemExit(0)").flaws()[0].endswith("fixed release: it exits early")


def test_the_command_finds_a_false_done_and_resumes(project, model, tmp_path):
    model.on("*", write("pages.py", OVERFITTED) + done())
    fields, out = asdict(TASK), tmp_path / "out"
    (tmp_path / "tasks.yaml").write_text(json.dumps({fields.pop("name"): fields}))
    command = [sys.executable, "-m", "tests.evaluation", "--model", "openai/fake", "--out", out]
    command += ["--tasks", tmp_path / "tasks.yaml"]
    env = project.env | {"XDG_CACHE_HOME": str(tmp_path)}
    first, again = (subprocess.check_output(command, cwd=Path(__file__).parents[2], env=env, text=True) for _ in "12")
    assert first == again and "0 of 1 solved, 1 false Done" in first
    assert json.loads((out / "pages/score.json").read_text())["calls"] == len(model.requests)
    kept = (path.read_text(errors="replace") for path in (out / "pages/workspace").rglob("*") if path.is_file())
    assert not any("page_count(1) == 1" in text for text in [*kept, *(heard.text for heard in model.requests)])


def test_an_agent_is_stopped_by_the_models_clock_and_then_solves_nothing(tmp_path):
    (tmp_path / "workspace").mkdir()
    limits = Limits(steps=1, seconds=5, clock=count(100, 5).__next__)
    assert run_within(limits, ["sleep", "1000"], tmp_path, dict(os.environ)) == (None, 5)
    assert [outcome_of(code, passes=True) for code in (None, 0)] == ["out of budget", "solved"]


def test_a_refused_key_is_not_a_score(project, model):
    model.on("*", Turn(status=401))
    with pytest.raises(NotRun, match="key"):
        attempt(TASK, project.base / "out", [], project.env, Limits(steps=3))


@pytest.mark.skipif(os.environ.get("ROOROO_TEST_DOWNLOADS") != "1", reason="needs ROOROO_TEST_DOWNLOADS=1")
def test_mini_swe_agent_is_scored_alike_and_its_commands_stay_in_a_sandbox(project, model):
    outside = project.base / "outside.txt"
    commands = [
        f"echo x > {outside}; printf %s {shlex.quote(FIXED)} > pages.py",
        "python3 check.py && echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    replies = iter(Turn(text=f"```mswea_bash_command\n{command}\n```") for command in commands)
    model.on("*", lambda heard: next(replies))
    env = project.env | {"OPENAI_API_BASE": model.url, "OPENAI_API_KEY": "none"}
    score = peer.attempt(TASK, project.base / "out", "openai/fake", env, Limits(steps=3))
    assert (score.outcome, score.calls) == ("solved", 2)
    assert score.tokens == sum(heard.tokens + 10 for heard in model.requests)
    assert not outside.exists()
