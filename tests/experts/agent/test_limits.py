import pytest

from experts.agent.limits import Limits
from experts.models.protocol import Usage
from experts.steps import Answer, Call, Ending, FreshContext, ModelReply, Note, Refusal, ToolResult

REPLY = ModelReply(message={"content": "Hm."})


def used(effect, argument, text, failed=False):
    edited = effect == "execute" or (effect == "edit" and not failed)
    call = Call(tool="any", effect=effect, arguments={"it": argument})
    return [REPLY, call, ToolResult(call_id="c", tool="any", text=text, failed=failed, edited=edited)]


def read(name, text="text"):
    return used("read", name, text)


def edit(change):
    return used("edit", change, "Edited.")


def red(text="1 failed"):
    return used("execute", "test", text, failed=True)


def each(count, make):
    return [step for n in range(count) for step in make(n)]


def refused(cause):
    return [REPLY, Refusal(cause=cause, text=f"Because of {cause}.\nDetails.")]


def first_limit(steps, limits=None):
    limits = limits or Limits(1000)
    for step in steps:
        limits.add(step)
        if limits.reached:
            return limits.reached[0]
    return None


GOES_ON = {
    "two red checks and three slips": refused("check") * 2 + refused("form") * 3,
    "slips with work between": each(20, lambda n: refused("form") * 3 + read(n)),
    "slips with a new failure between": each(20, lambda n: refused("form") * 3 + red(f"{n} failed")),
    "slips on both sides of a red check": refused("form") * 3 + refused("check") + refused("form") * 3,
    "reviews": refused("review") * 9,
    "notes": [Note(text="Conflict.", cause="conflict")] * 20,
    "empty replies": [ModelReply(), Note()] * 20,
    "an answer restores the tries": [*refused("check") * 2, Answer(), *refused("check") * 2],
    "an answer restores the repeats": [*red() * 4, Answer(), *red() * 4],
    "polling": each(50, lambda n: red(f"{n} of 50")),
    "slow polling with pauses": each(50, lambda n: used("execute", "sleep", "") + red(f"{n // 3} of 50")),
    "a growing log": each(50, lambda n: read("log", "line\n" * n)),
    "red tests between edits": each(50, lambda n: edit(n) + red()),
    "red tests between edits by command": each(50, lambda n: used("execute", n, "") + red()),
    "a flag toggled between new edits": each(50, lambda n: edit("on") + red() + edit("off") + edit(n)),
    "handoffs with work between": each(9, lambda n: [*read(n), FreshContext()]),
}
STOPS = {
    "three causes share the tries": (refused("check") + refused("hook") + refused("claims"), "3 times. Because of cl"),
    "work does not restore the tries": (each(3, lambda n: edit(n) + refused("check")), "refused 3 times"),
    "four slips": (refused("form") * 4, "4 replies in a row were of no use. Because of form."),
    "the same failure": (red() * 5, "failed 5 times"),
    "the same failure with other timings": (each(5, lambda n: red(f"1 failed in 0.{n}s, {n} ms")), "failed 5 times"),
    "the same read": (read("a") * 8, "same result 8 times"),
    "two reads in turn": ((read("a") + read("b")) * 9, "same result 8 times"),
    "the same read between remarks": ((read("a") + refused("form")) * 8, "same result 8 times"),
    "an edit back and forth": ((edit("up") + red() + edit("down") + red()) * 4, "failed 5 times"),
    "the same with varying output": (each(9, lambda n: edit("up") + red(str(n)) + edit("down")), "same result"),
    "the same by commands": ((used("execute", "up", "") + used("execute", "down", "")) * 9, "same result"),
    "idle handoffs": ([*read("a"), FreshContext()] * 3, "handed off 3 times"),
}


@pytest.mark.parametrize("case", GOES_ON)
def test_progress_is_never_stopped(case):
    assert first_limit(GOES_ON[case]) is None


@pytest.mark.parametrize("case", STOPS)
def test_no_progress_is_stopped(case):
    steps, why = STOPS[case]
    assert why in first_limit(steps)


def test_max_steps_counts_earlier_turns_and_handoff_requests():
    steps = [REPLY, Ending(tool="handoff", usage=Usage()), Ending(tool="handoff")]
    assert first_limit(steps, Limits(5, steps_used=2)) is None
    assert "--max-steps" in first_limit(steps, Limits(5, steps_used=3))


def test_a_repeat_is_warned_of_from_the_third_time():
    limits, warnings = Limits(100), []
    for step in red() * 4:
        if isinstance(step, ToolResult):
            warnings.append(limits.warning(step))
        limits.add(step)
    assert warnings[:2] == ["", ""] and "failed 3 times" in warnings[2] and "failed 4 times" in warnings[3]


def test_the_same_text_of_one_file_is_a_repeat_whatever_range_is_asked_for():
    def read_file(path, end_line):
        call = Call(tool="any", effect="read", arguments={"path": path, "end_line": end_line})
        return [call, ToolResult(tool="any", text="text", checksum=1)]

    assert "same result 8 times" in first_limit(each(8, lambda n: read_file("a", n)))
    assert first_limit(each(20, lambda n: read_file(f"{n}/__init__.py", 9))) is None


@pytest.mark.parametrize(("effect", "details"), [("execute", "Output."), ("edit", "")])
def test_the_user_is_shown_a_looping_commands_output_but_no_advice_for_the_model(effect, details):
    limits = Limits(100)
    assert first_limit(used(effect, "a", "Output.", failed=True) * 5, limits) and limits.reached[1] == details
