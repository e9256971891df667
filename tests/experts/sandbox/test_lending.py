"""What the file tools see of lent paths, what is discarded, and what a check is not lent."""

import asyncio
import shutil

import pytest

from experts.errors import Mistake
from experts.sandbox import untracked, view
from experts.sandbox.session import Session
from experts.sandbox.untracked import survey
from experts.sandbox.view import record_origin
from experts.tools.toolbox import toolbox
from tests.experts.sandbox.test_view import anywhere, check, checkout, commit, enter_worktree, git  # noqa: F401

# ruff: noqa: F811


def read(bench, path):
    return bench.call("read_file", path=path).text


def discarded(bench):
    return asyncio.run(bench.shell.discarded(bench.access))


def ignore(bench, *patterns):
    bench.put(".git/info/exclude", "\n".join(patterns))


def test_file_tools_read_list_and_search_a_dependency(checkout):
    enter_worktree(checkout)
    assert read(checkout, "node_modules/a/index.js") == "dependency\n"
    assert checkout.call("list_files", path="node_modules").text.split() == [
        "node_modules/a/", "node_modules/a/index.js"
    ]  # fmt: skip
    for path in ("node_modules", "node_modules/a/index.js"):
        assert checkout.call("search_files", pattern="dep", path=path).text == "node_modules/a/index.js:1: dependency"
    assert "node_modules" not in checkout.call("list_files").text


def test_a_lent_symlink_leads_to_the_tasks_code_and_never_outside(checkout):
    links = {"relative": "../src", "absolute": checkout.root / "src", "out": "../..", "env": "../.env", "loop": "loop"}
    for name, target in links.items():
        (checkout.root / "node_modules" / name).symlink_to(target)
    checkout.put(".env")
    checkout.put("../beside")
    (enter_worktree(checkout) / "src/calc.py").write_text("new")
    assert read(checkout, "node_modules/relative/calc.py") == "new"
    assert read(checkout, "node_modules/absolute/calc.py") == "new"
    for path, why in {"out/beside": "outside", "env": "off limits", "loop": "loop"}.items():
        with pytest.raises(Mistake, match=why):
            read(checkout, f"node_modules/{path}")


def test_file_tools_and_commands_see_each_others_writes_to_a_dependency(anywhere):
    anywhere.put("node_modules/b/gone.js")
    anywhere.put("node_modules/c/kept.js", "kept\n")
    enter_worktree(anywhere)
    assert anywhere.run("cd node_modules; echo one > a/index.js; rm -r b; mkdir b; echo two > b/new.js").ok
    assert read(anywhere, "node_modules/a/index.js") == "one\n"
    assert anywhere.call("list_files", path="node_modules/b").text == "node_modules/b/new.js"
    anywhere.call("edit_file", path="node_modules/a/index.js", old="one", new="three")
    anywhere.call("edit_file", path="node_modules/b/new.js", old="two", new="four")
    assert anywhere.run("cat node_modules/*/*").output.split() == ["three", "four", "kept"]
    assert check(anywhere, "cat node_modules/{a,c}/*").output.split() == ["three", "kept"]
    assert (anywhere.root / "node_modules/a/index.js").read_text() == "dependency\n"


def test_an_ignored_file_is_edited_in_the_copy(anywhere):
    ignore(anywhere, "local.yaml")
    anywhere.put("src/local.yaml", "port: 1\n").chmod(0o600)
    top = enter_worktree(anywhere)
    with pytest.raises(Mistake, match="only the user can delete"):
        anywhere.call("delete_file", path="src/local.yaml")
    anywhere.call("edit_file", path="src/local.yaml", old="1", new="2")
    assert (top / "src/local.yaml").stat().st_mode & 0o777 == 0o600
    assert anywhere.run("cat src/local.yaml").output == "port: 2\n"
    assert (anywhere.root / "src/local.yaml").read_text() == "port: 1\n"
    assert discarded(anywhere) == []


