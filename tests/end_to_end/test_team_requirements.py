"""The requirements team: approval, the cascade, sending back, escalation, and its memory commands."""

import itertools

import pytest

from tests.harness.model import call, command, done, give_up, question, write

pytestmark = pytest.mark.slow

CASCADE = ["re", "po", "tm", "swe", "dev"]
FILES = [
    "dev/implementationGuides.md",
    "po/systemPatterns.md",
    "re/constraints.md",
    "re/projectScope.md",
    "re/requirements.md",
    "swe/designPatterns.md",
    "tm/taskStatus.md",
]


def requirements(text="1. Dark mode."):
    return write("memory-bank/re/requirements.md", text) + done(message=text)


def in_turn(*turns):
    """Replies that go on from one task to the next."""
    remaining = itertools.chain(turns, itertools.repeat(turns[-1]))
    return lambda heard: next(remaining)


def role_files(project):
    bank = project.root / "memory-bank"
    return sorted(path.relative_to(bank).as_posix() for path in bank.glob("*/*.md"))


def waiting(ended):
    (task,) = (task for task in ended.tasks.values() if task["status"] == "waiting")
    return task


@pytest.fixture(autouse=True)
def team(project, model):
    project.env["ROOROO_TEAM"] = "requirements"
    model.on("re", requirements())
    model.on("*", done())


def test_an_interview_a_rejection_and_an_approval_lead_to_the_whole_cascade(project, model):
    model.on("re", question("Who uses it?"), requirements(), requirements("1. Dark mode. 2. A timer."))
    model.on("po", write("memory-bank/po/systemPatterns.md", "CSS variables.") + done())
    model.on("tm", done(message="Two tasks are pending."))
    model.on("dev", write("theme.css") + done())
    asked = waiting(project.run("run", "Add dark mode", "--json", "--verify", "test -e theme.css", code=3))
    assert asked["question"] == "Who uses it?"
    for answer, shown in (("Night nurses.", "1. Dark mode."), ("It must switch at dusk.", "2. A timer.")):
        project.run("answer", asked["task_id"], answer)
        asked = waiting(project.run("resume", "--json", code=3))
        assert answer in model.requests[-1].last and shown in asked["question"] and model.roles == ["re"]
    project.run("answer", asked["task_id"], "Yes.")
    ended = project.run("batch", "--json")
    assert model.roles == CASCADE and [task["verified"] for task in ended.tasks.values()] == [False] * 4 + [True]
    context = project.read(f".rooroo/tasks/{model.heard('dev')[0].task}/context.md")
    assert "Night nurses." in context and "switch at dusk" in context
    assert role_files(project) == FILES and project.read("memory-bank/po/systemPatterns.md") == "CSS variables."
    assert "Two tasks are pending." in project.read("memory-bank/tm/taskStatus.md")


def test_at_a_terminal_the_user_rejects_and_then_approves(project, model):
    model.on("re", requirements(), requirements("2. A timer."))
    terminal = project.terminal("run", "Add dark mode")
    terminal.reply("Do you approve?", "Add a timer.")
    terminal.expect_exact("2. A timer.")
    terminal.reply("Do you approve?", "yes")
    terminal.ends_with(0)
    assert model.roles == CASCADE and "Add a timer." in model.heard("re")[-1].last


def test_re_sees_an_existing_projects_manifest_and_must_write_the_requirements(project, model):
    project.write("package.json", "{}")
    model.on("re", done(), requirements())
    project.run("run", "Add dark mode", code=3)
    assert "package.json" in model.requests[0].text and "memory-bank/re/requirements.md" in model.requests[1].last


def test_each_role_writes_its_own_folder_and_only_dev_writes_code(project, model):
    for role in CASCADE:
        attempts = [write(f"memory-bank/{owner}/by-{role}.txt") for owner in CASCADE] + [write(f"{role}.py")]
        model.on(role, sum(attempts[1:], attempts[0]), requirements() if role == "re" else done())
    project.run("run", "Add dark mode", "--yes")
    written = {(path.parent.name, path.name) for path in project.root.glob("memory-bank/*/by-*")}
    assert written == {(role, f"by-{role}.txt") for role in CASCADE}
    assert [path.name for path in project.root.glob("*.py")] == ["dev.py"]
    assert "it belongs to po" in model.heard("dev")[1].text


