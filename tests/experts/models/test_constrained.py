"""The constrained mode, around a model that says what it is told to."""

import asyncio
import itertools
import json
import re

import pytest

from experts.envelope import OUTCOMES
from experts.models.constrained.layer import Constrained
from experts.models.protocol import FileFacts, Reply, Request, ToolUse, Usage, calls_in
from experts.tools.reading import ReadFile
from experts.tools.tool import schema_of
from experts.tools.writing import EditFile, WriteFile

ARGUMENTS = {"read_file": ReadFile, "edit_file": EditFile, "write_file": WriteFile, **OUTCOMES}
DEVELOPER = ("read_file", "edit_file", "write_file", "report")
USES = {
    "read_file": ToolUse.READ_FILE,
    "edit_file": ToolUse.EDIT_FILE,
    "write_file": ToolUse.WRITE_FILE,
    "report": ToolUse.FINISH,
}
IDS = itertools.count()
OPENING = [{"role": "system", "content": "You are a developer."}, {"role": "user", "content": "Fix {this}."}]
READ = '{"thought": "Look first.", "tool": "read_file", "arguments": {"path": "é.py"}}'


class Parrot:
    window = 1234

    def __init__(self, text, stop):
        self.texts, self.stop, self.request = text if isinstance(text, list) else [text], stop, None

    async def complete(self, request):
        self.request = request
        text, self.texts = self.texts[0], self.texts[1:] or self.texts
        return Reply({"role": "assistant", "content": text}, Usage(input_tokens=7), stop=self.stop)


def exchange(tools=DEVELOPER, history=(), says=READ, stop="end", uses=USES, **options):
    """What the inner model was sent, and what the caller got back."""
    inner = Parrot(says, stop)
    schemas = [schema_of(tool, ARGUMENTS[tool]) if isinstance(tool, str) else tool for tool in tools]
    failed = frozenset(turn["tool_call_id"] for turn in history if turn.get("tool_call_id", "").startswith("failed"))
    request = Request("r", "t", [*OPENING, *history], schemas, tool_uses=uses, failed_calls=failed, **options)
    reply = asyncio.run(Constrained(inner).complete(request))
    return inner.request, reply


