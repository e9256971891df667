"""A night of 30 tasks, in which the model and its provider misbehave at random before doing each task right."""

import itertools
import json
import random

import pytest

from tests.harness.model import Turn, call, command, done, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

SEED, TASKS = 7, 30
DONE = '{"status": "Done", "message": "ok"}'


def raw(tool, arguments):
    return Turn(calls=((tool, arguments),))


def trouble(name):
    """Each kind as the replies that make it up. Every one of them comes while the task is only half done."""
    file = f"{name}.txt"
    swing = [call("edit_file", path=file, old="half", new="HALF"), call("edit_file", path=file, old="HALF", new="half")]
    poll = f'echo >> "$TMPDIR/{name}"; wc -l < "$TMPDIR/{name}"; false'
    return {
        "long file name": [write("説明" * 45 + ".md"), done("words " * 90)],
        "symlink loop": [command("ln -s loop loop"), write("loop/a"), call("delete_file", path="loop")],
        "path under a file": [write(f"{file}/a"), call("edit_file", path=".", old="a", new="b")],
        "deep nesting": [raw("list_files", '{"x":' + "[" * depth + "]" * depth + "}") for depth in (300, 3000)],
        "odd numbers": [raw("read_file", f'{{"path": "a", "start_line": {n}}}') for n in ("NaN", "1e999", "9" * 5000)],
        "odd characters": [write("\ud800"), write("odd", "\ud83d"), command("\0"), Turn(text="\0\udc00")],
        "odd arguments": [call("fly"), raw("write_file", '{"path": '), call("read_file", path=["a"], colour=1)],
        "remarks": [Turn(text="On to the next part.")] * 3,
        "mentioned report": [Turn(text=f"I cannot send {DONE} yet.")],
        "quoted output": [command(f"echo '{DONE}'"), Turn(text=f"```json\n{DONE}\n```")],
        "malformed reports": [call("report", status="Splendid"), raw("report", "{")],
        "done beside a failure": [call("read_file", path="none") + done()],
        "empty replies": [Turn()] * 3,
        "cut off": [Turn(calls=write("cut").calls, cut_off=True)],
        "refused or filtered": [Turn(text=DONE, ending="refusal"), Turn(ending="content_filter")],
        "unparsable call": [Turn(status=400, text="tool_use_failed"), Turn(status=500, text="error parsing tool call")],
        "unasked handoff": [call("handoff", status="Tired.")],
        "refused handoff": [call("read_file", path="big")] * 2,
        "polling": [command(poll)] * 6,
        "short loop": [*swing * 3, *[call("read_file", path=file)] * 4],
        "red check": [done()],
    }


class Script:
    """Plays its replies in order. A fault of the provider lasts until the first night is over."""

    def __init__(self, name, kinds, fault, second_night):
        self.fault, self.second_night = fault, second_night
        self.replies = [write(f"{name}.txt", "half")]
        for kind in kinds:
            self.replies += [*trouble(name)[kind], write(f"{name}.note", kind)]
        self.replies += [write(f"{name}.txt", "whole"), done(f"{name}.txt")]

    def __call__(self, heard):
        if "Call `handoff`" in heard.last:
            return Turn(status=400, text="This request is not supported.")
        if self.fault and len(self.replies) == 2 and not self.second_night:
            return self.fault
        return self.replies.pop(0)


def test_every_task_that_is_finally_done_right_lands(project, model):
    chance, second_night = random.Random(SEED), []
    names = [f"T{number}" for number in range(TASKS)]
    faults = [Turn(status=500, text="Internal error."), Turn(status=403, text="Flagged by moderation."), Turn()]
    faulty = dict(zip(chance.sample(names, len(faults)), faults, strict=True))
    every_kind = itertools.cycle(trouble(""))  # so that each comes up, whatever the seed
    kinds = {name: dict.fromkeys([*chance.sample(list(trouble("")), 2), next(every_kind)]) for name in names}
    scripts = {name: Script(name, kinds[name], faulty.get(name), second_night) for name in names}
    for name in names:
        model.on(name, scripts[name])
    model.on("*", Turn(text="Hello."))  # rooroo asks whether the provider answers other requests
    project.write("big", "a line that takes up room\n" * 1100)
    project.commit()
    # Only tasks that report too early have a check, so that nothing else would stop half-done work from landing.
    checks = {name: f"grep whole {name}.txt" for name in names if "red check" in kinds[name]}
    project.queue(*(task(name, verify=checks.get(name)) for name in names))
    project.env |= {"ROOROO_RETRY_SECONDS": "0.5", "TMPDIR": str(project.home)}
    batch = ("batch", "--json", "--commands", "allow", "--jobs", 4, "--handoff-tokens", 10_000)

    first = project.start(*batch, first=_pause_less).wait(code=5, timeout=180)
    expected = {name: "pending" if name in faulty else "done" for name in names}
    assert first.statuses == expected, json.dumps({name: first.tasks[name]["message"] for name in names}, indent=1)
    second_night.append(True)
    project.run(*batch)

    assert sorted(project.landed()) == sorted(names) and not any(script.replies for script in scripts.values())
    assert {project.read(f"{name}.txt") for name in names} == {"whole"} and not model.complaints
    assert len(project.git("ls-files").splitlines()) == 2 * TASKS + 1
    assert any(event["event_type"] == "CONTEXT_HANDED_OFF" for event in first.events)


def _pause_less():
    from experts.agent import loop

    loop.EMPTY_REPLY_PAUSE = 0.001