def test_po_sends_a_proposed_pattern_back(project, model):
    model.on("swe", in_turn(done(message="May I use a global?", next_role="po"), done()))
    model.on("po", in_turn(done(), done(message="No globals: inject it.", next_role="swe")))
    ended = project.run("run", "Add dark mode", "--yes")
    assert model.roles == ["re", "po", "tm", "swe", "po", "tm", "swe", "dev"]
    assert "May I use a global?" in model.heard("po")[1].text and "inject it" in model.heard("swe")[1].text
    assert "passed on to swe (pattern_rejected)" in ended.err


def test_no_role_can_skip_the_stages_below_it(project, model):
    model.on("re", write("memory-bank/re/requirements.md") + done(next_role="dev"))
    project.run("run", "Add dark mode", "--yes")
    assert model.roles == CASCADE


def test_work_outside_the_scope_returns_to_re_and_needs_approval_again(project, model):
    model.on("swe", in_turn(done(message="Syncing is not in the requirements.", next_role="re"), done()))
    project.run("answer", waiting(project.run("run", "Add dark mode", "--json", code=3))["task_id"], "yes")
    project.run("resume", code=3)
    assert model.roles == [*CASCADE[:4], "re"] and "Syncing is not" in model.requests[-1].text
    project.run("resume", "--yes")
    assert model.roles == [*CASCADE[:4], *CASCADE]


def test_a_bug_that_is_really_a_feature_starts_the_cascade(project, model):
    model.on("dev", in_turn(done(next_role="re"), done()))
    ended = project.run("run", "Fix the lack of an export button", "--yes")
    assert model.roles == ["dev", *CASCADE] and "outside_approved_scope" in ended.err


@pytest.mark.parametrize(("goal", "role"), [("What tasks are pending?", "tm"), ("The switch is broken", "dev")])
def test_status_questions_and_bugs_skip_the_cascade(project, model, goal, role):
    model.on(role, done(message="Here is the answer."))
    assert "Here is the answer." in project.run("run", goal).out
    assert model.roles == [role] and not project.exists("memory-bank")


def test_tm_is_told_what_is_queued(project, model):
    project.run("add", "Export to CSV", "--id", "export")
    project.run("run", "What tasks are pending?")
    assert "- export (dev), pending: Export to CSV" in model.heard("tm")[0].text


@pytest.mark.parametrize("goal", ["What features are needed?", "How should components interact?"])
def test_a_question_orders_no_work(project, model, goal):
    model.on("re", write("memory-bank/re/requirements.md") + done(next_role="dev"))
    model.on("swe", done(next_role="dev"))
    project.run("run", goal, "--yes")
    assert model.roles in (["re"], ["swe"])


@pytest.mark.parametrize("choice", [{"route": "simple", "expert": "re"}, {"route": "complex"}])
def test_a_feature_that_triage_recognises_needs_approval_too(project, model, choice):
    model.on("rooroo-navigator", call("triage", **choice))
    ended = project.run("run", "Dark mode for the night shift", "--json", code=3)
    assert "Do you approve?" in waiting(ended)["question"] and project.exists("memory-bank/progress.md")
    project.run("resume", "--yes")
    assert model.roles == ["rooroo-navigator", *CASCADE]


def test_a_memory_update_gets_each_report_once(project, model):
    project.run("memory", "init")
    model.on("dev", call("remember", kind="decision", text="Use a timer."), done(message="Steadied it.\n\nNo flicker."))
    project.run("run", "Fix the flicker")
    project.run("memory", "update", "--team", "rooroo")
    text = model.heard("rooroo-archivist")[0].text
    assert [text.count(words) for words in ("Steadied it.", "No flicker.", "Use a timer.")] == [1, 1, 1]


