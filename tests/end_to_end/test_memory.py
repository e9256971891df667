"""The memory bank and handoffs, through whole runs."""

import itertools
import threading

import pytest

from tests.harness.model import Turn, call, done, give_up, held, plan, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow


def remember(text, kind="decision"):
    return call("remember", kind=kind, text=text)


def bank(project):
    return "".join(path.read_text() for path in (project.root / "memory-bank").glob("*.md"))


def test_a_run_says_once_whether_the_bank_is_active(project, model):
    model.on("*", done())
    project.queue(task("A"), task("B"))
    assert project.run("batch").err.count("[MEMORY BANK: INACTIVE]") == 1 and not project.exists("memory-bank")
    project.run("init")
    project.queue(task("C"), task("D"))
    assert project.run("batch").err.count("[MEMORY BANK: ACTIVE]") == 1
    assert ["remember" in heard.tools for heard in model.requests] == [False, False, True, True]


def test_outcomes_answers_and_decisions_reach_later_tasks_with_no_extra_call(project, model):
    project.run("memory", "init")
    project.commit()
    project.queue(task("A"), task("B"))
    model.on("A", question("Metric or imperial?"), remember("Use metres.") + write("a.txt") + done(message="Measured."))
    model.on("B", remember("Use cubits.") + give_up("Too hard."))
    model.on("C", done())
    project.run("batch", code=1)
    assert "Metric or imperial?" in project.read("memory-bank/activeContext.md")
    project.run("answer", "A", "Metric, always.")
    project.run("add", "Something else.", "--id", "C")
    project.run("batch", code=1)
    commit = project.git("rev-parse", "--short=7", "HEAD").strip()
    assert any("Use metres." in line and "A" in line and commit in line for line in bank(project).splitlines())
    assert "Too hard." in project.read("memory-bank/progress.md") and "cubits" not in bank(project)
    assert "Metric, always." in model.heard("C")[0].text and len(model.requests) == 4
    assert project.git("show", "--format=", "--name-only").split() == ["a.txt"]
    project.run("undo", "A")
    assert "UNDONE" in bank(project) and "Use metres." not in project.run("memory", "show", "--for", "metres").out


def test_memory_show_prints_what_an_expert_gets_and_search_reaches_the_rest(project, model):
    entries = "".join(f"* [2026-01-01 00:00:00] - Rule {n} concerns gadget{n}.\n" for n in range(2000))
    project.write("memory-bank/decisionLog.md", entries)
    project.queue(task("A"))
    shown = []
    model.on(
        "A",
        lambda _: (
            shown.append(project.run("memory", "show", "--for", "Work on A.").out)
            or call("search_memory", query="gadget7")
        ),
        done(),
    )
    project.run("batch")
    assert shown[0].strip() in model.requests[0].text and "gadget7." not in shown[0]
    assert "Rule 7 " in model.requests[1].last and "Rule 7 " in project.run("memory", "search", "gadget7").out


def test_parallel_jobs_and_a_person_lose_nothing(project, model):
    project.run("memory", "init")
    project.queue(*map(task, "ABCDEF"))

    def person_edits_too(heard):
        with (project.root / "memory-bank/productContext.md").open("a") as file:
            file.write(f"\nBy hand, during {heard.task}.\n")
        return remember(f"Decided in {heard.task}.") + done()

    model.on("*", person_edits_too)
    project.run("batch", "--jobs", 6)
    assert all(bank(project).count(f"{words} {name}.") == 1 for name in "ABCDEF" for words in ("Decided in", "during"))


@pytest.mark.parametrize("how", [["memory", "update"], ["run", "umb"], ["run", "Update Memory Bank"]])
def test_an_update_is_told_what_happened_and_may_write_only_the_bank(project, model, how):
    project.run("memory", "init")
    project.queue(task("A"), task("B"))
    model.on(
        "A", write("memory-bank/productContext.md", "usurped") + question("Which port?"), done(message="Chose Oslo.")
    )
    model.on("B", write("half.txt"), Turn(status=401))
    project.run("batch", code=5)
    project.run("answer", "A", "The northern one.")
    project.run("batch", code=5)
    progress = project.read("memory-bank/progress.md")
    edits = [write("code.py"), write("memory-bank/progress.md", ""), write("memory-bank/productContext.md", "Fresh.")]
    model.on("rooroo-archivist", *edits, done())
    assert "[MEMORY BANK: UPDATING]" in project.run(*how, "--verify", "false").err
    told = model.heard("rooroo-archivist")[0].text.partition("Since the last update")[2].partition("## ")[0]
    assert all(clue in told for clue in ("Chose Oslo.", "The northern one.", "interrupted", "half.txt"))
    assert project.read("memory-bank/productContext.md") == "Fresh." and not project.exists("code.py")
    assert project.read("memory-bank/progress.md") == progress
    model.on("rooroo-archivist", done())
    project.run(*how)
    assert "Chose Oslo." not in model.requests[-1].text.partition("Since the last update")[2].partition("## ")[0]


def test_an_update_during_a_run_pauses_dispatch(project, model):
    project.run("memory", "init")
    project.queue(task("A"), task("B"))
    model.on("A", held(done(), gate := threading.Event()))
    model.on("*", done())
    running = project.start("batch")
    model.wait("A")
    project.run("memory", "update")
    gate.set()
    running.wait()
    assert model.roles == ["rooroo-developer", "rooroo-archivist", "rooroo-developer"]


