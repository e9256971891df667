"""What every transport must do. This is the only test file that imports litellm."""

import asyncio
import json
import logging
import os
import re
import subprocess
import sys

import pytest

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.models import prices
from experts.models.budget import Budget
from experts.models.images import Image, message_with
from experts.models.options import ModelOptions
from experts.models.protocol import calls_in
from experts.models.registry import Models
from experts.models.transports import openai_format
from tests.experts.models.servers import SIGNATURE, TOOL, Answer, Client, Raw, chunk, refusal, request, speak, sse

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


def stating(stream, **fields):
    """The stream with these fields in each event."""
    events = [json.loads(data) for data in re.findall(r"^data: (\{.*)", stream.body, re.MULTILINE)]
    for event in events:
        event.get("response", event).update(fields)
    return sse(*events)


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds)


OPENING = [{"role": "system", "content": "You fix code."}, {"role": "user", "content": "Fix it."}]


def continued(reply, earlier=OPENING):
    results = [{"role": "tool", "tool_call_id": call.id, "content": "text"} for call in calls_in(reply.message)]
    return [*earlier, json.loads(json.dumps(reply.message)), *results]


def test_text_streams_in_and_is_counted_and_priced(client, server, kind):
    pieces = []
    reply = client.ask(on_text=pieces.append)
    assert pieces == ["Hello", " there"]
    assert ("/responses" in server.seen[0].path) == (kind == "responses")
    assert (reply.message["role"], reply.message["content"], reply.stop) == ("assistant", "Hello there", "end")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 20)
    assert reply.usage.usd > 0 and client.budget.spent == reply.usage


def keys_in(seen):
    return re.findall(r"key-for-\w+", f"{seen.path} {seen.headers}")


def test_a_request_names_its_role_and_task_and_carries_only_the_servers_key(client, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "key-for-tokens")
    client.ask(task="ROO#1 é")
    monkeypatch.setenv("ROOROO_API_KEY", "key-for-gateway")
    client.ask()
    seen = server.seen[0]
    assert (seen.headers["X-Rooroo-Role"], seen.headers["X-Rooroo-Task"]) == ("rooroo-developer", "ROO%231%20%C3%A9")
    assert [keys_in(seen) for seen in server.seen] == [[], ["key-for-gateway"]]


@only("openai", "anthropic", "gemini")
def test_a_providers_key_goes_to_the_address_in_its_own_variable(client, server, kind, monkeypatch):
    monkeypatch.setenv("GEMINI_API_BASE" if kind == "gemini" else f"{kind.upper()}_BASE_URL", server.url)
    client.ask()
    client.options["api_base"] = None
    monkeypatch.setenv("ROOROO_API_KEY", "key-for-gateway")
    client.ask()
    assert [keys_in(seen) for seen in server.seen] == [[f"key-for-{kind}"]] * 2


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


def test_signed_thinking_goes_back(client, server):
    server.play(Answer(paths=("a.py",), thinks=True))
    client.ask(messages=continued(client.ask(messages=OPENING, tools=[TOOL])), tools=[TOOL])
    assert len(server.seen) == 2 and SIGNATURE in json.dumps(server.seen[1].body)


@only("anthropic")
@pytest.mark.parametrize("order", ["TCTC", "TWCTWC", "WTCC", "TTCCT", "TCCW"])
def test_claudes_blocks_go_back_in_their_order(client, server, order):
    server.play(Answer(paths=("a.py", "b.py"), order=order))
    client.ask(messages=continued(client.ask(messages=OPENING, tools=[TOOL])), tools=[TOOL])
    letters = {"thinking": "T", "text": "W", "tool_use": "C"}
    assert "".join(letters[block["type"]] for block in server.seen[-1].body["messages"][1]["content"]) == order


@only("anthropic")
def test_refused_thinking_is_left_out_from_then_on_and_later_thinking_is_kept(client, server):
    server.play(Answer(paths=("a.py",), thinks=True))
    changed = [{"role": "system", "content": "New rules."}, OPENING[1]]

    async def work(models):
        model = await models.get("r")
        messages = continued(await model.complete(request(messages=OPENING, tools=[TOOL])), changed)
        messages = continued(await model.complete(request(messages=messages, tools=[TOOL])), messages)
        await model.complete(request(messages=messages, tools=[TOOL]))

    client.run(work)
    assert [json.dumps(seen.body).count(SIGNATURE) for seen in server.seen] == [0, 1, 0, 1]


