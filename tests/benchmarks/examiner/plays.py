"""Runs `rooroo batch` on one variant of a case, in a scratch copy of the old release."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from navigator.store.transcript import read_steps
from tests.benchmarks.evidence.releases import release
from tests.benchmarks.examiner.cases import REAL
from tests.benchmarks.examiner.recordings import AUTHOR_TOKENS, Conversation, Recording
from tests.benchmarks.examiner.scores import ASKED, EXAMINER, LANDED, REVIEWER, SENT_BACK, Result
from tests.harness.model import FakeModel, call, done, give_up, write
from tests.harness.project import Project, task

AUTHOR, JUDGE = "developer", "judge"
REPORT = "Implemented everything that the goal asks for, and added tests."
# The option that turns each gate on, and the cause that its refusals have.
GATES = {EXAMINER: ("--examine", "examiner"), REVIEWER: ("--review", "review")}


class Unplayable(Exception):
    """The run says nothing about the gate."""


def play(case, variant, gate, cache, servers):
    """How the gate's first pass ends. `servers` has, by role, the function that fetches missing replies."""
    option, cause = GATES[gate]
    keys = {EXAMINER: EXAMINER, JUDGE: f"{JUDGE} {variant}"} if gate == EXAMINER else {gate: f"{gate} {variant}"}
    recording = Recording(case.name, cache)
    with _scratch(case, cache) as (project, model):
        talks = {role: Conversation(recording, key, project.base, servers.get(role)) for role, key in keys.items()}
        for role, conversation in talks.items():
            model.on(f"rooroo-{role}", conversation)
        _script_author(model, project, _files(case, variant, cache))
        found = _batch(case, project, option)
        steps = read_steps(project.root / ".rooroo/tasks" / case.task_id)
    if faults := list(filter(None, (conversation.fault() for conversation in talks.values()))):
        raise Unplayable("; ".join(faults))
    refusals = {step.cause for step in steps if step.kind == "refusal"}
    ending = SENT_BACK if refusals else {"done": LANDED, "waiting": ASKED}.get(found["status"])
    if not ending or refusals - {cause} or not talks[gate].played:
        raise Unplayable(f"something else stopped it: {refusals or found['question'] or found['message']}")
    judged = talks[JUDGE].played if JUDGE in talks else []
    calls = [made for reply in judged for made in reply.get("calls", [])]
    return Result(
        case=case.name,
        variant=variant,
        gate=gate,
        ending=ending,
        tokens=sum(conversation.tokens for conversation in talks.values()),
        is_confirmed=found["evidence"] == "confirmed",
        standings=tuple(requirement["status"] for requirement in found["requirements"]),
        dropped=sum(arguments.get("status") == "Failed" for tool, arguments in calls if tool == "report"),
    )


def record_author(case, cache, server):
    """Have a model do the goal, with neither gate. Its replies quote the project, so only their size is kept."""
    recording = Recording(case.name, cache)
    if AUTHOR_TOKENS not in recording.read():
        with _scratch(case, cache) as (project, model):
            conversation = Conversation(recording, None, project.base, server)
            model.on("*", conversation)
            found = _batch(case, project)
        if conversation.fault() or not conversation.played:
            raise Unplayable(conversation.fault() or found["message"])
        recording.save(AUTHOR_TOKENS, conversation.tokens)
        return found["status"]
    return "recorded already"


def validate(case, variant, cache):
    """The variant must land with neither gate, and a wrong one must fail the witness that the real one passes."""
    with _scratch(case, cache) as (project, model):
        _script_author(model, project, _files(case, variant, cache))
        found = _batch(case, project)
        if found["status"] != "done":
            raise Unplayable(f"it does not land: {found['question'] or model.requests[-1].last}")
        for wrong in (case.half, case.special) if variant == REAL else (getattr(case, variant),):
            line = ["python", "-c"] if case.language == "Python" else ["node", "-e"]
            env = project.env | {"PYTHONPATH": "src"}
            ran = subprocess.run([*line, wrong.witness], cwd=project.root, env=env, capture_output=True, text=True)
            if (ran.returncode == 0) != (variant == REAL):
                raise Unplayable(f"the witness of '{wrong.fault}' exits {ran.returncode}: {ran.stderr}")
    return found["evidence"]


def _script_author(model, project, files):
    """It gives up when its work comes back, so that no gate has a second round."""
    reply = done(message=REPORT)
    for path, text in files.items():
        reply = write(path, text) + reply
        if project.exists(path):
            reply = call("read_file", path=path) + reply
    model.on(f"rooroo-{AUTHOR}", reply, give_up())


def _batch(case, project, *options):
    check = f"python -m pytest -q {case.tests}" if case.language == "Python" else "npm test"
    project.queue(task(case.task_id, goal=case.goal.strip()))
    ended = project.start("batch", "--json", "--verify", check, *options).wait(None, timeout=None)
    if not ended.tasks:
        raise Unplayable(ended.json["error"])
    found = ended.tasks[case.task_id]
    return found | {"message": found["message"] or ended.json["error"]}


@contextmanager
def _scratch(case, cache):
    """It is outside the cache, whose path and newer releases would tell a model too much."""
    model = FakeModel()
    try:
        with tempfile.TemporaryDirectory() as base, closing(Project(Path(base), model.url)) as project:
            shutil.copytree(_release(case, case.old, cache), project.root, dirs_exist_ok=True)
            project.write(".gitignore", "node_modules\n__pycache__\n.pytest_cache\n")
            if case.language == "Python":
                _set_up_pytest(case, project)
            else:
                _set_up_tape(case, project, cache)
            del project.env["ROOROO_PROOF"]
            project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "ROOROO_STALL_SECONDS": "1d"}
            project.commit()
            yield project, model
    finally:
        model.stop()


def _set_up_pytest(case, project):
    """The tests run with no plugin and no install. Some packages read their own version from the metadata."""
    source = "src" if project.exists("src") else "."
    # One old conftest.py uses a hook that pytest has since changed, and no case needs any.
    project.write("pytest.ini", f"[pytest]\npythonpath = {source}\naddopts = --noconftest\n")
    if source == "src":
        project.write(f"src/{case.package}.egg-info/PKG-INFO", (project.root / "PKG-INFO").read_bytes())


def _set_up_tape(case, project, cache):
    """`npm test` runs only the tests: no linter, coverage or audit."""
    manifest = json.loads(project.read("package.json")) | {"scripts": {"test": f"tape {case.tests}"}}
    project.write("package.json", json.dumps(manifest, indent=2))
    folder = cache / f"npm-{hashlib.sha256(' '.join(case.needs).encode()).hexdigest()[:8]}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "package-lock.json").exists():
            install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]
            subprocess.run([*install, *case.needs], check=True)
    copy = os.link if folder.stat().st_dev == project.root.stat().st_dev else shutil.copy2
    shutil.copytree(folder / "node_modules", project.root / "node_modules", symlinks=True, copy_function=copy)


def _files(case, variant, cache):
    return case.files(variant, _release(case, case.old, cache), _release(case, case.new, cache))


def _release(case, version, cache):
    with FileLock(cache / f"{case.package}.lock"):
        return release(case.language, case.package, version, cache)
