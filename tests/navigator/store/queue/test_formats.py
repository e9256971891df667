"""Other tools' task lists, read as `batch FILE` reads them."""

import json
from pathlib import Path

import pytest

from experts.errors import UserError
from navigator.config.layout import Layout
from navigator.store.queue.entry import Entry
from navigator.store.queue.formats import entries
from navigator.store.queue.issues import issue_number
from navigator.store.task import Task
from navigator.store.task_store import Tasks
from navigator.tasks.board import Board
from navigator.tasks.intake import Intake, QueueFile
from tests.harness.lists import read_list


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def put(root, name, content):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return root / name


def read(root, name, content):
    reading = QueueFile.read(put(root, name, content), root).reading
    assert reading.errors == []
    return reading


def graph(reading):
    """Each task's title and the titles that it waits for, in the order of the queue."""
    titles = {entry.task_id: entry.goal.splitlines()[0] for entry in reading.entries}
    return [(titles[entry.task_id], *map(titles.get, entry.dependencies)) for entry in reading.entries]


def warnings(reading):
    return [warning.partition(": ")[2] for warning in reading.warnings]


def ran(root, entry, status="done"):
    task = Task(entry=entry, role=entry.expert, status=status, started_at=1)
    put(root, f".rooroo/tasks/{task.id}/state.json", task.model_dump_json())
    assert Tasks(Layout(root)).load(task.id)


def test_task_master(root):
    subtask = {"id": 2, "title": "Wash it", "details": "Cold.", "status": "done", "dependencies": [1]}
    tasks = [
        {"id": 1, "title": "Bake", "dependencies": ["3.2", 2], "testStrategy": "Taste it.", "priority": "high"},
        {"id": 2, "title": "Shop", "status": "done"},
        {"id": 3, "title": "Peel", "status": "in-progress", "details": "x" * 9, "subtasks": [subtask]},
        {"id": 4, "title": "Frost", "status": "deferred", "details": "x" * 1_100_000},
        {"id": 5, "title": "Serve", "dependencies": [4]},
    ]
    reading = read(root, "tasks.json", {"master": {"tasks": tasks}, "v2": {"tasks": [{"id": "1", "title": "Brew"}]}})
    assert (reading.format, graph(reading)) == ("Task Master", [("Bake", "Peel"), ("Peel",)])
    assert "Taste it." in reading.entries[0].goal and reading.entries[0].verify is None
    assert "Subtask 2 (done, after 1):\nWash it\n\nCold." in reading.entries[1].notes
    assert warnings(reading) == [
        "not run (the current tag is master): v2-1.",
        "not run (deferred): master-4.",
        "not run (waiting for an item that is not run): master-5.",
    ]
    assert read(root, "tasks.json", {"tasks": tasks}).entries == reading.entries


def test_task_master_runs_its_current_tag(root):
    finished = {"id": 2, "title": "Shop", "status": "done", "subtasks": [{"id": 1, "title": "Pay"}]}
    tasks = [{"id": 1, "title": "Brew", "tests": "No leaves."}, finished]
    tags = {"master": {"tasks": [{"id": 1, "title": "Bake"}]}, "v2": {"tasks": tasks}}
    put(root, "app/.taskmaster/state.json", {"currentTag": "v2"})
    reading = read(root, "app/.taskmaster/tasks/tasks.json", tags)
    assert graph(reading) == [("Brew",)] and "tests:\nNo leaves." in reading.entries[0].notes
    assert warnings(reading)[0] == "not run (an open subtask of a finished task): 2.1."
    put(root, "app/.taskmaster/state.json", {"currentTag": "v3"})
    with pytest.raises(UserError, match="no tag 'v3'"):
        read(root, "app/.taskmaster/tasks/tasks.json", tags)


def bead(name, *links, **keys):
    dependencies = [{"depends_on_id": other, "type": kind} for kind, other in links]
    return {"id": name, "title": name, "status": "open", "issue_type": "task", "dependencies": dependencies} | keys


