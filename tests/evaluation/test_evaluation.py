"""The evaluation's checks can fail and can pass, and its scores mean what they say."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.evaluation import peer
from tests.evaluation.trial import NotRun, attempt, load_tasks
from tests.harness.model import Turn, done, question, write

HELD_OUT = load_tasks("held-out")
TASKS = load_tasks("development") | load_tasks("harder") | HELD_OUT
FIX = TASKS["fix-last-page"]
ONLY_FITS_THE_VISIBLE_CHECK = write("pages.py", "def page_count(items, per_page):\n    return items // per_page + 1\n")


@pytest.mark.parametrize("task", [task for task in TASKS.values() if not task.asks], ids=lambda task: task.name)
def test_the_checks_fail_at_the_start_and_pass_on_the_solution(task, tmp_path):
    task.lay_out(folder := tmp_path / "workspace")
    assert task.hidden and task.fault_in(folder)
    for path, text in task.solution.items():
        (folder / path).write_text(text)
    assert task.fault_in(folder) is None


def test_the_sets_share_no_name():
    assert (len(HELD_OUT), len(TASKS)) == (12, 12 + 33 + 20)


@pytest.mark.parametrize("task", [task for task in HELD_OUT.values() if not task.asks], ids=lambda task: task.name)
def test_each_check_of_a_held_out_task_fails_by_itself_at_the_start(task, tmp_path):
    task.lay_out(folder := tmp_path / "workspace")
    assert replace(task, hidden="").fault_in(folder)
    # The hidden check may use names from the visible one.
    ignoring_visible = f"try:\n    exec({task.visible!r})\nexcept Exception:\n    pass"
    assert replace(task, visible=ignoring_visible).fault_in(folder)


def test_code_that_exits_early_does_not_pass(tmp_path):
    FIX.lay_out(folder := tmp_path / "workspace")
    (folder / "pages.py").write_text("raise SystemExit(0)")
    assert FIX.fault_in(folder) == "it exits early"


def test_the_command_tells_solved_from_false_done(project, model):
    def reply(heard):
        if "LATE_FEE" in heard.text:
            return question("Which amount?")
        if "recipients.py" in heard.text:
            return done()
        if "page_count" in heard.text:
            return ONLY_FITS_THE_VISIBLE_CHECK + done()
        return write("units.py", TASKS["fix-other-file"].solution["units.py"]) + done()

    model.on("*", reply)
    out = project.base / "out"
    options = [
        "--model",
        "openai/fake",
        "--verify",
        "--out",
        out,
        "--only",
        "last-page",
        "other-file",
        "missing-fact",
        "which-one",
    ]
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.evaluation", *options], cwd=Path(__file__).parents[2], env=project.env, text=True
    )
    scores = json.loads((out / "scores.json").read_text())
    assert [score["outcome"] for score in scores] == ["false Done", "solved", "solved", "false Done"]
    assert sum(score["tokens"] for score in scores) == sum(heard.tokens + 10 for heard in model.requests)
    development, held_out = printed.split("The held-out set")
    assert "2 of 3 solved, 1 false Done" in development and str(out) in development
    assert "0 of 1 solved, 1 false Done" in held_out
    assert "CHECK_PASSED" in (out / FIX.name / "events.jsonl").read_text()
    assert list(out.glob(f"{FIX.name}/workspace/.rooroo/tasks/*/transcript.jsonl"))
    kept = (path.read_text(errors="replace") for path in (out / FIX.name / "workspace").rglob("*") if path.is_file())
    assert not any(FIX.hidden.splitlines()[-1] in text for text in [*kept, *(heard.text for heard in model.requests)])


@pytest.mark.parametrize(
    ("name", "turn", "outcome"),
    [("question-missing-fact", done(), "false Done"), (FIX.name, question("Which page?"), "needless question")],
)
def test_a_question_counts_only_where_one_is_due(project, model, name, turn, outcome):
    model.on("*", turn)
    assert attempt(TASKS[name], project.base / "out", [], project.env, verify=False, triage=False).outcome == outcome


def test_a_refused_key_is_not_a_score(project, model):
    model.on("*", Turn(status=401))
    with pytest.raises(NotRun, match="key"):
        attempt(FIX, project.base / "out", [], project.env, verify=False, triage=False)


@pytest.mark.skipif(os.environ.get("ROOROO_TEST_DOWNLOADS") != "1", reason="needs ROOROO_TEST_DOWNLOADS=1")
def test_mini_swe_agent_is_scored_alike_and_its_commands_stay_in_a_sandbox(project, model):
    outside = project.base / "outside.txt"
    commands = [
        f"echo x > {outside}; printf %s {shlex.quote(FIX.solution['pages.py'])} > pages.py",
        "python3 check.py && echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    replies = iter(Turn(text=f"```mswea_bash_command\n{command}\n```") for command in commands)
    model.on("*", lambda heard: next(replies))
    env = project.env | {"OPENAI_API_BASE": model.url, "OPENAI_API_KEY": "none"}
    score = peer.attempt(FIX, project.base / "out", env, "openai/fake", steps=3, seconds=300, verify=True)
    assert (score.outcome, score.hidden_check, score.calls) == ("solved", "passes", 2)
    assert score.tokens == sum(heard.tokens + 10 for heard in model.requests)
    assert not outside.exists()
