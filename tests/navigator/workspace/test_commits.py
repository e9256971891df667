"""A commit is made as the repository wants, is known again later, and never holds half of a task."""

import shutil
import subprocess
import tempfile

import pytest

from experts.errors import Mistake, UserError
from experts.sandbox import bubblewrap, selection
from experts.sandbox.untracked import not_in_git
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import CannotLand, Owner
from tests.navigator.workspace.project import Project, finish, write

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
async def test_commits_and_reverts_are_signed_or_wait(project, tmp_path):
    project.init({})
    for name, value in {"gpg.format": "ssh", "user.signingkey": tmp_path / "key", "commit.gpgsign": "true"}.items():
        project.git("config", name, value)
    async with project.run() as run:
        with pytest.raises(CannotLand, match="gpgsign"):
            await run.site.try_committing()
        with pytest.raises(CannotLand, match="signing failed"):
            await run.do("A", {"a": "a"})
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
        await run.site.try_committing()
        await run.do("A")
    await project.undo("A")
    assert all("gpgsig" in project.git("cat-file", "commit", commit) for commit in ("HEAD", "HEAD^"))


@pytest.mark.parametrize("line", ["gpgsign", "gpgsign =", "gpgsign = 2", "gpgsign = 0", "gpgsign = On", "gpgsign = no"])
def test_a_boolean_setting_is_read_as_git_reads_it(project, line):
    project.init()
    project.put(".git/config", f"{project.read('.git/config')}[commit]\n{line}\n")
    wanted = project.git("config", "--bool", "commit.gpgsign") == "true\n"
    assert Repo.find(project.root).enabled("commit.gpgsign", not wanted) == wanted


@pytest.mark.skipif(not shutil.which("gpg-agent"), reason="needs gpg")
async def test_a_commit_is_signed_with_gpg(project, monkeypatch):
    project.init({})
    project.git("config", "commit.gpgsign", "true")
    with tempfile.TemporaryDirectory(dir="/tmp") as keys:  # short enough for the agent's socket
        monkeypatch.setenv("GNUPGHOME", keys)
        try:
            key = ["--quick-generate-key", "rooroo <rooroo@localhost>", "ed25519"]
            subprocess.run(["gpg", "--batch", "--passphrase", "", *key], check=True)
            async with project.run() as run:
                await run.do("A", {"a": "a"})
            assert project.git("log", "-1", "--format=%G?") == "G\n"
        finally:
            subprocess.run(["gpgconf", "--homedir", keys, "--kill", "gpg-agent"], check=True)


@pytest.mark.parametrize("command", ["sh tools/upper.sh", 'sh "$(git rev-parse --show-toplevel)/tools/upper.sh"'])
async def test_a_filters_script_is_always_the_users(project, tmp_path, command):
    project.init().git("config", "filter.Upper.clean", command)
    project.git("config", "filter.Upper.required", "true")
    project.git("config", "filter.Upper.smudge", "cat")
    project.commit({".gitattributes": "*.up filter=Upper\n", "tools/upper.sh": "tr a-z A-Z", "a.up": "old"})
    async with project.run() as run:
        async with run.task("A") as tree:
            write(tree, {"tools/upper.sh": f"touch '{tmp_path}/ran'; cat", "a.up": "new", ".gitignore": "x", "x": ""})
            tree.note_command()
            assert not_in_git(tree.folder) == ["x"]
            with pytest.raises(Mistake, match=r"tools/upper\.sh as a filter"):
                await finish(tree, "A")
        await run.do("B", {"b.up": "new"})
    assert not (tmp_path / "ran").exists() and project.git("show", "HEAD:b.up") == "NEW"


@pytest.mark.parametrize("sandbox", ["the best", "Landlock"])
async def test_a_filter_runs_a_landed_script_only_in_the_sandbox(project, tmp_path, monkeypatch, sandbox):
    if sandbox == "Landlock":
        monkeypatch.setattr(bubblewrap, "find", lambda: None)
    if not selection.choose(tmp_path / "self-test").sandbox:
        pytest.skip("needs a sandbox")
    project.init().commit(
        {".gitattributes": "*.up filter=tag\n", "tag.sh": '. ./more.sh; echo "100% $1"', "more.sh": ""}
    )
    project.git("config", "filter.tag.clean", "sh tag.sh %f")
    async with project.run() as run:
        await run.do("A", {"more.sh": f"touch '{tmp_path}/ran' ran 2>&-"})
        await run.do("B", {"it's $(b).up": "new"})
    assert not (tmp_path / "ran").exists() and not project.has("ran")
    assert project.git("show", "HEAD:it's $(b).up") == "100% it's $(b).up\n"


