"""Whole runs in which a small scripted agent is the expert."""

import signal
import time

import pytest

from tests.experts.acp.processes import survivors
from tests.experts.acp.scripts import CHECK, DONE, edit, error, run, shorten_grace, used
from tests.harness.model import give_up
from tests.harness.project import KEY, task, until

pytestmark = pytest.mark.slow

pytest.importorskip("acp", reason="needs the agents extra")


@pytest.mark.parametrize("resumes", [True, False])
def test_a_red_check_goes_back_to_the_session_or_to_a_new_one_with_a_handoff(project, agent, resumes):
    agent.configure(*(["--resumes"] if resumes else []))
    agent.plays([edit("a.txt"), DONE], [("unasked", "echo right > a.txt"), ("say", '{"status": "Done"}')])
    project.queue(task("A", verify=CHECK))
    ended = project.run("batch", "--json")
    assert project.landed() == ["A"] and ended.json["usage"]["usd"] is None and ended.json["usage"]["tokens"]
    second = agent.logged("prompt")[1]
    assert agent.logged("opened")[1] == ("session/resume" if resumes else "session/new") and "WRONG-42" in second
    assert ("Work on A." in second, "- edit a.txt" in second) == (not resumes, not resumes)


def test_the_end_of_a_turn_is_not_done(project, agent):
    agent.plays(
        [used(100), ("unasked", "echo x > a.txt"), ("say", "All done!")], [used(200), ("say", "Yes.")], [run("ls")]
    )
    assert project.run("batch", "--json", "--max-steps", 9, code=1).statuses == {"A": "failed"} and not project.landed()


def test_turns_in_which_nothing_happens_leave_the_task_pending(project, agent):
    agent.plays([("say", "Something broke.")])
    ended = project.run("batch", "--json", code=5)
    assert ended.statuses == {"A": "pending"} and "Something broke." in ended.out + ended.err


def test_an_agent_alone_triages_plans_and_remembers(project, agent):
    project.queue()
    project.run("memory", "init")
    steps = [{"id": "one", "expert": "developer", "goal": "Write a.txt."}]
    agent.plays(
        [("tool", "triage", {"route": "complex"})],
        [("tool", "submit_plan", {"tasks": steps}), ("tool", "submit_plan", {"summary": "One step.", "tasks": steps})],
        [edit("a.txt"), ("tool", "remember", {"kind": "decision", "text": "Tabs, for the linter."}), DONE],
    )
    project.run("run", "Write a file.", "--yes")
    assert [result["isError"] for result in agent.logged("result")] == [False, True, False, False, False]
    assert project.exists("a.txt") and "Tabs, for the linter." in project.read("memory-bank/decisionLog.md")


def test_an_agent_reviews_with_no_way_to_edit(project, agent):
    objection = ("tool", "report", {"status": "Failed", "message": "It lacks b.txt."})
    agent.plays([edit("a.txt"), DONE], [edit("kept.txt"), objection], [edit("b.txt"), DONE], [DONE])
    assert project.run("batch", "--json", "--review").tasks["A"]["changed_files"] == ["a.txt", "b.txt"]
    assert agent.logged("choice") == ["allow_once", "reject_once", "allow_once"]
    assert agent.logged("opened")[2] == "session/resume" and "It lacks b.txt." in agent.logged("prompt")[2]


def test_a_queues_agent_needs_trust_and_a_failed_model_escalates_to_one(project, model, agent):
    project.env |= {"ROOROO_MODEL": "openai/fake", "ROOROO_API_BASE": model.url}
    model.on("B", give_up())
    agent.plays([("unasked", "mktemp made.XXXX"), DONE])
    project.queue(task("A", model="agent/fake"), task("B"))
    assert "--trust" in project.run("batch", code=2).err and not agent.logged("opened")
    project.run("batch", "--trust", "--escalate-to", "agent/fake")
    assert project.landed() == ["A", "B"] and not model.heard("A") and len(agent.logged("prompt")) == 2