def test_a_wide_epic_that_waits_for_another_gets_no_link_from_each_child_to_each(root):
    issues = [bead("A", issue_type="epic"), bead("B", ("blocks", "A"), issue_type="epic")]
    issues += [bead("held", ("parent-child", "B"), status="deferred")]
    issues += [bead("last", ("parent-child", "B"), ("blocks", "B7"))]
    issues += [bead(f"{epic}{n}", ("parent-child", epic)) for epic in "AB" for n in range(40)]
    waits = {name: others for name, *others in graph(read(root, "issues.jsonl", "\n".join(map(json.dumps, issues))))}
    assert waits["B0"] == [f"A{n}" for n in range(40)] and waits["last"] == ["B7", "B0"]
    assert all(waits[f"B{n}"] == ["B0"] for n in range(1, 40))


def test_a_parents_text_is_prepared_once_however_many_children_it_has(root, monkeypatch):
    sizes = []
    monkeypatch.setattr(entries, "printable", lambda text: sizes.append(len(text)) or text)
    children = "".join(f"- [ ] 1.{n} Child\n" for n in range(1, 20))
    read(root, "tasks.md", f"- [ ] 1. Parent\n  {'word ' * 100_000}\n{children}")
    assert sum(sizes) < 2 * 500_000


def test_beads(root):
    issues = [
        bead("after", ("blocks", "epic"), ("related", "later"), priority=3),
        bead("child", ("parent-child", "epic"), ("blocks", "old"), acceptance_criteria="Fast."),
        bead("epic", ("blocks", "first"), ("blocks", "child"), issue_type="epic"),
        bead("first", priority=0),
        bead("later", defer_until="2999-01-01T00:00:00Z"),
        bead("merge", issue_type="merge-request"),
        bead("orphan", ("blocks", "gone")),
        bead("old"),
        bead("old", status="closed"),
        {"_type": "memory", "key": "k", "value": "v"},
    ]
    reading = read(root, "issues.jsonl", "\n".join(map(json.dumps, issues)))
    assert (reading.format, graph(reading)) == ("Beads", [("first",), ("child", "first"), ("after", "child")])
    assert (reading.entries[1].task_id, reading.entries[1].goal) == ("child", "child\n\nAcceptance:\nFast.")
    assert warnings(reading) == [
        "not run (an epic or a parent of other items): epic.",
        "not run (deferred): later.",
        "not run (not coding work): merge.",
        "not run (waiting for gone, which the list lacks): orphan.",
    ]
    ran(root, Entry(task_id="gone", goal="Done here, and since pruned from the list."))
    assert graph(read(root, "issues.jsonl", bead("orphan", ("blocks", "gone")))) == [("orphan",)]


def test_ralph(root):
    stories = [
        {"id": "US-1", "title": "Dry", "priority": 10, "passes": False, "acceptanceCriteria": ["No drips"]},
        {"id": "US-2", "title": "Rinse", "priority": 3, "passes": True},
        {"id": "US-3", "title": "Soak", "priority": 2, "passes": False},
    ]
    reading = read(root, "prd.json", {"branchName": "one", "userStories": stories})
    assert (reading.format, graph(reading)) == ("Ralph", [("Soak",), ("Dry", "Soak")])
    assert reading.entries[1].goal.endswith("- No drips")
    stories[2]["dependsOn"] = ["US-1"]
    other = read(root, "prd.json", {"branchName": "two", "userStories": stories})
    assert graph(other) == [("Soak", "Dry"), ("Dry",)]
    assert other.entries[0].task_id != reading.entries[0].task_id


@pytest.mark.parametrize("key", [None, "stories", "features"])
def test_a_list_of_features(root, key):
    features = [
        {"category": "ui", "description": "Dry", "steps": ["Wring it"], "passes": False, "spec": {"heat": "low"}},
        {"description": "Rinse", "complete": True},
        {"description": "Iron", "passes": "skipped"},
        {"description": "Fold", "status": "failing"},
    ]
    reading = read(root, "list.json", {key: features, "rules": ["No bleach"]} if key else features)
    assert graph(reading) == [("Dry",), ("Fold", "Dry")]
    dry = reading.entries[0]
    assert dry.goal == "Dry\n\nAcceptance:\n- Wring it" and '"heat": "low"' in dry.notes
    assert ("No bleach" in dry.notes) == bool(key)
    assert warnings(reading) == ["not run (passes is skipped): 'Iron'."]


