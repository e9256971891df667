"""What every transport must do. This is the only test file that imports litellm."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.models.budget import Budget
from experts.models.options import ModelOptions
from experts.models.protocol import calls_in
from experts.models.registry import Models
from tests.experts.models.servers import SIGNATURE, TOOL, Answer, Client, Raw, refusal, request

KEYS = {
    "OPENAI_API_KEY": "key-for-openai",
    "ANTHROPIC_API_KEY": "key-for-anthropic",
    "GEMINI_API_KEY": "key-for-gemini",
}
TRANSPORTS = {
    "direct": {"model": "openai/gpt-4o"},
    "openai": {"model": "openai/gpt-4o", "transport": "litellm"},
    "responses": {"model": "openai/responses/gpt-6.2-sol", "transport": "litellm"},
    "anthropic": {"model": "anthropic/claude-sonnet-4-6"},
    "gemini": {"model": "gemini/gemini-pro-latest"},
}
OPENAI_OVERFLOW = refusal(400, "This model's maximum context length is 128000 tokens.", code="context_length_exceeded")
OVERFLOW = {
    "anthropic": refusal(400, "prompt is too long: 250000 tokens > 200000 maximum", type="invalid_request_error"),
    "gemini": refusal(400, "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."),
}
OPENAI_QUOTA = refusal(429, "You exceeded your current quota, please check your plan.", code="insufficient_quota")
QUOTA = {
    "anthropic": refusal(400, "Your credit balance is too low to access the Anthropic API."),
    "gemini": refusal(429, "Your prepayment credits are depleted.", status="RESOURCE_EXHAUSTED"),
}

pytestmark = pytest.mark.filterwarnings("ignore:.*ReadOnly", "ignore::pydantic.PydanticDeprecationWarning")


@pytest.fixture(params=TRANSPORTS)
def kind(request):
    return request.param


@pytest.fixture
def client(kind, server, monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    return Client(api_base=server.url, retry_seconds=2, **TRANSPORTS[kind])


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds)


def continued(reply):
    results = [{"role": "tool", "tool_call_id": call.id, "content": "text"} for call in calls_in(reply.message)]
    opening = [{"role": "system", "content": "You fix code."}, {"role": "user", "content": "Fix it."}]
    return [*opening, json.loads(json.dumps(reply.message)), *results]


def test_text_streams_in_and_is_counted_and_priced(client, server, kind):
    pieces = []
    reply = client.ask(on_text=pieces.append)
    assert pieces == ["Hello", " there"]
    assert ("/responses" in server.seen[0].path) == (kind == "responses")
    assert (reply.message["role"], reply.message["content"], reply.truncated) == ("assistant", "Hello there", False)
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 20)
    assert reply.usage.usd > 0 and client.budget.spent == reply.usage


def test_a_request_names_its_role_and_task_and_carries_only_its_own_key(client, server):
    client.ask(task="ROO#1 é")
    (seen,) = server.seen
    assert (seen.headers["X-Rooroo-Role"], seen.headers["X-Rooroo-Task"]) == ("rooroo-developer", "ROO%231%20%C3%A9")
    sent = [key for key in KEYS.values() if key in f"{seen.path} {seen.headers}"]
    assert sent == [f"key-for-{client.options['model'].split('/')[0]}"]


def test_tool_calls_have_text_arguments_and_ids_unique_in_the_conversation(client, server):
    server.play(Answer(paths=("a.py", "é.py")))
    first = client.ask(tools=[TOOL])
    second = client.ask(messages=continued(first), tools=[TOOL])
    calls = calls_in(first.message) + calls_in(second.message)
    assert [(call.name, json.loads(call.arguments)["path"]) for call in calls] == [
        ("read_file", "a.py"),
        ("read_file", "é.py"),
    ] * 2
    assert len({call.id for call in calls}) == 4


@only("direct", "responses", "anthropic", "gemini")
def test_signed_thinking_goes_back(client, server):
    server.play(Answer(paths=("a.py",), thinks=True))
    client.ask(messages=continued(client.ask(tools=[TOOL])), tools=[TOOL])
    assert SIGNATURE in json.dumps(server.seen[1].body)


def test_a_tool_can_be_forced(client, server, kind):
    client.ask(tools=[TOOL], force_tool="read_file")
    assert "read_file" in json.dumps(server.seen[0].body["toolConfig" if kind == "gemini" else "tool_choice"])


@only("anthropic")
def test_a_model_that_cannot_be_forced_is_offered_the_tool(client, server):
    client.options["model"] = "anthropic/claude-sonnet-5-5"
    client.ask(tools=[TOOL], force_tool="read_file")
    assert server.seen[0].body["tool_choice"]["type"] == "auto"


def test_the_schema_and_the_output_limit_arrive(client, server):
    client.ask(reply_schema={"type": "object", "properties": {"verdict": {"type": "string"}}}, max_tokens=777)
    assert "verdict" in json.dumps(server.seen[0].body) and "777" in json.dumps(server.seen[0].body)


def test_a_reply_cut_at_the_limit_says_so(client, server):
    server.play(Answer(paths=("a.py",), cut_off=True))
    assert client.ask(tools=[TOOL]).truncated


def test_a_stream_that_ends_early_is_tried_again_and_still_charged(client, server):
    client.budget = Budget(max_tokens=100_000)
    server.play(Answer(words=("Half",), paths=("a.py",), ends_early=True), Answer())
    assert client.ask(tools=[TOOL]).message["content"] == "Hello there"
    assert client.budget.spent.tokens == 120 and client.budget.unreported.tokens > 0


@only("direct", "openai", "anthropic", "gemini")
def test_plain_json_in_answer_to_a_stream_request(client, server):
    server.play(Answer(paths=("a.py",), plain_json=True))
    pieces = []
    reply = client.ask(tools=[TOOL], on_text=pieces.append)
    assert (pieces, len(calls_in(reply.message)), reply.usage.tokens) == (["Hello there"], 1, 120)


@only("direct", "openai", "gemini")
def test_usage_is_never_made_up(client, server):
    server.play(Answer(reports_usage=False))
    usage = client.ask().usage
    assert (usage.tokens, usage.usd) == (0, None)


def test_cached_tokens_are_counted_once_and_cost_less(client, server):
    server.play(Answer(), Answer(cached=80))
    fresh, cached = client.ask().usage, client.ask().usage
    assert cached.input_tokens == 100 and 0 < cached.usd < fresh.usd


def test_cache_marks_go_to_anthropic_alone_and_leave_the_conversation_as_it_was(client, server, kind):
    server.play(Answer(paths=("a.py",)))
    messages = continued(client.ask(tools=[TOOL]))
    before = json.dumps(messages)
    client.ask(messages=messages, tools=[TOOL])
    body = server.seen[1].body
    assert json.dumps(messages) == before
    assert json.dumps(body).count("cache_control") == (3 if kind == "anthropic" else 0)
    if kind == "anthropic":
        marked = [body["system"][-1], body["messages"][0]["content"][-1], body["messages"][-1]["content"][-1]]
        assert all(block["cache_control"] == {"type": "ephemeral"} for block in marked)


@pytest.mark.parametrize("arguments", ['{"path": "\\ud800"}', '{"path": "cut of'])
def test_lone_surrogates_and_malformed_past_calls_do_not_spoil_a_request(client, server, arguments):
    call = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": arguments}}
    messages = [
        {"role": "user", "content": "caf\udce9"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "\ud83d"},
    ]
    client.ask(task="T\udce9", messages=messages, tools=[TOOL])
    sent = json.dumps(server.seen[0].body)
    assert "caf?" in sent and "ud8" not in sent and "cut of" not in sent


def test_retry_after_is_honoured_and_a_refusal_costs_nothing(client, server):
    client.budget = Budget(max_tokens=100_000)
    server.play(refusal(429, "Slow down.", {"Retry-After": "0.2"}), refusal(500, "Oops."), Answer())
    client.ask()
    assert len(server.seen) == 3 and server.seen[1].at - server.seen[0].at >= 0.2
    assert len(client.notices) == 2 and "Slow down" in client.notices[0]  # so no library retried on its own
    assert client.budget.unreported.tokens == 0


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("key", ModelUnavailable, "Check [A-Z]+_API_KEY"),
        ("model", ModelUnavailable, "Check --model"),
        ("quota", ModelUnavailable, "no quota"),
        ("overflow", ContextOverflow, "too long"),
        ("other", RequestRejected, "Odd field"),
    ],
)
def test_lasting_faults_are_named_and_not_retried(client, server, kind, fault, error, words, capfd):
    server.play(
        {
            "key": refusal(401, f"Bad key: {' '.join(KEYS.values())}"),
            "model": refusal(404, "No such thing."),
            "quota": QUOTA.get(kind, OPENAI_QUOTA),
            "overflow": OVERFLOW.get(kind, OPENAI_OVERFLOW),
            "other": refusal(400, "Odd field."),
        }[fault]
    )
    with pytest.raises(error, match=words) as caught:
        client.ask()
    assert len(server.seen) == 1 and "key-for" not in str(caught.value) and "\n" not in str(caught.value)
    assert capfd.readouterr().out == ""


def test_a_server_that_never_answered_is_soon_given_up(client, nowhere):
    client.options["api_base"] = nowhere
    with pytest.raises(ModelUnavailable, match=r"cannot be reached.*Start the server"):
        client.ask()


def test_a_server_that_stays_down_stops_the_run(client, server):
    client.options["retry_seconds"] = 0.05
    server.play(Raw("upstream is away", 503))
    with pytest.raises(ModelUnavailable, match="Gave up"):
        client.ask()
    assert len(server.seen) > 1


def test_a_server_of_ones_own_needs_no_key(client, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name)
    assert client.ask().message["content"] == "Hello there"


@pytest.mark.parametrize(
    ("model", "words"), [("no-such-model", "PROVIDER/NAME"), ("nobody/m", "PROVIDER/NAME"), ("cerebras/m", "CEREBRAS_")]
)
def test_other_providers_are_checked_before_any_call(server, model, words, capfd):
    with pytest.raises(ModelUnavailable, match=words):
        Client(model=model).prepare()
    assert capfd.readouterr().out == ""


@only("openai")
def test_closing_one_pool_leaves_anothers_calls_alone(client, server):
    server.play(lambda seen: Answer(delay=0.3 if seen.headers["X-Rooroo-Task"] == "slow" else 0))

    async def work(models):
        slow = asyncio.create_task(models.get("r").complete(request(task="slow")))
        other = Models(ModelOptions(**client.options), Budget(), client.notices.append)
        await other.get("r").complete(request())
        await other.close()
        await slow

    client.run(work)
    assert len(server.seen) == 2 and not client.notices


def test_a_whole_process_prints_nothing_and_loads_no_dotenv(server, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    script = f"""
import os, sys
from tests.experts.models.servers import TOOL, Client
for options in {list(TRANSPORTS.values())!r}:
    Client(api_base={server.url!r}, **options).ask(tools=[TOOL])
    assert ("litellm" in sys.modules) == (options != {TRANSPORTS["direct"]!r})
assert "FROM_DOTENV" not in os.environ
"""
    server.play(Answer(paths=("a.py",), thinks=True))
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, len(server.seen)) == (0, "", "", len(TRANSPORTS))
