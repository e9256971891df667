"""Short files written as plain text, and the files that a goal is about."""

import json
import re
from textwrap import indent

import pytest

from experts.models.constrained.rewrites import restored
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
    options = {"files_about": lambda goal: [path for path in project if path.split(".")[0] in goal], **options}
    options = {"goal": goal, "file_facts": facts, "files_matching": matching, "draft_rules": "Be brief.", **options}
    while True:
        sent, reply = exchange(history=history, says=says, **options)
        calls = calls_in(reply.message)
        if sent:
            return read, sent, [(call.name, call.parse()) for call in calls]
        read.append(calls[0].parse()["path"])
        history += step("read_file", project[read[-1]], calls[0].id, path=read[-1])


def blocks(**files):
    return "".join(f"{name}.py\n```\n{text}```\n" for name, text in files.items())


def written(calls):
    return {arguments["path"]: arguments["content"] for name, arguments in calls if name == "write_file"}


@pytest.mark.parametrize(
    "says",
    [
        f"a.py\n```\n{NEW_A}```",
        f"Here it is.\n\n**a.py**:\n\n```python\n{NEW_A}```\n\nUse it so:\n```\na()\n```",
        f"```py\n{NEW_A}```",
        f"```python\n# a.py\n{NEW_A}```",
        f"```\nls\n```\nHere is the new `a.py` in full:\n\n```\n{NEW_A}```",
        "1. **`a.py`:**\n" + indent(f"```python\n{NEW_A}```", "   "),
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
    says = blocks(a=A, b=A, new=NEW_A, c=B)
    _, _, calls = play("Start new.py from a.py and b.py.", {"a.py": A, "b.py": B}, says, read_only=["b.py"])
    assert written(calls) == {"new.py": NEW_A}


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("```", "```\nDone."),
        ("````md", "````"),
        ("```plaintext", ""),
        ("```markdown", ""),
        ("", ""),
        ("```", "```\nTry:\n```sh\nx\n```"),
    ],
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
    ("says", "stop", "calls"),
    [(f"```\n{A}```", "end", 3), ("Which?", "end", 3), (f"```\n{NEW_A}", "end", 3), (f"```\n{B}```", "length", 2)],
)
def test_a_draft_that_changes_nothing_or_is_cut_off_gives_way_to_the_tools_and_is_paid_for(says, stop, calls):
    history = step("read_file", A, "auto_1", path="a.py")
    options = {"goal": "Fix a.py.", "file_facts": {"a.py": FileFacts(9, True, A)}.get, "draft_rules": "Be brief."}
    sent, reply = exchange(history=history, says=says, stop=stop, **options)
    assert sent.reply_schema and not calls_in(reply.message) and reply.usage.tokens == 7 * calls


