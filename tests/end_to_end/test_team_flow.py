"""The flow team: intent words, each role's limits, and work that passes between roles."""

import pytest

from experts.sandbox import bubblewrap, landlock, seatbelt
from tests.harness.model import call, command, done, give_up, plan, write

pytestmark = pytest.mark.slow

ROLES = ["flow-architect", "flow-code", "flow-test", "flow-debug", "flow-ask", "flow-default"]


@pytest.fixture(autouse=True)
def flow(project):
    project.env["ROOROO_TEAM"] = "flow"


def passes(project):
    events = project.run("log", "--json").events
    passed = [event["details"] for event in events if event["event_type"] == "WORK_PASSED_ON"]
    return [(details["next_role"], details["trigger"]) for details in passed]


def test_a_goal_is_routed_by_its_words_and_passed_on_with_named_triggers(project, model):
    model.on("flow-architect", write("design.md") + done(message="Build the cache.", next_role="code"))
    model.on("flow-code", write("cache.py") + done(message="requires_test_review of eviction.", next_role="flow-test"))
    model.on("flow-test", write("tests/test_cache.py") + done())
    ended = project.run("run", "Design a cache", "--json", "--verify", "test -e tests/test_cache.py -o -e cache.py")
    assert model.roles == ["flow-architect", "flow-code", "flow-test"]
    assert [task["verified"] for task in ended.tasks.values()] == [False, False, True]
    assert passes(project) == [("flow-code", "implementation_needed"), ("flow-test", "requires_test_review")]
    assert all(clue in model.heard("flow-test")[0].text for clue in ("Design a cache", "design.md", "cache.py"))


@pytest.mark.parametrize(
    ("goal", "choice", "role"),
    [("Design and implement a cache", {"expert": "code"}, "flow-code"), ("Tidy up", {}, "flow-default")],
)
def test_a_tie_or_no_match_goes_to_triage_among_the_teams_roles(project, model, goal, choice, role):
    model.on("rooroo-navigator", call("triage", route="simple", **choice))
    model.on("*", done())
    project.run("run", goal)
    triage = model.requests[0].text
    assert model.roles == ["rooroo-navigator", role]
    assert all(f"- {slug}: " in triage for slug in ROLES) and "rooroo-developer" not in triage


def test_a_complex_goal_is_planned_by_the_architect(project, model):
    model.on("rooroo-navigator", call("triage", route="complex"))
    model.on(
        "flow-architect",
        plan("a"),
        plan({"id": "a", "expert": "code"}, {"id": "b", "expert": "test", "dependencies": ["a"]}),
    )
    model.on("*", done())
    project.run("run", "Design and implement a cache")
    assert model.roles == ["rooroo-navigator", "flow-architect", "flow-code", "flow-test"]
    first, second = model.heard("flow-architect")
    assert "needs a plan" in first.text and "developer is not one of the experts" in second.last
    assert not list(project.root.glob(".rooroo/plans/*/plan-*.md"))


@pytest.mark.parametrize(
    ("role", "written", "has_commands"),
    [
        ("flow-architect", ["design.md"], False),
        ("flow-code", ["app.py", "design.md", "tests/test_app.py"], True),
        ("flow-test", ["tests/test_app.py"], True),
        ("flow-debug", [], True),
        ("flow-ask", [], False),
        ("flow-default", ["app.py", "design.md", "tests/test_app.py"], True),
    ],
)
def test_each_role_writes_only_its_files_and_a_refusal_names_who_can(project, model, role, written, has_commands):
    paths = ["app.py", "design.md", "tests/test_app.py"]
    model.on(role, *map(write, paths), command("true"), done())
    project.run("run", "Try everything.", "--expert", role, "--commands", "allow")
    assert list(filter(project.exists, paths)) == written
    assert ("flow-code or flow-default may" in model.requests[1].last) == ("app.py" not in written)
    assert ("[Exit code 0.]" if has_commands else "flow-code has it") in model.requests[4].last


def without_sandbox():
    bubblewrap.find = landlock.find = seatbelt.find = lambda: None


@pytest.mark.parametrize(("role", "sandboxed"), [("flow-debug", True), ("flow-debug", False), ("flow-test", False)])
def test_a_limited_roles_commands_leave_the_project_unchanged(project, model, role, sandboxed):
    project.write("app.py", "original")
    project.write("keep.py", "original")
    model.on(role, command("cat app.py; echo changed > app.py; rm keep.py; touch new.py"), done())
    if sandboxed:
        project.run("run", "Look.", "--expert", role)
        if "needs approval" in model.requests[1].last:
            pytest.skip("needs a sandbox that works")
    else:
        project.commit()
        ended = project.run("run", "Look.", "--expert", role, "--commands", "allow", first=without_sandbox)
        assert "Put back app.py, keep.py, new.py" in ended.err
    assert model.requests[1].last.startswith("original") and not project.exists("new.py")
    assert project.read("app.py") == project.read("keep.py") == "original"


def test_work_cannot_be_passed_around_for_ever(project, model):
    model.on("flow-code", done(next_role="flow-debug"))
    model.on("flow-debug", done(next_role="flow-code"))
    ended = project.run("run", "Fix the leak", "--json", code=1)
    assert list(ended.statuses.values()) == ["done"] * 5 + ["failed"]
    assert "passed on 5 times" in model.requests[-1].last and len(passes(project)) == 5


def test_work_passes_only_to_a_teammate_and_only_when_done(project, model):
    model.on("flow-ask", done(next_role="rooroo-developer"), give_up(next_role="flow-code"))
    project.run("run", "Explain the parser", code=1)
    assert model.roles == ["flow-ask"] and "flow-code" in model.requests[1].last and passes(project) == []


def test_rules_files_reach_the_role_that_they_name(project, model):
    project.write(".clinerules-code", "Indent with tabs.")
    project.write(".roo/rules-test/style.md", "One assertion each.")
    model.on("flow-code", done(next_role="flow-test"))
    model.on("flow-test", done())
    project.run("run", "Implement a cache")
    code, test = (heard.text for heard in model.requests)
    assert "Indent with tabs." in code and "One assertion each." not in code
    assert "One assertion each." in test and "Indent with tabs." not in test
