import asyncio
import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from experts.sandbox.session import Session

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs/safety.md"


def recipe(program):
    """The manual's, on a port that is free."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    blocks = re.findall(r"```toml\n(services = .*?)```", MANUAL.read_text(), re.DOTALL)
    script = next(tomllib.loads(block)["services"] for block in blocks if program in block)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return re.sub("5432|6379", str(port), script), port


def check(bench, command):
    return bench.run(command, approved=True)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["auto", "allow"])
def serve(bench, request):
    def configure(script):
        bench.policy(commands=request.param, services=script)
        if not asyncio.run(bench.shell.permits("true")):
            pytest.skip("needs a sandbox")

    return configure


def test_the_command_gets_what_the_services_export_and_not_their_output(bench, serve):
    serve('echo noise; cd "$TMPDIR"; echo up > state; export STATE="$PWD/state"')
    for approved in (True, False):
        ran = bench.run('cat "$STATE"; echo dirty >> "$STATE"; pwd; exit 3', approved=approved)
        assert (ran.exit_code, ran.output) == (3, f"up\n{bench.root}\n")
    assert bench.run('echo "[$STATE]"', approved=True, setup=True).output == "[]\n"


@pytest.mark.parametrize("script", ["echo no disk; false\ntrue", "echo no disk; exit 0", "echo no disk && ! : && :"])
def test_services_that_fail_stop_a_check_and_not_an_expert(bench, serve, script):
    serve(script)
    ran = check(bench, "echo ran")
    assert not ran.ok
    assert ran.output.splitlines()[1:] == ["no disk"]
    ran = bench.run("echo ran")
    assert ran.ok
    assert {"ran", "no disk"} <= set(ran.output.splitlines())


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
def test_a_daemon_ends_with_the_command(bench):
    bench.policy(commands="allow", services="setsid sleep 600 &\necho $! > pid")
    assert check(bench, "sleep 0.1; kill -0 $(cat pid)").ok
    state = subprocess.run(["ps", "-o", "stat=", "-p", (bench.root / "pid").read_text().strip()], capture_output=True)
    assert state.stdout.strip()[:1] in (b"", b"Z")


def test_each_check_migrates_a_new_postgresql(bench, serve):
    script, port = recipe("pg_config")
    if not Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip(), "initdb").exists():
        pytest.skip("needs PostgreSQL's server")
    serve(script)
    bench.put("migrations/1.sql", "create table tides (height int); insert into tides values (1);")
    migrate = 'cat migrations/* | psql -qAt -v ON_ERROR_STOP=1 "$DATABASE_URL" -f - -c "select * from tides"'
    assert check(bench, migrate).output == "1\n"
    bench.put("migrations/2.sql", "alter table tides add port text default 'Dover';")
    assert check(bench, migrate).output == "1|Dover\n"
    assert not is_listening(port)


def test_commands_at_the_same_time_each_get_a_new_redis(bench, serve):
    serve(recipe("redis-server")[0])

    async def both():
        command = 'redis-cli -u "$REDIS_URL" incr visits'
        return await asyncio.gather(*(bench.shell.run(command, bench.access, approved=way) for way in (True, False)))

    assert [ran.output for ran in asyncio.run(both())] == ["1\n", "1\n"]


def test_an_experts_background_job_keeps_its_servers(bench, serve):
    serve(recipe("redis-server")[0])

    async def turn():
        session, visit = Session(), 'redis-cli -u "$REDIS_URL" incr visits'
        commands = (visit, f"{visit}; sleep 600 &", visit)
        outputs = [(await bench.shell.run(command, bench.access, session=session)).output for command in commands]
        await session.close()
        return outputs

    assert asyncio.run(turn()) == ["1\n", "1\n", "2\n"]


@pytest.mark.parametrize("program", ["pg_config", "redis-server"])
def test_a_recipe_never_uses_a_server_that_was_already_there(bench, program):
    script, port = recipe(program)
    bench.policy(commands="allow", services=script)
    with socket.create_server(("127.0.0.1", port)):
        assert not check(bench, "true").ok