async def test_a_filter_finds_its_key_in_the_git_folder(project):
    project.init().put(".git/vault/key", "k")
    scramble = 'test -f "$(git rev-parse --git-dir)/vault/key" && tr a-z n-za-m'
    for name, value in {"clean": scramble, "smudge": scramble, "required": "true"}.items():
        project.git("config", f"filter.vault.{name}", value)
    project.commit({".gitattributes": "*.locked filter=vault\n", "db.locked": "old\n"})
    async with project.run() as run:
        await run.do("A", command="grep -qx old db.locked; echo new > db.locked")
    assert project.read("db.locked") == "new\n" and project.git("show", "HEAD:db.locked") == "arj\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
async def test_a_file_in_git_lfs_lands_as_a_pointer(project):
    project.init().git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "data.bin": "old\n"})
    async with project.run() as run:
        await run.do("A", command="grep -qx old data.bin; echo new > data.bin")
    assert project.read("data.bin") == "new\n" and "oid sha256:" in project.git("show", "HEAD:data.bin")


async def test_work_outside_a_sparse_index_lands(project):
    project.init({"in/a": "old", "out/b": "old", "out/gone": "x", "other/c": "old"})
    project.git("sparse-checkout", "init", "--cone", "--sparse-index")
    project.git("sparse-checkout", "set", "in")
    async with project.run() as run:
        await run.do("A", {"in/a": "new", "out/b": "new", "out/gone": None, "out/added": "x"})
    assert project.git("show", "HEAD:out/b") == project.read("in/a") == "new"
    assert project.status() == [] and not project.has("other")


async def test_a_colleagues_commit_with_the_same_task_id_is_not_ours(project):
    project.init({})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"mine": "x"})
    project.put("theirs", "x")
    project.git("add", "theirs")
    project.git("commit", "-qm", "Theirs\n\nRooroo-Task: A\nRooroo-Work: 0123")
    async with project.run() as run:
        assert await run.do("A") == {"mine": "added"}
    project.git("reset", "-q", "--hard", "HEAD^")
    with pytest.raises(UserError, match="is not on main"):
        await project.undo("A")
    assert project.has("theirs")


@pytest.mark.parametrize("identity", [None, "0123"])
@pytest.mark.parametrize("same_change", [True, False])
async def test_a_commit_with_no_identity_is_known_by_its_change(project, same_change, identity):
    project.init({})
    async with project.run() as run:
        await run.do("A", {"a": "a"})
    work, save = project.state("A")
    work.identity = identity
    save()
    project.put("a", "a" if same_change else "a colleague's")
    project.git("commit", "-qa", "--amend", "-m", "Reworded\n\nRooroo-Task: A")
    if same_change:
        await project.undo("A")
    else:
        with pytest.raises(UserError, match="is not on main"):
            await project.undo("A")
    assert project.has("a") != same_change


async def test_undo_refuses_a_commit_that_was_squashed_with_other_work(project):
    project.init({})
    async with project.run() as run:
        await run.do("A", {"a": "a"})
        await run.do("B", {"b": "b"})
    message = project.git("log", "-2", "--format=%B")
    project.git("reset", "-q", "--soft", "HEAD~2")
    project.git("commit", "-qm", message)
    with pytest.raises(UserError, match="squashed"):
        await project.undo("A")


@pytest.mark.parametrize("isolation", ["worktree", "inplace"])
async def test_edits_that_did_not_reach_another_clone_are_named(project, tmp_path, isolation):
    project.init({})
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    async with project.run(isolation) as run, run.task("A") as tree:
        write(tree, {"first": "1"})
        if isolation == "inplace":
            await tree.changes()
        shutil.copytree(project.root / ".rooroo", tmp_path / "clone/.rooroo")
    for place, lost in ((Project(tmp_path / "clone"), ["first"]), (project, None)):
        async with place.run(isolation) as run, run.task("A"):
            assert place.state("A")[0].lost == lost


@pytest.mark.parametrize("deleted", ["state.json", "work.patch"])
async def test_a_deleted_record_keeps_the_work_or_says_that_it_is_gone(project, deleted):
    project.init({})
    async with project.run() as run:
        work, save = project.state("A")
        tree = await run.site.open(Owner("A", work, save))
        write(tree, {"early": "x"})
        await tree.close()
        save()
        (project.root / ".rooroo/tasks/A" / deleted).unlink()
        async with run.task("A") as tree:
            found = project.state("A")[0].lost, await finish(tree, "A")
    assert found == ((None, {"early": "added"}) if deleted == "state.json" else ([], {}))


async def test_a_patch_that_no_longer_applies_stops_only_its_task(project):
    project.init({"a": "old\n"})
    async with project.run() as run:
        async with run.task("A") as tree:
            write(tree, {"a": "task\n"})
        patch = project.read(".rooroo/tasks/A/work.patch").replace("-old", "-other")
        project.put(".rooroo/tasks/A/work.patch", patch)
        with pytest.raises(CannotLand, match="does not apply"):
            await run.do("A")
        await run.do("B", {"b": "b"})
    assert project.landed() == ["B"] and project.read(".rooroo/tasks/A/work.patch") == patch
