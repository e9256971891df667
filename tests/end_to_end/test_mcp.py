"""A project's MCP tools through a whole run, and `rooroo mcp` as an editor uses it."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from importlib.util import find_spec

import pytest

from experts.extras import install_command
from tests.harness.model import PATIENCE, call, done, question
from tests.harness.project import INSTALLED, KEY, task

pytestmark = pytest.mark.slow

needs_sdk = pytest.mark.skipif(not find_spec("mcp"), reason="needs the mcp extra")

# Written without the SDK, so that it starts at once.
SERVER = """
import json, pathlib, sys

pathlib.Path("started").touch()
for request in map(json.loads, sys.stdin):
    method, name = request["method"], request.get("params", {}).get("name")
    reply = {"error": {"code": -32601, "message": "No such method"}}
    if name == "die":
        sys.exit("out of cheese")
    if method == "initialize":
        about = {"name": "web", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif method == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "click", "die")]
        reply = {"result": {"tools": tools}}
    elif method == "tools/call":
        with open("calls", "a") as calls:
            print(name, file=calls)
        reply = {"result": {"content": [{"type": "text", "text": f"Result of {name}."}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def configure(project, *always_allow):
    project.write("server.py", SERVER)
    web = {"command": sys.executable, "args": ["server.py"], "alwaysAllow": always_allow}
    project.write(".roo/mcp.json", json.dumps({"mcpServers": {"web": web, "gone": {"command": "./no-such-server"}}}))


def hide_sdk():
    sys.modules["mcp"] = None


@needs_sdk
def test_a_trusted_servers_allowed_tools_reach_the_roles_with_the_group(project, model):
    configure(project, "look", "die")
    project.queue(task("A", expert="flow-ask"), task("B", expert="tm"))
    model.on("A", *(call(f"mcp_web_{tool}") for tool in ("look", "click", "die", "look")), done())
    model.on("B", done())
    assert "--trust" in project.run("batch", code=2).err and not project.exists("started")

    ended = project.run("batch", "--trust", "--yes")
    looked, clicked, died, looked_again = (heard.last for heard in model.heard("A")[1:])
    assert looked == looked_again == "Result of look." and "alwaysAllow" in clicked and "out of cheese" in died
    assert project.read("calls").split() == ["look", "look"] and ended.err.count("without the MCP server gone") == 1
    assert "mcp_web_look" not in model.heard("B")[0].tools

    project.run("batch")  # the approval is remembered, for that content only
    configure(project, "look", "click")
    assert "--trust" in project.run("batch", code=2).err


@needs_sdk
def test_at_a_terminal_the_user_trusts_the_servers_and_approves_each_call(project, model):
    configure(project)
    model.on("*", call("mcp_web_click", on="buy"), call("mcp_web_look"), done())
    terminal = project.terminal("run", "Browse.", "--expert", "flow-ask", "--yes")
    terminal.reply("Trust these?", "yes")
    terminal.reply('click of web: {"on": "buy"}', "no")
    terminal.reply("look of web", "yes")
    terminal.ends_with(0)
    assert project.read("calls").split() == ["look"] and "refused" in model.requests[1].last


@asynccontextmanager
async def editor(project):
    from mcp import Client, StdioServerParameters, stdio_client

    arguments = ["mcp", "--workspace", str(project.root)]
    server = StdioServerParameters(command=INSTALLED, args=arguments, env=project.env, cwd=project.home)
    with (project.base / "server.err").open("w") as errors:
        async with asyncio.timeout(2 * PATIENCE), Client(stdio_client(server, errlog=errors)) as client:
            yield client
    assert "Traceback" not in (project.base / "server.err").read_text()


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error and json.loads(result.content[0].text) == result.structured_content, result
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result
    return result.content[0].text


@needs_sdk
def test_an_editor_queues_follows_and_answers_but_cannot_approve_its_own_check(project, model):
    model.on("A", question("Which sea?"), done(message=f"Charted with {KEY}."))
    model.on("B", done())

    async def session():
        async with editor(project) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["add", "status", "show", "answer"]
            assert (await use(client, "status"))["tasks"] == [] and not project.exists(".rooroo")
            added = await use(client, "add", goal="Chart the café's sea.", task_id="A", expert="analyzer")
            assert added["tasks"][0]["expert"] == "rooroo-analyzer" and not added["running"]
            await use(client, "add", goal="Sail.", task_id="B", after=["A"], verify="touch checked")

            project.run("batch", "--commands", "ask", code=3)
            status = await use(client, "status", limit=1)
            assert status["tasks"][0]["question"] == "Which sea?" and status["left_out"] == 1
            assert "empty" in await refusal(client, "answer", task_id="A", text=" ")
            assert (await use(client, "answer", task_id="A", text="The Baltic."))["tasks"][0]["status"] == "pending"

            project.run("batch", "--commands", "ask", code=3)
            shown = await use(client, "show", task_id="A")
            assert shown["questions"] == [{"question": "Which sea?", "answer": "The Baltic."}]
            assert shown["status"] == "done" and KEY not in json.dumps(shown)
            assert "rooroo answer B yes" in await refusal(client, "answer", task_id="B", text="yes")
            project.run("batch", "--commands", "ask", code=3)
            assert not project.exists("checked") and not model.heard("B")
            project.run("answer", "B", "yes")
            project.run("batch", "--commands", "ask")
            assert (await use(client, "show", task_id="B"))["checks"][0]["passed"]

    asyncio.run(session())


@needs_sdk
def test_an_editor_cannot_turn_the_users_refusal_of_a_check_into_a_yes(project, model):
    model.on("A", done())

    async def session():
        async with editor(project) as client:
            await use(client, "add", goal="Sail.", task_id="A", verify="touch checked")
            project.run("batch", "--commands", "ask", code=3)
            project.run("answer", "A", "no")
            assert "Only the user" in await refusal(client, "answer", task_id="A", text="yes")

    asyncio.run(session())
    project.run("batch", "--commands", "ask", code=1)
    assert not project.exists("checked")


@needs_sdk
def test_the_memory_bank_lists_what_an_editor_has_queued(project):
    project.run("memory", "init")

    async def session():
        async with editor(project) as client:
            await use(client, "add", goal="Chart the sea.")

    asyncio.run(session())
    assert "Chart the sea." in project.read("memory-bank/progress.md")


@needs_sdk
def test_bad_requests_are_tool_errors_that_change_nothing(project):
    async def session():
        async with editor(project) as client:
            rivals = await asyncio.gather(*(client.call_tool("add", {"goal": goal, "task_id": "A"}) for goal in "xyz"))
            assert sorted(result.is_error for result in rivals) == [False, True, True]
            before = project.files()
            for tool, arguments, clue in [
                ("add", {}, "goal"),
                ("add", {"goal": " "}, "empty"),
                ("add", {"goal": "a\0b"}, "NUL"),
                ("add", {"goal": "x", "expert": "wizard"}, "wizard"),
                ("add", {"goal": "x", "after": ["ghost"]}, "ghost"),
                ("add", {"goal": "x", "task_id": "a/b"}, "a/b"),
                ("show", {"task_id": "ghost"}, "ghost"),
                ("answer", {"task_id": "A", "text": "yes"}, "no open question"),
            ]:
                assert clue in await refusal(client, tool, **arguments)
            assert project.files() == before
            project.write(".rooroo/queue.jsonl", "{damaged")
            assert "line 1" in await refusal(client, "status") and "line 1" in await refusal(client, "add", goal="x")
            assert project.read(".rooroo/queue.jsonl") == "{damaged"

    asyncio.run(session())


@needs_sdk
def test_stdout_carries_only_the_protocol_and_the_server_ends_with_its_input(project):
    project.write(".rooroo/config.toml", "jbos = 2")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "editor", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "add", "arguments": {"goal": "Sail."}}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([INSTALLED, "mcp"], cwd=project.root, env=project.env, text=True, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            assert "id" not in message or "result" in json.loads(server.stdout.readline())
        assert server.communicate(timeout=PATIENCE)[0] == "" and server.returncode == 0


def test_without_the_extra_the_install_command_is_named(project, model):
    ended = project.run("mcp", first=hide_sdk, code=2)
    assert install_command("mcp") in ended.err and ended.out == ""
    configure(project, "look")
    model.on("*", done())
    assert install_command("mcp") in project.run("run", "Go.", "--expert", "flow-ask", "--trust", first=hide_sdk).err
