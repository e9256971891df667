"""The adaptive team: lite and heavy plans, their review, work logs, verification and the summary."""

import itertools
import re

import pytest

from tests.harness.model import done, give_up, plan, question, write

pytestmark = pytest.mark.slow

MANAGER, ARCHITECT, CODE, VERIFIER = (f"adaptive-{name}" for name in ("manager", "architect", "code", "verifier"))


def in_turn(*turns):
    """Replies that go on from one task to the next."""
    remaining = itertools.chain(turns, itertools.repeat(turns[-1]))
    return lambda heard: turn(heard) if callable(turn := next(remaining)) else turn


def planning(ending, *names):
    def reply(heard):
        folder = re.search(r"The plan's folder: (\S+)", heard.text)[1]
        writes = [write(f"{folder}{name}", "In the architect's words.") for name in names]
        return sum(writes, write(f"{folder}plan.md", "The approach.")) + ending

    return reply


def parts(*ids, **more):
    return plan(*({"id": name, "expert": "code", **more} for name in ids))


def working(ending):
    return lambda heard: write(f".rooroo/tasks/{heard.task}/work-log.md", "Did the step.") + ending


def plan_files(project):
    return {path.name: path.read_text() for path in project.root.glob(".rooroo/plans/*/plan*.md")}


def goals_of(heard):
    return [re.search(r"## Goal\n\n(.*)", each.text)[1] for each in heard]


@pytest.fixture(autouse=True)
def team(project, model):
    project.env["ROOROO_TEAM"] = "adaptive"
    project.write("memory-bank/progress.md", "")
    model.on(ARCHITECT, planning(parts("api", "ui")))
    model.on(CODE, working(done()))
    model.on("*", done())


def test_lite_work_is_done_by_the_architect_after_one_plan_file(project, model):
    model.on(MANAGER, in_turn(done(message="Only the footer."), done(message="The footer is\nmended.")))
    model.on(ARCHITECT, write("footer.html") + done(), planning(done()))
    ended = project.run("run", "Mend the footer", "--verify", "test -e footer.html")
    assert model.roles == [MANAGER, ARCHITECT, VERIFIER, MANAGER] and list(plan_files(project)) == ["plan.md"]
    first, second = model.heard(ARCHITECT)
    assert "Only the footer." in first.text and "plan.md, which does not exist" in second.last
    assert re.search(r"The footer is\s+mended\.", ended.out) and "`test -e footer.html` passed" in ended.out


def test_a_lite_plan_for_one_worker_needs_only_plan_md(project, model):
    model.on(ARCHITECT, planning(parts("all")))
    model.on(CODE, done(), working(done()))
    project.run("run", "Mend the footer")
    first, second = model.heard(CODE)
    assert (
        list(plan_files(project)) == ["plan.md"]
        and "/plan.md" in first.text
        and "work-log.md, which does not exist" in second.last
    )


def test_a_heavy_plan_is_discussed_filed_reviewed_worked_verified_and_summed_up(project, model):
    model.on(ARCHITECT, question("REST or RPC?"), planning(parts("api", "ui", verify="true"), "plan-api.md"))
    model.on(CODE, lambda heard: working(write(f"{heard.task[-4:]}.py") + done(message="Built my part."))(heard))
    project.commit()
    asked = list(project.run("run", "Build a shop", "--json", code=3).tasks)[-1]
    project.run("answer", asked, "REST, please.")
    ended = project.run("batch", "--jobs", "2", "--commands", "allow", "--json")
    assert model.roles == [MANAGER, ARCHITECT, MANAGER, CODE, CODE, VERIFIER, MANAGER] and len(project.landed()) == 2

    files = plan_files(project)
    assert sorted(files) == ["plan-api.md", "plan-ui.md", "plan-verify.md", "plan.md"]
    assert files["plan-api.md"] == "In the architect's words." and "Do ui." in files["plan-ui.md"]
    assert "plan-api.md: Do api. Run `true`." in files["plan-verify.md"]
    _, review, summary = (heard.text for heard in model.heard(MANAGER))
    assert all(clue in review for clue in ("Do api.", "Do ui.", *files))
    (overview,) = project.root.glob(".rooroo/plans/*_plan_overview.md")
    for heard in model.heard(CODE):
        own, other = ("api", "ui") if ended.tasks[heard.task]["goal"] == "Do api." else ("ui", "api")
        assert f"/plan-{own}.md" in heard.text and f"plan-{other}.md" not in heard.text
        assert "- Build a shop" not in heard.text, "the whole goal is not left to other tasks"
        assert "REST, please." in heard.text and heard.task in overview.read_text()
        assert f"{heard.task} ({CODE}): Built my part." in summary
    (verifier,) = model.heard(VERIFIER)
    assert "/plan-verify.md" in verifier.text and len(verifier.body["messages"]) == 2


