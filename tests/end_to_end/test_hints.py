"""What rooroo says between runs: the way on, and how an unfinished task stands."""

import signal

from tests.harness.model import done, held, question, write
from tests.harness.project import task


def test_later_commands_repeat_the_flags_of_a_run_that_left_work(project, model):
    project.queue(task("A"), task("B", "A"), path="night.jsonl")
    project.commit()
    model.on("A", question("Which?"), question("Why?"), done())
    model.on("B", done())
    terms = ["--verify", "true", "--protect", "tests/**", "--max-tokens", "50k"]
    project.run("batch", "night.jsonl", *terms, code=3)
    again = "rooroo batch night.jsonl --verify true --protect 'tests/**' --max-tokens 50k"
    assert again in project.run("status").out and again in project.run("answer", "A", "That.").out
    ended = project.run("batch", "night.jsonl", "--verify", "true", code=3)
    assert "The last run had --protect and --max-tokens, and this one does not." in ended.err
    project.run("answer", "A", "Because.")
    project.run("batch", "night.jsonl", "--verify", "true")
    assert "`rooroo resume` runs it" in project.run("add", "More.").out


def test_a_running_or_killed_task_shows_what_it_has_spent(project, model):
    project.commit()
    project.queue(task("A"))
    model.on("A", write("a.txt"), held(done()))
    running = project.start("batch")
    model.wait("A", 2)
    spent = model.requests[0].tokens + 10
    assert project.run("status", "--json").tasks["A"]["usage"]["tokens"] == spent
    assert "is running" in project.run("diff", "A").err
    running.signal(signal.SIGKILL)
    running.wait(None)
    assert project.run("status", "--json").tasks["A"]["usage"]["tokens"] == spent


def test_a_task_that_is_cancelled_in_mid_run_names_its_edits(project, model):
    project.commit()
    project.queue(task("A"))
    model.on("A", write("a.txt"), held(done()))
    running = project.start("batch")
    model.wait("A", 2)
    project.run("cancel", "A")
    assert "Unlanded edits, kept with their tasks: a.txt" in running.wait().out
    assert project.run("status", "--json").tasks["A"]["changed_files"] == ["a.txt"]
    assert project.read(".rooroo/logs/activity.jsonl").count("TASK_CANCELLED") == 1


def test_a_queue_with_nothing_to_run_still_gives_its_warnings(project):
    project.write("list.md", "- [x] The parent\n  - [ ] The child\n")
    assert "Warning: " in project.run("batch", "list.md").err
