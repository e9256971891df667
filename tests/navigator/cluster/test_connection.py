"""Reaching the server and the remote, and what each of them gets to see."""

import asyncio
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.harness.model import call, command, done, held, question, write
from tests.harness.project import KEY, Project, task, until
from tests.navigator.cluster.rig import free_port


def hide_the_extra():
    import sys

    sys.modules["temporalio"] = None


@pytest.fixture
def queued(project):
    project.commit()
    project.queue(task("waits"))
    return project


@pytest.mark.parametrize("name", ["batch", "worker"])
def test_what_is_missing_is_named(queued, name):
    assert "--remote GIT_URL" in queued.run(name, "--temporal=127.0.0.1:1", code=2).err
    assert "[cluster]" in queued.run(name, "--temporal=127.0.0.1:1", "--remote=r", code=2, first=hide_the_extra).err


@pytest.mark.parametrize("name", ["batch", pytest.param("worker", marks=pytest.mark.slow)])
def test_an_unreachable_server_or_remote_is_named_and_no_password_is_shown(queued, empty_cluster, name):
    nobody = f"127.0.0.1:{free_port()}"

    no_server = queued.run(name, *empty_cluster.flags, "--temporal", nobody, code=2).err
    no_remote = queued.run(name, *empty_cluster.flags, "--remote", f"http://me:hunter2@{nobody}/r.git", code=2).err

    assert f"Cannot reach the Temporal server at {nobody}: Connection refused" in no_server
    assert f"Cannot reach the git remote http://{nobody}/r.git" in no_remote and "hunter2" not in no_remote


@pytest.mark.slow
def test_a_bad_address_a_wrong_namespace_and_a_remote_that_refuses_are_named(queued, empty_cluster):
    assert "HOST:PORT" in queued.run("batch", *empty_cluster.flags, "--temporal=https://x", code=2).err
    (hook := empty_cluster.remote / "hooks" / "pre-receive").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert "refuses a push: [remote rejected]" in empty_cluster.run(queued, "batch", code=2).err
    queued.env["TEMPORAL_NAMESPACE"] = "nowhere"
    assert "Namespace nowhere is not found" in empty_cluster.run(queued, "batch", code=2).err
    assert queued.statuses() == {"waits": "pending"}


@pytest.mark.slow
def test_with_no_worker_tasks_wait_with_a_notice_and_a_question_frees_the_only_one(project, empty_cluster, model):
    project.commit()
    project.env["TEMPORAL_NAMESPACE"] = "other"
    model.on("asks", question("Which?"))
    model.on("works", write("made") + done())
    project.queue(task("asks"), task("works"))

    running = empty_cluster.start(project, "batch", "--jobs=2")
    until(lambda: "No worker is taking tasks" in (project.base / "0.err").read_text())
    empty_cluster.worker(TEMPORAL_NAMESPACE="other")
    running.wait(3)

    assert project.landed() == ["works"] and empty_cluster.refs() == []
    assert [status for _, status, _ in empty_cluster.temporal.histories("/asks-", "other")] == ["COMPLETED"]


def test_temporal_sees_no_work_and_no_key_and_the_remote_no_key(project, cluster):
    project.commit()
    project.write(".env", f"DEPLOY_TOKEN={(token := 'tok-81d64a05b34f9c2b7e')}\n")
    project.write("AGENTS.md", f"Deploy with {token}.")
    big = "marrow " * 400_000  # over Temporal's limit for a payload
    cluster.model.on("private", write("big", big) + command(f"echo marrow {KEY}") + done(message=KEY))
    project.queue(task("private", goal=f"Use {token} on the marrow.", verify="grep -q marrow big"))

    cluster.run(project, "batch")

    histories = [history for _, _, history in cluster.temporal.histories("/private-")]
    assert len(histories) == 4 and project.read("big") == big  # the attempt, the check, and the old code twice
    assert all(len(history) < 10_000 and b"marrow" not in history for history in histories)
    objects = cluster.git("cat-file", "--batch-all-objects", "--batch")
    assert b"on the marrow" in objects
    assert not any(secret.encode() in data for secret in (KEY, token) for data in (objects, *histories))


@pytest.mark.slow
def test_a_copy_of_a_workspace_has_jobs_of_its_own(project, cluster):
    project.commit()
    both = threading.Event()
    cluster.model.on(
        "twin", lambda heard: held(write("who", "copy" if "copy" in heard.text else "first") + done(), both)
    )
    project.queue(task("twin"))
    first = cluster.start(project, "batch")
    cluster.model.wait("twin")
    (project.base / "copy").mkdir()
    copy = Project(project.base / "copy", cluster.model.url)
    try:
        shutil.copytree(project.root / ".git", copy.root / ".git")
        copy.queue(task("twin", goal="Work on the copy."))
        second = cluster.start(copy, "batch")
        cluster.model.wait("twin", 2)
        both.set()
        first.wait(), second.wait()
        assert (project.read("who"), copy.read("who")) == ("first", "copy")
    finally:
        copy.close()


