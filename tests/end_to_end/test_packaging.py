"""rooroo as a user gets it: built, installed into a fresh environment, and run far from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.harness import project as harness
from tests.harness.model import call, done, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.environ.get("ROOROO_TEST_DOWNLOADS") != "1", reason="needs the package index: set ROOROO_TEST_DOWNLOADS=1"
    ),
]

CHECKOUT = Path(__file__).parents[2]
STRAYS = ["notes.txt", ".env", ".rooroo/tasks/a/transcript.jsonl", "experts/__pycache__/a.pyc", "dist/old.whl"]


def execute(*words, folder):
    # pip keeps its settings, but not the way to an installed copy; git gets none of the user's.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "PIP_NO_CACHE_DIR": "1"}
    ran = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]
    return ran.stdout


def install(requirement, folder):
    """The folder of programs in a new environment that holds only this and what it declares."""
    execute(sys.executable, "-m", "venv", folder / "env", folder=folder)
    execute(folder / "env/bin/pip", "install", "--quiet", "--no-compile", requirement, folder=folder)
    return folder / "env/bin"


def use(programs, project, monkeypatch):
    monkeypatch.setattr(harness, "INSTALLED", str(programs / "rooroo"))
    project.env["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the checkout's files as they are now, and the strays that gather in a real one."""
    folder = tmp_path_factory.mktemp("source")
    caches = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", ".hypothesis")
    shutil.copytree(CHECKOUT, folder, ignore=caches, dirs_exist_ok=True)
    execute("git", "init", "--quiet", folder=folder)
    execute("git", "add", "--all", folder=folder)
    execute("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm.", folder=folder)
    for name in STRAYS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("stray")
    return folder


@pytest.fixture(scope="module")
def built(source, tmp_path_factory):
    """`build` makes the wheel from the sdist, so the wheel proves both."""
    folder = tmp_path_factory.mktemp("built")
    execute(sys.executable, "-m", "build", "--outdir", folder, source, folder=folder)
    return folder


@pytest.fixture(scope="module")
def from_wheel(built):
    return install(next(built.glob("*.whl")), built)


@pytest.fixture(scope="module")
def from_git(source, tmp_path_factory):
    return install(f"git+{source.as_uri()}", tmp_path_factory.mktemp("git"))


def test_the_wheel_has_every_file_of_the_packages_and_the_sdist_has_no_strays(source, built):
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        packaged = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packaged == set(execute("git", "ls-files", "navigator", "experts", folder=source).splitlines())
    with tarfile.open(next(built.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert not names.intersection(STRAYS)
    assert {"LICENSE", "README.md", "docs/examples/queue.jsonl", "tests/conftest.py"} <= names


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_an_installed_copy_does_the_main_job(way, project, model, monkeypatch, request):
    use(programs := request.getfixturevalue(way), project, monkeypatch)
    where = execute(programs / "python", "-c", "import navigator; print(navigator.__file__)", folder=project.root)
    assert Path(where).is_relative_to(programs.parent)
    shutil.copytree(CHECKOUT / "docs/examples/project", project.root, dirs_exist_ok=True)
    project.commit()
    model.on("rooroo-navigator", call("triage", route="simple", expert="developer"))
    model.on("rooroo-developer", call("edit_file", path="grades.py", old="//", new="/") + done())
    ended = project.run_installed("run", "Fix the failing test.", "--verify", "python3 -m unittest", "--json")
    assert [task["verified"] for task in ended.tasks.values() if task["changed_files"]] == [True]
    heard = model.heard("rooroo-developer")[0].text
    for name in ("roles/rooroo/rooroo-developer.md", "agent/prompts/conduct.md"):
        assert (CHECKOUT / "experts" / name).read_text().strip().splitlines()[-1] in heard
    assert all(role in project.run_installed("roles", "list").out for role in ("flow-code", "adaptive-manager"))
    for kind in ("html", "md", "junit"):
        assert "Fix the failing test." in project.run_installed("report", "--format", kind, "--output", "-").out


@pytest.mark.parametrize(
    ("extra", "arguments", "code"),
    [
        ("local", ["run", "Work.", "--expert", "developer", "--model", "local", "--api-base", ""], 5),
        ("mcp", ["mcp"], 2),
        ("cluster", ["worker", "--temporal", "{server}", "--remote", "."], 2),
        ("cluster", ["run", "Work.", "--expert", "developer", "--temporal", "{server}", "--remote", "."], 2),
    ],
)
def test_a_missing_extra_names_its_install_command(extra, arguments, code, from_wheel, project, model, monkeypatch):
    use(from_wheel, project, monkeypatch)
    project.commit()
    arguments = [word.format(server=f"127.0.0.1:{model.server_port}") for word in arguments]
    wanted = f"{from_wheel}/python[\\d.]* -m pip install 'rooroo\\[{extra}\\] @ file://.*\\.whl'"
    assert re.search(wanted, project.run_installed(*arguments, code=code).err)


def test_a_run_without_the_mcp_extra_goes_on_and_its_advice_works(from_git, project, model, monkeypatch):
    use(from_git, project, monkeypatch)
    project.write(".roo/mcp.json", json.dumps({"mcpServers": {"notes": {"command": "true"}}}))
    model.on("*", write("a.txt") + done())
    said = project.run_installed("run", "Work.", "--expert", "developer", "--trust").err
    execute(*shlex.split(re.search("To use them, run: (.*)", said)[1]), "--no-compile", folder=project.root)
    execute(from_git / "python", "-c", "import mcp", folder=project.root)
