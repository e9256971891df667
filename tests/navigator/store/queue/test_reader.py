"""Queues as people and other tools leave them."""

import json

import pytest

from navigator.store.queue.entry import Entry
from navigator.store.queue.formats.item import ListItem
from navigator.store.queue.reader import MAX_QUEUE_BYTES, read_queue
from tests.harness.lists import read_list

A, B = '{"taskId": "A", "goal": "Café."}', '{"taskId": "B", "goal": "Two."}'


def read(*lines, name="q.jsonl"):
    text = "\n".join(one if isinstance(one, str) else json.dumps(one) for one in lines)
    return read_queue(text.encode(), name) if name == "q.jsonl" else read_list(text, name)


def clean(*lines, name="q.jsonl"):
    reading = read(*lines, name=name)
    assert reading.errors == reading.warnings == []
    return reading.entries


@pytest.mark.parametrize("text", ["", "\n", "\ufeff", "[]", " [\n]\n"])
@pytest.mark.parametrize("name", ["q.jsonl", "stdin"])
def test_empty(text, name):
    assert clean(text, name=name) == []


@pytest.mark.parametrize(
    "text", [f"{A}{B}", f"{A},\n{B},", f"# mine\n{A} // ok\n\ufeff{B}\x1a", f"[{A}]\n{B}", f"```json\n{A}\n{B}\n```"]
)
def test_loose_layouts(text):
    assert clean(text) == clean(A, B)


def test_other_spellings():
    written = {"ID": 7, "mode": "Analyzer", "goal": " Go. ", "contextFilePath": "a\\b.md", "dependsOn": "x, y"}
    (entry,) = clean(written | {"parentTaskId": "P", "verify": None, "auto_proceed_plan": "no", "model": "m"})
    assert (entry.task_id, entry.expert, entry.goal, entry.context_file_path) == ("7", "Analyzer", "Go.", "a/b.md")
    assert (entry.dependencies, entry.plan_id, entry.verify, entry.auto_proceed_plan) == (["x", "y"], "P", None, False)
    assert (entry.model, entry.model_extra) == ("m", {})


@pytest.mark.parametrize("value", [4, ["a"], {"name": "m"}, False])
def test_a_model_that_is_not_text_is_an_unknown_key(value):
    (entry,) = clean({"goal": "a", "model": value})
    assert (entry.model, entry.model_extra) == (None, {"other_model": value})
    assert Entry.model_validate({"taskId": "A", "model": value}).model is None  # as in a stored task


def test_numeric_ids_keep_their_digits():
    entries = clean('{"id": 1.1, "goal": "a"}', '{"id": 1.10, "goal": "b", "depends_on": 1.1}')
    assert [(entry.task_id, entry.dependencies) for entry in entries] == [("1.1", []), ("1.10", ["1.1"])]


def test_a_persons_keys_never_become_the_engines():
    (entry,) = clean({"goal": "a", "source": "jira", "route": "/login", "notes": "n"})
    assert entry.source is entry.route is entry.notes is None
    assert entry.model_extra == {"other_source": "jira", "other_route": "/login", "other_notes": "n"}


def test_a_derived_id_depends_on_content_alone():
    (first,) = clean({"goal": "One."})
    other, same = clean({"goal": "Two."}, {"expert": "Developer", "goal_for_expert": "One.", "dependencies": []})
    assert first.task_id == same.task_id != other.task_id


def test_an_entry_follows_the_previous_one_of_its_plan():
    plans = {"A": "P", "B": "Q", "C": "P", "D": None, "E": None}
    lines = [{"id": name, "goal": "g", "plan_id": plan} for name, plan in plans.items()]
    entries = clean(*lines, {"id": "F", "goal": "g", "plan_id": "P", "dependencies": []})
    assert [entry.dependencies for entry in entries] == [[], [], ["A"], [], [], []]


def test_what_says_it_is_finished_is_skipped():
    reading = read({"id": "A", "goal": "g", "status": "Completed"}, {"id": "B", "goal": "g", "depends_on": ["A"]})
    assert [(entry.task_id, entry.dependencies) for entry in reading.entries] == [("B", [])]
    assert "line 1: A is marked completed" in reading.warnings[0]


@pytest.mark.parametrize(
    ("lines", "clue"),
    [
        ([A, A], "line 2: A repeats line 1"),
        ([{"goal": "g", "role": "x"}], "Did you mean expert?"),
        ([{"goal": "g", "parent_task_id": "T", "plan_id": "P"}], "plan id is used"),
    ],
)
def test_warnings(lines, clue):
    reading = read(*lines)
    assert not reading.errors and len(reading.entries) == 1
    assert clue in reading.warnings[0]


BROKEN = {
    "still open": '{"taskId": "X", "goal_for',
    "cut short": '{"taskId": "X",',
    "different goal": '{"id": "A", "goal": "Else."}',
    "different verify": '{"id": "A", "goal": "Café.", "verify": "true"}',
    "only in case": '{"id": "a", "goal": "g"}',
    "mean the same": '{"id": "X", "taskId": "Y", "goal": "g"}',
    "appears twice": '{"goal": "g", "goal": "h"}',
    "path separator": '{"id": "../x", "goal": "g"}',
    "Did you mean goal?": '{"gaol": "g"}',
    "Did you mean verify?": '{"goal": "g", "verfy": "x"}',
    "Did you mean dependencies?": '{"goal": "g", "after": "A"}',
    "Did you mean depends_on?": '{"goal": "g", "dependencies": [], "depend_on": "A"}',
    "must be text": '{"goal": "g", "verify": ["a"]}',
    "lone backslash": '{"context_file": "docs\\x.md"}',
    "backslashes as /": '{"context_file": "docs\\tasks.md"}',
    "double quotes": "{“goal”: “g”}",
    "comma": '{"goal": "g",}',
    "broken character": '{"goal": "\\ud800"}',
    "merge conflict": "<<<<<<< HEAD",
    "expected an entry": "Fix it\x1b[2J",
    "never closed": "[",
    "50 levels": '{"goal": "g", "x": ' + "[" * 60 + "]" * 60 + "}",
    "nested": '{"x": ' + "[" * 100_000,
    "too long": '{"id": ' + "9" * 5000 + "}",
    "1,000,000": '{"goal": "' + "x" * 1_000_000 + '"}',
    "rooroo_route": '{"goal": "g", "rooroo_route": 3}',
}


