"""`rooroo serve`, its HTTP interface, and the commands that work beside a running engine."""

import json
import signal
import threading
from itertools import islice

import pytest

from tests.harness.model import Turn, command, done, give_up, held, plan, question, write
from tests.harness.project import task, until
from tests.harness.service import Service

pytestmark = pytest.mark.slow


def own_file(heard):
    return write(f"{heard.task}.txt") + done()


def events_in(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def test_every_command_works_while_it_serves_and_each_change_is_one_numbered_event(project, model):
    project.commit()
    model.on("A", question("Which way?"), own_file)
    model.on("B", give_up(), held(done()))
    model.on("*", own_file)
    service = Service(project)
    service.command("add", id="A", goal="Do A.")
    asked = service.reaches("A", "waiting")
    service.command("answer", code=400, id="A", text="Right.", question="an earlier one")
    service.command("answer", id="A", text="Left.", question=asked["question_id"])
    service.reaches("A", "done")
    project.run("add", "Do B.", "--id", "B")
    service.reaches("B", "failed")
    project.run("retry", "B", "--hint", "Look up.")
    model.wait("B", 2)
    project.run("tell", "B", "Hurry.")
    project.run("undo", "A")  # beside a running job
    project.run("cancel", "B")
    (revision,) = service.command("revise", id="A", text="Once more.")["tasks"]
    service.reaches(revision, "done")
    assert not project.exists("A.txt")
    assert list(service.tasks().values()) == project.run("status", "--json").json["tasks"]

    logged = project.run("log", "--json").events
    assert [event["seq"] for event in logged] == list(range(1, len(logged) + 1))
    of_b = [event["event_type"] for event in logged if event["task_id"] == "B" and "TASK_" in event["event_type"]]
    steps = ["QUEUED", "STARTED", "FAILED", "RETRIED", "STARTED", "TOLD", "INTERRUPTED", "CANCELLED"]
    assert of_b == [f"TASK_{step}" for step in steps]
    for last in (0, 5):
        with service.open("/api/events", Last_Event_ID=str(last)) as response:
            assert list(islice(events_in(response), len(logged) - last)) == logged[last:]
    with service.open("/api/events") as response:
        service.command("add", id="C", goal="Do C.")
        assert any(event["task_id"] == "C" for event in events_in(response))
    service.stop()


@pytest.mark.parametrize("config", ["", "json = true"])
def test_output_that_may_be_a_log_only_names_the_file_with_the_link(project, config):
    project.write(".rooroo/config.toml", config)
    running = project.start("serve", "--port", "0")
    until(lambda: any(file.read_text() for file in project.home.rglob("*.link")))
    (file,) = project.home.rglob("*.link")
    token = file.read_text().partition("?token=")[2].strip()
    running.signal(signal.SIGTERM)
    ended = running.wait(None)
    assert token not in ended.out + ended.err and str(file) in ended.out and file.parent.stat().st_mode & 0o77 == 0


def test_only_the_holder_of_the_token_gets_in_and_no_expert_can_find_it(project, model):
    project.commit()
    service = Service(project)
    add, link = {"command": "add", "id": "X", "goal": "Do it."}, f"?token={service.token}"
    refused = {
        ("/api/tasks", None, "Authorization", None): 401,
        ("/api/events", None, "Authorization", "Bearer wrong"): 401,
        ("/nothing", None, "Authorization", None): 401,
        (f"/api/commands{link}", json.dumps(add).encode(), "Authorization", None): 401,
        ("/api/tasks", None, "Host", "example.invalid"): 403,
        ("/api/tasks", None, "Host", "localhost.example.invalid"): 403,
        ("/api/commands", json.dumps(add).encode(), "Origin", "http://127.0.0.1:1"): 403,
        ("/api/commands", json.dumps(add).encode(), "Origin", "null"): 403,
        ("/api/commands", json.dumps(add | {"goal": "x" * 1_000_000}).encode(), "Accept", None): 413,
        ("/api/commands", json.dumps(add | {"gaol": "x"}).encode(), "Accept", None): 400,
        ("/api/commands", json.dumps(add | {"command": "start"}).encode(), "Accept", None): 400,
        ("/api/commands", json.dumps(add | {"id": "../X"}).encode(), "Accept", None): 400,
        ("/api/commands", b"[" * 100_000, "Accept", None): 400,
        ("/api/events", None, "Last-Event-ID", "x"): 400,
    }
    for (path, body, header, value), code in refused.items():
        with service.open(path, body, **{header: value}) as response:
            assert (response.status, list(json.load(response))) == (code, ["error"]), (path, header, value)
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert "Access-Control-Allow-Origin" not in response.headers
    with service.open(f"/api/tasks{link}", Authorization=None, Host="localhost:9") as response:  # through a tunnel
        assert json.load(response) == {"tasks": []}

    model.on("A", command("env; echo {} > .rooroo/commands/1.command; echo status $?"), done())
    project.run("add", f"See {service.link}", "--id", "A")
    service.reaches("A", "done")
    assert "status 1" in model.requests[-1].last
    assert not any(service.token in heard.text for heard in model.requests)
    service.stop()
    stored = [path for folder in (project.root, project.home) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in stored if service.token.encode() in path.read_bytes()] == []


def test_a_plan_review_and_a_command_approval_are_stored_questions_that_survive_a_kill(project, model):
    project.commit()
    model.on("P", plan("first"), plan("second"))
    model.on("*", command("echo 1 > one.txt"), command("echo 2 > two.txt"), done())
    service = Service(project, "--commands", "ask")
    service.command("add", id="P", goal="Plan it.", expert="planner")
    assert service.reaches("P", "waiting")["choices"] == ["run", "drop"]
    service.command("answer", code=400, id="P", text="queue")
    service.command("answer", id="P", text="Be brief.")
    until(lambda: "second" in (service.tasks()["P"]["question"] or ""))
    service.kill()
    assert project.run("batch", "--json", code=3).statuses == {"P": "waiting"}
    project.run("answer", "P", "yes")
    service = Service(project, "--commands", "ask")
    service.reaches("P", "done")
    (child,) = service.tasks().keys() - {"P"}
    assert service.reaches(child, "waiting")["question_kind"] == "command"
    service.kill()
    assert project.statuses()[child] == "pending"  # its call is lost, so there is nothing left to approve
    service = Service(project, "--commands", "ask")
    until(lambda: "two.txt" in (service.tasks()[child]["question"] or ""))
    service.command("answer", id=child, text="yes")
    assert service.reaches(child, "done")["changed_files"] == ["two.txt"]
    assert len(model.heard("P")) == 2


def test_an_outage_a_red_check_and_the_days_cap_pause_it(project, model):
    project.write("ok")
    project.commit()
    project.write(".rooroo/config.toml", 'retry_seconds = 0\nverify = "test -e ok"')
    model.on("*", Turn(status=503, text="Down."))
    service = Service(project, "--trust")
    assert (
        project.run("run", "Do it.", "--expert", "developer", "--json", code=5).json["tasks"][0]["status"] == "pending"
    )

    project.git("rm", "--quiet", "ok")
    project.commit("Break it")
    model.on("*", own_file)
    service.command("add", id="A", goal="Do A.")
    until(lambda: service.printed("PAUSED")[-1]["details"]["exit_code"] == 2)
    project.write("ok")
    project.commit("Mend it")
    service.reaches("A", "done")
    service.kill()

    spent = json.loads(project.read(".rooroo/spent.json"))
    assert spent["tokens"] > 0
    project.write(".rooroo/spent.json", json.dumps(spent | {"tokens": 99_900}))
    service, calls = Service(project, "--trust", "--max-tokens", 100_000), len(model.requests)
    service.command("add", id="B", goal="Do B.")
    until(lambda: service.printed("PAUSED"))
    assert service.printed("PAUSED")[0]["details"]["exit_code"] == 4
    assert len(model.requests) == calls
    assert "Paused" in project.run("status").out
    project.write(".rooroo/spent.json", json.dumps(spent | {"day": "2020-01-01"}))
    service.command("tell", id="B", text="A new day.")
    service.reaches("B", "done")


def test_a_busy_engine_sees_new_rules_dependencies_and_settings(project, model):
    project.write(".gitignore", "node_modules/\n")
    project.commit()
    project.queue(task("A"), task("B"), task("C"))

    def changing(path, text):
        return lambda heard: project.write(path, text) or own_file(heard)

    model.on("A", changing("AGENTS.md", "Whistle while you work."))
    model.on("B", changing("node_modules/left-pad.js", "padded"))
    model.on("C", command("cat node_modules/left-pad.js"), own_file)
    service = Service(project)
    service.reaches("C", "done")
    assert ("Whistle" in model.heard("B")[0].text, "padded" in model.heard("C")[1].last) == (True, True)
    project.write(".rooroo/config.toml", 'verify = "true"')  # needs trust, which nobody has given
    until(lambda: service.printed("PAUSED"))
    assert "--trust" in service.printed("PAUSED")[0]["details"]["reason"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_run_goes_on_with_its_goal_when_the_engine_that_had_it_ends(project, model, ending):
    project.commit()
    model.on("*", held(done()), own_file)
    service = Service(project)
    guest = project.start("run", "Do it.", "--expert", "developer", "--json")
    model.wait("*")
    service.running.signal(ending)
    assert list(guest.wait().statuses.values()) == ["done"]


def test_run_hands_its_goal_to_a_batch_which_also_runs_what_is_added(project, model):
    project.commit()
    project.queue(task("A"), path="night.jsonl")
    model.on("A", held(done(), gate := threading.Event()))
    model.on("late", own_file)
    model.on("*", give_up())
    batch = project.start("batch", "night.jsonl", "--jobs", 2, "--json")
    model.wait("A")
    goal = ("run", "Do it.", "--expert", "developer", "--json")
    assert "--max-tokens" in project.run(*goal, "--max-tokens", 9000, code=2).json["error"]
    failed = project.run(*goal, code=1)
    assert [event["event_type"] for event in failed.events][-2:] == ["TASK_FAILED", "RUN_SUMMARY"]
    project.run("add", "Do it later.", "--id", "late")
    gate.set()
    assert batch.wait().statuses == {"A": "done", "late": "done"}


def test_a_terminal_beside_it_reviews_its_plan_and_loses_a_question_that_is_answered_elsewhere(project, model):
    project.write(".rooroo/memory-declined", "")
    project.commit()
    model.on("rooroo-planner", plan("first"))
    model.on("*", question("Which sea?"), own_file)
    service = Service(project)
    terminal = project.terminal("run", "Big job.", "--plan")
    terminal.reply("Do first.", "run")
    terminal.expect_exact("Which sea?")
    service.command("answer", id="last", text="The Baltic.")
    terminal.ends_with(0)
    assert len(project.landed()) == 1