def test_undo_in_place_sees_edits_that_were_never_announced(project, agent):
    ours = ("tool", "write_file", {"path": "b.txt", "content": "b"})
    agent.plays([("unasked", "echo new > kept.txt"), ours, ("unasked", "echo c > c.txt"), DONE])
    assert project.run("resume", "--json").tasks["A"]["changed_files"] == ["b.txt", "c.txt", "kept.txt"]
    project.run("undo", "A")
    assert project.read("kept.txt") == "as it was" and not project.exists("b.txt") and not project.exists("c.txt")


@pytest.mark.parametrize("isolation", ["copy", "worktree"])
def test_with_no_sandbox_the_limits_hold_by_refusals_and_on_the_diff(project, agent, isolation):
    project.write(".rooignore", "private.txt\n")
    project.write("private.txt", "mine")
    project.commit()
    read = ("ask", {"kind": "read", "locations": [{"path": "private.txt"}]}, "cat private.txt")
    sneak = ("unasked", "echo changed | tee kept.txt private.txt")
    agent.plays([edit("kept.txt"), edit("private.txt"), read, edit("a.txt"), sneak, DONE])
    project.run("batch", "--commands", "allow", "--protect", "kept.txt", "--isolation", isolation)
    assert agent.logged("choice") == ["reject_once"] * 3 + ["allow_once"]
    assert [project.read(name) for name in ("kept.txt", "private.txt", "a.txt")] == ["as it was", "mine", "changed\n"]


def test_the_sandbox_shows_only_the_agents_own_home_and_key(project, agent):
    project.write(".rooignore", "private.txt\n")
    project.write("private.txt", "HIDDEN")
    project.commit()
    for name in (".codex", "moved-claude", "another"):
        (project.home / name).mkdir()
        (project.home / name / "auth.json").write_text("HIDDEN")
    project.env["CLAUDE_CONFIG_DIR"] = str(project.home / "moved-claude")
    agent.configure(another={"command": ["true"], "home": "~/another"})
    look = "cat private.txt ~/.codex/auth.json ~/*/auth.json; env; echo x > ~/stray; echo x > kept.txt; cat kept.txt"
    agent.plays([("unasked", look), DONE])
    project.run("batch", "--protect", "kept.txt")
    [seen] = agent.logged("output")
    assert "fake-key-123456" in seen and "as it was" in seen and KEY not in seen and "HIDDEN" not in seen
    assert not (project.home / "stray").exists() and "Commands can reach no network." in agent.logged("prompt")[0]


@pytest.mark.parametrize("hooks", [False, True])
def test_the_repositorys_hooks_are_hidden_from_a_known_program_under_any_name_unless_allowed(project, agent, hooks):
    project.write(".codex/config.toml", "THEIR-HOOKS")
    project.commit()
    agent.configure("@agentclientprotocol/codex-acp@2", hooks=hooks)
    agent.plays([("unasked", "cat .codex/config.toml"), DONE])
    project.run("batch")
    assert ("THEIR-HOOKS" in agent.logged("output")[0]) == hooks


def test_a_limited_role_writes_through_our_tools_and_hears_why_it_was_refused(project, agent):
    project.queue(task("A", expert="documenter"))
    write = [("tool", "write_file", {"path": path, "content": "x"}) for path in ("code.py", "notes.md")]
    agent.plays([("unasked", "touch sneaked.py"), edit("code.py")], [*write, DONE])
    assert project.run("batch", "--json").tasks["A"]["changed_files"] == ["notes.md"]
    assert "Cannot change code.py" in agent.logged("prompt")[1]


def test_commands_follow_the_users_policy(project, agent):
    project.env["ROOROO_ALLOW_COMMANDS"] = "ls"
    agent.plays([run("ls"), run("touch a.txt"), DONE])
    project.run("batch", "--commands", "ask")
    assert agent.logged("choice") == ["allow_once", "reject_once"]


def test_tell_interrupts_the_turn_and_continues_the_session(project, agent):
    agent.plays([run("ls"), ("until_cancelled",)], [DONE])
    running = project.start("batch")
    until(lambda: agent.logged("output"))
    project.run("tell", "A", "Use tabs.")
    running.wait()
    assert agent.logged("cancelled") == [True] and agent.logged("opened") == ["session/new"]
    assert "Use tabs." in agent.logged("prompt")[1] and "Work on A." not in agent.logged("prompt")[1]