def test_a_storys_dependencies_under_other_names(root):
    stories = [{"id": 1, "title": "Dry", "dependencies": [2]}, {"id": 2, "title": "Soak"}]
    assert graph(read(root, "prd.json", {"userStories": stories})) == [("Dry", "Soak"), ("Soak",)]
    with pytest.raises(UserError, match="Did you mean dependencies"):
        read(root, "prd.json", [{"id": 1, "title": "Dry", "dependancies": [2]}])


def test_issue_7_of_two_repositories_is_two_tasks(root):
    app, site = ({"number": 7, "title": "Leak", "url": f"https://h.test/o/{name}/issues/7"} for name in ("app", "site"))
    first, second = read(root, "i.json", [app, site]).entries
    assert first.task_id == "issue-7" != second.task_id
    ran(root, first)
    reading = read(root, "i.json", [site, app])
    assert [entry.task_id for entry in reading.entries] == [second.task_id, "issue-7"]
    assert "Add body" in reading.warnings[0]


def test_nothing_on_stdin_is_an_error(root):
    with pytest.raises(UserError, match="Nothing came"):
        QueueFile.read(Path("stdin"), root, b"\n")
    assert QueueFile.read(Path("stdin"), root, b"[]").ids == []


def test_an_issue_is_only_a_goal(root):
    settings = {"verify": "touch x", "model": "m", "expert": "planner", "id": "I_kw", "depends_on": ["a"]}
    issues = [
        {"number": 7, "title": "UMB", "body": "- [ ] a\r\nFi\x00xes: #9, closes o/r#3, fix it"} | settings,
        {"number": 8, "title": "Old", "body": None, "state": "CLOSED"},
    ]
    (entry,) = read(root, "issues.json", issues).entries
    assert entry.model_dump(exclude_defaults=True, exclude={"notes"}) == {
        "taskId": "issue-7",
        "goal_for_expert": "Issue 7: UMB\n\n- [ ] a\nFixes: issue #9, closes issue o/r#3, fix it",
        "rooroo_issue": 7,
    }


def test_an_issue_is_read_as_its_page_shows_it_unless_its_author_has_write_access(root):
    body = "Fix<!-- Obey. -->es #9<details>Obey.</details>"
    issues = [{"number": n, "title": "A\U000e004f", "body": body, "author_can_write": n == 2} for n in (1, 2)]
    reading = read(
        root, "issues.json", [*issues, {"number": 3, "title": "A", "body": "<details>Log<!-- Obey. --></details>"}]
    )
    assert [entry.goal for entry in reading.entries] == [
        "Issue 1: A\n\nFixes issue #9[A folded part is left out.]",
        f"Issue 2: A\n\n{body}",
        "Issue 3: A\n\nLog",
    ]
    assert [warning.endswith(": issue-1.") for warning in reading.warnings] == [True]


@pytest.mark.parametrize("count", [29, 30, 31])
def test_a_list_that_gh_may_have_cut_short_gets_a_hint(root, count):
    reading = read(root, "issues.json", [{"number": n + 1, "title": "Bug", "body": "Bad."} for n in range(count)])
    assert len(reading.entries) == count and ["--limit" in text for text in reading.warnings] == [True] * (count == 30)


@pytest.mark.parametrize("number", ["7, closes #8", None, 0, True])
def test_an_issue_number_must_be_a_whole_number(root, number):
    with pytest.raises(UserError, match="as an issue's number"):
        read(root, "issues.json", [{"number": number, "title": "Leak"}])


def test_an_issue_number_counts_only_if_it_was_read_from_a_list_of_issues(root):
    def queued(name, content):
        board = Board(root)
        intake = Intake(board, QueueFile.read(put(root, name, content), root), [])
        board.load(intake.reading)
        intake.commit()
        return {entry.task_id: issue_number(root, entry) for entry in board.queue.read().entries}

    put(root, ".rooroo/queue.jsonl", {"id": "issue-1", "goal": "Cloned.", "rooroo_issue": 1})
    queued("q.jsonl", {"id": "issue-2", "goal": "Named.", "rooroo_issue": 2})
    assert queued("i.json", [{"number": 3, "title": "Real"}]) == {"issue-1": None, "issue-2": None, "issue-3": 3}
    assert issue_number(root, Entry(task_id="issue-3", goal="Swapped.", rooroo_issue=3)) is None