@pytest.mark.parametrize("changes_pattern", [True, False])
def test_a_persistent_bug_climbs_to_po_and_comes_back_down(project, model, changes_pattern):
    decision = done(message="Here is my decision.")
    model.on("dev", write("try.py") + give_up("Still flickers."), give_up("Flickers yet."), write("fix.py") + done())
    model.on("swe", done(message="Try a transition."), done(message="Then batch the updates."))
    model.on("po", write("memory-bank/po/systemPatterns.md") + decision if changes_pattern else decision)
    project.commit()
    (task,) = project.run("run", "Fix the flicker", "--json", "--verify", "test -e fix.py").tasks.values()
    assert model.roles == ["dev", "swe", "dev", "po", "swe", "dev"] and task["verified"]
    assert all(clue in model.heard("po")[0].text for clue in ("Still flickers.", "transition", "Flickers yet."))
    assert all(clue in model.heard("dev")[-1].text for clue in ("my decision", "batch the updates"))
    assert project.exists("try.py") and project.exists("memory-bank/po/systemPatterns.md") == changes_pattern


@pytest.mark.parametrize(
    ("swe", "roles"),
    [(done(), ["dev", "swe", "dev", "po", "swe", "dev"]), (give_up(), ["dev", "swe", "po", "swe"])],
)
def test_a_bug_that_beats_the_whole_chain_fails(project, model, swe, roles):
    model.on("dev", give_up())
    model.on("swe", swe)
    project.run("run", "Fix the flicker", code=1)
    assert model.roles == roles


def test_a_memory_update_cascades_after_approval_and_changes_no_code(project, model):
    model.on("dev", write("app.py"), command("touch shell.py"), done(message="Guide updated."))
    project.commit()
    asked = waiting(project.run("run", "update memory bank", "--json", code=3))
    assert model.roles == ["re"]
    project.run("answer", asked["task_id"], "yes")
    project.run("resume", "--commands", "allow")
    assert model.roles == CASCADE and role_files(project) == FILES and not list(project.root.glob("*.py"))


@pytest.mark.parametrize(
    "words",
    [["memory", "update", "--role", "Project Owner"], ["run", "Update memory bank for the PO role."]],
)
def test_a_memory_update_for_one_role_is_validated_and_stays_with_it(project, model, words):
    del project.env["ROOROO_TEAM"]  # the role's own team is found
    model.on("po", done(next_role="dev"))
    ended = project.run(*words)
    assert model.roles == ["re", "po"] and "passed on" not in ended.err


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        (["memory", "update", "--team", "flow", "--role", "code"], "Run `rooroo memory update` with no role"),
        (["memory", "update", "--role", "no such role"], "Unknown role"),
        (["analyze", "--team", "flow", "--role", "debug"], "Name no role, or one of rooroo-analyzer"),
    ],
)
def test_a_role_with_no_part_is_refused_with_the_fix(project, model, words, clue):
    assert clue in project.run(*words, code=2).err and not model.requests


@pytest.mark.parametrize(("words", "roles"), [([], CASCADE), (["--role", "dev"], ["dev"])])
def test_analyze_runs_each_roles_study_and_changes_no_code(project, model, words, roles):
    model.on("dev", write("app.py"), write("memory-bank/dev/implementationGuides.md", "In app.py.") + done())
    project.run("analyze", *words)
    assert model.roles == roles and not project.exists("app.py")
    assert project.read("memory-bank/dev/implementationGuides.md") == "In app.py."


def test_the_prompt_switches_to_a_role_of_any_team(project, model):
    project.env["ROOROO_TEAM"] = "flow"
    terminal = project.terminal()
    terminal.reply("Type a goal", "switch to wizard mode")
    terminal.reply("Unknown role", "Switch to RE mode")
    terminal.reply("Goals now go to re.", "Explain the dependencies")
    terminal.reply("Next: ", "switch to auto mode")
    terminal.reply("Goals now go to", "Explain the dependencies")
    terminal.reply("Next: ", "quit")
    terminal.ends_with(0)
    assert model.roles == ["re", "flow-ask"]