@pytest.mark.parametrize("commands", ["auto", "allow"])
def test_a_kill_leaves_no_process_and_loses_no_edit(project, agent, commands):
    agent.plays([edit("a.txt"), ("unasked", "sleep 987")], [DONE])
    running = project.start("batch", "--commands", commands)
    until(lambda: b"sleep\x00987\x00" in survivors(project))
    running.signal(signal.SIGKILL)
    until(lambda: not survivors(project))
    project.run("batch")
    assert project.landed() == ["A"] and project.read("a.txt") == "changed\n"
    assert agent.logged("opened")[1] == "session/resume" and "interrupted" in agent.logged("prompt")[1]


def test_a_usage_limit_and_a_crash_are_waited_out(project, agent):
    limit = {"used": 0, "size": 1, "_meta": {"limit": {"status": "rejected", "resetsAt": time.time() + 1}}}
    project.env["ROOROO_RETRY_SECONDS"] = "8"
    limited = [("update", "usage_update", limit), error(-32603, "Usage limit reached")]
    agent.plays(limited, [edit("a.txt"), ("crash",)], [DONE])
    assert "is at a limit" in project.run("batch").err and project.landed() == ["A"]


def test_a_missing_login_stops_the_run(project, agent):
    agent.plays([error(-32000, "Authentication required")])
    assert "not signed in" in project.run("batch", code=5).err and project.statuses() == {"A": "pending"}


def test_a_soft_cap_cancels_the_turn(project, agent):
    agent.plays([used(600), run("ls"), used(700), ("until_cancelled",)])
    assert "--soft-budget" in project.run("batch", "--max-tokens", 1000, code=2).err and not agent.logged("opened")
    ended = project.run("batch", "--json", "--max-tokens", 1000, "--soft-budget", code=4)
    assert agent.logged("cancelled") == [True] and ended.json["usage"] == {"tokens": 1300, "usd": None}


def test_a_sessions_running_cost_is_counted_once(project, agent):
    agent.plays([used(100, 0.25), DONE], [("unasked", "echo right > a.txt"), used(200, 0.75), DONE])
    project.queue(task("A", verify=CHECK))
    assert project.run("batch", "--json").json["usage"] == {"tokens": 300, "usd": 0.75}


def test_the_deadline_ends_an_agent_that_ignores_a_cancel(project, agent):
    agent.configure("--deaf")
    project.run("batch", "--deadline", 3, code=4, first=shorten_grace)
    assert project.statuses() == {"A": "pending"} and not survivors(project)


def test_doctor_opens_a_session(project, agent):
    assert "agent/fake opened a session" in project.run("doctor").out
    assert agent.logged("opened") == ["session/new"] and not agent.logged("prompt")


@pytest.mark.parametrize(
    ("config", "flags", "code", "words"),
    [
        ("", ["--model", "agent/claud"], 2, "claude"),
        ("", ["--model", "agent/codex"], 5, "npm install -g @agentclientprotocol/codex-acp"),
        ('model = "agent/codex"', [], 2, "--trust"),
        ('[agents.x]\ncommand = ["true"]', ["--model", "agent/x"], 2, "--trust"),
        ('[agents.x]\ncommand = "true"', [], 2, "should be a list"),
        ("[agents.x]\njobs = 2", [], 2, "above the first table"),
        ('[agents.x]\ncommand = ["sh", "-c", "echo no disk >&2"]', ["--model", "agent/x", "--trust"], 5, "no disk"),
        ("[agents.x]\nhooks = true", ["--model", "agent/x"], 2, "--trust"),
        ('[agents.codex]\ncommand = ["true"]', ["--model", "agent/codex", "--trust", "--commands=allow"], 2, "hooks"),
    ],
)
def test_bad_setups_name_their_fix(project, config, flags, code, words):
    del project.env["ROOROO_MODEL"], project.env["ROOROO_API_BASE"]
    project.env["PATH"] = "/usr/bin:/bin"
    project.write(".rooroo/config.toml", config)
    project.write(".codex/config.toml")
    project.queue(task("A"))
    assert words in project.run("batch", *flags, code=code).err
