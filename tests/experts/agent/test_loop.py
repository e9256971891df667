"""The loop in this process, with a scripted model and a real transcript file."""

import asyncio
import errno
import json
import os
import select
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experts import turn
from experts.agent import handoff, loop
from experts.agent.conversation import Conversation
from experts.agent.expert import Equipment
from experts.agent.prompt import system_prompt
from experts.assignment import Assignment
from experts.envelope import Handoff
from experts.errors import BudgetReached, RequestRejected, UserError
from experts.models.images import has_images
from experts.models.protocol import Reply, Usage
from experts.models.transports.errors import InvalidRequest
from experts.models.transports.openai_format import body_for
from experts.roles.catalog import Catalog
from experts.sandbox.session import JOBS_ENDED
from experts.steps import STEP, Answer, Briefing, Call, Ending, FreshContext, ModelReply, Note, ToolResult
from experts.tools.tool import Result, StopWork, Tool
from navigator.store.transcript import append_step, read_steps
from tests.experts.bench import role


def call(name, arguments=None, tokens=100, **named):
    function = {"name": name, "arguments": arguments or json.dumps(named)}
    calls = [{"id": os.urandom(4).hex(), "type": "function", "function": function}]
    return Reply({"role": "assistant", "content": None, "tool_calls": calls}, Usage(input_tokens=tokens))


def says(text, **more):
    return Reply({"role": "assistant", "content": text}, Usage(), **more)


def done():
    return call("report", status="Done")


def question():
    return call("report", status="NeedsClarification", message="Which?")


class Expert:
    """Each `work` starts from the transcript on disk, as a new run does."""

    window = None

    def __init__(self, bench):
        self.bench, self.folder = bench, bench.root / ".rooroo/tasks/T"
        self.requests, self.mcp_tools, self.run_check = [], [], None
        bench.grant(role=role(groups=("read", "edit", "command", "mcp"), updates_memory=True))
        self.record(Briefing(text="Do it."))

    def record(self, step):
        append_step(self.folder, step)

    async def get(self, role, name):
        return self

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def work(self, *replies, system="Work.", inbox=None, **more):
        async def mcp_tools(_):
            return self.mcp_tools

        self.replies = list(replies)
        assignment = Assignment(access=self.bench.access, system=system, steps=read_steps(self.folder), **more)
        equipment = Equipment(self, self.bench.shell, str, mcp_tools, self.run_check)
        return asyncio.run(turn.work(assignment, equipment, self.record, inbox=inbox))

    def offer(self, name, error=None):
        async def run(_):
            if error:
                raise error
            return Result("Fine.")

        self.mcp_tools = [Tool(name, "A tool.", {"type": "object"}, run)]

    def told(self, number):
        return self.requests[number].messages[-1]["content"]


def first_call_as_sent(expert):
    return body_for(expert.requests[1])["messages"][2]["tool_calls"][0]["function"]


@pytest.fixture
def expert(bench, monkeypatch):
    monkeypatch.setattr(loop, "EMPTY_REPLY_PAUSE", 0)
    return Expert(bench)


@pytest.mark.parametrize("error", [KeyError("x"), RecursionError(), OSError(errno.ELOOP, "Too many links")])
def test_any_error_in_a_tool_is_a_tool_error(expert, error):
    expert.offer("odd", error)
    assert expert.work(call("odd"), done()).status == "Done"
    assert "odd failed with" in expert.told(1)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "Full"), UserError(), BudgetReached(), StopWork()])
def test_an_error_that_stops_the_run_passes_through(expert, error):
    expert.offer("odd", error)
    with pytest.raises(type(error)):
        expert.work(call("odd"))


@pytest.mark.parametrize("tool", ["list_files", "write_file", "remember", "report"])
@pytest.mark.parametrize("value", ["[" * 300 + "]" * 300, "[" * 9000, "NaN", "1e999", "9" * 400, "9" * 5000])
def test_arguments_that_json_readers_refuse_are_sent_back(expert, tool, value):
    assert expert.work(call(tool, f'{{"path": {value}}}'), done(), has_memory=True).status == "Done"
    assert "not a JSON object" in expert.told(1)
    assert first_call_as_sent(expert)["arguments"] == "{}"
    json.dumps([step.to_json() for step in read_steps(expert.folder)], allow_nan=False)