@pytest.mark.parametrize("clue", BROKEN)
def test_each_fault_is_one_line_that_names_its_place(clue):
    (error,) = read(A, BROKEN[clue], B).errors
    assert error.startswith("q.jsonl line 2: ") and clue in error
    assert error.isprintable() and len(error) < 200


def test_an_unknown_status_holds_back_the_entry_and_what_waits_for_it():
    held = {"id": "H", "goal": "g", "status": "On hold", "plan_id": "P"}
    reading = read(held, {"id": "I", "goal": "g", "plan_id": "P"}, {"id": "J", "goal": "g", "depends_on": "I"}, A)
    assert [entry.task_id for entry in reading.entries] == ["A"] and not reading.errors
    assert [warning.rpartition(": ")[2] for warning in reading.warnings] == ["H.", "I, J."]


def test_depending_on_a_cancelled_entry():
    reading = read({"id": "A", "goal": "g", "status": "cancelled"}, {"id": "B", "goal": "g", "depends_on": "A"})
    assert "B depends on A" in reading.errors[0]


def test_encodings_that_are_not_unicode():
    reading = read_queue(f"{B}\n{A}".encode("cp1252"), "q")
    assert reading.entries[1].goal == "Café." and "line 2" in reading.warnings[0]
    assert "line 2" in read_queue(f'{B}\n{{"goal": "バグを直す。"}}'.encode("cp932"), "q").errors[0]


def test_large_entries_within_the_limit():
    lines = [{"id": number, "goal": "x" * 900_000} for number in range(6)]
    assert [len(entry.goal) for entry in clean(*lines)] == [900_000] * 6
    assert "line 7: a comma with nothing after it at column 14" in read(*lines, '{"goal": "g",}').errors[0]


def test_limits():
    assert "1,000,000 characters" in read({"goal": "x" * 4_000_000}).errors[0]
    assert "500,000 lines" in read("\n" * 500_001, name="t.md").errors[0]
    assert "100,000 boxes" in read("- [ ] a\n- [~] b\n" * 50_001, name="t.md").errors[0]
    assert "64 MB" in read_queue(bytes(MAX_QUEUE_BYTES + 1), "q").errors[0]
    assert "100,000 entries" in read("{}" * 200_000).errors[0]
    assert len(read("{x\n" * 100_000).errors) == 20


CHECKLIST = """# Tonight
Some prose.

- [ ] Fix the parser
  so that it reads tabs.
  - [ ] and spaces
- [x] Done already
* [ ] Write the docs,
wrapped lazily

```
- [ ] an example
```
<!-- - [ ] hidden -->
1. [ ] Release
"""


@pytest.mark.parametrize("name", ["todo.md", "stdin"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_checklist(name, newline):
    assert [entry.goal for entry in clean(CHECKLIST.replace("\n", newline), name=name)] == [
        "Fix the parser\nso that it reads tabs.\n- [ ] and spaces",
        "Write the docs,\nwrapped lazily",
        "Release",
    ]


@pytest.mark.parametrize(
    "block",
    [
        "```\n- [ ] hidden\ncode```",
        "```md\n```py\nx\n```\n- [ ] hidden\n```",
        "<details>\n```\n- [ ] hidden\n```\n</details>",
        "Prose\n      ~~~\n- [ ] hidden\n      ~~~",
        "<!--\n- [ ] hidden -->",
    ],
)
def test_loosely_written_blocks_hide_their_boxes(block):
    assert [entry.goal for entry in clean(block, "", "• [ ] a", name="t.md")] == ["a"]


def test_ticking_a_box_leaves_the_other_ids():
    assert clean("- [ ] a", "- [ ] b", name="t.md")[1:] == clean("- [X] a", "- [ ] b", name="t.md")


def test_respelling_accents_and_spaces_leaves_the_id():
    assert clean("- [ ] a caf\xe9", name="t.md")[0].task_id == clean("- [ ] a\xa0cafe\u0301", name="t.md")[0].task_id


def test_checklists_that_would_lose_goals_say_so():
    assert "not a checklist" in read("- a", "- b", name="t.md").errors[0]
    assert "line 2" in read("- [ ] a", "- b", name="t.md").warnings[0]
    assert "line 2" in read("- [ ] a", "```", "- [ ] b", name="t.md").errors[0]


def test_a_document_of_an_unknown_shape_is_not_taken_for_one_story():
    prd = {"description": "A shop", "aisles": [{"name": "First", "tasks": [{"id": 1, "name": "Till"}]}]}
    assert "feature_list.json" in read(prd, name="prd.json").errors[0]


@pytest.mark.parametrize(("status", "is_open"), [("", True), ("To do", True), ("✅", False), ("-", False)])
def test_a_status_that_is_only_a_sign_is_not_open(status, is_open):
    assert ListItem("1", "Dig", status=status).open == is_open
