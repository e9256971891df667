"""A navigator, a worker or the server may die at any time."""

import json
import os
import signal
import threading
import time
from collections import Counter

import pytest

from tests.harness.model import call, command, done, held, write
from tests.harness.project import task, until
from tests.navigator.cluster.rig import HEARTBEAT_TIMEOUT, Cluster, Temporal, hurry, kill, require_temporal


def kinds(project, task_id):
    lines = project.read(f".rooroo/tasks/{task_id}/transcript.jsonl").splitlines()
    return " ".join(json.loads(line)["kind"] for line in lines)


def die_before_recording_a_result():
    from navigator.engine import job

    append = job.append_step
    job.append_step = lambda folder, step: os._exit(9) if step.kind == "result" else append(folder, step)
    hurry()


def test_a_restarted_navigator_reattaches_to_the_running_attempt_though_the_tip_has_moved(project, cluster):
    project.commit()
    cluster.model.on("outlives", held(write("made") + done(), reply := threading.Event()))
    project.queue(task("outlives"))
    running = cluster.start(project, "batch", "--max-tokens=100k")
    cluster.model.wait("outlives")
    kill(running)
    project.write("by-the-user")
    project.commit("Meanwhile")

    running = cluster.start(project, "batch", "--max-tokens=100k", "--json")
    until(lambda: project.read(".rooroo/logs/activity.jsonl").count("TASK_STARTED") == 2)
    time.sleep(0.5)  # a second dispatch would show as a second request
    reply.set()
    running.wait()

    assert project.git("ls-files").split() == ["by-the-user", "made"]
    assert len(cluster.model.requests) == len(cluster.temporal.histories("/outlives-")) == 1


def test_a_navigator_that_dies_while_recording_steps_loses_and_repeats_none(project, cluster):
    project.commit()
    cluster.model.on("torn", write("one"), write(".rooroo/tasks/torn/two.md") + done())
    project.queue(task("torn"))

    cluster.start(project, "batch", first=die_before_recording_a_result).wait(9)
    assert kinds(project, "torn") == "briefing reply call"
    cluster.run(project, "batch")

    assert kinds(project, "torn") == "briefing reply call result reply call result outcome"
    assert project.landed() == ["torn"] and project.exists("one") and project.exists(".rooroo/tasks/torn/two.md")
    assert len(cluster.model.requests) == 2 and len(cluster.temporal.histories("/torn-")) == 1


@pytest.mark.slow
def test_an_attempt_that_a_new_cap_cannot_cover_is_taken_from_its_worker(project, cluster):
    project.commit()
    in_flight = held(write("f0"), late := threading.Event())
    cluster.model.on("uncapped", write("early"), in_flight, lambda heard: write(f"f{heard.tokens}", "words " * 1500))
    project.queue(task("uncapped"))
    running = cluster.start(project, "batch")
    cluster.model.wait("uncapped", 2)
    running.signal(signal.SIGTERM)
    assert "1 task(s) stay with the workers" in running.wait(143).err

    running = cluster.start(project, "batch", "--max-tokens=24k", "--json")
    cluster.model.wait("uncapped", 3)
    late.set()
    ended = running.wait(4)

    assert sum(heard.tokens + 10 for heard in cluster.model.requests[2:]) == ended.json["usage"]["tokens"] <= 24_000
    patch = project.read(".rooroo/tasks/uncapped/work.patch")
    assert "b/early" in patch and "b/f0" not in patch


@pytest.mark.slow
def test_a_task_that_is_cancelled_while_no_navigator_runs_is_withdrawn_by_the_next(project, cluster):
    project.commit()
    cluster.model.on("orphan", held(done()))
    project.queue(task("orphan"))
    running = cluster.start(project, "batch")
    cluster.model.wait("orphan")
    kill(running)

    project.run("cancel", "orphan")
    cluster.run(project, "batch")

    assert [status for _, status, _ in cluster.temporal.histories("/orphan-")] == ["TERMINATED"]


@pytest.mark.slow
def test_the_deadline_stops_the_worker_too_and_the_next_run_goes_on_from_there(project, cluster):
    project.commit()
    cluster.model.on("late", write("early"), held(done()), done())
    project.queue(task("late"))

    cluster.run(project, "batch", "--deadline=8s", code=4)
    assert {status for _, status, _ in cluster.temporal.histories("/late-")} <= {"TERMINATED", "TIMED_OUT"}
    cluster.run(project, "batch")

    assert project.exists("early") and kinds(project, "late") == "briefing reply call result reply outcome"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_another_worker_continues_from_the_last_pushed_step_and_runs_no_command_again(
    project, empty_cluster, model, stop
):
    project.commit()
    starts = project.base / "starts"
    notes = ".rooroo/tasks/moved/notes.md"
    model.on("moved", write("early") + write(notes), command(f"echo >> '{starts}'; sleep 600"), write("late") + done())
    project.queue(task("moved"))
    first = empty_cluster.worker("--commands=allow").ready()
    running = empty_cluster.start(
        project, "batch", heartbeat_timeout=HEARTBEAT_TIMEOUT if stop == signal.SIGKILL else 600
    )
    until(starts.exists)
    until(lambda: "run_command" in project.read(".rooroo/logs/activity.jsonl"))  # steps are told as they happen

    first.signal(stop)
    first.running.wait(143 if stop == signal.SIGTERM else None)
    empty_cluster.worker("--commands=allow")
    ended = running.wait()

    assert "goes to another worker" in ended.err and "interrupted" in model.heard("moved")[2].last
    assert len(model.requests) == 3 and starts.read_text() == "\n"
    assert project.git("ls-files").split() == ["early", "late"] and project.exists(notes) and empty_cluster.refs() == []


