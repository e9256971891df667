"""An expert's commands, when one of them leaves something running."""

import asyncio
import shlex
import sys

import pytest

from experts.sandbox.session import Session

PYTHON = f"{shlex.quote(sys.executable)} -S"
SERVER = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], file=open("port", "w"), flush=True)
for visit in range(1, 9):
    client, _ = listener.accept()
    print("visited", flush=True)
    client.sendall(b"visit %d" % visit)
"""
CLIENT = """
import socket
print(socket.create_connection(("127.0.0.1", int(open("port").read()))).recv(99).decode())
"""
START = f"nohup {PYTHON} server.py & until test -s port; do sleep 0.02; done"


@pytest.fixture(params=["allow", "auto"])
def run_all(bench, request):
    """Gives each command's result, and whether the session was open after it."""
    bench.policy(commands=request.param)
    if not asyncio.run(bench.shell.permits("true")):
        pytest.skip("needs a sandbox")
    bench.put("server.py", SERVER)
    bench.put("client.py", CLIENT)
    bench.put("port", "")  # Landlock allows no new file beside .rooroo/

    async def run(commands):
        session, results = Session(), []
        try:
            for command in commands:
                timeout = 0.2 if command == "sleep 60" else None
                ran = await bench.shell.run(command, bench.access, session=session, timeout=timeout)
                results.append((ran.exit_code, ran.output, session.is_open))
        finally:
            await session.close()
        return results

    return lambda *commands: asyncio.run(run(commands))


def test_a_server_answers_later_commands_until_one_times_out(run_all):
    visit = f"{PYTHON} client.py"
    long = "cat; printf '%s' \"it's {é}\"\n# " + "x" * 90_000 + "\nexit 3"
    assert run_all(START, visit, long, visit, "sleep 60") == [
        (0, "", True),
        (0, "visited\nvisit 1\n", True),
        (3, "it's {é}", True),
        (0, "visited\nvisit 2\n", True),
        (None, "", False),
    ]


def test_with_nothing_left_running_each_command_starts_afresh(run_all):
    assert run_all("cat; printf half; exit 2", "sleep 0.01 & wait") == [(2, "half", False), (0, "", False)]


def test_a_command_that_ends_its_own_shell_leaves_the_next_a_new_one(run_all):
    _, (code, _, is_open), after = run_all(START, "kill 0", "echo again")
    assert (code, is_open) == (143, False)
    assert after == (0, "again\n", False)
