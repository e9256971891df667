"""The constrained mode, with a model that says what it is told to."""

import asyncio
import json
import re

import pytest

from experts import turn
from experts.agent.expert import Equipment
from experts.assignment import Assignment
from experts.constrained.chat import code_in
from experts.constrained.schemas import shape_of
from experts.envelope import Plan
from experts.models.protocol import Reply, Usage
from experts.models.tool_calls import WithoutTools
from experts.steps import Answer, Briefing, Refusal

FILLER = "".join(f'\n\ndef filler_{number}():\n    return "{"x" * 60}"\n' for number in range(30))
TWIN = "    def size(self):\n        return 0\n"
MODULE = f'"""Shapes."""\n\nimport math\n\nLIMIT = 1\n\n\nclass Box:\n{TWIN}\n\nclass Bag:\n{TWIN}{FILLER}'


def code(text):
    return f"Here it is.\n```python\n{text}\n```\nEnjoy."


def choice(*labels):
    return json.dumps({"change": labels})


def action(tool, **arguments):
    return json.dumps({"thought": "So.", "tool": tool, "arguments": arguments})


GIVE_UP = action("report", status="Failed")


class Small:
    window = None

    def __init__(self, bench):
        self.bench, self.steps, self.requests = bench, [Briefing(text="The briefing.")], []

    async def get(self, role, name):
        return WithoutTools(self)

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0)
        text, stop = reply if isinstance(reply, tuple) else (reply, "end")
        return Reply({"role": "assistant", "content": text}, Usage(input_tokens=7), stop=stop)

    def work(self, goal, *replies, may_draft=True, **more):
        self.replies = list(replies)
        given = Assignment(
            access=self.bench.access, system="Work.", steps=self.steps, goal=goal, may_draft=may_draft, **more
        )
        outcome = asyncio.run(turn.work(given, Equipment(self, self.bench.shell, str), self.steps.append))
        assert not self.replies
        return outcome

    def heard(self, number):
        return "\n".join(message["content"] for message in self.requests[number].messages)

    def offered(self, number):
        actions = (option["properties"] for option in self.requests[number].reply_schema["anyOf"])
        return {option["tool"]["const"]: option["arguments"]["properties"] for option in actions}


@pytest.fixture
def small(bench):
    return Small(bench)


@pytest.mark.parametrize(("goal", "replies"), [("Add c() to a.py.", 2), ("Elimina b de `./pkg/a.py`", 1), ("a.py?", 2)])
def test_a_short_file_becomes_the_answer_after_one_question_on_what_it_leaves_out(small, bench, goal, replies):
    file = bench.put("pkg/a.py", "# Why.\r\ndef a(): ...\r\ndef b(): ...\r\n")
    assert small.work(goal, *[code("def c(): os.sep")] * replies).status == "Done"
    assert file.read_bytes() == b"def c(): os.sep\r\n"


def test_in_a_long_module_only_the_named_definitions_are_shown_and_one_is_replaced(small, bench):
    file = bench.put("m.py", MODULE)
    small.work("Fix size() in m.py.", choice("Bag.size in m.py"), code("def size(self):\n    return 2"))
    assert file.read_text() == MODULE.replace(f"Bag:\n{TWIN}", "Bag:\n" + TWIN.replace("0", "2"))
    assert "def size(self):\n    return 0" in small.heard(0)
    assert "xxx" not in small.heard(0) + small.heard(1)
    assert sum(step.usage.tokens for step in small.steps if step.kind == "reply") == 14


def test_a_long_module_can_gain_an_import_a_constant_and_a_definition(small, bench):
    file = bench.put("m.py", MODULE)
    chosen = choice("a new definition in m.py", "LIMIT in m.py", "the imports of m.py")
    small.work("Extend m.py.", chosen, code("import os"), code("LIMIT = 2"), code("def new(): ..."))
    changed = MODULE.replace('"""Shapes."""\n\nimport math', "import os").replace("LIMIT = 1", "LIMIT = 2")
    assert file.read_text() == changed + "\n\ndef new(): ...\n"


def test_a_named_file_is_created_only_if_the_model_chooses_it(small, bench):
    small.work("Write new.py with os.path.", choice("a new file new.py"), code("import os"))
    assert [path.name for path in bench.root.glob("[!.]*")] == ["new.py"]
    assert (bench.root / "new.py").read_text() == "import os\n"


@pytest.mark.parametrize("second", ["No idea.", "```\nb = 2", code(""), (code("b = 2"), "length")])
def test_half_a_draft_writes_nothing_and_the_model_goes_on_with_actions(small, bench, second):
    first, _ = bench.put("a.py", "a = 1\n"), bench.put("b.py", "b = 1\n")
    outcome = small.work("Change a.py and b.py.", choice("a.py", "b.py"), code("a = 2"), second, GIVE_UP)
    assert (outcome.status, first.read_text()) == ("Failed", "a = 1\n")
    assert "Result of read_file:\nb = 1" in small.heard(-1)


