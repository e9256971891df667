import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from experts.sandbox import bubblewrap, copies, git_folder
from experts.sandbox.shell import Shell
from experts.sandbox.untracked import survey
from experts.sandbox.view import record_origin
from tests.experts.bench import role

PYTHON = shlex.quote(os.path.realpath(sys.executable))
INSTALL = (
    f"{PYTHON} -m venv --without-pip .venv; "
    'for d in .venv/lib/*/site-packages; do echo "$PWD/src" > "$d/calc.pth"; done'
)


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(bench):
    git(bench.root, "add", "-A")
    git(bench.root, "commit", "-qm", "Work")


def enter_worktree(bench, prefix=""):
    top = bench.root.parent / "user/.cache/rooroo/worktrees/slot/tree"
    git_folder.create(git_folder.find(bench.root), top / ".git")
    git(top, "reset", "-q", "--hard")
    record_origin(top, bench.root, bench.root)
    bench.grant(folder=top / prefix, home=bench.root / prefix)
    return top


def check(bench, command, **options):
    return bench.run(command, approved=True, **options)


@pytest.fixture
def checkout(bench):
    git(bench.root, "init", "-q")
    bench.put(".gitignore", "node_modules\n.rooroo\n_version.py\ndist\nbuild\n.env\n*.o\n*.so\n")
    bench.put("src/calc.py", "print('old')\n")
    bench.put("node_modules/a/index.js", "dependency\n")
    commit(bench)
    return bench


@pytest.fixture(params=["overlays", "no overlays", "no sandbox"])
def anywhere(checkout, request, monkeypatch):
    """The checkout, on each kind of machine."""

    async def no_overlays(shell):
        return False

    checkout.mode = {"commands": "allow"} if request.param == "no sandbox" else {}
    checkout.policy(**checkout.mode)
    if request.param == "no overlays":
        monkeypatch.setattr(Shell, "_overlay_test", no_overlays)
    can = asyncio.run(checkout.shell.abilities())
    if (request.param == "overlays" and not can.overlays) or (request.param == "no overlays" and not can.mounts):
        pytest.skip("this machine's sandbox cannot do that")
    return checkout


@pytest.fixture
def sandboxed(anywhere):
    if anywhere.mode or not bubblewrap.find():
        pytest.skip("needs a sandbox")
    return anywhere


def test_an_editable_install_imports_the_tasks_code(anywhere, monkeypatch):
    subprocess.run(INSTALL, shell=True, cwd=anywhere.root, check=True)
    monkeypatch.setenv("PATH", f"{anywhere.root}/.venv/bin:{os.environ['PATH']}")
    anywhere.put("src/_version.py", "print('1.0')\n")
    top = enter_worktree(anywhere)
    (top / "src/calc.py").write_text("print('new')\n")
    assert check(anywhere, "python -c 'import calc, _version'").output == "new\n1.0\n"
    assert git(top, "status", "--porcelain", "--ignored") == " M src/calc.py\n"


def test_writes_to_dependencies_reach_only_the_tasks_own_commands(anywhere):
    enter_worktree(anywhere)
    read = "cat node_modules/a/*"
    assert anywhere.run("echo edited > node_modules/a/index.js; echo added > node_modules/a/more").ok
    assert anywhere.run(read).output == "edited\nadded\n"
    assert check(anywhere, f"{read}; rm node_modules/a/index.js").output == "dependency\n"
    assert check(anywhere, read).output == "dependency\n"
    anywhere.run("rm -r node_modules/a")
    anywhere.grant(task_id="next")
    assert anywhere.run(read).output == "dependency\n"
    assert [path.name for path in (anywhere.root / "node_modules/a").iterdir()] == ["index.js"]


