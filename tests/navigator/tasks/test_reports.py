"""The description of a task's whole work."""

import pytest

from experts.steps import Answer, Briefing, Ending, Note, Refusal
from navigator.tasks.reports import describe_work, without_mentions

RED = Refusal(text="Red.", cause="check")


def report(message, status="Done"):
    return Ending(tool="report", arguments={"status": status, "message": message})


CASES = {
    "one report": ([report("A.")], "A."),
    "a fix after a send-back": ([report("A."), RED, report("B.")], "A.\n\nThen:\nB."),
    "a report that repeats the first": ([report("A."), RED, report("A. B.")], "A. B."),
    "a false claim": (
        [report("A."), RED, report("B."), Note(cause="unchanged-files"), report("C.")],
        "A.\n\nThen:\nC.",
    ),
    "a result that the user rejected": ([report("A."), Answer(rejects=True), report("B.")], "B."),
    "an earlier turn": ([report("A."), Briefing(turn=2), report("B.")], "B."),
    "a failure": ([report("A."), RED, report("B.", "Failed")], "A."),
}


@pytest.mark.parametrize("case", CASES)
def test_describe_work(case):
    steps, description = CASES[case]
    assert describe_work([Briefing(), *steps]) == description


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Wrote a.txt. Fixed src/calc.py. Done!", "Wrote a.txt. Done!"),
        ("- `calc.py`: new\n- a.txt: new\n", "- a.txt: new"),
        ("Added test_calc.py and calc.pyi.", "Added test_calc.py and calc.pyi."),
        ("Changed calc.py.", ""),
    ],
)
def test_without_mentions(text, left):
    assert without_mentions(text, ["src/calc.py"]) == left and without_mentions(text, []) == text
