"""Short files written as plain text, and the files that a goal is about."""

import re

import pytest

from experts.models.constrained.rewrites import with_definitions, with_lines
from experts.models.protocol import FileFacts, calls_in
from tests.experts.models.test_constrained import exchange, step

A = "def a():\n    return 1\n"
B = "@cache\ndef b():\n    return 2\n"
NEW_A = "def a():\n    return 3\n"


def play(goal, project, says="", read_only=(), history=(), **options):
    """Answers the reads that the rules make. Returns their paths, the model's last request and the calls after it."""

    def facts(path):
        text = project.get(path)
        return text and FileFacts(len(text), path not in read_only, text if len(text) < 800 else None)

    def matching(regex):
        return [path for path, text in project.items() if re.search(regex, text)]

    history, read = list(history), []
    options = {"goal": goal, "file_facts": facts, "files_matching": matching, "draft_rules": "Be brief.", **options}
    while True:
        sent, reply = exchange(history=history, says=says, **options)
        calls = calls_in(reply.message)
        if sent:
            return read, sent, [(call.name, call.parse()) for call in calls]
        read.append(calls[0].parse()["path"])
        history += step("read_file", project[read[-1]], calls[0].id, path=read[-1])


def written(calls):
    return {arguments["path"]: arguments["content"] for name, arguments in calls if name == "write_file"}


@pytest.mark.parametrize(
    "says",
    [
        f"a.py\n```\n{NEW_A}```",
        f"Here it is.\n\n**a.py**:\n\n```python\n{NEW_A}```\n\nUse it so:\n```\na()\n```",
        f"```py\n{NEW_A}```",
    ],
)
def test_a_short_file_is_asked_for_as_plain_text_then_written_and_reported(says):
    _, sent, calls = play("Fix a.py.", {"a.py": A}, says)
    assert sent.reply_schema is None and A in sent.messages[-1]["content"]
    assert written(calls) == {"a.py": NEW_A} and calls[-1][1]["status"] == "Done"


def test_a_draft_sees_the_projects_rules_the_briefing_and_later_messages():
    _, sent, _ = play("Fix a.py.", {"a.py": A}, f"```\n{NEW_A}```", history=[{"role": "user", "content": "Use tabs."}])
    assert all(words in str(sent.messages) for words in ("Be brief.", "Fix {this}.", "Use tabs."))


def test_only_files_that_were_offered_and_that_differ_are_written():
    says = "".join(f"{path}\n```\n{text}```\n" for path, text in [("a.py", A), ("b.py", A), ("new.py", B), ("c.py", B)])
    _, _, calls = play("Start new.py from a.py and b.py.", {"a.py": A, "b.py": B}, says, read_only=["b.py"])
    assert written(calls) == {"new.py": B}


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("```", "```\nDone."), ("````md", "````"), ("```markdown", ""), ("", ""), ("```", "```\nTry:\n```sh\nx\n```")],
)
def test_markdown_keeps_its_own_code_blocks(opening, closing):
    text = "# Use\n\n```sh\nls\n```\n"
    _, _, calls = play("Extend a.md.", {"a.md": "# Use\n"}, f"a.md\n{opening}\n{text}{closing}")
    assert written(calls) == {"a.md": text}


@pytest.mark.parametrize("says", ["Run:\n```sh\nls\n```", "a.md\n```sh\nls\n```", "# Sorry\nI cannot.\nAsk again."])
def test_a_reply_that_is_not_the_document_does_not_replace_it(says):
    _, sent, calls = play("Extend a.md.", {"a.md": "# Use\nOne.\nTwo.\n"}, says)
    assert sent.reply_schema and not calls


@pytest.mark.parametrize(
    ("says", "stop"), [(f"```\n{A}```", "end"), ("Which?", "end"), (f"```\n{NEW_A}", "end"), (f"```\n{B}```", "length")]
)
def test_a_draft_that_changes_nothing_or_is_cut_off_gives_way_to_the_tools_and_is_paid_for(says, stop):
    history = step("read_file", A, "auto_1", path="a.py")
    options = {"goal": "Fix a.py.", "file_facts": {"a.py": FileFacts(9, True, A)}.get, "draft_rules": "Be brief."}
    sent, reply = exchange(history=history, says=says, stop=stop, **options)
    assert sent.reply_schema and not calls_in(reply.message) and reply.usage.tokens == 14


