import asyncio
import json
import os
import re
import socket
import subprocess
import sys

import pytest

from experts.errors import Mistake
from experts.secrets import mask
from experts.tools.mcp.config import Server
from experts.tools.mcp.tools import Connections

pytest.importorskip("mcp", reason="needs the mcp extra")

SDK_SERVER = """
import socket, sys
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("sums")

@server.tool()
def add(a: int, b: int, ctx: Context) -> str:
    "Adds two numbers."
    request = ctx.request_context.request
    return f"{a + b} {request.headers['x-token'] if request else 'local'}"

if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn
    app = server.streamable_http_app()
    app.router.routes.extend(server.sse_app().routes)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
"""
# Speaks the older handshake, starts at once, and misbehaves on request.
PLAIN_SERVER = """
import json, os, sys

print("Listening (not JSON)", flush=True)
pages = {None: ["about", "hang", "die", "fail"], "more": ["flood", "a.b", "a/b", "x" * 80]}
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    name, reply = params.get("name"), {"error": {"code": -32601, "message": "No such method"}}
    if "id" not in request or name == "hang":
        continue
    if name == "die":
        sys.exit("out of cheese")
    if method == "initialize":
        about = {"name": "plain", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif method == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in pages[params.get("cursor")]]
        reply = {"result": {"tools": tools, **({} if params.get("cursor") else {"nextCursor": "more"})}}
    elif method == "tools/call":
        about = json.dumps({"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})
        text = {"about": about, "flood": "x" * 1_000_000}.get(name, name)
        reply = {"result": {"content": [{"type": "text", "text": text}], "isError": name == "fail"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def python(code, **more):
    return Server(type="stdio", command=sys.executable, args=["-c", code], **more)


async def yes(task_id, description):
    return True


@pytest.fixture
def use(tmp_path):
    """Runs a scenario on the servers' tools, closes them, and gives back the warnings."""

    def run(servers, scenario, approve=yes):
        async def main():
            connections = Connections(servers, tmp_path, approve, warnings.append)
            try:
                first, second = await asyncio.gather(connections.tools("A"), connections.tools("B"))
                assert [tool.name for tool in first] == [tool.name for tool in second]
                await scenario({tool.name: tool for tool in second})
            finally:
                await connections.close()

        warnings = []
        asyncio.run(asyncio.wait_for(main(), 120))
        return warnings

    return run


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_all_three_transports_work_and_outlive_their_server(use, monkeypatch):
    monkeypatch.setenv("SUMS_TOKEN", "sesame")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, handle = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        process = subprocess.Popen([sys.executable, "-c", SDK_SERVER, str(handle)], pass_fds=[handle])
    headers = {"X-Token": "${env:SUMS_TOKEN}"}
    servers = {
        "pipe": python(SDK_SERVER),
        "http": Server(type="streamable-http", url=f"{url}/mcp", headers=headers),
        "sse": Server(type="sse", url=f"{url}/sse", headers=headers),
    }

    async def scenario(tools):
        assert [(await tool.run({"a": 2, "b": 3})).text for tool in tools.values()] == ["5 local", *["5 sesame"] * 2]
        assert tools["mcp_http_add"].description == "Adds two numbers."
        assert tools["mcp_http_add"].parameters["required"] == ["a", "b"]
        assert (await tools["mcp_pipe_add"].run({"a": "two"})).failed
        process.kill()
        process.wait()
        for name in ("http", "sse") * 2:
            result = await tools[f"mcp_{name}_add"].run({"a": 2, "b": 3})
            assert result.failed and f"server {name} failed" in result.text and "did not answer" not in result.text

    try:
        assert use(servers, scenario) == []
    finally:
        process.kill()
        process.wait()


def test_one_keyless_process_serves_the_run_and_ends_with_it(use, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    seen = []

    async def scenario(tools):
        results = await asyncio.gather(*(tools["mcp_s_about"].run({}) for _ in range(4)))
        seen.extend(json.loads(result.text) for result in results)

    use({"s": python(PLAIN_SERVER, env={"ROOT": "${workspaceFolder}"})}, scenario)
    (pid,) = {about["pid"] for about in seen}
    assert "OPENAI_API_KEY" not in seen[0]["env"] and seen[0]["env"]["ROOT"] == str(tmp_path)
    assert tmp_path.samefile(seen[0]["cwd"]) and not is_running(pid)


def test_tools_get_distinct_legal_names_and_bounded_results(use):
    async def scenario(tools):
        assert len(tools) == 7 and "mcp_my_s_die" not in tools
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in tools)
        assert [(await tool.run({})).text for tool in list(tools.values())[-3:]] == ["a.b", "a/b", "x" * 80]
        assert len((await tools["mcp_my_s_flood"].run({})).text) <= 32 * 1024
        assert (await tools["mcp_my_s_fail"].run({})).failed

    use({"my s": python(PLAIN_SERVER, disabledTools=["die"])}, scenario)