def step(tool, result, id="same", **arguments):
    call = {"id": id, "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]


def files(*names, size=10, writable=True, text=None):
    return lambda path: FileFacts(size, writable, text) if path in names else None


def failure(tool, **arguments):
    """No two have the same text, since nothing may depend on it."""
    number = next(IDS)
    return step(tool, f"Words {number}.", f"failed{number}", **arguments)


def offered(request):
    actions = (choice["properties"] for choice in request.reply_schema["anyOf"])
    return {action["tool"]["const"]: action["arguments"] for action in actions}


def test_an_action_comes_back_as_a_native_call():
    shown = []
    sent, reply = exchange(says=f"Sure!\n```json\n{READ}\n```", max_tokens=50, on_text=shown.append)
    (call,) = calls_in(reply.message)
    assert (call.name, json.loads(call.arguments)) == ("read_file", {"path": "é.py"})
    assert shown == ["Look first."] and reply.usage.tokens == 7
    assert (sent.tools, sent.on_text, sent.max_tokens) == ([], None, 50)


@pytest.mark.parametrize(("says", "stop"), [(READ, "length"), (READ, "filter"), ('{"tool": 3}', "end"), (None, "end")])
def test_a_cut_off_or_shapeless_reply_is_never_a_call(says, stop):
    _, reply = exchange(says=says, stop=stop)
    assert reply.message == {"role": "assistant", "content": says} and reply.stop == stop


def test_each_turn_extends_the_last_with_the_models_own_words():
    first, reply = exchange()
    result = {"role": "tool", "tool_call_id": calls_in(reply.message)[0].id, "content": "x = {}"}
    second, _ = exchange(history=[reply.message, result])
    assert second.messages[:-1] == [*first.messages, {"role": "assistant", "content": READ}]
    assert second.messages[-1] == {"role": "user", "content": "Result of read_file:\nx = {}"}
    assert first.messages[0]["content"].startswith("You are a developer.")
    assert first.messages[-1]["content"].endswith("Fix {this}.")


def test_another_models_history_becomes_turns_that_alternate():
    calls = [{"id": name, "function": {"name": "read_file", "arguments": name}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": [{"text": name.upper()}]} for name in "ba"]
    history = [
        {"role": "assistant", "content": None, "tool_calls": calls},
        *results,
        {"role": "user", "content": "Go."},
    ]
    _, *turns = exchange(history=history)[0].messages
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert turns[-3]["content"].endswith("\nA") and turns[-1]["content"].endswith("\nB\n\nGo.")


def test_a_call_id_used_twice_keeps_both_results():
    sent, _ = exchange(history=step("read_file", "ONE", path="a") + step("read_file", "TWO", path="b"))
    assert sent.messages[-3]["content"].endswith("ONE") and sent.messages[-1]["content"].endswith("TWO")


@pytest.mark.parametrize(
    ("tools", "ending"),
    [
        (DEVELOPER, "report"),
        (("read_file", "report"), "report"),
        (("read_file", "submit_plan", "report"), "submit_plan"),
        *(((name,), name) for name in OUTCOMES),
    ],
)
def test_the_worked_example_uses_the_tools_on_offer_correctly(tools, ending):
    sent, _ = exchange(tools)
    actions = [json.loads(turn["content"]) for turn in sent.messages if turn["role"] == "assistant"]
    assert actions[-1]["tool"] == ending
    for action in actions:
        assert action["tool"] in tools
        assert ARGUMENTS[action["tool"]](**action["arguments"]).model_fields_set == set(action["arguments"])


def test_a_forced_tool_is_the_only_choice_even_if_it_repeats():
    history = step("handoff", "Again.", status="x") * 2
    sent, _ = exchange((*DEVELOPER, "handoff"), history, force_tool="handoff")
    assert list(offered(sent)) == ["handoff"] and sent.force_tool is None
    assert sent.messages[-1]["content"].endswith("handoff")


def test_only_a_file_that_was_seen_can_be_edited():
    assert "edit_file" not in offered(exchange()[0])
    assert "edit_file" not in offered(exchange(history=failure("read_file", path="a.py"))[0])
    sent, _ = exchange(history=step("read_file", "1", path="a.py") + step("write_file", "Created", path="b.py"))
    assert offered(sent)["edit_file"]["properties"]["path"]["enum"] == ["a.py", "b.py"]


def test_paths_are_relative():
    pattern = offered(exchange()[0])["read_file"]["properties"]["path"]["pattern"]
    assert [path for path in ("src/a b.py", ".", "/home/a.py", "~/a", "") if re.match(pattern, path)] == [
        "src/a b.py",
        ".",
    ]


def test_a_call_repeated_to_no_effect_loses_its_tool_for_one_turn():
    miss = step("read_file", "No such file", path="a.py")
    assert "read_file" not in offered(exchange(history=miss * 2)[0])
    assert "read_file" in offered(exchange(history=miss * 2 + step("write_file", "Created", path="a.py"))[0])
    assert "read_file" in offered(exchange(history=miss + step("read_file", "x = 1", path="a.py"))[0])


def test_a_schema_loses_its_references_nulls_and_large_counts():
    tool = {"function": {"name": "submit_plan", "parameters": OUTCOMES["submit_plan"].model_json_schema()}}
    sent, _ = exchange([tool])
    assert not re.search(r"\$ref|null|maxItems", json.dumps(sent.reply_schema))
    assert offered(sent)["submit_plan"]["properties"]["tasks"]["items"]["required"] == ["id", "expert", "goal"]
    assert "tasks: [{id, expert, goal, context?" in sent.messages[0]["content"]


def test_a_foreign_tool_with_a_recursive_schema_or_none_is_offered():
    node = {"type": "object", "properties": {"child": {"$ref": "#/$defs/node"}, "any": True}}
    tools = [
        {"function": {"name": "tree", "parameters": {**node, "$defs": {"node": node}}}},
        {"function": {"name": "ping"}},
    ]
    assert list(offered(exchange(tools)[0])) == ["tree", "ping"]


def test_a_request_without_tools_is_a_plain_chat():
    sent, reply = exchange(())
    assert (sent.messages, sent.reply_schema, reply.message["content"]) == (OPENING, None, READ)
    assert Constrained(Parrot("", "end")).window == 1234


def old_after(history):
    return offered(exchange(history=history)[0])["edit_file"]["properties"]["old"].get("enum")


def test_after_a_failed_edit_old_is_one_of_the_files_own_lines():
    read = step("read_file", "if a:\n    pass\n\nelse:\n    pass\n", path="a.py")
    hit, miss = step("edit_file", "Edited.", path="a.py", old="a"), failure("edit_file", path="a.py")
    assert old_after(read + miss) == ["if a:", "else:"]
    assert old_after(read + hit) is None and old_after(read + hit + miss) is None


def test_old_stays_one_of_the_files_lines_after_another_read_or_a_refused_report():
    history = step("read_file", "one", path="a") + failure("edit_file", path="a")
    assert old_after(history + step("read_file", "one\ntwo", path="a")) == ["one", "two"]
    assert old_after(history + step("report", "The check failed.", status="Done")) == ["one"]


def test_a_second_failed_edit_of_a_file_withholds_the_edit_tool_for_one_turn():
    read = step("read_file", "one", path="a")
    first, second = (failure("edit_file", path="a", old=old) for old in "xy")
    assert "edit_file" not in offered(exchange(history=read + first + second)[0])
    assert "edit_file" in offered(exchange(history=read + first + second + read)[0])
    assert "edit_file" in offered(exchange(history=read + first + failure("edit_file", path="b"))[0])


def test_line_numbers_are_offered_once_a_file_is_long_or_is_read_again():
    def arguments(history):
        return list(offered(exchange(history=history)[0])["read_file"]["properties"])

    short = step("read_file", "x", path="a")
    assert arguments([]) == arguments(short) == ["path"]
    assert "start_line" in arguments(step("read_file", "x\n" * 5000, path="a"))
    assert "start_line" in arguments(short + step("read_file", "y", path="a"))


def test_the_switches_of_the_file_tools_are_never_offered():
    class Read(ReadFile):
        fancy: bool = False

    class Edit(EditFile):
        fancy: bool = False

    tools = [schema_of("read_file", Read), schema_of("edit_file", Edit)]
    shapes = offered(exchange(tools, step("read_file", "x\n" * 5000, path="a"))[0])
    assert list(shapes["read_file"]["properties"]) == ["path", "start_line", "end_line"]
    assert list(shapes["edit_file"]["properties"]) == ["path", "old", "new"]


def test_an_appended_warning_does_not_make_a_repeated_result_look_new():
    history = step("read_file", "x", path="a") + step("read_file", "x\nAgain!", path="a")
    assert "read_file" not in offered(exchange(history=history)[0])


def test_a_repeated_failure_loses_its_tool_whatever_its_text():
    history = failure("read_file", path="a") + failure("read_file", path="a")
    assert "read_file" not in offered(exchange(history=history)[0])


@pytest.mark.parametrize(
    ("history", "exists", "tool"),
    [
        ([], True, "read_file"),
        (step("read_file", "x", path="other.py"), True, "read_file"),
        ([], False, "write_file"),
        (step("read_file", "x", path="./a.py"), True, "write_file"),
        (step("write_file", "Created.", path="a.py"), True, "write_file"),
        (failure("read_file", path="a.py"), True, "write_file"),
    ],
)
def test_overwriting_an_unread_file_becomes_reading_it(history, exists, tool):
    says = '{"tool": "write_file", "arguments": {"path": "a.py", "content": "x"}}'
    (call,) = calls_in(exchange(history=history, says=says, file_facts=files("a.py" if exists else ""))[1].message)
    assert call.name == tool and json.loads(call.arguments)["path"] == "a.py"


def test_a_tool_for_forced_use_is_hidden_until_it_is_forced():
    tools, uses = (*DEVELOPER, "handoff"), USES | {"handoff": ToolUse.FORCED_ONLY}
    sent, _ = exchange(tools, uses=uses)
    assert "handoff" not in offered(sent) and "handoff" not in str(sent.messages)
    assert list(offered(exchange(tools, uses=uses, force_tool="handoff")[0])) == ["handoff"]


def test_the_rules_follow_a_tools_use_not_its_name():
    renamed = [schema_of("look", ReadFile), schema_of("change", EditFile), "edit_file"]
    sent, _ = exchange(renamed, uses={"look": ToolUse.READ_FILE, "change": ToolUse.EDIT_FILE})
    assert list(offered(sent)) == ["look", "edit_file"]


def call_in(reply):
    (call,) = calls_in(reply.message)
    return call.name, call.parse()["path"]


def test_the_files_that_the_goal_names_are_read_first_with_no_model_call():
    named = {
        "goal": "Copy x.y from `./src/a.py` to b.md, c.md and d.md.",
        "file_facts": files("src/a.py", "b.md", "c.md", "d.md"),
    }
    history = []
    for path in ("src/a.py", "b.md", "c.md"):
        sent, reply = exchange(history=history, **named)
        assert (sent, call_in(reply), reply.usage.tokens) == (None, ("read_file", path), 0)
        history += failure("read_file", path=path)
    assert exchange(history=history, **named)[0]
    assert exchange(history=step("write_file", "Created.", path="e.md"), **named)[0]
    assert exchange((*DEVELOPER, "handoff"), force_tool="handoff", **named)[0]
    assert exchange(goal="Fix big.py.", file_facts=files("big.py", size=25_000))[0]


def test_a_short_file_is_written_whole_if_the_role_can():
    read, short = step("read_file", "x = 1", path="a.py"), files("a.py", text="x = 1")
    assert "edit_file" not in offered(exchange(history=read, file_facts=short)[0])
    assert "edit_file" in offered(exchange(history=read, file_facts=files("a.py"))[0])
    assert "edit_file" in offered(exchange(("read_file", "edit_file"), read, file_facts=short)[0])


@pytest.mark.parametrize("text", ['def f():\n    """Why."""', "x = 1  # why", "// why\nlet x", "/* why */"])
def test_a_short_file_with_comments_is_edited(text):
    read = step("read_file", text, path="a")
    assert "edit_file" in offered(exchange(history=read, file_facts=files("a", text=text))[0])


def test_the_goal_is_said_again_where_a_change_should_follow():
    def last(history, tools=DEVELOPER, **facts):
        return exchange(tools, history, goal="Paint {it}.", file_facts=files("a", **facts))[0].messages[-1]["content"]

    read = step("read_file", "x", path="a")
    assert "Paint {it}." in last(read) and "Paint {it}." in last(step("report", "Red.", status="Done"))
    assert "Paint" not in last(step("write_file", "Created.", path="a")) + last(read, ("read_file", "report"))
    assert "edit only" in last(read)
    assert "edit only" not in last(read, writable=False) + last(step("report", "Red.", status="Done") + read)


OLD = "package main\n\nfunc old() {}\n"


@pytest.mark.parametrize(
    ("goal", "content", "earlier", "written"),
    [
        ("Add new().", "package main\n\nfunc new() {}", "read_file", OLD + "\n\nfunc new() {}\n"),
        ("Add new().", "func new() {}\nfunc old() {}", "read_file", None),
        ("Add new() in place of old().", "func new() {}", "read_file", None),
        ("Rename the function to new.", "func new() {}", "read_file", None),
        ("Add new().", "func new() {}", "write_file", None),
    ],
)
def test_a_first_rewrite_that_holds_only_the_addition_is_added_to_the_file(goal, content, earlier, written):
    says = json.dumps({"tool": "write_file", "arguments": {"path": "a.go", "content": content}})
    _, reply = exchange(
        history=step(earlier, OLD, path="a.go"), says=says, goal=goal, file_facts=files("a.go", text=OLD)
    )
    assert calls_in(reply.message)[0].parse() == {"path": "a.go", "content": written or content + "\n"}


def test_the_last_project_file_that_a_failed_check_names_is_read():
    output = 'File "/home/p/test.py", line 1\nFile "/home/p/src/b.py", line 2\nFile "/usr/lib/json.py", line 3'
    refused, exists = step("report", output, status="Done"), files("test.py", "src/b.py", "b.py")
    assert call_in(exchange(history=refused, file_facts=exists)[1]) == ("read_file", "src/b.py")
    assert exchange(history=step("write_file", "Created.", path="src/b.py") + refused, file_facts=exists)[0]


def test_after_a_refused_done_the_model_must_try_something_before_it_reports_again():
    refused = step("report", "The check failed.", status="Done")
    assert "report" not in offered(exchange(history=refused)[0])
    assert "report" in offered(exchange(history=refused + step("read_file", "x", path="a"))[0])
    assert "report" in offered(exchange(history=step("report", "Blue.", status="NeedsClarification"))[0])
    assert "report" in offered(exchange(("read_file", "report"), refused)[0])


def test_another_tool_that_repeats_is_withheld_until_something_new_is_done():
    tools = (*DEVELOPER, {"function": {"name": "ping"}})
    history = step("ping", "pong") * 2 + step("read_file", "x", path="a")
    assert "ping" not in offered(exchange(tools, history)[0])
    assert "ping" in offered(exchange(tools, history + step("write_file", "Replaced.", path="a"))[0])
    assert "ping" in offered(exchange(tools, history + step("report", "Try now.", status="NeedsClarification"))[0])
