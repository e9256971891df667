"""Making, checking and matching task ids."""

import shlex

import pytest

from experts.errors import UserError
from experts.text import quoted
from navigator.store.ids import check_id, match_id, new_id


def test_a_burst_of_ids_is_distinct_and_valid():
    ids = {new_id("ROO#SUB") for _ in range(5000)}
    assert len(ids) == 5000
    assert all(one.startswith("ROO#SUB_") and check_id(one) is None for one in ids)


@pytest.mark.parametrize("text", ["", " ", "a/b", "a\\b", ".", "..", "a\nb", "a\0", "\ud800", " a", "任" * 70])
def test_ids_that_cannot_name_a_folder(text):
    assert check_id(text)


@pytest.mark.parametrize("text", ["任务二", "ROO#SUB_ROO#TASK_1_S001", "fix login", "1.10"])
def test_ordinary_ids(text):
    assert check_id(text) is None


def test_matching():
    ids = ["A", "AB", "ROO#TASK_9F2C", "ROO#TASK_9F2D"]
    assert [match_id(part, ids) for part in ("A", "a", "f2c")] == ["A", "A", "ROO#TASK_9F2C"]
    for part, clue in [("9f2", "ROO#TASK_9F2C, ROO#TASK_9F2D"), ("zzz", "No task"), (" ", "empty")]:
        with pytest.raises(UserError, match=clue):
            match_id(part, ids)


@pytest.mark.parametrize("task_id", ["-q", "--json", "-it's mine", "ROO#A_1", "#1"])
def test_a_printed_id_is_no_flag_and_finds_its_task(task_id):
    (argument,) = shlex.split(quoted(task_id))
    assert not argument.startswith("-") and match_id(argument, [f"{task_id}2", task_id, "q"]) == task_id
