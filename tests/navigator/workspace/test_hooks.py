"""Commit hooks, with and without a sandbox."""

import pytest

from experts.sandbox.shell import Shell
from navigator.config.settings import Settings
from navigator.workspace.isolation import HookRefused
from tests.navigator.workspace.project import finish, write

pytestmark = pytest.mark.slow

either_way = pytest.mark.parametrize("commands", ["allow", "auto"], ids=["unconfined", "sandboxed"])


def hook(project, name, script, folder=".git/hooks"):
    project.put(f"{folder}/{name}", f"#!/bin/sh\n{script}\n")
    (project.root / folder / name).chmod(0o755)


async def needs_sandbox(commands):
    if commands == "auto" and not await Shell(Settings()).sandboxed():
        pytest.skip("no sandbox works here")


@either_way
async def test_hooks_run_without_keys_and_may_refuse_or_amend(project, monkeypatch, commands):
    await needs_sandbox(commands)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    project.init({})
    refuse = 'if git diff --cached | grep -q bad; then echo "no [$OPENAI_API_KEY]"; echo fixed > b; exit 1; fi'
    hook(project, "pre-commit", f"{refuse}; echo formatted | tee a > new; git add a new; touch litter")
    hook(project, "commit-msg", 'grep -q "^Signed-off-by: rooroo <" "$1" && echo "Change-Id: 7" >> "$1"')
    async with project.run(commands=commands, signoff=True) as run, run.task("A") as tree:
        write(tree, {"a": "bad", "b": "untidy"})
        with pytest.raises(HookRefused) as refusal:
            await finish(tree, "A")
        assert (refusal.value.hook, refusal.value.output) == ("pre-commit", "no []")
        write(tree, {"a": "good"})
        assert await finish(tree, "A") == dict.fromkeys(["a", "b", "new"], "added")
    assert (project.read("a"), project.read("b")) == ("formatted\n", "fixed\n") and project.status() == []
    keys = project.git("log", "-1", "--format=%(trailers:keyonly)").split()
    assert keys == ["Rooroo-Task", "Rooroo-Work", "Signed-off-by", "Change-Id"]


async def test_trailers_that_a_hook_removes_come_back(project):
    project.init({})
    hook(project, "prepare-commit-msg", 'echo "By the hook" > "$1"')
    async with project.run() as run:
        await run.do("A", {"a": "a"})
    assert project.landed() == ["A"] and project.git("log", "-1", "--format=%s") == "By the hook\n"


async def test_a_hook_that_a_task_edited_does_not_run(project, tmp_path):
    project.init()
    hook(project, "pre-commit", f"echo original >> '{tmp_path}/ran'", "hooks")
    project.git("config", "core.hooksPath", "hooks")
    project.commit({})
    async with project.run() as run:
        await run.do("A", {"hooks/pre-commit": f"#!/bin/sh\necho edited >> '{tmp_path}/ran'\n"})
        await run.do("B", {"b": "b"})
    async with project.run() as run:
        await run.do("C", {"c": "c"})
    assert (tmp_path / "ran").read_text().split() == ["original", "original"]


@either_way
@pytest.mark.parametrize("edit", [{}, {".husky/pre-commit": "true"}, {".husky/pre-commit": None}])
async def test_a_task_cannot_switch_off_the_script_behind_a_stub(project, commands, edit):
    await needs_sandbox(commands)
    project.put(".husky/_/.gitignore", "*\n")
    project.init({".husky/pre-commit": "echo refused; false"})
    hook(project, "pre-commit", 's="$(dirname "$0")/../pre-commit"; test ! -f "$s" || sh "$s"', ".husky/_")
    project.git("config", "core.hooksPath", ".husky/_")
    async with project.run(commands=commands) as run:
        with pytest.raises(HookRefused, match="\nrefused"):
            await run.do("A", {"a": "a"} | edit)
        with pytest.raises(HookRefused, match="\nrefused"):
            await run.site.try_committing()


async def test_hooks_in_the_config_run_for_their_events_only(project, tmp_path):
    project.init({})
    for name, event, command in [
        ("Lint", "pre-commit", "test ! -e bad"),
        ("Lint", "pre-push", "test ! -e bad"),
        ("id", "commit-msg", "echo Change-Id: 7 | tee -a"),
        ("off", "pre-commit", "false"),
        ("refs", "reference-transaction", f"touch '{tmp_path}/ran' #"),
    ]:
        project.git("config", "--add", f"hook.{name}.event", event)
        project.git("config", f"hook.{name}.command", command)
    project.git("config", "hook.off.enabled", "false")
    async with project.run() as run:
        await run.do("A", {"a": "a"})
        with pytest.raises(HookRefused, match="pre-commit"):
            await run.do("B", {"bad": ""})
    assert project.landed() == ["A"] and "Change-Id: 7" in project.git("log", "-1") and not (tmp_path / "ran").exists()


async def test_what_a_hook_stages_is_offered_and_changes_no_work(project):
    project.init({})
    hook(project, "pre-commit", "echo stamp >> a; git add a")
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"a": "first\n"})
        assert (await tree.run_hooks("Do A")).tree and (tree.folder / "a").read_text() == "first\n"
        await finish(tree, "A")
    assert project.read("a") == "first\nstamp\n"


@either_way
async def test_a_hook_sees_the_branch_and_only_the_work_staged(project, commands):
    await needs_sandbox(commands)
    project.init({"old": "old"})
    hook(project, "pre-commit", "git branch --show-current; git status --short; false")
    async with project.run(commands=commands) as run:
        with pytest.raises(HookRefused) as refusal:
            await run.do("A", {"a": "a"})
    assert refusal.value.output.splitlines() == ["main", "A  a"]


@either_way
async def test_a_hook_neither_prints_nor_commits_what_is_lent_to_it(project, commands):
    await needs_sandbox(commands)
    project.init({})
    project.put(".env", "HOST=db.internal.example\n")
    project.put("env/pyvenv.cfg", "home = /usr\n")
    hook(project, "pre-commit", "cat .env; echo made > stamp; git add -A; test ! -e bad")
    async with project.run(commands=commands, expose=[".env"]) as run:
        await run.do("A", {"a": "a"})
        with pytest.raises(HookRefused) as refusal:
            await run.do("B", {"bad": ""})
    assert refusal.value.output == "HOST=[secret:HOST]" and project.git("ls-files").split() == ["a", "stamp"]


@either_way
@pytest.mark.parametrize("folder", ["node_modules/tool/husky", ".husky"])
async def test_a_hook_finds_its_helper_when_it_is_a_dependency_or_a_task_has_edited_it(project, commands, folder):
    await needs_sandbox(commands)
    project.init({".gitignore": "node_modules\n_\n"})
    beside = '"$(dirname "$0")/../bin"' if folder != ".husky" else "/dev/null"
    hook(project, "pre-commit", f'. "$(dirname "$0")/_/husky.sh"; . {beside}; echo "$words"; exit 1', folder)
    project.put(f"{folder}/_/husky.sh", "words=found\n")
    project.put("node_modules/tool/bin", "")
    project.git("config", "core.hooksPath", str(project.root / folder))
    project.commit({})
    async with project.run(commands=commands) as run:
        with pytest.raises(HookRefused) as refusal:
            await run.do("A", {".husky/pre-commit": "exit 0\n"})
    assert refusal.value.output == "found"