def test_a_commands_change_to_an_ignored_file_lasts_for_its_task_alone(anywhere):
    ignore(anywhere, "*.yaml")
    anywhere.put("a.yaml", "old\n")
    anywhere.put("b.yaml", "old\n")
    enter_worktree(anywhere)
    assert anywhere.run("echo new > a.yaml; rm b.yaml").ok
    assert anywhere.run("cat *.yaml").output == "new\n"
    assert read(anywhere, "a.yaml") == "new\n"
    with pytest.raises(Mistake, match="does not exist"):
        read(anywhere, "b.yaml")
    assert check(anywhere, "cat *.yaml").output == "old\nold\n"


def test_what_commands_wrote_and_will_not_be_kept_is_named(anywhere):
    ignore(anywhere, "*.yaml", "data", "__pycache__")
    for name in ("changed.yaml", "read.yaml", "data/rows"):
        anywhere.put(name)
    top = enter_worktree(anywhere)
    assert anywhere.run("cat read.yaml data/rows").ok
    anywhere.call("write_file", path="data/more", content="by a file tool")
    script = "echo 1 > changed.yaml; echo > node_modules/new; mkdir dist __pycache__; touch {dist,__pycache__,src}/a"
    assert anywhere.run(script).ok
    shutil.rmtree(top / "dist")  # as a capture does
    assert check(anywhere, "echo > data/by-a-check").ok
    assert discarded(anywhere) == ["changed.yaml", "dist", "node_modules"]
    anywhere.grant(task_id="next")
    assert discarded(anywhere) == []


def test_an_uncommitted_spec_is_lent_to_the_expert_whose_briefing_names_it(checkout):
    for name in ("specs/tides/design.md", "specs/tides/parts/a.md", "src/draft.py", "see also.md", "other.md"):
        checkout.put(name, "ibis\n")
    checkout.put("brief.md", "Read see also.md.")
    briefing = "## Goal\n\nFollow specs/tides/design.md and specs/tides/parts in src.\n\n## Links\n\n- brief.md"
    checkout.put(".rooroo/tasks/T/context.md", briefing)
    enter_worktree(checkout)
    listed = [name for name in checkout.call("list_files").text.splitlines() if not name.endswith("/")]
    named = ["brief.md", "see also.md", "specs/tides/design.md", "specs/tides/parts/a.md"]
    assert sorted(set(listed) - {".gitignore", "src/calc.py"}) == named
    assert checkout.run("cat specs/tides/design.md").output == "ibis\n"
    assert not check(checkout, "test -e specs").ok


@pytest.mark.parametrize("in_git", [True, False])
def test_nested_repositories_and_large_files_are_lent(checkout, monkeypatch, in_git):
    monkeypatch.setattr(untracked, "LARGE_FILE", 100)
    checkout.put("new/library/one.py")
    git(checkout.root / "new/library", "init", "-q")
    checkout.put("new/large.bin", "x" * 101)
    checkout.put("new/a/b/c/env/pyvenv.cfg")
    for name in ("new/small.txt", "new/_version.py", "dist/old.js"):
        checkout.put(name)
    if not in_git:
        shutil.rmtree(checkout.root / ".git")
    found = survey(checkout.root)
    assert found.to_lend == ["new/_version.py", "new/a/b/c/env", "new/large.bin", "node_modules", "new/library"]
    assert found.output == ["dist"]


def test_a_folder_with_no_git_keeps_what_setup_makes_and_names_what_is_discarded(anywhere):
    shutil.rmtree(anywhere.root / ".git")
    top = anywhere.root.parent / "user/.cache/rooroo/copies/T"
    shutil.copytree(anywhere.root, top, ignore=shutil.ignore_patterns("node_modules"))
    record_origin(top, anywhere.root, None, has_uncommitted=True)
    anywhere.grant(folder=top)
    assert check(anywhere, "echo made > src/_version.py", setup=True).ok
    assert not (top / "src/_version.py").exists()
    assert anywhere.run("mkdir dist; cp src/_version.py node_modules/a/index.js dist").ok
    assert read(anywhere, "dist/_version.py") == "made\n"
    assert discarded(anywhere) == ["dist"]