@pytest.mark.parametrize(
    ("goal", "options"),
    [
        ("Could you run the formatter on a.py?", {}),
        ("Look at a.py. Is it right?", {}),
        ("Fix a.py, then run the formatter.", {}),
        ("What does a.py return?", {}),
        ("In a.py, what does a() return?", {}),
        ("What should I fix in a.py?", {}),
        ("What does a.py do", {}),
        ("Could you look at a.py? Don't change anything.", {}),
        ("Summarize a.py for me.", {}),
        ("I wonder why a.py is slow.", {}),
        ("Write a script that calls the user's code.", {"files_about": lambda goal: ["a.py"]}),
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


@pytest.mark.parametrize(
    ("goal", "read"),
    [
        ("The totals are off.", ["sums.py"]),
        ("Describe sums.py in the readme.", ["sums.py", "README.md"]),
        ("Make a faster maths.py.", ["lib/maths.py"]),
        ("Write new.py for the totals.", []),
    ],
)
def test_files_are_found_by_their_words_and_bare_names_but_tests_are_not(goal, read):
    project = {"test_sums.py": A, "sums.py": A, "README.md": "# Sums\n", "lib/maths.py": A}
    assert play(goal, project, files_about=lambda goal: list(project))[0] == read


@pytest.mark.parametrize("goal", ["I think my a.py is wrong.", "Could you fix a.py?", "Why 1? We want 3 in a.py."])
def test_a_goal_in_everyday_words_gets_a_draft(goal):
    assert written(play(goal, {"a.py": A}, blocks(a=NEW_A))[2]) == {"a.py": NEW_A}


def test_a_file_that_the_goal_spares_is_not_written():
    _, _, calls = play("Fix a.py, and don't touch b.py.", {"a.py": A, "b.py": A}, blocks(a=NEW_A, b=NEW_A))
    assert written(calls) == {"a.py": NEW_A}


def test_a_last_line_that_looks_like_a_path_stays_in_its_file():
    new = "def a():\n    return 3\n\n\na.cache\n"
    assert written(play("Fix a.py.", {"a.py": A}, f"```\n{new}```")[2]) == {"a.py": new}


def test_a_block_with_no_path_goes_to_the_file_that_it_is_most_like():
    project = {"a.py": A, "app.py": "import a\nprint(a.a(), end='')\n"}
    assert written(play("app.show() is wrong.", project, f"```\n{NEW_A}```")[2]) == {"a.py": NEW_A}


def test_a_document_may_change_in_every_line():
    says = "# Use\nDownload it now.\nThen open the folder.\n"
    project = {"a.md": "# Uze\nDownlod it now.\nThen open teh folder.\n"}
    assert written(play("Fix the typos in a.md.", project, says)[2]) == {"a.md": says}


USES_A = "import a\n\n\ndef b():\n    return a.a()\n"
C = "def c():\n    return 1\n"


@pytest.mark.parametrize(
    ("goal", "first", "told", "second"),
    [
        ("Fix a.py.", {"a": A}, "do not meet the goal", {"a": NEW_A}),
        ("Fix a.py.", {"a": "def a(:\n"}, "not valid", {"a": NEW_A}),
        ("Fix a.py.", {"a": "def a():\n    return three\n"}, "uses three", {"a": NEW_A}),
        ("Fix a.py and b.py.", {"a": NEW_A}, "whether b.py must change", {"b": USES_A.replace("a()", "a() + 1")}),
        ("Rename a in a.py to c.", {"a": C}, "b.py uses a", {"b": USES_A.replace("a()", "c()")}),
        ("Rename b to c in b.py.", {"b": f"{USES_A}\n\n{C}"}, "no longer define b", {"b": USES_A.replace("b(", "c(")}),
    ],
)
def test_a_faulty_draft_is_asked_for_again_with_the_fault(goal, first, told, second):
    _, sent, calls = play(goal, {"a.py": A, "b.py": USES_A}, [blocks(**first), blocks(**second)])
    assert told in sent.messages[-1]["content"] and calls[-1][1]["status"] == "Done"
    assert written(calls) == {f"{name}.py": text for name, text in (first | second).items()}


@pytest.mark.parametrize(
    ("goal", "old", "new"),
    [
        ("Rename get to fetch in a.py.", "def get(d):\n    return d.get(1)\n", "def fetch(d):\n    return d.get(1)\n"),
        ("Remove DEBUG from a.py.", "import b\nDEBUG = 1\n", "import b\n"),
        ("Remove the verbose flag from a.py.", "LOUD = 1\nX = 1\n", "X = 1\n"),
        ("Use a slash instead of os in a.py.", "import os\nX = os.sep\n", "X = '/'\nY = 1\n"),
    ],
)
def test_a_right_draft_is_reported_at_once(goal, old, new):
    _, sent, calls = play(goal, {"a.py": old, "b.py": "DEBUG = 0\n"}, blocks(a=new))
    assert "not right" not in sent.messages[-1]["content"]
    assert written(calls) == {"a.py": new} and calls[-1][1]["status"] == "Done"


def test_no_import_is_added_that_would_make_a_cycle():
    project = {"a.py": "K = 1\n\n\ndef one():\n    return two()\n\n\ndef two():\n    return K\n", "c.py": C}
    says = blocks(a="K = 1\n\n\ndef one():\n    return two()\n", c=f"{C}\n\ndef two():\n    return K\n")
    _, _, calls = play("Move two from a.py to c.py.", project, says)
    assert "from a import" not in written(calls)["c.py"] and calls[-1][0] != "report"


def test_a_draft_whose_fault_stays_is_never_reported_done():
    _, _, calls = play("Fix a.py.", {"a.py": A}, blocks(a="def a():\n    return three\n"))
    assert [name for name, _ in calls] == ["write_file"]


@pytest.mark.parametrize(
    ("old", "new", "whole"),
    [
        (A, "def a():\n    return os.sep\n", "import os\n\n\ndef a():\n    return os.sep\n"),
        ('"""A."""\n\nX = 1\n', '"""A."""\n\nX = os.sep\n', '"""A."""\n\nimport os\n\nX = os.sep\n'),
        ("import re\n\nX = 1\n", "import re\n\nX = os.sep\n", "import re\nimport os\n\nX = os.sep\n"),
        (
            "X = 1\n",
            "'''A.'''\nfrom __future__ import annotations\nX = os.sep\n",
            "'''A.'''\nfrom __future__ import annotations\nimport os\n\nX = os.sep\n",
        ),
        ("X = 1\n", *["X = datetime.now()\n"] * 2),
        ("X = 1\n", *["X = queue.Empty\n"] * 2),
        (A, *["def a(time):\n    return time.hour\n"] * 2),
        ("from b import *\nX = 1\n", *["from b import *\nX = os.sep\n"] * 2),
    ],
)
def test_a_forgotten_import_of_the_standard_library_is_added(old, new, whole):
    assert written(play("Fix a.py.", {"a.py": old}, blocks(a=new))[2]) == {"a.py": whole}


def test_a_moved_function_takes_its_imports_along_and_is_imported_where_it_was():
    here, user = "def here():\n    return Path()\n", "def user():\n    return here()\n"
    project = {"b.py": f"from pathlib import Path\n\n\n{here}\n\n{user}", "a.py": A}
    says = [blocks(a=f"{A}\n\n{here}", b=project["b.py"]), blocks(b=user)]
    _, sent, calls = play("Move here, which user calls, from b.py to a.py.", project, says)
    assert "must import here" in sent.messages[-1]["content"] and calls[-1][1]["status"] == "Done"
    assert written(calls) == {
        "a.py": f"from pathlib import Path\n\n\n{A}\n\n{here}",
        "b.py": f"from a import here\n\n\n{user}",
    }


@pytest.mark.parametrize(
    ("goal", "new", "asks"),
    [
        ("Set LIMIT in a.py to what we agreed.", 'LIMIT = 10\nURL = "old.example"\n', True),
        ("Set LIMIT in a.py to what we agreed.", 'LIMIT = 5\nURL = "old.example"\n', True),
        ("Set URL in a.py to the new address.", 'LIMIT = 5\nURL = "new.example"\n', True),
        ("In a.py, remove what we discussed.", "LIMIT = 5\n", True),
        ("In a.py, remove URL, as we discussed.", "LIMIT = 5\n", False),
        ("Set LIMIT in a.py to 10, as we agreed.", 'LIMIT = 10\nURL = "old.example"\n', False),
        ("a.py gave a timeout before mail was sent.", 'LIMIT = 10\nURL = "old.example"\n', False),
        ("Double LIMIT in a.py.", 'LIMIT = 10\nURL = "old.example"\n', False),
    ],
)
def test_a_made_up_fact_becomes_a_question_and_is_not_written(goal, new, asks):
    says = [blocks(a=new), json.dumps({"question": "Which?"})]
    _, _, calls = play(goal, {"a.py": 'LIMIT = 5\nURL = "old.example"\n'}, says)
    question = [("report", {"status": "NeedsClarification", "clarification_question": "Which?"})]
    assert calls == question if asks else written(calls) == {"a.py": new}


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
        ("Fix a.", "def a():\n    # x\n    # y\n    return 1\n", NEW_A, "def a():\n    # x\n    # y\n    return 3\n"),
        ("Fix a.", "def a():\n    # 1\n    return 1\n", *["def a():\n    # 3\n    return 3\n"] * 2),
        ("Fix a and its comment.", "def a():\n    # x\n    return 1\n", NEW_A, NEW_A),
        ("Fix x.", "x = 1\ny = 2  # metres\n", "x = 2\ny = 2\n", "x = 2\ny = 2  # metres\n"),
        ("Remove b.", f"{A}\n\n# Old.\n{B}", A, A),
        ("Fix a.", "def a():\n    return 1 // 2\n", A, A),
        ("Fix a.", 'def a():\n    """1."""\n    return 1\n', *['def a():\n    """3.\n    """\n    return 3\n'] * 2),
        ("Turn y on.", "# y = 1\nx = 1\n", "y = 1\nx = 1\n", "y = 1\nx = 1\n"),
        ("We no longer log.", f"log()\n{A}", A, A),
        ("Harbour has closed.", "Airport,1\nHarbour,2\n", "Airport,1\n", "Airport,1\n"),
        ("Remove the debug print.", f"{A}\n\n{B}", NEW_A, f"{NEW_A}\n\n{B}"),
        ("Remove the unused import.", f"{A}\n\n{B}", NEW_A, f"{NEW_A}\n\n{B}"),
        ("Fix a.", f"{A}\n\n{B}", f"{NEW_A}# ... as before\n", f"{NEW_A}\n\n{B}"),
        ("Now b can go.", f"{A}\n\n{B}", A, A),
        ("Remove what is unused, but keep b.", f"{A}\n\n{B}", A, f"{A}\n\n{B}"),
        ("Replace 1 with 3.", f"{A}\n\n{B}", NEW_A, f"{NEW_A}\n\n{B}"),
        ("Move what b calls.", f"{A}\n\n{B}", A, f"{A}\n\n{B}"),
    ],
)
def test_a_rewrite_gets_back_the_parts_that_the_goal_does_not_remove(goal, old, new, whole):
    assert restored("a.py", old, new, goal, ()) == whole
