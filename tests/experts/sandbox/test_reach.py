"""What a task's commands can reach, under each Linux sandbox."""

import asyncio
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

from experts.folders import user_folder
from experts.permissions.credentials import holds_login
from experts.sandbox import bubblewrap, git_config, git_folder, scratch, stand_ins, variables
from experts.sandbox.toolchains import Toolchains
from experts.sandbox.view import record_origin

PYTHON = shlex.quote(sys.executable)
SECRET = "dummy-4f9a8b7c6d5e"


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(bench):
    git(bench.root, "init", "-q")
    git(bench.root, "add", "-A")
    git(bench.root, "commit", "-qm", "Work", "--allow-empty")


def enter_copy(bench):
    top = bench.root.parent / "user/.cache/rooroo/worktrees/slot/tree"
    git_folder.create(git_folder.find(bench.root), top / ".git")
    git(top, "reset", "-q", "--hard")
    record_origin(top, bench.root, bench.root)
    bench.grant(folder=top)
    return top


def program(bench, name, text):
    bench.put(name, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return (bench.root / name).resolve()


@pytest.fixture(params=["bubblewrap", "Landlock"])
def box(bench, request, monkeypatch):
    if request.param == "Landlock":
        monkeypatch.setattr(bubblewrap, "find", lambda: None)
    bench.policy()
    sandbox = asyncio.run(bench.shell.choice()).sandbox
    if not sandbox or request.param != sandbox.NAME:
        pytest.skip(f"{request.param} does not work here")
    bench.put("a.txt")
    return bench


@pytest.fixture(params=["copy", "in place"])
def enter(box, request):
    return (lambda: enter_copy(box)) if request.param == "copy" else lambda: box.root


def test_only_toolchains_are_lent_of_the_home_folder(box, monkeypatch):
    lent = [".tide/1/lib/core", ".cargo/registry/crate", ".local/share/pipx/venvs/x/lib/x", ".cargo/config.toml", "t/a"]
    unlent = ["code/shop/.env", "code/shop/notes", "Documents/a", ".cargo/credentials.toml", ".local/share/notes"]
    unlent += [".tide/1/credentials.json", "../beside"]
    for name in lent + unlent:
        box.put(f"../user/{name}", f"{name}\n")
    box.put("../user/.npmrc", f"//example.invalid/:_authToken={SECRET}\n")
    folders = [program(box, f"../user/{name}/bin/x", "").parent for name in (".tide/1", "code/shop", "Documents")]
    tool = program(box, "../user/apps/tool/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../lib/data"')
    box.put("../user/apps/tool/lib/data", "data\n")
    folders.append(program(box, "../user/.local/bin/x", "").parent)
    (folders[-1] / "tool").symlink_to(tool)
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    commit(box)
    enter_copy(box)
    box.policy(sandbox_readable=["~/t"])
    for home in ("~", shlex.quote(os.environ["HOME"])):
        names = " ".join(f"{home}/{name}" for name in [*lent, *unlent, ".npmrc"])
        assert box.run(f"cat {names} 2>/dev/null; tool").output.split() == [*lent, "data"]
    box.run(f"touch ~/outside {shlex.quote(os.environ['HOME'])}/outside ~/.cargo/registry/outside")
    assert not list(box.root.parent.glob("user/**/outside"))


def test_an_environments_interpreter_is_lent(box):
    python = program(box, "../user/pythons/3/bin/python3", "echo ran")
    box.put("../user/pythons/3/lib/os.py")
    box.put(".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (box.root / ".venv/python").symlink_to(python)
    assert box.run(".venv/python").output == "ran\n"


def test_git_hands_over_no_hidden_file_and_no_login(box, enter):
    box.put(".rooignore", "private/\n")
    for version in "12":
        box.put("private/list.csv", f"{SECRET}-{version}\n")
        box.put(".env", f"A={SECRET[::-1]}{version}\n")
        commit(box)
    box.put("prod.env", f"{SECRET}-staged\n")
    git(box.root, "hash-object", "-w", "prod.env")
    git(box.root, "remote", "add", "origin", f"https://user:{SECRET}@example.invalid/r.git")
    git(box.root, "config", "--global", "github.token", SECRET)
    enter()
    real = shlex.quote(str(box.root / ".git"))
    reads = "git diff; git log -p; git remote -v; git config --list; git cat-file --batch-all-objects --batch"
    reads += f"; cat ~/.gitconfig {real}/config; git --git-dir={real} log -p"
    for approved in (False, True):
        output = box.run(reads, approved=approved).output
        assert SECRET not in output and SECRET[::-1] not in output and "[secret" not in output


@pytest.mark.parametrize("rule", ["lib/", "lib/list.csv"])
def test_a_submodules_history_hands_over_no_hidden_file(box, enter, rule):
    library = box.put("../library/list.csv", SECRET).parent.resolve()
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "List"]):
        git(library, *words)
    box.put(".rooignore", rule)
    commit(box)
    git(box.root, "submodule", "add", "-q", str(library), "lib")
    commit(box)
    has_own_git = enter() != box.root or asyncio.run(box.shell.abilities()).mounts
    assert SECRET not in box.run("git -C lib log -p; GIT_WORK_TREE=. git --git-dir=.git/modules/lib log -p").output
    assert box.run("git status", approved=True).ok or not has_own_git


def test_a_file_that_is_hidden_during_a_run_leaves_the_history_too(box):
    box.put("list.csv", SECRET)
    commit(box)
    assert SECRET in box.run("git log -p").output
    box.put(".rooignore", "list.csv")
    assert SECRET not in box.run("git log -p").output


def test_the_history_is_copied_again_if_the_cache_loses_it(box):
    box.put(".rooignore", "list.csv")
    box.put("list.csv", SECRET)
    commit(box)
    first = box.run("git log -p").output
    shutil.rmtree(user_folder("cache") / "history")
    assert SECRET not in first and box.run("git log -p").output == first


def test_a_hidden_file_that_is_committed_during_a_run_stays_out_of_the_history(box):
    for name in ("first.txt", "second.txt"):
        box.put(name, "text")
        commit(box)
        assert name in box.run("git log -p").output
    box.put(".env", f"A={SECRET}\n")
    commit(box)
    (box.root / ".env").unlink()
    commit(box)
    assert SECRET not in box.run("git log -p").output


def test_git_follows_the_repositorys_config_and_the_files_that_it_includes(box):
    commit(box)
    top, included = enter_copy(box), box.put("../more.gitconfig", "[alias]\nsecond = status\n").resolve()
    git(top, "config", "alias.first", "status")
    assert box.run("git first").ok and not box.run("git second").ok
    git(top, "config", "include.path", str(included))
    assert box.run("git second").ok


@pytest.mark.parametrize("tool", ["lfs", "crypt"])
def test_git_works_on_files_in_lfs_and_git_crypt(box, tool):
    if not shutil.which(f"git-{tool}"):
        pytest.skip(f"needs git-{tool}")
    commit(box)
    git(box.root, *(["lfs", "install", "--local"] if tool == "lfs" else ["crypt", "init"]))
    driver = "lfs" if tool == "lfs" else "git-crypt"
    box.put(".gitattributes", f"*.bin filter={driver} diff={driver}\n")
    box.put("a.bin", "text\n")
    commit(box)
    enter_copy(box)
    ran = box.run("touch a.bin && git diff --exit-code && rm a.bin && git checkout -q . && cat a.bin", approved=True)
    assert (ran.ok, ran.output) == (True, "text\n")
    assert box.run("git status && ! test -e .git/git-crypt/keys").ok


def test_a_hidden_tracked_file_does_not_look_changed(box):
    box.put(".env", "PORT=8000\n")
    commit(box)
    top = enter_copy(box)
    ran = box.run("git diff --exit-code && git status --short && echo 2 > a.txt && git add -A", approved=True)
    assert (ran.ok, ran.output) == (True, "")
    assert box.run("git add -A; git write-tree >/dev/null && git log --format=%s", approved=True).output == "Work\n"
    assert git(top, "status", "--short") == " M a.txt\n"


def test_a_hidden_file_stays_hidden_after_a_rename(box, enter):
    box.put(".rooignore", "/data/deep/list.csv\n")
    box.put("data/deep/list.csv", SECRET)
    commit(box)
    folder = enter()
    box.run(f'{PYTHON} -S -c \'import os; os.rename("data", "assets")\'; mv data/deep other; ln data/deep/* linked')
    assert SECRET not in box.run("grep -r . assets other linked data").output
    assert (folder / "data/deep/list.csv").read_text() == SECRET


def test_what_a_killed_command_had_moved_aside_is_put_back(box):
    box.put("api/.env", "A=1\n")
    commit(box)
    top = enter_copy(box)

    async def die():
        async with box.shell.prepared(["true"], box.access):
            shutil.copytree(top.parent, top.parent.with_name("killed"), symlinks=True)

    asyncio.run(die())
    left = top.parent.with_name("killed") / top.name
    stand_ins.put_back(left)
    assert (left / "api/.env").read_text() == "A=1\n" and not (left / ".git").is_symlink()


def test_a_command_reaches_its_own_servers_and_none_of_the_machines(box, monkeypatch):
    own = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    monkeypatch.chdir(box.root.parent)  # a socket's path must be short
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.create_server("service", family=socket.AF_UNIX):
        unix = f"os.chdir({str(box.root.parent)!r}); socket.socket(socket.AF_UNIX).connect('service')"
        scripts = [own, f"socket.create_connection({tcp.getsockname()})", unix]
        ran = [box.run(f"{PYTHON} -S -c {shlex.quote(f'import os, socket; {script}')}") for script in scripts]
    assert [result.ok for result in ran] == [True, False, False], ran
    assert not box.run(f"cat /proc/{os.getpid()}/environ").ok


def test_a_daemon_ends_with_its_command(box):
    os.mkfifo(box.root / "alive")
    pipe = os.open(box.root / "alive", os.O_RDONLY | os.O_NONBLOCK)
    daemon = "import subprocess; subprocess.Popen(['sleep', '60'], start_new_session=True, env={}, pass_fds=[9])"
    assert box.run(f"exec 9>alive; {PYTHON} -S -c {shlex.quote(daemon)}").ok
    os.set_blocking(pipe, True)
    assert os.read(pipe, 1) == b""
    os.close(pipe)


def test_only_listed_variables_pass(monkeypatch):
    values = {"LC_ALL": "C", "CARGO_HOME": "/secret:/c", "HTTP_PROXY": "http://proxy.invalid:3128", "TIDE_MODE": "neap"}
    unlisted = {"CHAT": "x", "PIP_INDEX_URL": "https://me:word@example.invalid", "CARGO_REGISTRY_TOKEN": "x"}
    for name, value in (values | unlisted | {"ROOROO_API_KEY": "x"}).items():
        monkeypatch.setenv(name, value)
    passed = variables.passed(["TIDE_*"])
    assert values.items() <= passed.items() and passed.keys().isdisjoint(unlisted)
    assert "PIP_INDEX_URL" in variables.passed(["PIP_INDEX_URL"]) and "ROOROO_API_KEY" not in variables.passed(["*"])


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("index-url = https://token@example.invalid/simple", True),
        ("https://example.invalid/4f9a8b7c6d5e3a2b1c0d/simple", True),
        ("me:word@proxy.invalid:3128", True),
        ("<password>word</password>", True),
        ("-Dhttp.proxyPassword=word", True),
        ("//example.invalid/:_authToken=word", True),
        ('"//example.invalid/:_authToken" "word"', True),
        ('npmAuthIdent: "me:word"', True),
        ("gpr.key=word", True),
        ("ossrhPass=word", True),
        ("<httpHeaders><property><name>Private-Token</name><value>word</value>", True),
        ('BUNDLE_GEM__FURY__IO: "word"', True),
        ('BUNDLE_GEM__TEST: "rspec"', False),
        ("-O2 -Rpass=inline", False),
        ("[user]\n\tsigningKey = 4F9A", False),
        ("index-url = https://example.invalid/simple", False),
        ("url = ssh://git@example.invalid/r.git", False),
        ("always-auth=true\nregistry=https://example.invalid/@scope/", False),
    ],
)
def test_a_login_is_recognised(text, holds):
    assert holds_login(text) == holds