def test_a_file_that_setup_writes_again_is_kept(anywhere):
    anywhere.put("_version.py", "older\n")
    enter_worktree(anywhere)
    for version in ("one", "two"):
        assert check(anywhere, f"echo {version} > _version.py", setup=True).ok
        assert check(anywhere, "cat _version.py").output == f"{version}\n"
    assert (anywhere.root / "_version.py").read_text() == "older\n"


def test_more_ignored_folders_than_can_be_mounted_are_all_there(anywhere, monkeypatch):
    monkeypatch.setattr(view, "_MOST_OVERLAYS", 1)
    ignore(anywhere, "gen?")
    for number in "123":
        anywhere.put(f"gen{number}/a", number)
    enter_worktree(anywhere)
    assert anywhere.run("cat gen?/a; echo 4 > gen3/a").output == "123"
    assert read(anywhere, "gen3/a") == "4\n"


def counting(bench):
    """A function that says how many commands have run."""
    runs, run_once = [], bench.shell._run_once
    bench.shell._run_once = lambda *given: runs.append(1) or run_once(*given)
    return runs.__len__


@pytest.mark.parametrize(
    ("script", "made"),
    [
        ("test -d compiled || cp -r src compiled; grep -q old compiled/calc.py", "compiled/calc.py"),
        ("cat data/rows || exit; test -d compiled || cp -r src compiled; grep -q old compiled/*", "compiled/calc.py"),
        ("test -f bundle.js || cp src/calc.py bundle.js; grep -q old bundle.js", "bundle.js"),
    ],
)
@pytest.mark.parametrize(("users", "tasks"), [("old", "new"), ("new", "old")])
def test_a_check_is_not_lent_what_it_built_from_the_users_code(checkout, script, made, users, tasks):
    ignore(checkout, "compiled", "data", "bundle.js")
    checkout.put("check.sh", script)
    commit(checkout)
    checkout.put(made, users)
    checkout.put("data/rows")
    (enter_worktree(checkout) / "src/calc.py").write_text(tasks)
    assert check(checkout, "sh check.sh").ok == (tasks == "old")


def test_a_check_keeps_what_it_only_reads_and_is_tried_without_it_once(checkout):
    ignore(checkout, "data", ".idea")
    for name in ("data/rows", "data/log", ".idea/a.xml"):
        checkout.put(name)
    enter_worktree(checkout)
    runs = counting(checkout)
    for _ in range(2):
        assert check(checkout, "mkdir -p data; echo > data/log; cat data/rows").ok
    assert runs() == 3
    assert check(checkout, "true").ok
    assert runs() == 4


def test_a_second_run_does_not_pass_on_what_the_first_one_left(checkout):
    ignore(checkout, "compiled", "cache")
    checkout.put("compiled/calc.py")
    top = enter_worktree(checkout)
    build = "test -d compiled || cp -r src compiled"
    assert not check(checkout, f"{build}; test -d cache || {{ mkdir cache; false; }}").ok
    shutil.rmtree(top / "compiled")
    assert not check(checkout, f"{build}; grep -q tidy src/calc.py || {{ echo tidy >> src/calc.py; false; }}").ok


def test_a_listed_path_is_lent_though_the_check_makes_it(checkout):
    ignore(checkout, "seeded")
    checkout.put(".worktreeinclude", "seeded\n")
    checkout.put("seeded/rows", "mine\n")
    enter_worktree(checkout)
    assert check(checkout, "mkdir -p seeded; touch seeded/rows; cat seeded/rows").output == "mine\n"


def test_edits_count_while_a_background_job_holds_the_sandbox_open(anywhere):
    enter_worktree(anywhere)
    session = Session()
    tools = {tool.name: tool.run for tool in toolbox(anywhere.guard, anywhere.shell, lambda _: None, session)}

    async def edit_and_show(path):
        await tools["run_command"]({"command": f"cat {path}; sleep 60 &"})
        await tools["write_file"]({"path": path, "content": "edited\n"})
        return session.is_open, (await tools["run_command"]({"command": f"cat {path}"})).text.split()[0]

    async def work():
        try:
            return [await edit_and_show(path) for path in ("src/calc.py", "node_modules/a/index.js")]
        finally:
            await session.close()

    assert asyncio.run(work()) == [(True, "edited"), (False, "edited")]