@pytest.mark.slow
def test_a_worker_has_its_own_model_setup_and_sandbox(project, empty_cluster, model):
    project.commit()
    outside = project.base / "outside"
    model.on("own", command(f"cat prepared; touch '{outside}'"), write("made") + done())
    project.queue(task("own", verify="test -f prepared"))
    worker = empty_cluster.worker("--model=openai/theirs", ROOROO_SETUP="echo by-setup > prepared").ready()
    if "No sandbox works" in worker.said:
        pytest.skip("needs a sandbox")

    assert "cannot be denied here" in empty_cluster.run(project, "batch", "--commands=deny", code=2).err
    ended = empty_cluster.run(project, "batch", "--commands=allow", "--model=openai/ours")

    assert "Give --model and --commands to them" in ended.err
    assert model.requests[0].body["model"] == "theirs" and "by-setup" in model.requests[1].last
    assert project.git("ls-files").split() == ["made"] and not outside.exists()


@pytest.mark.slow
def test_a_worker_that_denies_commands_runs_none_whatever_the_navigator_allows(project, empty_cluster, model):
    project.commit()
    model.on("denied", command("true"), done())
    project.queue(task("denied", verify="true"))
    empty_cluster.worker("--commands=deny")

    assert "has not been approved" in empty_cluster.run(project, "batch", "--commands=allow", code=3).out
    ended = empty_cluster.run(project, "batch", "--commands=allow", "--trust", code=2)

    assert "no tool 'run_command'" in model.requests[1].last and "does not let it run the check" in ended.err
    assert project.landed() == []


@pytest.mark.slow
def test_the_dollar_cap_is_hard_over_several_tasks_and_needs_a_price(project, cluster, empty_cluster):
    project.commit()
    cluster.model.on("*", lambda heard: call("write_file", path=f"{heard.task}-{heard.tokens}", content="words " * 900))
    project.queue(*map(task, "abc"))

    ended = cluster.run(project, "batch", "--jobs=3", "--max-usd=40", "--json", code=4)

    used = sum(heard.tokens + 10 for heard in cluster.model.requests) / 1000
    assert 20 < used == pytest.approx(ended.json["usage"]["usd"]) and used <= 40
    empty_cluster.worker()
    assert "--max-usd needs a price" in empty_cluster.run(project, "batch", "--max-usd=40", code=2).err


@pytest.mark.slow
def test_a_check_does_not_wait_for_a_worker_that_is_busy_with_an_attempt(project, empty_cluster, model):
    project.commit()
    one_landed = threading.Event()
    model.on("*", lambda heard: held(done(), one_landed) if model.requests[1:] else write("made") + done())
    project.queue(*(task(name, verify="true") for name in "abc"))
    empty_cluster.worker("--commands=allow", "--jobs=1")
    running = empty_cluster.start(project, "batch", "--jobs=3", "--trust")

    model.wait("*", 2)
    until(project.landed)
    assert len(model.requests) == 2
    one_landed.set()
    running.wait()


@pytest.mark.slow
def test_a_worker_on_another_remote_says_so(project, empty_cluster, model):
    project.commit()
    project.queue(task("astray"))
    (namesake := project.base / "elsewhere" / empty_cluster.remote.name).parent.mkdir()
    shutil.copytree(empty_cluster.remote, namesake)
    empty_cluster.worker("--remote", namesake)

    assert "Give it the navigator's --remote" in empty_cluster.run(project, "batch", code=2).err
    assert empty_cluster.refs() == []


@pytest.fixture
def tls_front(temporal, tmp_path):
    """A TLS port in front of the server, and its certificate."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    making += " -addext basicConstraints=CA:FALSE"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", temporal.port)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    async def serve():
        await asyncio.start_server(relay, "127.0.0.1", port, ssl=context)
        await asyncio.to_thread(over.wait)

    port, over = free_port(), threading.Event()
    (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
    yield f"127.0.0.1:{port}", certificate
    over.set()
    thread.join()


@pytest.mark.slow
def test_tls_and_the_api_key_come_from_temporals_own_settings(project, empty_cluster, model, tls_front):
    project.commit()
    model.on("secure", write("made") + done())
    project.queue(task("secure"))
    empty_cluster.flags[1], certificate = tls_front
    project.env["TEMPORAL_API_KEY"] = api_key = "tk-5b34f9c2b7e81d64a0"  # which turns TLS on

    assert (
        "Cannot reach the Temporal server" in empty_cluster.run(project, "batch", code=2).err
    )  # an unknown certificate
    project.env["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = str(certificate)
    empty_cluster.worker(**{name: value for name, value in project.env.items() if name.startswith("TEMPORAL_")})
    empty_cluster.run(project, "batch")

    [(_, status, history)] = empty_cluster.temporal.histories("/secure-")
    assert status == "COMPLETED" and api_key.encode() not in history and project.landed() == ["secure"]


def test_doctor_tries_the_remote_and_the_server_and_looks_for_workers(project, empty_cluster):
    project.commit()
    assert "No worker is taking tasks" in empty_cluster.run(project, "doctor").out
    assert "needs --remote" in project.run("doctor", *empty_cluster.flags[:2], code=2).out
    assert "Cannot reach the git remote" in project.run("doctor", *empty_cluster.flags[:3], "gone.git", code=2).out
    project.env["TEMPORAL_NAMESPACE"] = "unknown"
    assert "refuses" in empty_cluster.run(project, "doctor", code=2).out