def test_other_projects_keys_are_not_lent_with_a_toolchain(tmp_path, monkeypatch):
    home = tmp_path.resolve()
    private = [".virtualenvs/shop/bin/postactivate", ".conda/envs/shop/etc/conda/activate.d/env_vars.sh"]
    private += ["code/shop/.env", "code/shop/.git"]
    for name in [*private, "keys/.env"]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("CHAT=word" if name.endswith(".env") else "export STRIPE_KEY=word")
    monkeypatch.setenv("HOME", str(home))
    found = Toolchains({"PYTHONPATH": f"{home}/code", "UV_ENV_FILE": f"{home}/keys/.env"}, home / "project")
    assert {home / name for name in private} <= set(found.hidden)
    assert home / "code" in found.lent and home / "keys/.env" not in found.lent


def test_gits_config_is_rewritten_without_logins(tmp_path):
    kept = ['alias.a\nlog "x" \\ y', "core.bare", "remote.a.b.url\nhttps://example.invalid/r"]
    dropped = ["http.extraheader\nx", "credential.helper\nx", "url.https://a:b@example.invalid/.insteadof\nx"]
    (tmp_path / "config").write_text(git_config.rewrite([*kept[:2], kept[2].replace("//", "//a:b@"), *dropped]))
    assert git(tmp_path, "config", "--file=config", "--list", "-z").split("\0")[:-1] == kept