def test_a_syntax_error_and_a_failed_check_are_shown_to_the_model(small, bench):
    file = bench.put("a.py", "a = 1\n")
    small.work("Fix a.py.", code("a = (2"), code("a = 2"))
    assert "never closed" in small.heard(1)
    small.steps.append(Refusal(cause="check", text="2 is not 3"))
    small.work("Fix a.py.", code("a = 3"))
    assert "a = 2" in small.heard(2) and "2 is not 3" in small.heard(2)
    assert file.read_text() == "a = 3\n"


@pytest.mark.parametrize("content", [b"caf\xc3\xa9 \xc3\xa9 \xff\n", b"key = " + b"aB3" * 20, b"x\n" * 9000])
def test_a_file_that_the_model_cannot_see_exactly_gets_no_draft(small, bench, monkeypatch, content):
    monkeypatch.setenv("OPENAI_API_KEY", "aB3" * 20)
    bench.put("a.txt", content)
    assert small.work("Fix a.txt.", GIVE_UP).status == "Failed"
    assert "aB3aB3" not in small.heard(0)


def test_the_users_words_and_a_roles_own_prompt_are_never_skipped_for_a_draft(small, bench):
    bench.put("a.py")
    small.steps.append(Answer(text="Use blue."))
    small.work("Fix a.py.", GIVE_UP)
    assert "Use blue." in small.heard(0)
    other = Small(bench)
    other.work("Fix a.py.", GIVE_UP, may_draft=False)
    assert other.heard(0).startswith("Work.")


def test_a_chat_holds_no_example_alternates_and_extends_the_one_before(small, bench):
    bench.put("a.py")
    small.work("Look.", action("read_file", path="a.py"), GIVE_UP)
    first, second = (request.messages for request in small.requests)
    assert [message["role"] for message in second] == ["system", "user", "assistant", "user"]
    assert second[:2] == first and first[1]["content"] == "The briefing."
    assert second[2]["content"] == action("read_file", path="a.py")
    assert second[3]["content"].endswith("Look.")


def test_a_draft_gets_the_projects_rules_but_not_the_roles_prompt(small, bench):
    bench.put("a.py", "a = 1\n")
    small.work("Fix a.py.", code("a = 2"), rules="Use tabs.")
    assert "Use tabs." in small.heard(0) and "Work." not in small.heard(0)


def test_an_unread_file_is_not_overwritten(small, bench):
    file, write = bench.put("a.py", "kept\n"), action("write_file", path="a.py", content="new")
    small.work("Do it.", write, GIVE_UP)
    assert file.read_text() == "kept\n"
    small.steps.append(Answer(text="Go on."))
    small.work("Do it.", action("read_file", path="a.py"), write, GIVE_UP)
    assert file.read_text() == "new"


def test_the_next_action_is_narrowed_by_the_earlier_ones(small, bench):
    bench.put("a.py", "if a:\n    pass\nelse:\n    pass\n")
    miss = action("edit_file", path="a.py", old="nowhere", new="y")
    small.work("Do it.", action("read_file", path="a.py"), miss, miss, action("report", status="Done"))
    assert not {"edit_file", "handoff"} & set(small.offered(0))
    assert not re.match(small.offered(0)["read_file"]["path"]["pattern"], "/etc/a")
    assert small.offered(1)["edit_file"]["path"]["enum"] == ["a.py"]
    assert small.offered(2)["edit_file"]["old"]["enum"] == ["if a:", "else:"]
    assert "edit_file" not in small.offered(3)
    small.steps.append(Refusal(cause="check", text="Red."))
    small.work("Do it.", GIVE_UP)
    assert "report" not in small.offered(4)


def test_a_cut_off_action_is_not_run(small, bench):
    small.work("Do it.", (action("write_file", path="a", content="x"), "length"), GIVE_UP)
    assert not (bench.root / "a").exists()


def test_markdown_keeps_its_own_code_blocks():
    text = "# Use\n\n```sh\nrun\n```\n\nEnd."
    assert code_in(f"```md\n{text}\n```", holds_blocks=True) == text
    assert code_in("```\na\n```\nTry it:\n```\nb\n```", holds_blocks=False) == "a"


def test_a_schema_loses_its_references_nulls_and_large_counts():
    assert not re.search(r"\$ref|null|maxItems", json.dumps(shape_of(Plan.model_json_schema())))
    node = {"type": "object", "properties": {"child": {"$ref": "#/$defs/node"}, "any": True}}
    assert shape_of({**node, "$defs": {"node": node}})["properties"]["any"] == {}