@pytest.mark.parametrize(
    ("goal", "options"),
    [
        ("Fix a.py as we agreed.", {}),
        ("Set the limit in a.py to the new value.", {}),
        ("Fix a.py, then run the formatter.", {}),
        ("What does a.py return?", {}),
        ("Delete a.py.", {}),
        ("Fix a.py and long.py.", {}),
        ("Fix user.py.", {}),
        ("Fix the bug.", {}),
        ("Fix the typo in elsewhere.py.", {}),
        ("Fix a.py." + " Please." * 300, {}),
        ("Fix a.py.", {"draft_rules": None}),
        ("Fix a.py.", {"read_only": ["a.py"]}),
        ("Fix a.py.", {"history": step("read_file", A, path="a.py")}),
    ],
)
def test_there_is_no_draft_where_writing_short_files_may_not_be_enough(goal, options):
    project = {"a.py": A, "long.py": A * 500, "user.py": "import long\n"}
    assert play(goal, project, f"```\n{NEW_A}```", **options)[1].reply_schema


@pytest.mark.parametrize(
    "says",
    [
        "```\nLIMIT = 5\n```",
        "```\n    def c(self): ...\n```",
        f"```\nimport re\n{NEW_A}```",
        "```\nimport os\ndef a(:\n```",
        f"b.py\n```\n{A}```",
    ],
)
def test_a_draft_that_would_damage_the_file_is_dropped(says):
    _, sent, calls = play("Fix a.py.", {"a.py": f"import os\n{A}"}, says)
    assert sent.reply_schema and not calls


@pytest.mark.parametrize(("goal", "more"), [("Fix a.py and b.py.", ""), ("Fix a.py.", f"test_a.py\n```\n{B}```")])
def test_a_draft_that_may_be_only_part_of_the_work_is_written_but_not_reported(goal, more):
    _, _, calls = play(goal, {"a.py": A, "b.py": B}, f"a.py\n```\n{NEW_A}```\n{more}")
    assert calls == [("write_file", {"path": "a.py", "content": NEW_A})]


def test_a_failed_check_gets_another_draft_with_its_output():
    history = step("read_file", A, "auto_1", path="a.py") + step("report", "3 is not 1", "auto_2", status="Done")
    _, sent, calls = play("Fix a.py.", {"a.py": A}, f"```\n{NEW_A}```", history=history)
    assert "3 is not 1" in sent.messages[-1]["content"] and written(calls) == {"a.py": NEW_A}


@pytest.mark.parametrize(
    ("goal", "read"),
    [
        ("half_of is wrong.", ["lib/maths.py"]),
        ("app.show() is wrong.", ["app.py", "lib/maths.py"]),
        ("Fix half_of in lib/maths.py.", ["lib/maths.py"]),
        ("Rename half_of in lib/maths.py.", ["lib/maths.py", "app.py"]),
        ("Show less.", []),
    ],
)
def test_definitions_imports_and_callers_are_read_first(goal, read):
    project = {"app.py": "from lib.maths import half_of\ndef show(): ...\n", "lib/maths.py": "def half_of(x): ...\n"}
    assert play(goal, project)[0] == read


CLASS = "class C:\n    def a(self): ...\n\n    def b(self): ...\n"


@pytest.mark.parametrize(
    ("goal", "old", "new", "whole"),
    [
        ("Fix a.", f"{A}\n\n{B}", NEW_A, f"{NEW_A}\n\n{B}"),
        ("Fix a.", f"import x\n\n\n{B}\n\n{A}", NEW_A, f"import x\n\n\n{B}\n\n{NEW_A}"),
        ("Add b, which calls a.", A, B, f"{A}\n\n{B}"),
        ("Fix C.", CLASS, "class C:\n    def a(self): 1\n", CLASS.replace("...", "1", 1)),
        ("Add b. It should sort the rows.", f"import os\n{A}", f"import re\n{B}", f"import os\n{A}\n\nimport re\n{B}"),
        ("Add D.", CLASS, CLASS.replace("C", "D"), f"{CLASS}\n\n{CLASS.replace('C', 'D')}"),
        ("Fix a.", f"# A\n{A}    pass\n\nrun()\n", f"{NEW_A}    pass\n", f"# A\n{NEW_A}    pass\n\nrun()\n"),
        ("Remove b.", f"{A}\n\n{B}", A, A),
        ("Remove what is unused.", f"{A}\n\n{B}", A, A),
        ("Rename a to c.", f"{B}\n\n{A}", "def c(): ...\n", f"{B}\n\ndef c(): ...\n"),
        ("Fix x.", "x = 1\ny = 2\nz = 3\n", "x = 2\ny = 2\n", "x = 2\ny = 2\nz = 3\n"),
        ("Remove z.", "y = 2\nz = 3\n", "y = 2\n", "y = 2\n"),
        ("Put z first.", "y = 2\nz = 3\n", "z = 3\ny = 2\n", "z = 3\ny = 2\n"),
        ("Fix a.", f'"""Sums."""\n\n{A}', NEW_A, f'"""Sums."""\n\n{NEW_A}'),
        ("Fix a.", "def a():\n    exit()\n    return 1\n", A, A),
    ],
)
def test_a_rewrite_gets_back_the_parts_that_the_goal_does_not_remove(goal, old, new, whole):
    assert with_lines(old, with_definitions(old, new, goal), goal) == whole