def test_any_task_id_gets_a_file_of_its_own_in_the_plans_folder(project, model):
    model.on(ARCHITECT, planning(parts("verify", "src/api", "SRC api", "..")))
    project.run("run", "Build a shop")
    files = plan_files(project)
    assert len(files) == 6 and files["plan-verify.md"].startswith("# Verification")
    for heard, goal in zip(model.heard(CODE), goals_of(model.heard(CODE)), strict=True):
        assert goal in project.read(re.search(r"Your part of the plan: (\S+)", heard.text)[1])


def test_nothing_is_left_of_a_plan_that_the_review_sent_back(project, model):
    model.on(MANAGER, in_turn(done(), done(message="Leave the blog out.", next_role="architect"), done()))
    model.on(ARCHITECT, in_turn(planning(parts("api", "blog")), planning(parts("api", "ui"))))
    project.run("run", "Build a shop")
    assert model.roles == [MANAGER, ARCHITECT, MANAGER, ARCHITECT, MANAGER, CODE, CODE, VERIFIER, MANAGER]
    assert "Leave the blog out." in model.heard(ARCHITECT)[1].text
    assert goals_of(model.heard(CODE)) == ["Do api.", "Do ui."]
    assert not any("blog" in path.read_text() for path in project.root.glob(".rooroo/plans/**/*.md"))


def test_a_plan_that_never_passes_review_runs_no_worker(project, model):
    model.on(MANAGER, done(next_role=ARCHITECT))
    project.run("run", "Build a shop", code=1)
    assert model.roles.count(ARCHITECT) == 6 and not model.heard(CODE)


def test_naming_the_role_that_comes_anyway_adds_no_task(project, model):
    model.on(MANAGER, in_turn(done(next_role=ARCHITECT), done(next_role=CODE), done()))
    model.on(CODE, in_turn(working(done(next_role=VERIFIER)), working(done(next_role=MANAGER))))
    project.run("run", "Build a shop")
    assert model.roles == [MANAGER, ARCHITECT, MANAGER, CODE, CODE, VERIFIER, MANAGER]


def test_findings_become_a_round_of_fixes_that_is_verified_again(project, model):
    model.on(VERIFIER, in_turn(write("cart.py"), done(message="The cart drops items.", next_role=CODE), done()))
    project.run("run", "Build a shop", "--plan")
    assert model.roles == [ARCHITECT, MANAGER, CODE, CODE, VERIFIER, CODE, VERIFIER, MANAGER]
    assert "The cart drops items." in goals_of(model.heard(CODE))[-1] and not project.exists("cart.py")


def test_rounds_of_fixes_are_bounded(project, model):
    finding = done(message="The cart drops items.", next_role=CODE)
    model.on(VERIFIER, finding, give_up("The cart still drops items."))
    ended = project.run("run", "Build a shop", code=1)
    assert model.roles.count(CODE) == 2 + 5 and model.roles[-1] == VERIFIER and "still drops items" in ended.out


