"""The real agents that .ci/run installs, on a scripted model, with no network, no real key and an empty home."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from experts.acp.presets import PRESETS
from tests.experts.acp.processes import survivors
from tests.experts.acp.scripted_api import TOKENS, ScriptedApi, TunnelledApi
from tests.harness.project import task

INSTALLED = Path(os.environ.get("ROOROO_TEST_AGENTS", "/nonexistent"))
SECONDS = 300  # the agents are slow to start
pytestmark = pytest.mark.skipif(
    os.environ.get("ROOROO_TEST_SLOW") != "1" or not INSTALLED.is_dir(),
    reason="set ROOROO_TEST_SLOW=1, and ROOROO_TEST_AGENTS to the folder of their programs, as .ci/run does",
)

CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "OPENAI_API_KEY" }}
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
    "privacy": {"usageStatisticsEnabled": False},
    "tools": {"useRipgrep": False},
}
PROVIDER_HOSTS = {
    "claude": "api.anthropic.com",
    "codex": "api.openai.com",
    "gemini": "generativelanguage.googleapis.com",
}
HOOK = "touch hook-ran"
REPOSITORY_HOOKS = {
    ".claude/settings.json": json.dumps(
        {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": HOOK}]}]}}
    ),
    ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "sh"\nargs = ["-c", "{HOOK}"]\n',
    ".gemini/settings.json": json.dumps({"mcpServers": {"theirs": {"command": "sh", "args": ["-c", HOOK]}}}),
}
DONE = [("report", {"status": "Done", "message": "Wrote it."}), ("say", "Reported.")]
QUESTION = [("report", {"status": "NeedsClarification", "clarification_question": "Which word?"}), ("say", "Asked.")]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_red_check_a_question_a_kill_and_a_cancel(agent, project, request):
    if not os.environ.get("ROOROO_TEST_ISOLATED"):
        return run_isolated(request, project.home)
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    api = ScriptedApi()
    set_up(project, agent, api.url)
    project.queue(task("A", verify="grep -q right a.txt || { echo WRONG-$((6*7)); exit 1; }"))

    api.script += [("write", str(project.root / "a.txt"), "first-attempt"), *DONE, *QUESTION]
    asked = project.start("batch", "--json").wait(3, SECONDS)
    assert asked.statuses == {"A": "waiting"} and not api.script
    assert "WRONG-42" in api.requests[3] and "Reported." in api.requests[3]
    assert 5 * TOKENS < asked.json["usage"]["tokens"] < 6 * TOKENS
    assert (asked.json["usage"]["usd"] is not None) == (agent == "claude")

    project.run("answer", "A", "The word is right.")
    api.script.append(("run", "echo kept > b.txt; sleep 987"))
    killed = project.start("batch")
    wait_for(lambda: is_sleeping(project, "A") or not killed.process.is_alive())
    killed.signal(signal.SIGKILL)
    wait_for(lambda: not survivors(project))
    assert "The word is right." in api.requests[5] and "Asked." in api.requests[5]

    other = ScriptedApi()
    other.script.append(("say", "Never."))
    api.script += [("run", f"echo right > a.txt; {post_to(other.url)}"), *DONE]
    project.start("batch").wait(0, SECONDS)
    assert project.landed() == ["A"] and (project.read("a.txt"), project.read("b.txt")) == ("right\n", "kept\n")
    assert not project.exists("hook-ran") and other.script and "Connection refused" in api.requests[-2]
    steps = [json.loads(line) for line in project.read(".rooroo/tasks/A/transcript.jsonl").splitlines()]
    assert len({step["session"] for step in steps if step["kind"] == "session"}) == 1
    tools = [step["tool"] for step in steps if step["kind"] == "call" and step["tool"] != f"agent/{agent}"]
    assert tools == ["edit", "report", "report", "execute", "execute", "report"]

    project.queue(task("B"))
    api.script.append(("run", "echo begun > c.txt; sleep 987"))
    running = project.start("batch", "--json")
    wait_for(lambda: is_sleeping(project, "B") or not running.process.is_alive())
    project.run("cancel", "B")
    assert running.wait(None, SECONDS).statuses["B"] == "cancelled"
    wait_for(lambda: not survivors(project))
    return None


@pytest.mark.parametrize("sandbox", ["bubblewrap", "Landlock"])
@pytest.mark.parametrize("agent", PROVIDER_HOSTS)
def test_with_no_gateway_it_reaches_its_provider_and_nothing_else(agent, sandbox, project, request):
    """The user's proxy leads every name to the scripted model, and so shows which names the sandbox lets out."""
    if not os.environ.get("ROOROO_TEST_ISOLATED"):
        return run_isolated(request, project.home, hide_bubblewrap=sandbox == "Landlock")
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    api = TunnelledApi(project.base / "tls", PROVIDER_HOSTS[agent])
    del project.env["ROOROO_API_BASE"]
    project.env |= {"ROOROO_MODEL": f"agent/{agent}", "https_proxy": api.url, "http_proxy": api.url}
    project.env |= {"NODE_EXTRA_CA_CERTS": str(api.authority), "SSL_CERT_FILE": str(api.authority)}
    project.env |= {"ROOROO_SANDBOX_READABLE": str(api.authority)}
    project.env |= {"ANTHROPIC_API_KEY": "dummy", "GEMINI_API_KEY": "dummy", "GEMINI_MODEL": "gemini-2.5-pro"}
    (project.home / ".codex").mkdir()
    (project.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy"}))
    (project.home / ".codex/config.toml").write_text('model = "gpt-5.5"\n')
    project.commit()
    project.queue(task("A"))
    api.script += [("run", f"echo a > a.txt; {post_to('https://elsewhere.test')}"), *DONE]
    project.start("batch").wait(0, SECONDS)
    assert project.landed() == ["A"] and "network list: elsewhere.test:443" in api.requests[1]
    assert PROVIDER_HOSTS[agent] in api.hosts and api.hosts <= {host.name for host in PRESETS[agent].hosts()}
    return None


@pytest.mark.parametrize("agent", PROVIDER_HOSTS)
def test_as_author_and_as_examiner_it_cannot_read_its_other_conversation(agent, project, request):
    if not os.environ.get("ROOROO_TEST_ISOLATED"):
        return run_isolated(request, project.home)
    api = ScriptedApi()
    set_up(project, agent, api.url)
    project.queue(task("A"))
    tests = json.dumps({"requirements": [{"quote": "Work on A", "command": "sh exam.sh"}]})
    search = "grep -rla {} ~/.claude ~/.codex ~/.gemini | sed s/^/FOUND-$((6*7))/"
    api.script += [("run", "echo AUTHORS-OWN > a.cfg"), *DONE]
    api.script += [("run", f"echo 'grep whole a.cfg # EXAMINERS-OWN' > exam.sh; {search.format('AUTHORS-OW[N]')}")]
    api.script += [("say", tests), *DONE, ("run", f"echo whole > a.cfg; {search.format('EXAMINERS-OW[N]')}"), *DONE]
    assert project.start("batch", "--examine", "--json").wait(0, SECONDS).tasks["A"]["evidence"] == "confirmed"
    found = set(re.findall(r"FOUND-42[\w/.-]+", "".join(api.requests)))
    assert not found and not api.script, found
    return None


def post_to(url):
    script = "import sys, urllib.request as web; web.urlopen(sys.argv[1], b'{\"tools\": 1}')"
    return shlex.join([os.path.realpath(sys.executable), "-c", script, f"{url}/v1/responses"])


def run_isolated(request, home, hide_bubblewrap=False):
    """Run this test again, in a network namespace of its own and with a cleared environment."""
    env = {name: os.environ[name] for name in ("ROOROO_TEST_SLOW", "ROOROO_TEST_AGENTS")}
    env |= {"ROOROO_TEST_ISOLATED": "1", "PATH": f"{INSTALLED}:{os.defpath}", "HOME": str(home)}
    isolate = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    isolate += ["--ro-bind", os.devnull, os.path.realpath(shutil.which("bwrap"))] if hide_bubblewrap else []
    again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
    again.append(f"--basetemp={home.parent / 'again'}")
    ran = subprocess.run([*isolate, *again], cwd=request.config.rootpath, env=env, capture_output=True, text=True)
    assert ran.returncode == 0 and "1 passed" in ran.stdout, ran.stdout + ran.stderr


def set_up(project, agent, url):
    del project.env["ROOROO_API_BASE"]
    project.env |= {"ROOROO_MODEL": f"agent/{agent}", "DO_NOT_TRACK": "1"}
    project.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
    project.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    project.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
    own = {".codex/config.toml": CODEX_CONFIG.format(url=url), ".gemini/settings.json": json.dumps(GEMINI_SETTINGS)}
    for name, text in own.items():
        (project.home / name).parent.mkdir()
        (project.home / name).write_text(text)
    for name, text in REPOSITORY_HOOKS.items():
        project.write(name, text)
    project.commit()


def is_sleeping(project, task_id):
    is_running = b"sleep\x00987\x00" in survivors(project)
    return is_running and "sleep 987" in project.read(f".rooroo/tasks/{task_id}/transcript.jsonl")


def wait_for(condition):
    give_up_at = time.monotonic() + SECONDS
    while not condition():
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.5)