@only("direct", "openai")
@pytest.mark.parametrize("model", ["openai/any", "openrouter/anthropic/claude"])
def test_reasoning_details_go_back_as_whole_blocks(client, server, model):
    text, secret = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "D", "index": 0}
    pieces = [text | {"text": "Hm"}, text | {"text": "m."}, text | {"signature": "S"}, secret]
    server.play(sse(*(chunk(content="", reasoning_details=[p]) for p in pieces), chunk("stop", content="Yes.")))
    client.options["model"] = model
    client.ask(messages=[*continued(client.ask()), OPENING[1]])
    assert server.seen[1].body["messages"][2]["reasoning_details"] == [
        text | {"text": "Hmm.", "signature": "S"},
        secret,
    ]


@only("direct")
@pytest.mark.parametrize("model", ["openai/lm-studio", "deepseek/deepseek-v4-pro", "anthropic/claude-sonnet-5-9"])
def test_a_tool_that_cannot_be_forced_is_offered_from_then_on(client, server, model):
    client.options["model"] = model

    async def work(models):
        for _ in range(2):
            await (await models.get("r")).complete(request(tools=[TOOL], force_tool="read_file"))

    client.run(work)
    assert ["read_file" in str(seen.body.get("tool_choice")) for seen in server.seen] == [True, False, False]


@only("direct")
def test_a_template_that_takes_no_user_message_after_a_tool_result(client, server):
    client.options["model"] = "openai/mistral"
    server.play(Answer(paths=("a.py",)))
    client.ask(messages=[*continued(client.ask(tools=[TOOL])), OPENING[1]], tools=[TOOL])
    assert [message["role"] for message in server.seen[-1].body["messages"][-3:]] == ["tool", "assistant", "user"]


@only("direct", "openai")
def test_a_gpt_that_calls_tools_only_over_responses_is_moved_there(client, server):
    client.options["model"] = "openai/gpt-6.2-sol"
    assert client.ask(tools=[TOOL]).usage.usd > 0
    assert [seen.path for seen in server.seen] == ["/chat/completions", "/responses"]
    assert (server.seen[1].body["model"], server.seen[1].body["tools"][0]["strict"]) == ("gpt-6.2-sol", False)


@only("direct")
def test_the_direct_transport_names_the_way_to_responses(client, server):
    client.options |= {"model": "openai/gpt-6.2-sol", "transport": "direct"}
    with pytest.raises(ModelUnavailable, match="openai/responses/NAME"):
        client.ask(tools=[TOOL])
    client.options |= {"model": "openai/responses/gpt-6.2-sol", "transport": "auto"}
    client.ask(tools=[TOOL])
    assert server.seen[-1].path == "/responses"