def test_a_failed_worker_holds_back_verification_until_it_is_retried(project, model):
    model.on(CODE, in_turn(give_up(), working(done())))
    statuses = project.run("run", "Build a shop", "--json", code=1).statuses
    assert list(statuses.values())[-3:] == ["failed", "done", "blocked"]
    project.run("batch", "--retry-failed")
    assert model.roles[-3:] == [CODE, VERIFIER, MANAGER]


def test_a_red_project_check_is_fixed_before_the_summary_stands(project, model):
    model.on(MANAGER, lambda heard: done(next_role=CODE) if heard.last.startswith("The check") else done())
    model.on(CODE, in_turn(working(write("api.py") + done()), working(done()), working(write("shop.py") + done())))
    ended = project.run("run", "Build a shop", "--verify", "test -e shop.py")
    assert model.roles[-4:] == [VERIFIER, MANAGER, CODE, MANAGER] and "`test -e shop.py` passed" in ended.out


def test_the_user_sees_a_plan_only_once_the_manager_has_accepted_it(project, model):
    sent_back = done(next_role=ARCHITECT)
    model.on(MANAGER, in_turn(done(), sent_back, done(), sent_back, done()))
    model.on(ARCHITECT, in_turn(*(planning(parts(name, "ui")) for name in ("first", "second", "third"))))
    project.env["EDITOR"] = "perl -pi -e s/Do.ui/Paint/"
    terminal = project.terminal("run", "Build a shop")
    terminal.expect_exact("Plan: Step by step.")
    terminal.reply("Do second.", "change")
    terminal.reply("What should change?", "No cookies.")
    terminal.reply("Do third.", "edit")
    terminal.reply("Paint", "run")
    assert "Plan: Step by step." not in terminal.ends_with(0)
    assert "No cookies." in model.heard(ARCHITECT)[-1].text and "Paint" in plan_files(project)["plan-ui.md"]
    assert goals_of(model.heard(CODE)) == ["Do third.", "Paint."]


def test_the_user_can_put_a_reviewed_plan_off_and_then_drop_it(project, model):
    terminal = project.terminal("run", "Build a shop")
    terminal.reply("Plan: Step by step.", "later")
    terminal.ends_with(3)
    terminal = project.terminal("resume")
    terminal.reply("Plan: Step by step.", "drop")
    terminal.ends_with(0)
    assert len(model.requests) == 3 and list(project.statuses().values()) == ["done", "done", "cancelled"]


def test_a_plan_that_was_sent_back_must_be_submitted_again(project, model):
    model.on(ARCHITECT, in_turn(planning(parts("api")), planning(done()), planning(parts("api"))))
    model.on(MANAGER, in_turn(done(), done(message="Too vague.", next_role=ARCHITECT), done()))
    project.run("run", "Build it")
    assert "Submit it again" in model.heard(ARCHITECT)[-1].last and len(model.heard(CODE)) == 1


def test_a_plan_that_a_worker_asks_for_is_reviewed_too(project, model):
    model.on(ARCHITECT, planning(parts("api")))
    model.on(CODE, in_turn(working(done(message="The plan cannot work.", next_role=ARCHITECT)), working(done())))
    project.run("run", "Build it")
    assert model.roles == [MANAGER, ARCHITECT, MANAGER, CODE, ARCHITECT, MANAGER, CODE, VERIFIER, MANAGER]


def test_the_last_change_counts_as_checked_when_the_check_passes_at_the_end(project, model):
    model.on(CODE, in_turn(working(write("api.py") + done()), working(write("shop.py") + done())))
    ended = project.run("run", "Build a shop", "--verify", "test -e shop.py", "--json")
    for tasks in (ended.tasks, project.run("status", "--json").tasks):
        assert [task["evidence"] for task in tasks.values() if task["expert"] == CODE] == ["unchecked", "checked"]