def test_what_setup_installs_outlasts_every_task(anywhere):
    top = enter_worktree(anywhere)
    assert check(anywhere, "echo one > node_modules/b; mkdir dist; echo two > dist/c", setup=True).ok
    assert check(anywhere, "echo three >> dist/c", setup=True).ok
    anywhere.run("rm node_modules/b dist/c")
    assert check(anywhere, "cat node_modules/{a/index.js,b} dist/c").output.split() == [
        "dependency", "one", "two", "three"
    ]  # fmt: skip
    assert not git(top, "status", "--porcelain", "--ignored") and not (anywhere.root / "node_modules/b").exists()


def test_the_users_build_output_is_left_out_unless_it_is_listed(checkout):
    for name in ("dist/old.js", "src/a.o", "build/CMakeCache.txt", "env/pyvenv.cfg", "notes.txt"):
        checkout.put(name)
    found = survey(checkout.root)
    assert (found.needed, found.build_trees, found.output) == (["env", "node_modules"], ["build"], ["dist", "src/a.o"])
    checkout.put(".worktreeinclude", "dist/\nbuild/\nnotes.txt\n")
    assert survey(checkout.root).needed == ["dist", "env", "node_modules", "notes.txt"]


def test_an_extension_module_is_left_out_once_its_source_changes(anywhere):
    anywhere.put("fast.c")
    anywhere.put("fast.cpython.so")
    commit(anywhere)
    top = enter_worktree(anywhere)
    assert check(anywhere, "test -e fast.cpython.so").ok
    (top / "fast.c").write_text("changed")
    assert not check(anywhere, "test -e fast.cpython.so").ok
    (top / "fast.c").unlink()
    assert not check(anywhere, "test -e fast.cpython.so").ok


def test_an_extension_module_is_left_out_once_a_source_of_another_name_changes(checkout):
    checkout.put("rust/lib.rs")
    checkout.put("src/_core.abi3.so")
    commit(checkout)
    top = enter_worktree(checkout)
    (top / "src/calc.py").write_text("changed")
    assert check(checkout, "test -e src/_core.abi3.so").ok
    (top / "rust/lib.rs").write_text("changed")
    assert not check(checkout, "test -e src/_core.abi3.so").ok


def test_a_large_folder_of_data_is_not_copied(anywhere, monkeypatch):
    monkeypatch.setattr(copies, "LARGE_BYTES", 1)
    anywhere.put(".git/info/exclude", "data\n")
    anywhere.put("data/rows", "rows\n")
    anywhere.put("data/.env", "secret\n")
    top = enter_worktree(anywhere)
    assert check(anywhere, "cat data/rows").output == "rows\n"
    assert anywhere.mode or check(anywhere, "cat data/.env").output == ""
    assert not list(top.parent.rglob("rows")) and not (top / "data").exists()


def test_a_build_made_during_the_run_is_older_than_the_tasks_sources(sandboxed):
    top = enter_worktree(sandboxed)
    os.utime(top / "src/calc.py", (1e9, 1e9))
    sandboxed.put("build/CMakeCache.txt")
    assert check(sandboxed, "test -e build/CMakeCache.txt -a src/calc.py -nt build/CMakeCache.txt").ok


def test_a_submodule_is_there_and_git_still_works(anywhere):
    library = anywhere.root.parent / "library"
    git(anywhere.root, "clone", "-q", ".", str(library))
    git(anywhere.root, "submodule", "add", "-q", str(library), "vendor/lib")
    commit(anywhere)
    top = enter_worktree(anywhere)
    assert check(anywhere, "git status --short && cat vendor/lib/src/calc.py").output == "print('old')\n"
    assert not git(top, "status", "--porcelain")


def test_a_check_has_a_git_folder_of_its_own(sandboxed):
    top = enter_worktree(sandboxed)
    before = git(sandboxed.root, "count-objects"), git(sandboxed.root, "for-each-ref")
    ran = check(sandboxed, "echo new > a && git add a && git -c user.name=t -c user.email=t@t stash -q && git tag t")
    assert ran.ok, ran.output
    assert (git(sandboxed.root, "count-objects"), git(sandboxed.root, "for-each-ref")) == before
    assert check(sandboxed, "git tag; git log --format=%s").output == "Work\n" and not git(top, "tag")