def test_an_odd_name_and_raw_line_breaks_go_back_in_a_form_that_providers_take(expert):
    expert.work(call("write_file<|channel|>", '{"content": "a\nb"}'), done())
    assert first_call_as_sent(expert) == {"name": "write_file__channel__", "arguments": '{"content":"a\\nb"}'}


def test_a_history_that_the_provider_refuses_is_left_behind_by_a_handoff(expert):
    refused = InvalidRequest("Rejected.", "Invalid 'messages[2].content'.")
    with pytest.raises(RequestRejected):
        expert.work(refused)  # a fresh context would be no different
    with pytest.raises(RequestRejected):
        expert.work(call("write_file", path="a", content="x"), InvalidRequest("Rejected.", "Unknown field: seed."))
    assert "write_file a" in expert.work(refused).status


def test_advice_on_a_malformed_report_reaches_only_the_model(expert):
    message = expert.work(*(call("report", status="Fine") for _ in range(4))).message
    assert "status: Input should be" in message and "message?" not in message and "message?" in expert.told(1)


TEXT = st.text(st.characters() | st.sampled_from("\ud800\udfff\0\n\u2028"), max_size=5)
VALUES = st.none() | st.floats() | st.integers() | st.just(10**5000) | TEXT


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(TEXT, VALUES, st.sampled_from([0, 31, 32, 250, 3000]))
def test_every_step_that_is_written_can_be_read(tmp_path_factory, text, value, depth):
    folder = tmp_path_factory.mktemp("task")
    for _ in range(depth):
        value = [value]
    data = {text: value}
    steps = [ModelReply(message=data, text=text), Call(tool=text, effect="read", arguments=data, text=text)]
    steps += [Ending(tool="report", arguments=data), ToolResult(call_id=text, text=text)]
    for step in steps:
        append_step(folder, step)
    assert len(json.loads(json.dumps([step.to_json() for step in read_steps(folder)], allow_nan=False))) == 4


@pytest.mark.parametrize(("stop", "name"), [("refusal", "refused"), ("filter", "filter"), ("bad_call", "parse")])
def test_a_reply_that_the_provider_stopped_is_named(expert, stop, name):
    reply = Reply(call("write_file", path="a", content="Rude.").message, Usage(), stop=stop, detail="Rule 7.")
    message = expert.work(*[reply] * 4).message
    assert name in message and "Rule 7." in message and "no tool" not in message and "Rule 7." in expert.told(1)
    assert not (expert.bench.root / "a").exists() and "Rude" not in str(expert.requests[-1].messages)


def test_a_long_spell_of_empty_replies_sets_the_task_aside_each_time(expert):
    for _ in range(2):
        with pytest.raises(RequestRejected, match="empty replies"):
            expert.work(*[says("")] * 8)
    assert expert.work(says(" \n"), done()).status == "Done"