@pytest.mark.parametrize("path", ["node_modules/a/index.js", "_version.py"])
def test_a_check_gets_the_users_dependency_though_a_command_hid_its_change(anywhere, path):
    anywhere.put(path, "users\n")
    enter_worktree(anywhere)
    assert check(anywhere, "true").ok
    assert anywhere.run(f'cp -p {path} "$HOME/old" && echo tasks > {path} && touch -r "$HOME/old" {path}').ok
    assert check(anywhere, f"cat {path}").output == "users\n"


TIDES = "export function highTide(hour: number) { return hour + OFFSET }\n"
BUILT = "function highTide(hour) { return hour + OFFSET; }\n"


@pytest.mark.parametrize(
    ("files", "is_generated"),
    [
        ({"site/js/tides.js": BUILT, "site/logo.png": ""}, True),
        ({"site/tides.min.js": BUILT}, True),
        ({"site/app.js": f"// src/tides.ts\n{BUILT}"}, True),
        ({"site/tides.js": "window.port = 'Brest'"}, False),
        ({"site/tides.json": BUILT}, False),
        ({"site/tides.js": BUILT, "site/moon.js": BUILT, "site/sun.js": BUILT}, False),
    ],
)
def test_output_is_known_by_its_content_whatever_it_is_called(checkout, files, is_generated):
    ignore(checkout, "site")
    for name, text in {"src/tides.ts": TIDES, **files}.items():
        checkout.put(name, text)
    assert survey(checkout.root).made_from == ({"site": ["src/tides.ts"]} if is_generated else {})


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_check_that_only_reads_output_gets_it_until_its_source_changes(checkout, is_listed):
    ignore(checkout, "site")
    checkout.put("src/tides.ts", TIDES)
    checkout.put(".worktreeinclude", "site" if is_listed else "")
    commit(checkout)
    checkout.put("site/tides.js", BUILT)
    top = enter_worktree(checkout)
    (top / "src/calc.py").write_text("other work")
    assert check(checkout, "grep OFFSET site/tides.js").ok
    (top / "src/tides.ts").write_text("broken")
    ran = check(checkout, "grep OFFSET site/tides.js")
    assert ran.ok == is_listed
    assert (".worktreeinclude" in ran.output) != is_listed


def test_a_check_is_not_lent_what_it_built_beside_a_source_that_has_changed_since(checkout):
    ignore(checkout, "src/a.js")
    checkout.put("src/a.js", "old")
    checkout.put("src/a.ts", "new")
    commit(checkout)
    enter_worktree(checkout)
    assert check(checkout, "test -e src/a.js || cp src/a.ts src/a.js; cat src/a.js").output == "new"


@pytest.mark.parametrize("builds", [True, False])
def test_a_build_tree_counts_only_for_a_check_that_builds_in_it(anywhere, builds):
    if anywhere.mode:
        pytest.skip("needs mounts")
    anywhere.put("src/a.c", "old")
    commit(anywhere)
    anywhere.put("build/CMakeCache.txt")
    anywhere.put("build/a", "\0old")
    top = enter_worktree(anywhere)
    command = (r"printf '\0new' >build/a; " if builds else "") + "echo ran >build/log && test -s build/a"
    assert check(anywhere, command).ok
    (top / "src/a.c").write_text("new")
    ran = check(anywhere, command)
    assert ran.ok == builds
    assert (".worktreeinclude" in ran.output) != builds


def test_a_hook_runs_once(checkout):
    ignore(checkout, "data")
    checkout.put("data/rows")
    top = enter_worktree(checkout)
    assert check(checkout, "cat data/rows; echo Trailer >> src/calc.py", is_hook=True).ok
    assert (top / "src/calc.py").read_text().count("Trailer") == 1
