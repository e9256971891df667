"""`rooroo doctor`."""

import tomllib

import pytest

from tests.harness.model import Turn, call, done
from tests.harness.project import KEY, task

pytestmark = pytest.mark.slow


def found(ended, status):
    return {check["name"]: check for check in ended.json["checks"] if check["status"] == status}


def everything(project):
    paths = [*project.root.rglob("*"), *project.home.rglob("*")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_it_proves_tool_calling_names_each_source_and_changes_no_file(project, model):
    project.write(".rooroo/config.toml", '\njobs = 3\nverify = "touch checked"\n[models]\nanalyzer = "openai/cheap"\n')
    project.run("memory", "init")
    project.queue(task("A"))
    project.commit()
    model.on("doctor", done())
    before = everything(project)
    ended = project.run("doctor", "--json", "--max-steps", "9", "--trust")
    assert everything(project) == before
    assert [heard.body["model"] for heard in model.requests] == ["fake"] * 3 + ["cheap"] * 3
    assert found(ended, "ok").keys() >= {"workspace", "config", "git", "check", "queue", "memory", "model", "tools"}
    sources = {key: setting["source"] for key, setting in ended.json["settings"].items()}
    assert (sources["jobs"], sources["model"]) == (".rooroo/config.toml line 2", "ROOROO_MODEL")
    assert (sources["max_steps"], sources["team"]) == ("--max-steps", "default")


def test_it_goes_on_after_a_problem(project, model):
    project.write(".rooroo/config.toml", "jbos = 3\n")
    project.write(".roo/mcp.json", "{")
    project.queue(task("A", "ghost"))
    ended = project.run("doctor", code=2)
    assert all(clue in ended.out for clue in ("Did you mean jobs?", "mcp.json", "ghost", "git init", "max_steps"))
    assert "could not start" in ended.out and not model.requests


def test_no_key_goes_to_a_projects_server_until_it_is_trusted(project, model):
    project.write(".rooroo/config.toml", f'api_base = "{project.env.pop("ROOROO_API_BASE")}"\n')
    model.on("doctor", done())
    for _ in range(2):  # --trust holds for one examination, since nothing is written
        calls = len(model.requests)
        ended = project.run("doctor", "--json", code=2)
        assert "--trust" in found(ended, "problem")["trust"]["fix"] and len(model.requests) == calls
        assert "tools" in found(project.run("doctor", "--json", "--trust"), "ok")


@pytest.mark.parametrize(
    ("turn", "clue"),
    [(Turn(text="Hello!"), "--tool-calls constrained"), (Turn(status=401, text=f"Bad key {KEY}"), "ROOROO_API_KEY")],
)
def test_a_model_that_cannot_work_is_a_problem_with_a_fix(project, model, turn, clue):
    model.on("doctor", turn)
    ended = project.run("doctor", code=5)
    assert clue in ended.out and KEY not in ended.out + ended.err


@pytest.mark.parametrize(
    ("turns", "name", "status", "code"),
    [
        ([done(), done(), call("handoff", status="Ready.")], "handoff", "ok", 0),
        ([done(), done(), Turn(status=400, text="No handoffs.")], "handoff", "warning", 0),
        ([done(), Turn(status=400, text="No results.")], "tools", "problem", 5),
    ],
)
def test_it_sends_a_tool_result_and_asks_for_a_handoff(project, model, turns, name, status, code):
    model.on("doctor", *turns)
    assert name in found(project.run("doctor", "--json", code=code), status)
    assert model.requests[1].body["messages"][-1]["role"] == "tool" and not model.complaints


def test_each_fallback_is_tried_alone_and_no_header_is_shown(project, model):
    config = 'fallback_models = ["openai/spare"]\nmodel_options.spare.extra_headers.X-Key = "hunter2"\n'
    project.write(".rooroo/config.toml", config)
    model.on("doctor", lambda heard: done() if heard.body["model"] == "spare" else Turn(status=402))
    ended = project.run("doctor", "--json", "--trust", code=5)
    assert "openai/fake" in found(ended, "problem")["model"]["text"] and "tools" in found(ended, "ok")
    assert "hunter2" not in ended.out


def test_a_missing_key_is_named(project, model):
    del project.env["ROOROO_API_BASE"]
    ended = project.run("doctor", "--json", "--model", "anthropic/claude-x", code=5)
    assert "ANTHROPIC_API_KEY" in found(ended, "problem")["model"]["text"]


def test_the_stronger_model_is_tried_too(project, model):
    ended = project.run("doctor", "--json", "--escalate-to", "anthropic/claude-x", code=5)
    assert "ANTHROPIC_API_KEY" in found(ended, "problem")["model"]["text"]


def test_a_password_in_an_address_is_not_shown(project, model):
    address = model.url.replace("://", "://me:hunter2@")
    project.write(".rooroo/config.toml", f'remote = "{address}"\n')
    assert "hunter2" not in project.run("doctor", "--api-base", address, code=2).out


def test_the_embedded_model_is_not_downloaded(project):
    pytest.importorskip("xllamacpp", reason="needs the local extra")
    project.env["HF_HUB_OFFLINE"] = "1"
    before = everything(project)
    assert "first run" in found(project.run("doctor", "--json", "--model", "local"), "skipped")["model"]["text"]
    assert everything(project) == before


def test_a_model_for_an_unknown_role_gets_a_suggestion(project, model):
    project.write(".rooroo/config.toml", '[models]\ndevelopr = "openai/fake"\n')
    model.on("*", done())
    assert "Did you mean developer?" in found(project.run("doctor", "--json"), "warning")["config"]["text"]
    assert "Did you mean developer?" in project.run("run", "Work.", "--expert", "developer").err


@pytest.mark.parametrize(
    ("test", "check"), [("def test_a(): ...", "python3 -m pytest -q"), ("import absent\ndef test_a(): ...", None)]
)
def test_init_writes_only_a_check_that_it_has_seen_run(project, test, check):
    project.write("test_a.py", test)
    project.write(".env", "MODE=test")
    said = project.run("init").out
    assert "python3 -m pytest -q" in said
    assert ("expose" in said) == (check is None)
    assert tomllib.loads(project.read(".rooroo/config.toml")).get("verify") == check