def test_only_a_killed_runs_temporary_folder_is_swept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    living = scratch.Scratch()
    killed = living.path.with_name(f"{living.path.name}-killed")
    (killed / "locked").mkdir(parents=True, mode=0)
    scratch.sweep()
    assert living.path.exists() and not killed.exists()
    living.close()
    assert not living.path.exists()


@pytest.mark.parametrize("overlays", [True, False])
def test_a_check_starts_from_what_landed_code_cached_and_leaves_nothing(box, enter, overlays):
    commit(box)
    enter()
    box.shell._overlays = None if overlays else False
    show = 'cat "$GOCACHE"/*/*'
    spoil = 'cd "$GOCACHE/a" && cp -p built ../old && echo false >built && touch -r ../old built && echo >new'
    assert box.run('mkdir -p "$GOCACHE/a" && echo early >"$GOCACHE/a/early"', approved=True).ok
    box.grant(fills_cache=True)
    assert box.run('mkdir -p "$GOCACHE/a" && echo true >"$GOCACHE/a/built"', approved=True).ok
    box.grant(fills_cache=False)
    assert box.run(f"{spoil}; chmod 500 .; {show}", approved=True).output.split() == ["false"]
    assert box.run(show, approved=True).output == "true\n"


def test_the_checkouts_own_path_never_leads_to_the_users_code(box):
    box.put(".gitignore", "tools\n")
    commit(box)
    box.put("tools/sdk", "sdk\n")
    (enter_copy(box) / "a.txt").write_text("task\n")
    root = shlex.quote(str(box.root))
    assert box.run(f"cat {root}/tools/sdk", approved=True).output == "sdk\n"
    assert box.run(f"cat {root}/a.txt 2>/dev/null", approved=True).output in ("task\n", "")
    assert box.run(f"cat {root}/a.txt", approved=True, is_hook=True).ok
    box.policy(sandbox_writable=[str(box.root.parent)])
    box.run(f"echo changed | tee {root}/a.txt {root}/tools/sdk", approved=True)
    assert [(box.root / name).read_text() for name in ("a.txt", "tools/sdk")] == ["x\n", "sdk\n"]
    box.policy(sandbox_readable=["a.txt"])
    assert box.run(f"cat {root}/a.txt", approved=True).ok