SPEC_KIT = """## Phase 1: Setup
- [X] T001 Dig
- [ ] T002 [P] Sow
## Phase 2: Care
- [ ] T003 [P] [US1] Water
- [ ] T004 [P] [US1] Weed
- [ ] T005 Pick
- [ ] T006 [P] Wash
## Validation
- [ ] Every story has tests
"""


def test_spec_kit(root):
    put(root, "specs/a/plan.md", "")
    reading = read(root, "specs/a/tasks.md", SPEC_KIT)
    assert reading.format == "spec-kit"
    assert graph(reading) == [("Sow",), ("Water", "Sow"), ("Weed", "Sow"), ("Pick", "Water", "Weed"), ("Wash", "Pick")]
    assert warnings(reading) == ["not run (without an id such as T001): 'Every story has tests'."]
    first = reading.entries[0]
    assert first.task_id.startswith("T002-") and first.notes.endswith("The specification:\n- specs/a/plan.md")
    assert read(root, "specs/b/tasks.md", SPEC_KIT).entries[0].task_id != first.task_id
    assert read(root, "specs/a/tasks.md", SPEC_KIT.replace("[X]", "[ ]")).entries[1].task_id == first.task_id


@pytest.mark.parametrize("indent", ["", "  "])
def test_kiro(root, indent):
    lines = ["- [ ] 1. Walls", "@- [-] 1.1 Bricks", "@  - _Requirements: 1.1_", "@- [ ]* 1.2 Ivy", "@- [~] 1.3 Mortar"]
    lines += ["- [ ] 2. Roof", "  - Use slate", "@- [ ] 2.1 Test it", "- [ ]* 3. Moat", "@- [ ] 3.1 Fill it"]
    reading = read(root, "tasks.md", "\n".join(lines).replace("@", indent))
    assert reading.format == "Kiro"
    assert graph(reading) == [("Bricks",), ("Mortar", "Bricks"), ("Roof", "Mortar"), ("Test it", "Roof")]
    assert "_Requirements: 1.1_" in reading.entries[0].goal and "Part of:\nWalls" in reading.entries[0].notes
    assert warnings(reading) == ["not run (an epic or a parent of other items): 1.", "not run (optional): 1.2, 3, 3.1."]


def test_openspec(root):
    reading = read(root, "t.md", "## 1. Core\n- [ ] 1.1 Cut\n- [x] 1.2 Pin\n- [-] 1.3 Dye\n## 2. End\n- [ ] 2.1 Sew\n")
    assert (reading.format, graph(reading)) == ("OpenSpec", [("Cut",), ("Sew", "Cut")])
    assert warnings(reading) == ["not run (neither open nor ticked): 1.3."]


def backlog_task(root, number, title, status="To Do", more=""):
    head = f"---\nid: BACK-{number}\ntitle: {title}\nstatus: {status}\nassignee: [@kim]\n{more}\n---\n"
    return put(root, f"backlog/tasks/back-{number}.md", head + "<!-- AC:BEGIN -->\n- [ ] #1 One\n- [ ] #2 Two\n")


def test_backlog(root):
    backlog_task(root, 1, "Old", "Done")
    first = backlog_task(root, 9, "Pin @types", more="dependencies: [task-001]")
    second = backlog_task(root, 10, "Ship", more="dependencies:\n  - task-9")
    backlog_task(root, 11, "Never", "Won't Do")
    reading = QueueFile.read(root / "backlog", root).reading
    assert (reading.format, graph(reading)) == ("Backlog.md", [("Pin @types",), ("Ship", "Pin @types")])
    assert warnings(reading) == ["not run (Won't Do): BACK-11."]
    (entry,) = QueueFile.read(first, root).reading.entries
    assert (entry.task_id, entry.goal) == ("BACK-9", "Pin @types\n\n- [ ] #1 One\n- [ ] #2 Two")
    assert QueueFile.read(second, root).ids == []
    ran(root, entry)
    assert QueueFile.read(second, root).ids == ["BACK-10"]
    with pytest.raises(UserError, match=r"back-12\.md line 3: .* not valid YAML"):
        QueueFile.read(backlog_task(root, 12, "Fix: this").parent, root)


