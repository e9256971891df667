"""The expert's loop: envelopes, mistakes and limits."""

import json

import pytest

from tests.harness.model import Turn, call, command, done, give_up, write
from tests.harness.project import KEY, task

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_task(project):
    project.queue(task("A"))


def test_several_calls_in_one_reply_run_in_order_with_the_report_last(project, model):
    edit = call("edit_file", path="a.txt", old="one", new="two")
    model.on("A", done("a.txt") + write("a.txt", "one") + edit)
    project.run("batch")
    assert project.read("a.txt") == "two" and len(model.requests) == 1


def test_done_beside_a_call_that_failed_is_refused(project, model):
    model.on("A", call("edit_file", path="none.txt", old="a", new="b") + done(), give_up())
    project.run("batch", code=1)
    assert "same reply failed" in model.requests[1].last


@pytest.mark.parametrize(
    "text",
    [
        '{"status": "Done", "message": "ok"}',
        'Added the set {1, 2}.\n```json\n{"status": "done", "message": "two\nlines", "next_role": null}\n```\nBye.',
        '{"status": "DONE", "message": "ok", "output_artifact_paths": ".rooroo/queue.jsonl"}',
    ],
)
def test_an_envelope_in_a_plain_reply_counts(project, model, text):
    model.on("A", Turn(text=text))
    project.run("batch")
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "turn",
    [
        Turn(text="That went well."),
        Turn(text='{"status": "Done", "message": "a"} or {"status": "Failed", "message": "b"}'),
        call("report", status="Splendid"),
        call("report", status="NeedsClarification"),
        Turn(calls=(("report", '{"status": "Done"'),)),
    ],
)
def test_four_slips_in_a_row_fail_the_task(project, model, turn):
    model.on("A", turn)
    assert project.run("batch", "--json", code=1).statuses == {"A": "failed"} and len(model.requests) == 4


@pytest.mark.parametrize("turn", [done("missing.txt"), done("../outside.txt"), done(next_role="wizard")])
def test_three_refused_reports_fail_the_task(project, model, turn):
    project.write("../outside.txt")
    model.on("A", turn)
    assert project.run("batch", "--json", code=1).statuses == {"A": "failed"} and len(model.requests) == 3


def test_a_deleted_file_may_be_named_as_an_artifact(project, model):
    project.write("old.txt")
    model.on("A", call("delete_file", path="old.txt") + done("old.txt"))
    assert project.run("batch", "--json").tasks["A"]["changed_files"] == ["old.txt"]


def test_tool_mistakes_alone_do_not_fail_a_task(project, model):
    broken = Turn(calls=(("write_file", '{"path": '),))
    model.on("A", broken, call("fly"), call("write_file", path="a"), call("read_file", path="/etc/hosts"), done())
    project.run("batch")
    clues = ["not a JSON object", "no tool 'fly'", "content", "relative"]
    assert [clue in heard.last for clue, heard in zip(clues, model.requests[1:], strict=True)] == [True] * 4


def test_a_reply_that_was_cut_off_is_not_run_and_cannot_go_on_for_ever(project, model):
    model.on("A", Turn(calls=write("half.py").calls, text='{"status": "Done"}', cut_off=True))
    project.run("batch", code=1)
    assert not project.exists("half.py") and "Write less" in model.requests[1].last and len(model.requests) == 4


def test_a_repeated_failing_call_is_warned_of_and_then_stopped(project, model):
    model.on("A", *[command("false"), command("ls")] * 20)
    project.run("batch", "--commands", "allow", code=1)
    assert "same call has now failed" in model.requests[-1].text and len(model.requests) <= 11


def test_running_the_tests_again_between_edits_is_no_loop(project, model):
    model.on("A", *(write("a.txt", str(n)) + command("grep 9 a.txt") for n in range(10)), done())
    project.run("batch", "--commands", "allow")


def test_max_steps_ends_a_task(project, model):
    model.on("A", call("list_files"))
    assert "--max-steps" in project.run("batch", "--max-steps", 4, code=1).out and len(model.requests) == 4


def test_the_allow_list_lets_no_chained_command_through(project, model):
    project.env["ROOROO_ALLOW_COMMANDS"] = '["touch"]'
    model.on(
        "A", command("touch a"), command("touch b; touch c"), command("touch $(touch d)"), command("mkdir e"), done()
    )
    project.run("batch", "--commands", "ask")
    assert [name for name in "abcde" if project.exists(name)] == ["a"]


def test_denied_commands_are_not_offered(project, model):
    model.on("A", command("touch a"), done())
    project.run("batch", "--commands", "deny")
    assert "run_command" not in model.requests[0].tools and not project.exists("a")


def test_secrets_reach_no_prompt_and_no_file(project, model):
    project.write(".env", "DB_PASSWORD=correct-horse-42\n")
    project.write("leak.txt", f"{KEY} correct-horse-42")
    project.write("AGENTS.md", "The password is correct-horse-42.")
    model.on("A", call("read_file", path="leak.txt"), done(message="Fine."))
    project.run("memory", "init")
    ended = project.run("batch", "--verify", "cat leak.txt", "--json")
    stored = b"".join(data for path, data in project.files().items() if ".rooroo" in path.parts).decode(errors="ignore")
    for text in (json.dumps(model.requests[-1].body), stored, ended.out):
        assert KEY not in text and "correct-horse-42" not in text


def test_the_start_of_the_prompt_never_changes_within_a_task(project, model):
    project.run("memory", "init")
    model.on("A", write("new.txt"), done("missing"), call("report", status="NeedsClarification", message="Eh?"), done())
    project.run("batch", code=3)
    project.run("answer", "A", "Go on.")
    project.run("batch")
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]
        assert later.body["tools"] == earlier.body["tools"]


def test_a_provider_that_stays_down_leaves_tasks_pending(project, model):
    project.env["ROOROO_RETRY_SECONDS"] = "0.1"
    model.on("A", Turn(status=503))
    assert project.run("batch", "--json", code=5).statuses == {"A": "pending"}
    model.on("A", done())
    project.run("batch")


def test_a_request_that_the_provider_refuses_does_not_hold_up_the_others(project, model):
    project.queue(task("A"), task("B"))
    model.on("A", Turn(status=400, text="this content is not allowed"))
    model.on("B", done())
    ended = project.run("batch", "--json", code=5)
    assert ended.statuses == {"A": "pending", "B": "done"} and "not allowed" in ended.err


def test_overwriting_an_unread_file_shows_what_was_lost(project, model):
    for name in ("a.md", "b.md"):
        project.write(name, "Kept.\nDropped.\n")
    model.on("A", write("a.md", "Kept."), call("read_file", path="b.md"), write("b.md", "Kept."), done())
    project.run("batch")
    assert model.requests[1].last.endswith("stay:\nDropped.") and model.requests[3].last == "Replaced b.md."
