"""Requests that are changed to fit what a provider says of its limits."""

import json

import pytest

from experts.errors import ModelUnavailable
from experts.models.budget import Budget
from tests.experts.models.servers import TOOL, Answer, refusal, request


def limits(server):
    return [seen.body.get("max_tokens") for seen in server.seen]


def ask_times(client, times, **more):
    async def work(models):
        for _ in range(times):
            await (await models.get("r")).complete(request(**more))

    client.run(work)


def test_under_a_cap_the_output_limit_doubles_after_each_cut(direct, server):
    direct.budget = Budget(max_tokens=5_000_000)
    server.play(Answer(cut_off=True), Answer(cut_off=True), Answer())
    ask_times(direct, 4)
    assert limits(server) == [16_384, 32_768, 65_536, 65_536]


def test_an_unlisted_models_own_output_limit_is_found_once(direct, server):
    direct.budget = Budget(max_tokens=5_000_000)
    server.play(lambda seen: refusal(400, "max_tokens is too large") if seen.body["max_tokens"] > 8192 else Answer())
    ask_times(direct, 2)
    assert limits(server) == [16_384, 8192, 8192]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0"}])
def test_a_balance_that_other_calls_have_reserved_is_waited_for(direct, server, headers):
    server.play(refusal(402, "Wait.", headers, metadata={"reason": "in_flight_budget_exhausted"}), Answer())
    assert direct.ask().stop == "end"


def test_a_small_balance_gets_a_shorter_reply_and_an_empty_one_stops_the_run(direct, server):
    words = "You requested up to 65536 tokens, but can only afford {}."
    server.play(refusal(402, words.format(30104)), Answer(), refusal(402, words.format(12)))
    direct.ask()
    with pytest.raises(ModelUnavailable, match="Add credit"):
        direct.ask()
    assert limits(server) == [None, 30104, None]


def test_mcp_tools_beyond_the_providers_limit_are_left_out_with_one_notice(direct, server):
    words = "Invalid 'tools': array too long. Expected an array with maximum length 128."
    server.play(lambda seen: refusal(400, words) if len(seen.body["tools"]) > 128 else Answer())
    extra = [TOOL | {"function": TOOL["function"] | {"name": f"mcp_big_{n}"}} for n in range(130)]
    ask_times(direct, 2, tools=[*extra, TOOL])
    assert [seen.body["tools"] for seen in server.seen[1:]] == [[*extra[:127], TOOL]] * 2
    (notice,) = direct.notices
    assert "disabledTools" in notice and "mcp_big_127" in notice


def test_claude_behind_a_gateway_gets_cache_marks_unless_the_gateway_refuses_them(direct, server):
    direct.options["model"] = "openai/claude-sonnet-5-5"
    server.play(Answer(), refusal(400, "Unknown field cache_control"), Answer())
    ask_times(direct, 3, messages=[{"role": "system", "content": "Rules."}, {"role": "user", "content": "Go."}])
    assert [json.dumps(seen.body).count("cache_control") for seen in server.seen] == [2, 2, 0, 0]