def test_the_prompt_is_kept_through_a_resume_and_renewed_by_a_handoff(expert, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    expert.offer("mcp_postgres_query")
    expert.work(call("list_files"), question())
    expert.record(Answer(text="That one."))
    expert.offer("mcp_other")
    changed = {"system": "New rules.", "has_memory": True}
    expert.work(call("mcp_postgres_query", tokens=60_000), call("handoff", status="Half."), **changed)
    first, *later = expert.requests
    for request in later:
        assert request.tools == first.tools and request.messages[:2] == first.messages
    assert "no tool" in later[-1].messages[-2]["content"] and later[-1].force_tool == "handoff"
    expert.record(FreshContext(text="Half."))
    expert.work(done(), **changed)
    names = {tool["function"]["name"] for tool in expert.requests[-1].tools}
    assert {"remember", "mcp_other", "handoff"} <= names and expert.requests[-1].messages[0]["content"] == "New rules."
    assert sum(step.kind == "reply" and step.prompt is not None for step in read_steps(expert.folder)) == 2


def test_a_handoff_that_nobody_asked_for_is_a_tool_error(expert):
    assert expert.work(call("handoff", status="Bored."), done()).status == "Done"
    assert "only when you are asked" in expert.told(1)


@pytest.mark.parametrize("reply", [RequestRejected("No tool_choice."), says("", stop="filter"), says("What?")])
def test_the_engine_writes_a_handoff_that_the_model_does_not(expert, reply):
    replies = [call("write_file", path="a", content="x"), says("Odd\0\ud800."), call("list_files", tokens=60_000)]
    outcome = expert.work(*replies, reply)
    assert isinstance(outcome, Handoff) and "write_file a" in outcome.status


def test_the_inbox_is_read_between_results_and_the_next_request(expert):
    mail = [[], [Answer(text="Use tabs.")]]
    expert.work(call("list_files"), done(), inbox=lambda: mail.pop(0))
    assert [message["role"] for message in expert.requests[1].messages[2:]] == ["assistant", "tool", "user"]
    assert expert.told(1) == "Use tabs." == read_steps(expert.folder)[-3].text


@pytest.mark.parametrize("is_edited", [True, False])
def test_a_bank_file_that_changed_during_a_question_is_not_overwritten(expert, is_edited):
    name = "memory-bank/activeContext.md"
    path = expert.bench.put(name, "Old.\n")
    expert.work(call("read_file", path=name), question())
    if is_edited:
        path.write_text("Mine.\n")
    expert.record(Answer(text="That one."))
    expert.work(call("write_file", path=name, content="New.\n"), done())
    assert path.read_text() == ("Mine.\n" if is_edited else "New.\n")


def test_a_missing_tool_names_a_teammate_who_has_it(expert):
    expert.bench.grant(role=role(groups=("read",)), others=[role("reader", ("read",)), role("runner")])
    expert.work(call("run_command", command="ls"), done())
    assert "runner has it" in expert.told(1)


def test_format_1_steps_still_say_that_a_reply_was_cut_off(expert):
    expert.record(STEP.validate_python({"kind": "reply", "failed": True, "message": {"role": "assistant"}}))
    expert.work(done())
    assert "Write less" in expert.told(0)


def test_a_reply_over_the_size_limit_is_not_blamed_on_a_setting(expert):
    expert.work(says("", stop="length", detail="The reply was over 100 characters long."), done())
    told = expert.told(1)
    assert "too long" in told and "over 100 characters" in told and "max_output_tokens" not in told


def test_a_report_from_before_a_crash_does_not_pass_over_news_of_lost_edits(expert):
    command = call("run_command", command="touch again").message
    [started] = command["tool_calls"]
    expert.record(ModelReply(message=command | {"tool_calls": [started, *done().message["tool_calls"]]}))
    expert.record(Call(call_id=started["id"], tool="run_command", effect="execute"))
    expert.record(Note(text="Some edits were lost."))
    assert expert.work(question()).status == "NeedsClarification"
    assert "Some edits were lost." in str(expert.requests[0].messages)
    assert not (expert.bench.root / "again").exists()


def test_the_developers_fixed_prompt_is_under_1200_tokens(expert, monkeypatch):
    import tiktoken

    vocabulary = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"  # saves a download
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary))
    catalog = Catalog(expert.bench.root)
    developer, *others = (catalog.role(slug) for slug in ["rooroo-developer", *catalog.team("rooroo").roles])
    expert.bench.grant(role=developer)
    expert.work(done(), system=system_prompt(developer, [r for r in others if r != developer], ""), has_memory=True)
    request = expert.requests[0]
    text = request.messages[0]["content"] + json.dumps(request.tools)
    assert len(request.tools) == 11 and len(tiktoken.get_encoding("cl100k_base").encode(text)) < 1200


def rules_given(expert):
    return [step.files for step in read_steps(expert.folder) if step.kind == "rules"]


def test_a_folders_rules_are_given_once_in_each_context(bench):
    for name in ("web/CLAUDE.md", "web/ui/AGENTS.md", "api/AGENTS.md", "node_modules/x/AGENTS.md", "web/ui/a.js"):
        bench.put(name, f"Text of {name}")
    expert, read = Expert(bench), lambda path: call("read_file", path=path)
    expert.work(read("web/ui/a.js"), read("node_modules/x/AGENTS.md"), question())
    assert "Text of web/CLAUDE.md" in expert.requests[1].messages[-1]["content"]
    expert.record(Answer(text="Go on."))
    expert.work(read("web/ui/a.js"), call("run_command", command="cd api && ls"), question())
    assert rules_given(expert) == [["web/CLAUDE.md", "web/ui/AGENTS.md"], ["api/AGENTS.md"]]
    expert.record(FreshContext(text="So far."))
    expert.work(read("web/b.js"), done())
    assert rules_given(expert)[2:] == [["web/CLAUDE.md"]]


