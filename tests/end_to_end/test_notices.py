"""--notify, through the real command."""

import json

from navigator.delivery import notices
from tests.harness.model import done, give_up, question
from tests.harness.project import KEY, task, until

RECORD = "cat >> ../heard"


def heard(project):
    return [json.loads(line) for line in project.read("../heard").splitlines()]


def test_it_hears_at_once_of_what_needs_the_user_and_then_of_the_end(project, model):
    project.queue(task("A"), task("B"), task("C"))
    model.on("A", question(f"Is it {KEY};\n$(touch oops)?"))
    model.on("B", lambda _: until(lambda: project.exists("../heard")) or give_up())
    model.on("C", done())
    ended = project.run("batch", "--json", "--notify", f"{RECORD}; env > ../env", code=1)
    waiting, failed, summary = heard(project)
    assert [waiting, failed] == [one for one in ended.events if one["event_type"] in ("TASK_WAITING", "TASK_FAILED")]
    assert summary == ended.json and "$(touch oops)" in waiting["details"]["question"] and not project.exists("oops")
    assert KEY not in project.read("../heard") + project.read("../env")


def be_impatient():
    notices.TIMEOUT = 0.3


def test_a_command_that_fails_or_hangs_costs_a_warning(project, model):
    model.on("*", done())
    for number, (command, warning) in enumerate([("echo no; exit 7", "7. no"), ("sleep 600", "was ended after")]):
        project.queue(task(f"t{number}"))
        assert warning in project.run("batch", "--notify", command, first=be_impatient).err


def test_a_projects_command_needs_trust(project, model):
    project.write(".rooroo/config.toml", f'notify = "{RECORD}"\n')
    assert "notify" in project.run("batch", code=2).err and not project.exists("../heard")
    project.run("batch", "--trust")
    project.run("batch", "missing.jsonl", code=2)
    assert [event["exit_code"] for event in heard(project)] == [0, 2]