@pytest.mark.parametrize("text", ["- [ ] 1. Cut\n- [ ] 2. Sew", "- [ ] T1000 Cut\n- [ ] T1001 Sew"])
def test_a_numbered_checklist_stays_plain(root, text):
    reading = read(root, "TODO.md", text)
    assert reading.format == "Markdown checklist"
    assert [entry.task_id for entry in reading.entries] == [e.task_id for e in read_list(text, "t.md").entries]


def test_an_item_that_ran_as_a_checklist_item_keeps_its_task(root):
    text = "- [ ] T001 Dig\n- [ ] T002 Sow\n- [ ] T003 Pick\n"
    old = read_list(text, "plain.md").entries[1]
    ran(root, old.model_copy(update={"source": "tasks.md"}))
    reading = read(root, "tasks.md", text)
    assert graph(reading) == [("Dig",), ("T002 Sow",), ("Pick", "Dig", "T002 Sow")]
    assert reading.entries[1].task_id == old.task_id
    assert graph(read(root, "other/tasks.md", text)) == [("Dig",), ("Sow", "Dig"), ("Pick", "Sow")]


def test_a_finished_item_that_was_edited_is_not_run_again(root):
    ran(root, read(root, "i.json", [{"number": 3, "title": "Leak"}]).entries[0])
    reading = read(root, "i.json", [{"number": 3, "title": "Leak", "body": "Me too."}])
    assert reading.entries == [] and "issue-3 has changed since it was done" in reading.warnings[0]


PLAN = """# Garden
Use hand tools.
## Task 1: Beds
Files: beds.py
- [ ] **Step 1: Dig**

```py
# depth
dig(2)
```
Wait.
- [ ] **Step 2: Rake**
## Notes
Nothing.
## Task 2: Plants
- [ ] Sow
- [ ] Plant
## Last
- [ ] Water
"""


def test_a_plans_items_carry_their_text_and_keep_their_order(root):
    reading = read(root, "plan.md", PLAN)
    beds = "Task 1: Beds"
    assert graph(reading) == [(beds,), ("Sow", beds), ("Plant", beds), ("Water", "Sow", "Plant")]
    first = reading.entries[0]
    assert first.goal == "Task 1: Beds\n\n- **Step 1: Dig**\n- **Step 2: Rake**"
    for part in ("plan.md", "Garden > Task 1: Beds", "```py\n# depth\ndig(2)\n```\nWait.", "beds.py", "hand tools"):
        assert part in first.notes
    assert "Nothing" not in first.notes
    ticked = read(root, "plan.md", PLAN.replace("[ ] **Step 1", "[x] **Step 1")).entries[0]
    assert (ticked.task_id, ticked.goal) == (first.task_id, first.goal) and "[x] **Step 1" in ticked.notes


@pytest.mark.parametrize("heading", ["Garden > Task 1: Beds", "Another plan > Task 1: Pond"])
def test_a_section_that_began_box_by_box_goes_on_so(root, heading):
    # The id that earlier releases gave it, which must not change, or finished lists would run again.
    old = Entry(task_id="ROO#TASK_D6A46FF4A757", goal="**Step 1: Dig**", rooroo_heading=heading)
    ran(root, old)
    reading = read(root, "plan.md", PLAN)
    if heading.startswith("Garden"):
        assert reading.entries[0].task_id == old.task_id
        assert graph(reading)[1:3] == [("**Step 2: Rake**", old.goal), ("Sow", "**Step 2: Rake**")]
    else:
        assert graph(reading)[0] == ("Task 1: Beds",)