@only("direct")
def test_bedrock_is_given_an_output_limit(client, server, monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "key", "REGION_NAME": "us-east-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    client.options["model"] = "bedrock/global.anthropic.claude-sonnet-5-5"
    server.play(refusal(400, "Seen."))
    with pytest.raises(RequestRejected):
        client.ask()
    assert server.seen[0].body["inferenceConfig"] == {"maxTokens": 16_384}


GROQ_BAD_CALL = {"error": {"message": "It did not match.", "code": "tool_use_failed"}}


@pytest.mark.parametrize(
    ("kind", "step", "stop", "detail"),
    [
        ("anthropic", Answer(stop="refusal"), "refusal", "refusal"),
        ("direct", sse(chunk(refusal="I will"), chunk("stop", refusal=" not.")), "refusal", "I will not."),
        ("direct", Answer(stop="content_filter"), "filter", "content_filter"),
        ("openai", Answer(stop="content_filter"), "filter", "content_filter"),
        ("gemini", Answer(stop="SAFETY"), "filter", "SAFETY"),
        ("gemini", sse({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), "filter", "PROHIBITED_CONTENT"),
        ("gemini", Answer(stop="MALFORMED_FUNCTION_CALL"), "bad_call", "MALFORMED_FUNCTION_CALL"),
        ("direct", sse(GROQ_BAD_CALL), "bad_call", "It did not match"),
        ("openai", sse(GROQ_BAD_CALL), "bad_call", "It did not match"),
        ("openai", Raw(GROQ_BAD_CALL, 400), "bad_call", "It did not match"),
        ("direct", refusal(500, "error parsing tool call: context length"), "bad_call", "error parsing"),
        ("direct", sse(chunk(content="") | {"system_fingerprint": "fp_ollama"}), "bad_call", "Ollama"),
    ],
)
def test_refusals_filters_and_unparsable_calls_are_told_apart(client, server, step, stop, detail):
    server.play(step)
    reply = client.ask(tools=[TOOL])
    assert (reply.stop, len(server.seen)) == (stop, 1) and detail in reply.detail


@only("direct", "openai")
def test_a_request_over_the_per_minute_limit_is_made_smaller_or_hands_off(client, server):
    def limited(seen):
        asked = len(seen.body["messages"][0]["content"]) + seen.body["max_tokens"]
        words = f"Request too large for m on tokens per minute (TPM): Limit 8000, Requested {asked}."
        return refusal(429, words) if asked > 8000 else Answer()

    async def work(models):
        model = await models.get("r")
        await model.complete(request())
        await model.complete(request())
        assert model.window == 8000
        with pytest.raises(ContextOverflow, match="per-minute limit"):
            await model.complete(request("x" * 7900))

    client.budget = Budget(max_tokens=1_000_000)
    server.play(limited)
    client.run(work)
    assert [seen.body["max_tokens"] for seen in server.seen] == [16_384, 2000, 2000, 2000]


def test_a_models_options_reach_the_provider_and_its_output_limit_is_budgeted(client, server, kind):
    headers = {"X-Gateway": "Bearer open-sesame"}
    options = {"reasoning_effort": "low", "max_tokens": 7777, "extra_headers": headers, "extra_body": {"zone": "eu-9"}}
    client.options["model_options"] = {client.options["model"]: options, "openai/other": {"seed": 4242}}
    server.play(refusal(401, "Not open-sesame."))
    with pytest.raises(ModelUnavailable, match=r"Not \*\*\*"):
        client.ask()
    sent = json.dumps(server.seen[0].body)
    expected = {'"low"', "7777"} if kind == "responses" else {'"low"', "7777", "eu-9"}  # litellm drops unknown fields
    assert set(re.findall('"low"|7777|eu-9|4242|sesame', sent)) == expected
    assert server.seen[0].headers["X-Gateway"] == "Bearer open-sesame"


@only("direct", "openai", "anthropic")
def test_a_stream_of_heartbeats_is_given_up_and_tried_again(client, server, kind):
    client.options["stall_seconds"] = 0.5
    beat = {"type": "ping"} if kind == "anthropic" else chunk(role="assistant", content="")
    server.play(sse(*[beat] * 2000, gap=0.05), Answer())
    assert client.ask().message["content"] == "Hello there"
    assert "no content for 0.5 s" in client.notices[0]


@only("anthropic")
def test_the_advice_on_an_api_base_fits_the_provider(client, server):
    server.play(refusal(404, "Not found."))
    with pytest.raises(ModelUnavailable, match="must not end in /v1"):
        client.ask()


@only("openai")
def test_litellms_warnings_reach_the_log_and_not_the_console(client, caplog, capfd):
    client.ask()
    logging.getLogger("LiteLLM").warning("Careful.")
    assert "Careful." in caplog.text and capfd.readouterr() == ("", "")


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
    assert client.ask(tools=[TOOL]).stop == "length"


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
        ("key", ModelUnavailable, "Set ROOROO_API_KEY"),
        ("model", ModelUnavailable, "Check --model"),
        ("quota", ModelUnavailable, "no quota"),
        ("overflow", ContextOverflow, "too long"),
        ("other", RequestRejected, "Odd field"),
        ("moderation", RequestRejected, "content filter"),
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
            "moderation": refusal(403, "This model requires moderation, and your input was flagged."),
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


@only("responses")
def test_openai_is_told_not_to_store_a_request_unless_the_user_wants_that(client, server):
    client.ask()
    client.options["model_options"] = {client.options["model"]: {"store": True}}
    client.ask()
    assert [seen.body["store"] for seen in server.seen] == [False, True]


@only("direct", "openai", "responses")
@pytest.mark.parametrize(("served", "times"), [("priority", 2), ("default", 1), (None, 2)])
def test_a_call_is_priced_at_the_tier_that_served_it(client, server, kind, served, times):
    client.options["model"] = model = "openai/responses/gpt-6.2-sol" if kind == "responses" else "openai/gpt-5"
    usual = client.ask().usage.usd
    server.play(lambda seen: stating(speak(Answer(), seen), service_tier=served))
    client.options["model_options"] = {model: {"service_tier": "priority"}}
    assert client.ask().usage.usd == pytest.approx(usual * times)


@only("gemini")
def test_an_alias_is_priced_as_the_model_behind_it(client, server):
    server.play(lambda seen: stating(speak(Answer(), seen), modelVersion="gemini-2.5-flash"))
    reply = client.ask()
    assert reply.usage.usd == prices.look_up("gemini/gemini-2.5-flash").cost(reply)
    server.play(lambda seen: stating(speak(Answer(), seen), modelVersion="gemini-99-pro"))
    assert client.ask().usage.usd is None


@only("gemini")
@pytest.mark.parametrize("reason", ["MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE"])
def test_geminis_reason_for_an_empty_reply_is_kept(client, server, reason):
    server.play(Answer(words=(), stop=reason))
    reply = client.ask(tools=[TOOL])
    assert reply.stop == "bad_call" and reason in reply.detail


@only("direct")
def test_openrouter_gives_the_price_to_reserve_and_the_cost(client, server):
    hosts = [{"pricing": {"prompt": "0.000001", "completion": rate}} for rate in ("0.00001", "0.0001")]
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, "cost": 0.25}
    server.play(Raw({"data": {"endpoints": hosts}}), sse(chunk("stop", content="Hi") | {"usage": usage}, "[DONE]"))
    client.options["model"], client.budget = "openrouter/maker/unlisted", Budget(max_usd=1)
    assert client.ask().usage.usd == client.budget.spent.usd == 0.25
    assert server.seen[0].path == "/models/maker/unlisted/endpoints"
    assert 9900 < server.seen[1].body["max_tokens"] < 10_000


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
        slow = asyncio.create_task((await models.get("r")).complete(request(task="slow")))
        other = Models(ModelOptions(**client.options), Budget(), client.notices.append)
        await (await other.get("r")).complete(request())
        await other.close()
        await slow

    client.run(work)
    assert len(server.seen) == 2 and not client.notices


def test_a_whole_process_prints_nothing_and_loads_no_dotenv(server, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    script = f"""
import os, sys
from experts.models.transports import openai_format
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


PICTURE = Image(name="a.png", media_type="image/png", base64="iVBORw0KGgo" + "A" * 400_001)


def test_an_image_reaches_the_model_and_is_not_reserved_by_its_bytes(client, server):
    client.budget = Budget(max_tokens=80_000)
    client.ask(messages=[*OPENING, message_with([PICTURE])])
    assert PICTURE.base64 in json.dumps(server.seen[0].body)


@only("direct")
@pytest.mark.parametrize(
    "answer",
    [refusal(400, "Bad content."), refusal(500, "no image input here"), refusal(404, "No image input")],
)
def test_a_refused_image_is_left_out_from_then_on(client, server, answer):
    server.play(answer, Answer())
    asked = request(messages=[*OPENING, message_with([PICTURE])])

    async def twice(models):
        for _ in range(2):
            await (await models.get("r")).complete(asked)

    client.run(twice)
    assert [PICTURE.base64 in json.dumps(seen.body) for seen in server.seen] == [True, False, False]


@only("direct")
def test_a_rate_limit_on_images_is_waited_out(client, server):
    server.play(refusal(429, "Rate limit reached on input images per min"), Answer())
    client.ask(messages=[*OPENING, message_with([PICTURE])])
    assert [PICTURE.base64 in json.dumps(seen.body) for seen in server.seen] == [True, True]


@only("direct")
def test_a_model_that_takes_no_images_is_told_so(client, server):
    client.options["model"] = "openai/gpt-3.5-turbo"
    client.ask(messages=[*OPENING, message_with([PICTURE])])
    assert server.seen[0].body["messages"][-1]["content"] == "The image a.png:\n[It cannot be shown to this model.]"


def test_a_reply_past_the_limit_counts_as_cut_off(client, server, monkeypatch):
    monkeypatch.setattr(openai_format, "LONGEST_REPLY", 100)
    server.play(Answer(words=["word "] * 100))
    reply = client.ask()
    assert (reply.stop, reply.message["content"], len(server.seen)) == ("length", "", 1)
    assert "over 100 characters" in reply.detail
