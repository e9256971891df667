"""The merge queue, the proof and the review, with checks and reviewers on workers."""

import json
import os
import threading

import pytest

from tests.harness.model import call, command, done, give_up, held, write
from tests.harness.project import task, until
from tests.navigator.cluster.rig import HEARTBEAT_TIMEOUT, kill

REVIEWER = "rooroo-reviewer"


def wait_for(path):
    return f"until test -e '{path}'; do sleep 0.05; done"


def queue_a_then_b(project, model, a_check, b_check):
    """B reports once A's check has started, so that B is stacked on A."""
    project.commit()
    started = project.base / "a-started"

    def after_a(heard):
        until(started.exists)
        return write("b") + done()

    model.on("a", write("a") + done(), give_up())
    model.on("b", after_a)
    project.queue(task("a", verify=f"touch '{started}'; {a_check}"), task("b", verify=b_check))


def review_steps(project, task_id):
    lines = project.read(f".rooroo/tasks/{task_id}/review.jsonl").splitlines()
    return " ".join(step["kind"] for step in map(json.loads, lines) if step["kind"] != "process")


def test_checks_run_side_by_side_each_on_top_of_the_work_ahead(project, cluster):
    seen = project.base / "seen"
    queue_a_then_b(project, cluster.model, wait_for(seen), f"git ls-files >> '{seen}'")

    cluster.run(project, "batch", "--jobs=2", "--proof=off")

    assert project.landed() == ["a", "b"] and seen.read_text() == "a\nb\n"


def test_a_check_whose_base_drops_out_is_ended_and_run_again_without_it(project, cluster):
    os.mkfifo(lifeline := project.base / "lifeline")
    go = project.base / "go"
    queue_a_then_b(project, cluster.model, f"{wait_for(go)}; false", f"test ! -e a || exec sleep 600 > '{lifeline}'")

    running = cluster.start(project, "batch", "--jobs=2", "--json")
    with lifeline.open() as check_output:
        go.touch()
        assert check_output.read() == ""  # returns once the check has ended

    assert running.wait(1).statuses == {"a": "failed", "b": "done"}
    assert project.git("ls-files").split() == ["b"] and len(cluster.model.heard("b")) == 1


def test_the_proof_runs_the_check_on_parts_of_the_change(project, cluster):
    project.write("answer", "41")
    project.write("tests/test_old.sh", "grep -q 4 answer")
    project.commit()
    cluster.model.on("fix", write("answer", "42") + write("tests/test_new.sh", "grep -q 42 answer") + done())
    cluster.model.on(
        "cheat", write("answer", "none") + write("tests/test_old.sh", "") + command("rm tests/*new*"), done()
    )
    project.queue(task("fix"), task("cheat", "fix"))

    ended = cluster.run(project, "batch", "--json", "--verify", "for t in tests/*; do sh $t || exit; done", code=None)

    assert [task["evidence"] for task in ended.tasks.values()] == ["proved", "tests-changed"]


def test_an_ignored_file_from_an_expert_or_an_earlier_check_decides_no_check(project, cluster):
    project.write(".gitignore", "deps/\n")
    project.commit()
    cluster.model.on("*", lambda heard: command(f"mkdir deps; touch deps/x {heard.task}"), done())
    project.queue(*(task(name, verify="mkdir deps && touch deps/x") for name in "abc"))

    cluster.run(project, "batch")

    assert project.landed() == ["a", "b", "c"] and len(cluster.model.requests) == 6


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "both_at_once"), [([], False), (["--check-jobs=2"], True)])
def test_a_worker_with_no_sandbox_runs_one_check_at_a_time_unless_told(
    project, empty_cluster, model, flags, both_at_once
):
    b_started, go = project.base / "b-started", project.base / "go"
    queue_a_then_b(project, model, wait_for(go), f"touch '{b_started}'")
    empty_cluster.worker("--commands=allow", "--jobs=2", *flags)
    running = empty_cluster.start(project, "batch", "--jobs=2", "--proof=off")

    if both_at_once:
        until(b_started.exists)
    else:
        until(lambda: empty_cluster.check_states() == ["SCHEDULED", "STARTED"])
        assert not b_started.exists()
    go.touch()
    running.wait()

    assert project.landed() == ["a", "b"]


@pytest.mark.slow
def test_a_restarted_navigator_reattaches_to_a_running_check(project, cluster):
    project.commit()
    runs, go = project.base / "runs", project.base / "go"
    cluster.model.on("checked", write("made") + done())
    project.queue(task("checked", verify=f"echo >> '{runs}'; {wait_for(go)}"))
    running = cluster.start(project, "batch", "--proof=off")
    until(runs.exists)

    kill(running)
    go.touch()
    cluster.run(project, "batch", "--proof=off")

    assert project.landed() == ["checked"] and runs.read_text() == "\n" and len(cluster.model.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["navigator", "worker"])
