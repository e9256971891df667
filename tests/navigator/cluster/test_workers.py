"""A worker's own environment: its setup, its Python and its diagnostic log."""

import json
import threading

import pytest

from tests.harness.model import command, done, held, write
from tests.harness.project import KEY, task, until


def debug_log(worker):
    return [json.loads(line) for line in worker.machine.read(".rooroo/logs/debug.jsonl").splitlines()]


def test_a_check_that_names_the_checkout_is_refused(project, cluster):
    project.write("check.sh", "test ! -f broken")
    project.commit()
    project.queue(task("never"))

    for check in (f"cd '{project.root}' && sh check.sh", f"sh '{project.root}/check.sh'"):
        assert "would run your checkout's code" in cluster.run(project, "batch", "--verify", check, code=2).err
    assert cluster.model.requests == []


@pytest.mark.slow
def test_a_worker_whose_python_imports_a_clone_of_the_project_verifies_nothing(project, empty_cluster, model):
    project.write("src/app.py")
    project.commit()
    project.git("clone", "--quiet", ".", "../clone")
    project.write("../venv/lib/python3.11/site-packages/app.pth", f"{project.base / 'clone/src'}\n")
    model.on("breaks", write("src/app.py", "broken(") + done())
    project.queue(task("breaks", verify="true"))
    empty_cluster.worker("--commands=allow", VIRTUAL_ENV=str(project.base / "venv"))

    assert "editable install" in empty_cluster.run(project, "batch", code=2).err
    assert project.landed() == [] and project.statuses() == {"breaks": "pending"}


@pytest.mark.slow
def test_a_worker_runs_setup_again_for_a_task_that_changes_a_manifest(project, empty_cluster, model):
    project.write("requirements.txt", "old")
    project.write(".gitignore", "deps/\n")
    project.commit()
    model.on("upgrade", write("requirements.txt", "new") + done())
    project.queue(task("upgrade", verify="grep new deps/installed"))
    empty_cluster.worker("--commands=allow", ROOROO_SETUP="mkdir -p deps; cp requirements.txt deps/installed")

    empty_cluster.run(project, "batch")

    assert project.landed() == ["upgrade"] and len(model.requests) == 1


@pytest.mark.slow
def test_a_worker_that_has_lost_its_job_starts_no_command_and_logs_what_it_did(project, empty_cluster, model):
    project.commit()
    started = project.base / "started"
    model.on("lost", held(command(f"touch '{started}' # {KEY}"), reply := threading.Event()))
    project.queue(task("lost"))
    worker = empty_cluster.worker("--commands=allow")
    empty_cluster.start(project, "batch")
    model.wait("lost")

    [ref] = empty_cluster.refs()
    empty_cluster.git("update-ref", "-d", ref)
    reply.set()
    until(lambda: any(line["logger"].startswith("temporalio") for line in debug_log(worker)))

    lines = debug_log(worker)
    assert not started.exists() and "Stopped working on" in worker.said and "Traceback" not in worker.said
    assert "tool failed" not in [line["event"] for line in lines] and KEY not in json.dumps(lines)
    assert any(line["event"] == "git" and "push" in line["arguments"] and line["task_id"] == "lost" for line in lines)


def test_a_worker_does_not_start_with_an_agent(empty_cluster):
    assert "cannot run on a worker" in empty_cluster.worker("--model=agent/claude").running.wait(2).err