def test_a_hooks_git_variables_do_not_reach_commands(checkout, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(checkout.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(checkout.root / ".git/index"))
    assert checkout.run("echo $GIT_DIR$GIT_INDEX_FILE").output == "\n"


def test_dot_env_is_read_only_by_checks_and_only_when_exposed(anywhere):
    anywhere.put(".env", "MODE=test\nHOST=db.internal.example\n")
    top = enter_worktree(anywhere)
    hidden = check(anywhere, "cat .env")
    assert not hidden.ok
    if not anywhere.mode:
        assert hidden.obstacle == "hidden-file" and 'expose = [".env"]' in hidden.advice
    anywhere.policy(expose=[".env"], **anywhere.mode)
    assert check(anywhere, "cat .env").output == "MODE=test\nHOST=[secret:HOST]\n"
    assert not anywhere.run("cat .env").ok and not (top / ".env").exists()


def test_secrets_inside_a_lent_folder_stay_hidden(sandboxed):
    sandboxed.put(".git/info/exclude", "local\n")
    sandboxed.put("local/.env", "secret\n")
    sandboxed.put("local/data", "data\n")
    enter_worktree(sandboxed)
    assert check(sandboxed, "cat local/.env local/data").output == "data\n"


def test_nothing_is_lent_through_a_symlink_that_the_task_made(anywhere):
    anywhere.put("src/_version.py")
    top, elsewhere = enter_worktree(anywhere), anywhere.root.parent / "elsewhere"
    elsewhere.mkdir()
    shutil.rmtree(top / "src")
    (top / "src").symlink_to(elsewhere)
    assert check(anywhere, "ls src/ 2>/dev/null").output == ""


def test_a_workspace_below_the_top_gets_the_dependencies_above_it(anywhere):
    enter_worktree(anywhere, "src")
    assert anywhere.run("echo > new; cat ../node_modules/a/index.js").output == "dependency\n"
    assert (anywhere.access.folder / "new").exists() and not (anywhere.root / "src/new").exists()


def test_a_role_that_cannot_edit_still_has_the_dependencies(sandboxed):
    enter_worktree(sandboxed)
    sandboxed.grant(role=role(groups=("read", "command")))
    output = sandboxed.run("cat node_modules/a/index.js; echo > a").output
    assert output.startswith("dependency\n") and "cannot change the project" in output


def test_a_copy_of_a_folder_outside_git_is_shown_in_the_same_way(anywhere):
    shutil.rmtree(anywhere.root / ".git")
    copy = anywhere.root.parent / "user/.cache/rooroo/copies/T"
    shutil.copytree(anywhere.root / "src", copy / "src")
    record_origin(copy, anywhere.root, None)
    anywhere.grant(folder=copy)
    assert check(anywhere, "cat node_modules/a/index.js").output == "dependency\n"
    if not anywhere.mode:
        assert check(anywhere, "pwd").output == f"{anywhere.root}\n"
        assert not check(anywhere, "git log --format=%s").ok
    assert not (copy / "node_modules").exists() and not (copy / ".git").exists()


@pytest.mark.parametrize(
    ("command", "obstacle"),
    [
        ("echo 'Temporary failure in name resolution'; false", "network"),
        ("echo 'Temporary failure in name resolution'", None),
        ("echo 'Connection refused'; false", None),
        pytest.param(
            "echo > ../beside", "read-only", marks=pytest.mark.skipif(not bubblewrap.find(), reason="needs bubblewrap")
        ),
        ("no-such-program", "missing-program"),
        ("false", None),
    ],
)
def test_a_failure_says_whether_the_surroundings_caused_it(checkout, command, obstacle):
    checkout.policy()
    if not asyncio.run(checkout.shell.sandboxed()):
        pytest.skip("needs a sandbox")
    assert check(checkout, command).obstacle == obstacle


def install(bench, environment, source, editable=True):
    origin = {"url": source.as_uri(), "dir_info": {"editable": editable}}
    bench.put(f"{environment}/pyvenv.cfg")
    bench.put(f"{environment}/lib/python3.11/site-packages/calc-1.dist-info/direct_url.json", json.dumps(origin))
    return str((bench.root / environment).resolve())


def unsound(bench, command):
    return asyncio.run(bench.shell.unsound(command, bench.access))


def test_an_editable_install_outside_the_project_is_sound_only_under_a_mount(anywhere, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", install(anywhere, "../env", anywhere.root))
    assert not unsound(anywhere, "pytest")
    enter_worktree(anywhere)
    for command in ("pytest", f"{shlex.quote(str(anywhere.root))}/node_modules/.bin/jest"):
        assert bool(unsound(anywhere, command)) == bool(anywhere.mode)
    assert not unsound(anywhere, "PYTHONPATH=src pytest") and not unsound(anywhere, ".venv/bin/pytest")


def test_an_installed_copy_of_the_project_is_never_sound(anywhere):
    install(anywhere, ".venv", anywhere.root, editable=False)
    enter_worktree(anywhere)
    assert "pip install -e" in unsound(anywhere, ".venv/bin/pytest")
    assert not unsound(anywhere, "tox")


def test_a_worker_notices_an_install_of_another_clone(checkout, monkeypatch):
    other, unrelated = checkout.root.parent / "other", checkout.root.parent / "unrelated"
    git(checkout.root, "clone", "-q", ".", str(other))
    git(checkout.root, "init", "-q", str(unrelated))
    git(unrelated, "commit", "-qm", "Unrelated", "--allow-empty")
    top = enter_worktree(checkout)
    record_origin(top, None, checkout.root)
    checkout.grant(home=top.with_name("workspace"))
    monkeypatch.setenv("VIRTUAL_ENV", install(checkout, "../env", unrelated))
    assert not unsound(checkout, "pytest")
    install(checkout, "../env", other)
    assert "editable install" in unsound(checkout, "pytest")


@pytest.mark.parametrize(
    ("command", "is_sound"),
    [
        ("PYTHONPATH=tests pytest", False),
        ("PYTHONPATH=. pytest", False),
        ("pytest -c tox.ini", False),
        ("pip install -r ./requirements.txt && pytest", False),
        ("./bin/test", False),
        ('PYTHONPATH="$PWD/src:$PYTHONPATH" pytest', True),
        ("pip install -e '.[test]' && pytest", True),
        ("tox -e py", True),
    ],
)
def test_only_a_command_that_leads_to_the_tasks_code_is_sound(checkout, monkeypatch, command, is_sound):
    monkeypatch.setenv("VIRTUAL_ENV", install(checkout, "../env", checkout.root))
    checkout.policy(commands="allow")
    enter_worktree(checkout)
    assert (unsound(checkout, command) is None) == is_sound


@pytest.mark.parametrize(("folder", "is_sound"), [("src", True), ("tests", False)])
def test_pytests_import_path_must_lead_past_an_installed_copy(checkout, folder, is_sound):
    install(checkout, ".venv", checkout.root, editable=False)
    checkout.put("pyproject.toml", f'[tool.pytest.ini_options]\npythonpath = [\n  "{folder}",\n]\n')
    enter_worktree(checkout)
    assert (unsound(checkout, ".venv/bin/pytest") is None) == is_sound


def test_exposed_values_are_masked_whole_in_any_encoding(checkout):
    text = "# caf\xe9\nHOST=db.internal\nPLACE=db.internal/customers\n"
    (checkout.root / "test.env").write_bytes(text.encode("cp1252"))
    checkout.policy(commands="allow", expose=["test.env"])
    assert check(checkout, "tail -1 test.env").output == "PLACE=[secret:PLACE]\n"