@pytest.mark.parametrize("goal", ["Build a bug tracker", "Add a debug flag", "Add a project status page"])
def test_a_feature_with_a_bugs_words_still_needs_approval(project, model, goal):
    project.run("run", goal, code=3)
    assert model.roles == ["re"]


def test_a_new_projects_answers_and_rejections_reach_the_bank(project, model):
    kept, dropped = (call("remember", kind="decision", text=text) for text in ("Use a timer.", "Use a sensor."))
    model.on("re", question("Who uses it?"), dropped + requirements(), kept + requirements("2. A timer."))
    ended = project.run("run", "Add dark mode", "--json", code=3)
    assert "[MEMORY BANK: ACTIVE]" in ended.err
    for answer in ("Night nurses.", "No sensors, please."):
        project.run("answer", waiting(ended)["task_id"], answer)
        ended = project.run("resume", "--json", code=3)
    assert "Repeat what still holds" in model.requests[-1].last
    project.run("resume", "--yes")
    log = project.read("memory-bank/decisionLog.md")
    assert all(text in log for text in ("Night nurses.", "No sensors", "Use a timer.")) and "a sensor" not in log


def test_cancelling_takes_unapproved_requirements_back(project, model):
    project.write("memory-bank/re/requirements.md", "1. Approved.\n")
    project.run("cancel", waiting(project.run("run", "Add dark mode", "--json", code=3))["task_id"])
    assert project.read("memory-bank/re/requirements.md") == "1. Approved.\n"


def test_undo_takes_a_roles_files_back_and_names_one_that_was_edited_since(project, model):
    model.on("re", write("memory-bank/re/constraints.md", "None.") + requirements())
    first = next(iter(project.run("run", "Add dark mode", "--json", "--yes").tasks))
    project.write("memory-bank/re/constraints.md", "Mine.")
    assert "stays in memory-bank/re/constraints.md" in project.run("undo", first).out
    assert [name for name in role_files(project) if name.startswith("re/")] == ["re/constraints.md"]


@pytest.mark.parametrize(
    "words", [["memory", "update", "--role", "po"], ["memory", "update", "--role", "re"], ["analyze"]]
)
def test_requirements_never_change_without_approval(project, model, words):
    project.write("memory-bank/re/requirements.md", "1. Approved.\n")
    project.run(*words, code=3)
    project.run("resume", "--yes")
    assert model.roles.count("re") == 1


def test_an_escalation_that_finds_a_missing_requirement_goes_to_re(project, model):
    model.on("dev", in_turn(write("half.py") + give_up(), done()))
    model.on("swe", in_turn(done(message="This needs a new requirement.", next_role="re"), done()))
    project.commit()
    project.run("run", "Fix the flicker", "--yes", "--isolation", "worktree")
    assert model.roles == ["dev", "swe", *CASCADE] and not project.exists("half.py")


def test_in_a_memory_update_tm_keeps_the_top_level_files(project, model):
    for role in ("po", "tm"):
        model.on(role, write("memory-bank/activeContext.md", f"By {role}."), done())
    assert project.run("memory", "update", "--yes").err.count("[MEMORY BANK: UPDATING]") == 1
    assert project.read("memory-bank/activeContext.md") == "By tm." and "Cannot change" in model.heard("po")[1].last


def test_revising_a_stage_replaces_the_unfinished_stages_after_it(project, model):
    model.on("swe", lambda heard: done() if "No variables." in heard.text else question("Which pattern?"))
    project.run("run", "Add dark mode", "--yes", code=3)
    project.run("revise", model.heard("po")[0].task, "No variables.", "--yes")
    assert model.roles == ["re", "po", "tm", "swe", "po", "tm", "swe", "dev"]
    assert "Add dark mode" in model.heard("dev")[0].text
    assert project.statuses()[model.heard("swe")[0].task] == "cancelled"