def test_cutting_a_long_result_leaves_no_part_of_a_secret(use, monkeypatch):
    monkeypatch.setenv("FLOOD_TOKEN", "x" * 1000)

    async def scenario(tools):
        assert "x" not in mask((await tools["mcp_s_flood"].run({})).text)

    use({"s": python(PLAIN_SERVER)}, scenario)


@pytest.mark.parametrize("headless", [True, False])
def test_only_always_allowed_tools_run_unasked(use, headless):
    asked = []

    async def refuse(task_id, description):
        asked.append((task_id, description))
        return False

    async def scenario(tools):
        before = await tools["mcp_s_about"].run({})
        with pytest.raises(Mistake, match="alwaysAllow" if headless else "refused"):
            await tools["mcp_s_die"].run({"how": "now"})
        assert not before.failed and await tools["mcp_s_about"].run({}) == before

    use({"s": python(PLAIN_SERVER, alwaysAllow=["about"])}, scenario, None if headless else refuse)
    assert asked == ([] if headless else [("B", 'MCP tool die of s: {"how": "now"}')])


def test_a_slow_call_or_a_crash_is_a_tool_error_and_the_next_call_works(use, capfd):
    async def scenario(tools):
        hung = await tools["mcp_s_hang"].run({})
        assert hung.failed and "did not answer in 3 s" in hung.text
        died = await tools["mcp_s_die"].run({})
        assert died.failed and "out of cheese" in died.text
        assert not (await tools["mcp_s_about"].run({})).failed

    use({"s": python(PLAIN_SERVER, timeout=3)}, scenario)
    assert capfd.readouterr() == ("", "")


def test_a_server_that_fails_to_restart_is_tried_again_by_the_next_call(use, tmp_path):
    async def scenario(tools):
        assert (await tools["mcp_s_die"].run({})).failed
        (tmp_path / "down").touch()
        assert "still down" in (await tools["mcp_s_about"].run({})).text
        (tmp_path / "down").unlink()
        assert not (await tools["mcp_s_about"].run({})).failed

    use(
        {"s": python(f"import os\nif os.path.exists('down'): raise SystemExit('still down')\n{PLAIN_SERVER}")}, scenario
    )


def test_servers_that_cannot_start_are_warned_of_once_and_the_rest_work(use, monkeypatch):
    monkeypatch.delenv("NO_SUCH_TOKEN", raising=False)
    servers = {
        "absent": Server(type="stdio", command="./no-such-program"),
        "crash": python("raise SystemExit('no licence')"),
        "mute": python("import sys; sys.stdin.read()", timeout=0.2),
        "unset": python(PLAIN_SERVER, env={"T": "${env:NO_SUCH_TOKEN}"}),
        "good": python(PLAIN_SERVER),
    }

    async def scenario(tools):
        assert tools and all(name.startswith("mcp_good_") for name in tools)

    causes = ["no-such-program", "no licence", "did not start in 0.2 s", "NO_SUCH_TOKEN"]
    for cause, warning in zip(causes, use(servers, scenario), strict=True):
        assert cause in warning


def test_closing_while_a_stubborn_server_starts_ends_it(tmp_path):
    server = python("import os, time; os.symlink(str(os.getpid()), 'pid'); time.sleep(600)")

    async def main():
        connections = Connections({"s": server}, tmp_path, None, print)
        waiting = asyncio.create_task(connections.tools("A"))
        while not (tmp_path / "pid").is_symlink():
            await asyncio.sleep(0.01)
        waiting.cancel()
        await connections.close()
        assert not is_running(int((tmp_path / "pid").readlink().name))

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_missing_extra_names_the_install_command(use, monkeypatch):
    monkeypatch.delitem(sys.modules, "experts.tools.mcp.session", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)

    async def scenario(tools):
        assert tools == {}

    (warning,) = use({"s": python(PLAIN_SERVER)}, scenario)
    assert "pip install" in warning and "[mcp]" in warning
