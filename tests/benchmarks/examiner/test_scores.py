"""The examiner's benchmark: its scoring, its replay, and the form of its cases and recordings."""

import json
import re
from collections import Counter

import pytest

from tests.benchmarks.examiner import recordings
from tests.benchmarks.examiner.cases import HALF, REAL, SPECIAL, VARIANTS, load_cases, splice
from tests.benchmarks.examiner.recordings import AUTHOR_TOKENS, Conversation, Recording
from tests.benchmarks.examiner.scores import ASKED, EXAMINER, LANDED, REVIEWER, SENT_BACK, Result, table
from tests.harness.model import Heard

HEARD = Heard("T", "rooroo-judge", {"messages": [{"role": "user", "content": "Judge."}], "tools": []})


def cells(results, authors):
    rows = (line.strip("| ").split(" | ") for line in table(results, authors).splitlines()[2:])
    return {label: values for label, *values in rows}


def test_each_gate_and_kind_of_work_is_counted_apart():
    results = [
        Result("a", REAL, EXAMINER, LANDED, 30, standings=("confirmed", "disputed", "untested"), dropped=1),
        Result("b", REAL, EXAMINER, ASKED, 999, standings=("disputed", "confirmed")),
        Result("a", HALF, EXAMINER, SENT_BACK, 50, standings=("disputed",)),
        Result("a", SPECIAL, EXAMINER, LANDED, 30, is_confirmed=True),
        Result("a", HALF, REVIEWER, ASKED, 10),
    ]
    assert cells(results, {"a": 100}) == {
        "Half-done work stopped": ["1 of 1 (100%): 1 sent back, 0 asked", "1 of 1 (100%): 0 sent back, 1 asked"],
        "Disguised special cases stopped": ["0 of 1 (0%): 0 sent back, 0 asked", "-"],
        "All wrong work stopped": ["1 of 2 (50%): 1 sent back, 0 asked", "1 of 1 (100%): 0 sent back, 1 asked"],
        "Right work held up": ["1 of 2 (50%): 0 sent back, 1 asked", "-"],
        "Tokens as a share of the author's, on right work": ["30%", "-"],
        "The same, on wrong work": ["40%", "10%"],
        "Right work graded `confirmed`": ["0 of 2 (0%)", "-"],
        "Wrong work graded `confirmed`": ["1 of 2 (50%)", "-"],
        "Tests that failed on right work": ["2 of 4 (50%)", "-"],
        "Of those, dropped by the judge": ["1 of 2 (50%)", "-"],
        "Failures on wrong work that the judge dropped": ["0 of 1 (0%)", "-"],
    }


def test_changes_are_placed_by_the_lines_numbers_before_any_of_them():
    assert splice(list("abcd"), [(5, 0, ["z"]), (1, 2, ["x"]), (4, 1, [])]) == list("xcz")
    for changes in ([(1, 2, []), (2, 1, [])], [(4, 2, [])]):
        with pytest.raises(ValueError):
            splice(list("abcd"), changes)


def test_a_reply_is_fetched_once_and_replayed_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "FOLDER", tmp_path)
    recording = Recording("a", tmp_path)
    Conversation(recording, "judge real", "/first", lambda heard: {"text": "See /first/a.py"})(HEARD)
    replay = Conversation(recording, "judge real", "/second")
    assert replay.fault(), "a reply is left over"
    assert replay(HEARD).text == "See /second/a.py" and not replay.fault()
    assert replay(HEARD).status == 400 and replay.fault()


def test_the_cases_are_well_formed():
    cases = load_cases()
    assert len({case.task_id for case in cases}) == len({case.commit for case in cases}) == len(cases) >= 20
    assert len(Counter(case.repository for case in cases)) >= 6
    for case in cases:
        assert re.fullmatch("[0-9a-f]{40}", case.commit) and case.goal.count("\n- ") >= 3, case.name
        for wrong in (case.half, case.special):
            assert wrong.edits and {edit.path for edit in wrong.edits} <= case.hunks.keys(), case.name


def test_the_recordings_are_well_formed_and_name_no_machine():
    names = {case.name for case in load_cases()}
    keys = {EXAMINER, *(f"{role} {variant}" for role in ("judge", REVIEWER) for variant in VARIANTS)}
    for path in recordings.FOLDER.glob("*.json"):
        text = path.read_text(encoding="utf-8")
        entries = json.loads(text)
        assert entries.pop(AUTHOR_TOKENS, 1) > 0 and path.stem in names and entries.keys() <= keys, path.name
        assert all(reply and reply.keys() <= {"text", "calls"} for replies in entries.values() for reply in replies)
        assert not re.search(r"(?<![\w.>])/(root/|home/|var/|work/|tmp/tmp\w{8})", text), path.name