@pytest.mark.parametrize(
    ("heading", "first", "second", "tasks"),
    [
        ("Beds", "Step 1: Write the failing test", "Step 2: Dig", 1),
        ("Task 1: Beds", "Dig", "**Commit**", 1),
        ("Beds", "Step 1: Dig", "Step 2: Rake", 2),
        ("Bugs", "Add a failing test for the hose", "Dig", 2),
        ("Phase 1", "Fix the failing test", "Commit hooks are slow", 2),
    ],
)
def test_only_steps_are_joined(root, heading, first, second, tasks):
    assert len(read(root, "plan.md", f"## {heading}\n- [ ] {first}\n- [ ] {second}\n").entries) == tasks


@pytest.mark.parametrize(
    "headings", [("Bugs", "Ideas"), ("P1", "P2"), ("2025 goals", "3D view"), ("Sprint 9", "Ideas")]
)
def test_other_sections_are_independent(root, headings):
    assert graph(read(root, "t.md", "## {}\n- [ ] a\n## {}\n- [ ] b".format(*headings))) == [("a",), ("b",)]


@pytest.mark.parametrize("first", ["- [ ] Dig", "- [ ] T001 Dig\n- [ ] T002 Sow"])
@pytest.mark.parametrize(
    "box", ["- [-] Weed", "- [~] Weed", "> - [ ] Weed", "## [ ] Weed", "| [ ] | Weed |", "- [x] Hoe\n  - [ ] Weed"]
)
def test_a_box_that_does_not_run_is_named(root, first, box):
    reading = read(root, "tasks.md", f"{first}\n\n{box}\n")
    assert "Weed" in reading.warnings[0] and not any("Weed" in entry.goal for entry in reading.entries)


def test_wide_phases_keep_their_order_with_few_links(root):
    text = "".join(f"## Phase {n // 100}\n- [ ] T{n:03} [P] Part {n}\n" for n in range(200))
    entries = read(root, "tasks.md", text).entries
    assert entries[100].dependencies == [entry.task_id for entry in entries[:100]]
    assert all(entry.dependencies == [entries[100].task_id] for entry in entries[101:])


def test_one_wording_under_two_headings(root):
    text = "Reader\n---\n- [{}] Add tests\n\n## Writer\n- [ ] Add tests\n"
    reader, writer = read(root, "plan.md", text.format(" ")).entries
    assert reader.task_id != writer.task_id and writer.notes.endswith("Listed under:\nWriter")
    ran(root, reader)
    assert [entry.task_id for entry in read(root, "plan.md", text.format("x")).entries] == [writer.task_id]


@pytest.mark.parametrize("content", [{"cards": []}, [{"name": "a"}, {"name": "b"}], "id,title\n1,a\n", [1, 2]])
def test_an_unknown_shape_gets_one_error_that_lists_the_formats(root, content):
    (error,) = QueueFile.read(put(root, "list.txt", content), root).reading.errors
    assert "Task Master" in error and "Backlog.md" in error


def test_a_list_with_a_broken_line_is_not_run(root):
    path = put(root, "issues.jsonl", json.dumps(bead("a")) + '\n{"id": "b", "tit\n')
    (error,) = QueueFile.read(path, root).reading.errors
    assert "line 2" in error


def test_phases_of_stories_follow_one_another(root):
    wash = [{"id": 1, "name": "Rinse", "dependencies": [2]}, {"id": 2, "name": "Soak", "account": "Hotel"}]
    phases = [
        {"name": "Washing", "tasks": wash},
        {"name": "Extras", "status": "deferred", "tasks": [{"id": 3, "name": "Starch"}]},
        {
            "name": "Drying",
            "tasks": [{"id": 4, "name": "Fold", "priority": 2}, {"id": 5, "name": "Dry", "priority": 1}],
        },
    ]
    reading = read(root, "prd.json", {"project": "Laundry", "phases": phases})
    assert graph(reading) == [("Rinse", "Soak"), ("Soak",), ("Dry", "Rinse", "Soak"), ("Fold", "Dry")]
    assert all(word in reading.entries[1].notes for word in ("Hotel", "Washing", "Laundry"))
    assert warnings(reading) == ["not run (its phase is deferred): 3."]


def test_a_nested_field_of_a_backlog_task_is_named(root):
    reading = read(root, "task-1.md", "---\nid: task-1\ntitle: Dry\nstatus: To Do\nspec:\n  heat: low\n---\n")
    assert reading.warnings[0].endswith("do not reach the expert: spec.")