def test_a_report_beside_the_first_edit_waits_until_the_rules_for_that_path_are_read(bench):
    bench.put(".claude/rules/types.md", '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nNo enums.')
    expert, both = Expert(bench), call("write_file", path="src/a/b.tsx", content="x")
    both.message["tool_calls"] += done().message["tool_calls"]
    expert.work(call("write_file", path="src/b.js", content="x"), both, done())
    assert rules_given(expert) == [[".claude/rules/types.md"]]
    assert "No enums." in expert.requests[2].messages[-1]["content"]


PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def shown(request):
    """The role of each message, or for a message of images the first one's caption."""
    return [m["content"][0]["text"] if has_images(m) else m["role"] for m in request.messages[1:]]


def test_an_image_follows_all_the_results_of_its_reply_and_survives_a_restart(expert, bench):
    bench.put("shot.jpg", PNG)
    both = call("read_file", path="shot.jpg")
    both.message["tool_calls"] += call("list_files").message["tool_calls"]
    expert.work(both, question())
    bench.put("shot.jpg", "changed")
    expert.record(Answer(text="Go on."))
    expert.work(done())
    assert shown(expert.requests[1]) == ["user", "assistant", "tool", "tool", "The image shot.jpg:"]
    assert expert.requests[2].messages[5] == expert.requests[1].messages[5]
    assert expert.requests[2].messages[5]["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


@pytest.mark.parametrize(
    "written", ["ui/Shot 1.2.PNG", '"ui/Shot 1.2.PNG"', r"@ui/Shot\ 1.2.PNG", "![a](ui/Shot 1.2.PNG)"]
)
def test_the_images_that_a_goal_names_come_with_the_briefing(expert, bench, written):
    for name in ("ui/Shot 1.2.PNG", "1.2.PNG", "../outside.png", "private.png"):
        bench.put(name, PNG)
    bench.put("huge.png", PNG + bytes(3_500_000))
    bench.put(".rooignore", "private.png")
    expert.work(done(), goal=f"Match {written}, not gone.png, ../outside.png, private.png or huge.png.")
    assert shown(expert.requests[0]) == ["user", "user", "The image ui/Shot 1.2.PNG:"]


@pytest.mark.parametrize(
    ("given", "window", "is_due"),
    [(None, None, True), (None, 128_000, True), (None, 1_000_000, False), (50_000, 1_000_000, True)],
)
def test_a_handoff_is_due_by_the_models_window(given, window, is_due):
    replies = [ModelReply(usage=Usage(input_tokens=tokens)) for tokens in (2000, 100_000)]
    assert handoff.is_due(Conversation([Briefing(), *replies]), given, window) == is_due


def test_a_background_job_ends_with_the_turn(expert, bench):
    os.mkfifo(bench.root / "alive")
    pipe = os.open(bench.root / "alive", os.O_RDONLY | os.O_NONBLOCK)
    start = call("run_command", command="exec 9>alive; sleep 60 & echo $! > pid")
    expert.work(start, call("run_command", command="kill -0 $(cat pid)"), done())
    assert expert.told(2) == "[Exit code 0.]"
    assert select.select([pipe], [], [], 20)[0] and os.read(pipe, 1) == b""
    os.close(pipe)


def test_a_check_never_meets_a_background_job(expert, bench):
    async def run_check():
        return Result(str(select.select([pipe], [], [], 20)[0] and os.read(pipe, 1)))

    os.mkfifo(bench.root / "alive")
    pipe, expert.run_check = os.open(bench.root / "alive", os.O_RDONLY | os.O_NONBLOCK), run_check
    expert.work(call("run_command", command="exec 9>alive; sleep 60 &"), call("run_check"), done())
    assert expert.told(2) == f"b''\n{JOBS_ENDED}"
    os.close(pipe)
