"""rooroo's teams, landing and displays, with the fake agent as the expert."""

import asyncio

import pytest

from tests.experts.acp.scripts import DONE, edit, error, run, shorten_grace
from tests.harness.model import done, give_up
from tests.harness.project import KEY, task

pytest.importorskip("acp", reason="needs the agents extra")

QUESTION = ("tool", "report", {"status": "NeedsClarification", "clarification_question": "Which word?"})


def passes_to(role):
    return ("tool", "report", {"status": "Done", "message": "Go on.", "next_role": role})


def write(path):
    return ("tool", "write_file", {"path": path, "content": "Notes."})


@pytest.mark.slow
def test_a_conflict_goes_back_to_the_session(project, agent):
    agent.plays(
        [edit("kept.txt"), QUESTION],
        [DONE],
        [("unasked", "cat kept.txt; git diff --stat"), DONE],
        [("unasked", "echo both > kept.txt"), DONE],
    )
    project.run("batch", code=3)
    project.write("kept.txt", "the user's\n")
    project.commit()
    project.run("answer", "A", "Any.")
    project.run("batch")
    _, answered, conflict, again = agent.logged("prompt")
    assert "Any." in answered and "conflict" in conflict and "markers remain" in again
    assert "<<<<<<<" in agent.logged("output")[1] and agent.logged("opened")[1:] == ["session/resume"] * 3
    assert project.landed() == ["A"] and project.read("kept.txt") == "both\n"


@pytest.mark.slow
def test_retry_gives_a_failed_task_to_an_agent_and_it_lands_on_a_branch(project, model, agent):
    project.env |= {"ROOROO_MODEL": "openai/fake", "ROOROO_API_BASE": model.url}
    model.on("A", give_up())
    agent.plays([edit("a.txt"), DONE])
    project.run("batch", "--branch", "night", code=1)
    project.run("retry", "A", "--model", "agent/fake")
    project.run("batch", "--branch", "night")
    assert project.git("show", "night:a.txt") == "changed\n" and not project.exists("a.txt")
    assert "Work on A." in agent.logged("prompt")[0] and len(model.requests) == 1


@pytest.mark.slow
def test_a_model_takes_over_from_an_agent_that_was_stopped(project, model, agent):
    agent.plays([edit("a.txt"), write("b.txt"), error(-32000, "Authentication required")])
    project.run("batch", code=5)
    project.env["ROOROO_API_BASE"] = model.url
    model.on("A", done())
    assert project.run("batch", "--json", "--model", "openai/fake").tasks["A"]["changed_files"] == ["a.txt", "b.txt"]


@pytest.mark.slow
def test_the_flow_team_passes_work_on_with_no_key(project, agent):
    del project.env["OPENAI_API_KEY"]
    project.queue()
    agent.plays(
        [write("design.md"), passes_to("code")], [edit("a.txt"), passes_to("test")], [write("tests/test_a.py"), DONE]
    )
    ended = project.run("run", "Design a cache", "--team", "flow", "--json", "--verify", "test -e a.txt")
    assert [each["changed_files"] for each in ended.tasks.values()] == [["design.md"], ["a.txt"], ["tests/test_a.py"]]


@pytest.mark.slow
def test_the_adaptive_team_plans_works_and_verifies_with_no_key(project, agent):
    del project.env["OPENAI_API_KEY"]
    project.queue()
    plan = {"summary": "One step.", "tasks": [{"id": "one", "expert": "code", "goal": "Write a.txt."}]}
    planning = [("write_in", r"The plan's folder: (\S+)", "plan.md"), ("tool", "submit_plan", plan)]
    working = [edit("a.txt"), ("write_in", r"(\.rooroo/tasks/[^/\s]+/)", "work-log.md"), DONE]
    agent.plays([DONE], planning, [DONE], working, [run("cat a.txt"), DONE], [DONE])
    ended = project.run("run", "Build a shop", "--team", "adaptive", "--json", "--verify", "test -e a.txt")
    assert list(ended.statuses.values()) == ["done"] * 6 and project.read("a.txt") == "changed\n"
    assert len(agent.logged("prompt")) == 6 and not any(result["isError"] for result in agent.logged("result"))


