import socket
import tomllib

import pytest

from experts.errors import RunError
from experts.sandbox import bubblewrap, landlock, seatbelt
from tests.experts.sandbox.test_reach import PYTHON, box  # noqa: F401

pytestmark = pytest.mark.slow


def lacking(bench, command):
    assert not bench.run(command, approved=True).ok
    return tomllib.loads("\n".join(bench.shell.lacking(bench.root)))


@pytest.mark.parametrize(
    ("script", "settings"),
    [
        ('cat ~/"tide tables"/a.txt', {"sandbox_readable": ["~/tide tables"]}),
        ('test -n "$(cat "$HOME/notes/a.txt" 2>/dev/null)"', {"sandbox_readable": ["~/notes"]}),
        ('test "$TIDE_MODE" = neap', {"pass_env": ["TIDE_MODE"]}),
        ('grep -q x "$TIDE_FILE"', {"pass_env": ["TIDE_FILE"], "sandbox_readable": ["~/notes"]}),
        ("touch ~/notes/new", {"sandbox_writable": ["~/notes"]}),
        ("cat ~/.aws/credentials", {"expose": ["~/.aws/credentials"]}),
        ("cat ~/.m2/settings.xml", {"expose": ["~/.m2/settings.xml"]}),
        ("grep x certs/dev.pem || { echo no certs/dev.pem; false; }", {"expose": ["certs/dev.pem"]}),
    ],
)
def test_the_lines_to_add_make_the_check_pass(box, monkeypatch, script, settings):  # noqa: F811
    for name in ("../user/tide tables/a.txt", "../user/.aws/credentials", "certs/dev.pem"):
        box.put(name)
    box.put("../user/.m2/settings.xml", "<password>word</password>")
    monkeypatch.setenv("TIDE_FILE", str(box.put("../user/notes/a.txt").resolve()))
    monkeypatch.setenv("TIDE_MODE", "neap")
    box.put("check.sh", script)
    assert lacking(box, "sh check.sh") == settings
    box.policy(**settings)
    assert box.run("sh check.sh", approved=True).ok


def test_a_local_port_is_named_with_those_already_open(box):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        box.put("db.py", f"import socket\nsocket.create_connection(('localhost', {port}))\n")
        box.policy(network=["localhost:1"])
        assert lacking(box, f"{PYTHON} -S -m db") == {"network": ["localhost:1", f"localhost:{port}"]}


def test_a_check_that_is_simply_red_lacks_nothing(box):  # noqa: F811
    assert lacking(box, f"{PYTHON} -S -c 'import json; json.loads(\"\")'") == {}


def test_with_no_sandbox_a_check_needs_consent_once(bench, monkeypatch):
    for sandbox in (bubblewrap, landlock, seatbelt):
        monkeypatch.setattr(sandbox, "find", lambda: None)
    bench.policy(allow_commands=["true"])
    assert bench.run("true", approved=True).ok
    with pytest.raises(RunError, match="--commands allow"):
        bench.run("echo > made", approved=True)
    assert not (bench.root / "made").exists()
    asked = []

    async def approve(task_id, command):
        asked.append(command)
        return True

    bench.policy(approve)
    assert bench.run("echo", approved=True).ok and bench.run("echo", approved=True).ok and asked == ["echo"]