@pytest.mark.slow
def test_a_worker_that_returns_after_its_heartbeat_timed_out_can_neither_land_nor_spend(project, empty_cluster, model):
    project.commit()
    too_late, in_time = threading.Event(), threading.Event()
    model.on("contested", held(write("stale"), too_late), held(write("fresh") + done(), in_time))
    project.queue(task("contested"))
    first = empty_cluster.worker().ready()
    running = empty_cluster.start(project, "batch", heartbeat_timeout=HEARTBEAT_TIMEOUT)
    model.wait("contested")
    second = empty_cluster.worker().ready()
    first.signal(signal.SIGSTOP)
    model.wait("contested", 2)

    too_late.set()
    first.signal(signal.SIGCONT)
    until(lambda: "Stopped working on" in first.said)
    in_time.set()
    running.wait()

    assert "rooroo-developer starts" in second.said and len(model.requests) == 2
    assert project.git("ls-files").split() == ["fresh"] and empty_cluster.refs() == []


@pytest.mark.slow
def test_the_call_that_dies_with_its_worker_counts_against_the_cap(project, empty_cluster, model):
    project.commit()
    model.on("costly", held(done()), done())
    project.queue(task("costly"))
    first = empty_cluster.worker().ready()
    running = empty_cluster.start(project, "batch", "--max-tokens=12k", heartbeat_timeout=HEARTBEAT_TIMEOUT)
    model.wait("costly")

    first.kill()
    empty_cluster.worker()

    assert "calls that reported nothing" in running.wait(4).err and len(model.requests) == 1
    empty_cluster.run(project, "batch", "--max-tokens=12k")  # the same cap is enough for one call


@pytest.mark.slow
def test_a_remote_that_goes_away_for_a_while_costs_no_work(project, empty_cluster, model):
    project.commit()
    model.on("patient", held(write("made") + done(), reply := threading.Event()))
    project.queue(task("patient"))
    worker = empty_cluster.worker()
    running = empty_cluster.start(project, "batch")
    model.wait("patient")

    away = empty_cluster.remote.rename(project.base / "away")
    reply.set()
    until(lambda: "Cannot reach the git remote" in worker.said)
    away.rename(empty_cluster.remote)
    running.wait()

    assert project.landed() == ["patient"] and len(model.requests) == 1 and empty_cluster.refs() == []


@pytest.mark.slow
def test_forty_tasks_land_once_each_while_a_worker_the_navigator_and_the_server_are_killed(project, model, tmp_path):
    require_temporal()
    (tmp_path / "server").mkdir()
    cluster = Cluster(tmp_path, temporal := Temporal(tmp_path / "server"), model)
    try:
        project.commit()
        # Five layers of eight. Each task needs two of the layer before, and its check needs their files.
        needs = {f"t{n:02}": [f"t{n - 8:02}", f"t{n // 8 * 8 - 8 + (n + 1) % 8:02}"] * (n >= 8) for n in range(40)}
        project.queue(
            *(task(name, *after, verify=f"cat {' '.join([name, *after])}") for name, after in needs.items()),
            path="../queue.jsonl",
        )
        # Each kill comes during one task's model call, with the other tasks at any step.
        kills = {name: threading.Event() for name in ("t09", "t18", "t27")}

        def reply(heard):
            if len(heard.body["messages"]) == 2:
                return call("write_file", path=heard.task, content=heard.task)
            return held(done(), kills[heard.task]) if heard.task in kills else done()

        model.on("*", reply)
        workers = [cluster.worker("--jobs=2") for _ in range(2)]

        def navigator():
            return cluster.start(
                project, "batch", "../queue.jsonl", "--jobs=4", "--json", heartbeat_timeout=2 * HEARTBEAT_TIMEOUT
            )

        def reach(name):
            for count in range(1, int(name[1:]) - 8):  # each wait has its own time limit
                until(lambda count=count: len(project.landed()) >= count)
            model.wait(name, 2)

        running = navigator()
        reach("t09")
        next(worker for worker in workers if "[t09] rooroo-developer" in worker.said).kill()
        cluster.worker("--jobs=2")
        kills["t09"].set()

        reach("t18")
        kill(running)
        kills["t18"].set()
        running = navigator()
        until(lambda: "t18" in project.landed())  # it has connected; at its start, a missing server is an error

        reach("t27")
        temporal.kill()
        kills["t27"].set()
        time.sleep(3)
        temporal.start()
        ended = running.wait(timeout=300)

        assert Counter(project.landed()) == dict.fromkeys(needs, 1)
        assert all(task["status"] == "done" and task["verified"] for task in ended.tasks.values())
        assert all(project.read(name) == name for name in needs)
        assert {kinds(project, name) for name in needs} == {"briefing reply call result reply outcome"}
        assert len(model.heard("t09")) == 3 and len(model.heard("t18")) == 2
        attempts = [name for name, _, _ in temporal.histories("-attempt-")]
        assert len(attempts) == len(set(attempts)) == 40 and cluster.refs() == []
    finally:
        cluster.close()
        temporal.kill()