def test_the_requirements_team_cascades_with_no_key(project, agent):
    del project.env["OPENAI_API_KEY"]
    project.queue()
    name = "memory-bank/re/requirements.md"
    agent.plays([edit(name), write(name), DONE], [DONE], [DONE], [DONE], [edit("a.txt"), DONE])
    [asked] = project.run("run", "Add dark mode", "--team", "requirements", "--json", code=3).tasks
    project.run("answer", asked, "Yes.")
    assert list(project.run("batch", "--json").statuses.values()) == ["done"] * 5
    assert agent.logged("choice") == ["reject_once", "allow_once"] and project.read(name).strip() == "Notes."
    assert project.read("a.txt") == "changed\n"


@pytest.mark.slow
def test_its_steps_are_in_the_live_view_the_transcript_and_the_report(project, agent):
    wait = "until test -e ~/.fake/go; do sleep 0.1; done"
    agent.plays([("say", f"Looking around. {KEY}"), run(wait), DONE])
    terminal = project.terminal("batch")
    terminal.expect("execute until test -e")
    (agent.home / "go").touch()
    terminal.ends_with(0)
    project.run("report", "--output", "report.html")
    for shown in (project.run("show", "A", "--conversation").out, project.read("report.html")):
        assert "Looking around." in shown and "until test -e" in shown and KEY not in shown


@pytest.mark.slow
def test_a_silent_agent_is_restarted_twice_and_then_stops_the_run(project, agent):
    project.env |= {"ROOROO_STALL_SECONDS": "0.1", "ROOROO_COMMAND_TIMEOUT": "0.1", "ROOROO_RETRY_SECONDS": "0"}
    agent.configure("--deaf")
    project.queue(task("A", goal="More than a pipe holds. " * 20_000))
    assert "was silent for 0.2 s" in project.run("batch", code=5, first=shorten_grace).err
    assert len(agent.logged("opened")) == 3 and project.statuses() == {"A": "pending"}


def test_an_agent_that_waits_for_an_answer_is_not_silent():
    from experts.acp.client import Client

    client = Client(*[None] * 7)
    client.start_turn()
    with client.answering():
        with client.answering():
            asyncio.run(client.session_update("session", None))
        assert client.silent_seconds == 0
    assert client.silent_seconds > 0


@pytest.mark.parametrize("first", ["openai/fake", "agent/fake"])
def test_an_agent_cannot_be_a_fallback(project, model, agent, first):
    project.env |= {"ROOROO_MODEL": first, "ROOROO_API_BASE": model.url, "ROOROO_FALLBACK_MODELS": '["agent/fake"]'}
    assert "fallback_models" in project.run("batch", code=2).err
    assert "opened a session" not in project.run("doctor", code=None).out and not agent.logged("opened")


def test_no_fallback_is_promised_for_an_agent(project, model, agent):
    project.env |= {"ROOROO_API_BASE": model.url, "ROOROO_FALLBACK_MODELS": '["openai/fake"]'}
    agent.plays([DONE])
    said = project.run("batch").err
    assert "do not stand in for agent/fake" in said and "as fallback" not in said


@pytest.mark.slow
def test_agents_are_author_examiner_and_judge(project, agent):
    def submit(*requirements):
        return ("tool", "submit_tests", {"requirements": requirements})

    search = ("unasked", "(git cat-file --batch-all-objects --batch; cat a.cfg exam.sh) | grep -a -e hal[f] -e whol[e]")
    agent.plays(
        [("unasked", "echo half > a.cfg"), DONE],
        [search, run("echo 'grep -q whole a.cfg' > exam.sh"), submit({"quote": "Work on A", "command": "sh exam.sh"})],
        [run("touch ruled"), DONE],
        [search, ("unasked", "echo whole > a.cfg"), DONE],
    )
    assert project.run("batch", "--examine", "--json").tasks["A"]["evidence"] == "confirmed"
    _, examiners, _, authors, _ = agent.logged("output")
    assert "half" not in examiners and "half" in authors and "whole" not in authors
    assert agent.logged("choice") == ["allow_once", "reject_once"] and "grep -q whole" in agent.logged("prompt")[2]
    assert project.git("ls-files").split() == ["a.cfg", "kept.txt"]