def test_an_update_cannot_overwrite_an_edit_made_meanwhile_and_keeps_what_it_removes(project, model):
    project.run("memory", "init")
    name, read = "memory-bank/activeContext.md", call("read_file", path="memory-bank/activeContext.md")

    def meanwhile(heard):
        project.write(name, project.read(name) + "A person's note.\n")
        return write(name, "Fresh.")

    model.on("*", read, meanwhile, read, write(name, "Fresh."), done())
    assert f"took lines out of {name}" in project.run("memory", "update").err
    assert "since you read it" in model.requests[2].last and project.read(name) == "Fresh."
    assert "A person's note." in project.read(f".rooroo/tasks/{model.requests[0].task}/replaced/{name}")


def test_an_update_hears_of_every_task_and_of_what_an_unfinished_one_remembered(project, model):
    project.run("memory", "init")
    project.queue(*(task(f"T{number}x") for number in range(40)), task("last"))
    model.on("last", remember("Use furlongs."), Turn(status=401))
    model.on("*", done(message="Words. " * 400))
    project.run("batch", code=5)
    project.run("memory", "update", "--handoff-tokens", "100000")
    news = model.requests[-1].text.partition("## Since the last update")[2].partition("## Memory bank")[0]
    assert all(f"- T{number}x (" in news for number in range(40)) and "Use furlongs." in news


def test_a_retried_task_is_current_again_and_what_was_undone_stays_so(project, model):
    project.run("memory", "init")
    project.queue(task("A"))
    model.on("A", remember("Use cubits.") + done(), Turn(status=401), remember("Use metres.") + done())
    project.run("batch")
    project.run("undo", "A")
    project.run("retry", "A")
    project.run("batch", code=5)
    assert "Started (task A)" in project.read("memory-bank/progress.md")
    project.run("batch")
    shown = project.run("memory", "show", "--for", "units").out
    assert "metres" in shown and "cubits" not in shown


def test_naming_the_archivist_does_not_unlock_the_bank(project, model):
    project.run("memory", "init")
    project.queue(task("A", expert="archivist"))
    model.on("A", write("memory-bank/productContext.md", "usurped"), done())
    project.run("batch")
    assert "usurped" not in bank(project)


class Reader:
    """An expert that reads big files until it has read `count`, and hands off when asked."""

    def __init__(self, project, count, handoff, ending):
        for n in range(count):
            project.write(f"big{n}.txt", f"file {n} has many lines like this one\n" * 150)
        self.count, self.handoff, self.ending, self.numbers = count, handoff, ending, itertools.count()

    def __call__(self, heard):
        if "Call `handoff`" in heard.last:
            return self.handoff
        number = next(self.numbers)
        return call("read_file", path=f"big{number}.txt") if number < self.count else self.ending


HANDOFF = call("handoff", status="Some read.", remaining="More.", context="Three lynxes.", next_step="Read on.")


@pytest.mark.parametrize(("role", "ending"), [("developer", done("early.txt")), ("planner", plan("a"))])
def test_a_long_task_hands_off_and_keeps_its_tree_and_the_users_answers(project, model, role, ending):
    reader = Reader(project, 8, HANDOFF, ending)
    project.commit()
    project.queue(task("A", expert=role))
    model.on("A", write("early.txt") + question("Which forest?"), reader)
    model.on("*", done())
    project.run("batch", code=3)
    project.run("answer", "A", "The dark one.")
    assert "handed off" in project.run("batch", "--handoff-tokens", 5000).err
    last = model.heard("A")[-1]
    assert (
        all(clue in last.text for clue in ("Work on A.", "The dark one.", "Three lynxes."))
        and "file 0 " not in last.text
    )
    text = min((project.root / ".rooroo/plans/A").glob("handoff-*.md")).read_text()
    assert all(clue in text for clue in ("context.md", "Some read.", "More.", "Three lynxes.", "Read on."))


def test_the_models_window_lowers_the_threshold_and_the_engine_writes_what_the_expert_cannot(project, model):
    project.env["ROOROO_CONTEXT_WINDOW"] = "8000"
    project.queue(task("A"))
    model.on("A", Reader(project, 8, Turn(text="Hand what off?"), done()))
    project.run("batch")
    assert max(heard.tokens for heard in model.requests) < 8000 and "read_file big0.txt" in model.requests[-1].text


OVERFLOW = Turn(status=400, text="This model's maximum context length is 4096 tokens.")


def test_an_overflow_hands_off(project, model):
    project.queue(task("A"))
    model.on("A", write("a.txt"), OVERFLOW, done("a.txt"))
    project.run("batch")
    assert len(model.requests[-1].body["messages"]) == 2 and "write_file a.txt" in model.requests[-1].last


def test_a_briefing_that_cannot_fit_fails_at_once(project, model):
    project.queue(task("A"))
    model.on("A", OVERFLOW)
    assert "does not fit" in project.run("batch", code=1).out and len(model.requests) == 1


def test_handing_off_again_and_again_without_progress_fails(project, model):
    project.write("big.txt", "the same long line, over and over\n" * 600)
    project.queue(task("A"))
    model.on("A", lambda heard: HANDOFF if "Call `handoff`" in heard.last else call("read_file", path="big.txt"))
    assert "no progress" in project.run("batch", "--handoff-tokens", 3000, code=1).out and len(model.requests) <= 8


def test_a_setting_makes_a_handoff_ask_first(project, model):
    project.env["ROOROO_CONFIRM_HANDOFF"] = "1"
    project.run("memory", "init")
    project.queue(task("A"))
    model.on("A", Reader(project, 9, HANDOFF, done()))
    terminal = project.terminal("resume", "--handoff-tokens", "3500")
    terminal.reply("fresh context?", "no")
    terminal.reply("fresh context?", "yes")
    terminal.ends_with(0)
    assert len(list((project.root / ".rooroo/plans/A").glob("handoff-*.md"))) == 1