def test_a_kill_during_stacked_checks_or_the_proof_loses_nothing(project, empty_cluster, model, victim):
    go, in_proof = project.base / "go", project.base / "in-proof"
    # A's check waits, and so does B's run without its changes.
    b_check = f"test -e b || {{ touch '{in_proof}'; {wait_for(go)}; false; }}"
    queue_a_then_b(project, model, f"{wait_for(go)}; test -e a", b_check)
    flags = ("--commands=allow", "--jobs=2", "--check-jobs=2")
    worker = empty_cluster.worker(*flags)
    running = empty_cluster.start(project, "batch", "--jobs=2", "--json", heartbeat_timeout=HEARTBEAT_TIMEOUT)
    until(in_proof.exists)

    if victim == "navigator":
        kill(running)
        running = empty_cluster.start(project, "batch", "--jobs=2", "--json")
    else:
        worker.kill()
        empty_cluster.worker(*flags)
    go.touch()
    ended = running.wait()

    assert sorted(project.landed()) == ["a", "b"] and len(model.requests) == 2 and empty_cluster.refs() == []
    assert [task["evidence"] for task in ended.tasks.values()] == ["proved", "proved"]


def test_a_review_has_its_own_transcript_and_none_of_its_changes_land(project, cluster):
    project.commit()
    cluster.model.on("rooroo-developer", write("made") + done(), write("more") + done())
    cluster.model.on(REVIEWER, give_up("Half of it is missing."), command("touch stray; rm made"), done())
    project.queue(task("reviewed"))

    ended = cluster.run(project, "batch", "--review", "--json")

    assert project.git("ls-files").split() == ["made", "more"]
    assert "Half of it" in cluster.model.heard("rooroo-developer")[1].last
    assert review_steps(project, "reviewed") == "briefing reply outcome briefing reply call result reply outcome"
    assert ended.json["usage"]["tokens"] == sum(heard.tokens + 10 for heard in cluster.model.requests)


@pytest.mark.slow
def test_a_review_whose_base_drops_out_is_withdrawn_and_continues_later(project, cluster):
    go = project.base / "go"
    queue_a_then_b(project, cluster.model, f"{wait_for(go)}; false", "true")

    def b_or_its_reviewer(heard):
        if heard.role != REVIEWER:
            until((project.base / "a-started").exists)
            return write("b") + done()
        return done() if len(cluster.model.heard(REVIEWER)) > 1 else held(done())

    cluster.model.on("b", b_or_its_reviewer)
    running = cluster.start(project, "batch", "--jobs=2", "--review", "--json")
    cluster.model.wait(REVIEWER)
    go.touch()

    assert running.wait(1).statuses == {"a": "failed", "b": "done"}
    assert "TERMINATED" in [status for _, status, _ in cluster.temporal.histories("-review-")]
    assert project.git("ls-files").split() == ["b"] and review_steps(project, "b") == "briefing reply outcome"


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["navigator", "worker"])
def test_a_review_continues_after_a_kill(project, empty_cluster, model, victim):
    project.commit()
    model.on("rooroo-developer", write("made") + done())
    model.on(REVIEWER, command("ls"), held(done(), reply := threading.Event()))
    project.queue(task("reviewed", verify="test -e made"))
    worker = empty_cluster.worker("--commands=allow")
    running = empty_cluster.start(project, "batch", "--review", heartbeat_timeout=HEARTBEAT_TIMEOUT)
    model.wait(REVIEWER, 2)

    if victim == "navigator":
        kill(running)
        running = empty_cluster.start(project, "batch", "--review")
    else:
        worker.kill()
        empty_cluster.worker("--commands=allow")
    reply.set()
    running.wait()

    assert project.landed() == ["reviewed"] and empty_cluster.refs() == []
    assert review_steps(project, "reviewed") == "briefing reply call result reply outcome"
    assert len(model.heard(REVIEWER)) == {"navigator": 2, "worker": 3}[victim]  # a worker takes its call with it


@pytest.mark.slow
def test_a_new_worktree_is_set_up_without_the_work_that_has_not_landed(project, empty_cluster, model):
    seen, go = project.base / "seen", project.base / "go"
    queue_a_then_b(project, model, wait_for(go), f"test -e a && touch '{go}'")
    empty_cluster.worker("--commands=allow", "--jobs=2")  # its one check is A's
    running = empty_cluster.start(project, "batch", "--jobs=2", "--proof=off")
    until(lambda: empty_cluster.check_states() == ["SCHEDULED", "STARTED"])

    empty_cluster.worker("--commands=allow", ROOROO_SETUP=f"ls > '{seen}'")
    running.wait()

    assert project.landed() == ["a", "b"] and seen.read_text() == ""


def test_the_examiner_and_the_judge_work_on_workers(project, cluster):
    project.commit()
    tests = call("submit_tests", requirements=[{"quote": "both words", "command": "sh exam.sh"}])
    cluster.model.on("rooroo-developer", write("said", "one") + done(), write("said", "one two") + done())
    cluster.model.on("rooroo-examiner", write("exam.sh", "grep two said") + tests)
    cluster.model.on("rooroo-judge", done())
    project.queue(task("examined", goal="Say both words."))

    ended = cluster.run(project, "batch", "--examine", "--json")

    assert ended.tasks["examined"]["evidence"] == "confirmed" and project.git("ls-files").split() == ["said"]
