import pytest

from experts.agent.plain_reply import offered_outcome

DONE = '{"status": "Done", "message": "ok"}'
FENCED = f"```json\n{DONE}\n```"


def offered(text, finishes=("report",), tool_output=()):
    found = offered_outcome(text, finishes, tool_output)
    return found and found[0]


@pytest.mark.parametrize(
    "text",
    [
        DONE,
        FENCED,
        '{"status": "done", "taskId": "A"}',
        f"All set {{really}}.\n{FENCED}",
        f"Here is my report:\n\n{FENCED}\nLet me know if you need more.",
        f"Fixed it. {DONE}",
        f"I ran:\n```\npytest\n```\nIt passes.\n{FENCED}",
        f"<think>I will not stop yet. Well, fine.</think>\n{DONE}",
        'I cannot do it.\n{"status": "Failed", "message": "no"}',
    ],
)
def test_a_report_that_is_offered_counts(text):
    assert offered(text) == "report"


@pytest.mark.parametrize(
    "text",
    [
        f"I cannot send {DONE} yet: the second half is missing.",
        f"The goal is to send {DONE}",
        f"`{DONE}`, as they say.",
        f"I can't send this one.\n{FENCED}",
        f"When I am finished, my report is:\n{FENCED}",
        f"The health check gives:\n{FENCED}",
        f"Output of the finished job:\n{FENCED}",
        f"{FENCED}\nThat is what the script printed.",
        f"{FENCED}\nNext, the parser.",
        f"{FENCED}\n" + "Some more words about it. " * 5,
        f"```\n$ curl localhost\n{DONE}\n```",
        f"> {DONE}",
        f"Half done. The parser is left.\n{DONE}",
        f"If the tests pass, I send this.\n{DONE}",
        f"Noch nicht fertig.\n{DONE}",
        f"Here is what the script wrote.\n{FENCED}",
        f"The expected report:\n{DONE}",
        f"Am I done?\n{DONE}",
        f"{DONE}\nJust kidding.",
        f"<think>\n{DONE}",
        'I ran it.\n{"status": "done", "rows": 3}',
        f"<think>\n{DONE}\n</think>On to the tests.",
        f'{DONE}\n{{"status": "Failed"}}',
        '{"status": "Done", "x": ' + "[" * 900 + "]" * 900 + "}",
    ],
)
def test_a_report_that_is_only_mentioned_does_not(text):
    assert offered(text) is None


def test_a_copy_of_a_tools_output_is_no_report():
    assert offered(FENCED, tool_output=['job 7: {"message":"ok","status":"Done"}\n[Exit code 0.]']) is None


def test_a_decision_may_speak_of_the_future():
    assert offered('This will need a plan.\n{"route": "complex"}', ("triage",)) == "triage"
