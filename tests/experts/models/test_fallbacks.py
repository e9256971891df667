import json

import pytest

from experts.errors import ModelUnavailable, UserError
from experts.models import fallbacks
from experts.models.budget import Budget
from tests.experts.models.servers import SIGNATURE, TOOL, Answer, refusal, request

PRICES = {"scripted": {"input": 10, "output": 10}, "spare": {"input": 1, "output": 1}}


@pytest.fixture
def client(direct, monkeypatch):
    monkeypatch.setattr(fallbacks, "SWITCH_SECONDS", 0.02)
    direct.options |= {"fallback_models": ["openai/spare"], "prices": PRICES}
    return direct


def play(server, **steps):
    server.play(lambda seen: steps[seen.body["model"]])


def asked(server):
    return [seen.body["model"] for seen in server.seen]


@pytest.mark.parametrize(
    "fault", [refusal(503, "Busy."), refusal(429, "Later.", {"Retry-After": "300"}), refusal(402, "No credit.")]
)
def test_a_fallback_takes_over_at_its_own_price_and_is_reported_once(client, server, fault):
    client.budget = Budget(max_usd=1, deadline=600)
    play(server, scripted=fault, spare=Answer())

    async def work(models):
        return [await (await models.get("r")).complete(request()) for _ in range(2)]

    replies = client.run(work)
    assert asked(server)[-2:] == ["spare", "spare"]
    assert [reply.message["answered_by"] for reply in replies] == ["openai/spare"] * 2
    assert client.budget.spent.usd == pytest.approx(240 / 1e6)
    assert sum("Falling back to openai/spare" in notice for notice in client.notices) == 1
    assert "openai/spare as fallback" in client.phrase


def test_the_first_model_comes_back_and_neither_sees_the_others_signatures(client, server, monkeypatch):
    monkeypatch.setattr(fallbacks, "RECHECK_SECONDS", 0)
    signed = Answer(paths=("a.py",), thinks=True)

    async def work(models):
        messages = [{"role": "user", "content": "Go."}]
        for first in (signed, refusal(402, "No credit."), signed):
            play(server, scripted=first, spare=signed)
            reply = await (await models.get("r")).complete(request(messages=messages, tools=[TOOL]))
            result = {"role": "tool", "tool_call_id": reply.message["tool_calls"][0]["id"], "content": "x"}
            messages = [*messages, reply.message, result]

    client.run(work)
    assert asked(server) == ["scripted", "scripted", "spare", "scripted"]
    assert [json.dumps(seen.body).count(SIGNATURE) for seen in server.seen] == [0, 1, 0, 1]
    assert "openai/scripted answers again" in client.notices[-1]


def test_when_all_are_limited_the_limit_that_ends_first_is_waited_for(client, server):
    later, soon = (refusal(429, "Limit.", {"Retry-After": seconds}) for seconds in ("9000", "0.2"))
    server.play(later, soon, Answer())
    client.ask()
    assert asked(server) == ["scripted", "spare", "spare"]


def test_when_all_stay_down_the_run_stops(client, server):
    client.options["retry_seconds"] = 0.05
    server.play(refusal(503, "Busy."))
    with pytest.raises(ModelUnavailable, match="Gave up"):
        client.ask()


def test_a_bad_key_is_no_reason_to_fall_back(client, server):
    play(server, scripted=refusal(401, "Bad key."), spare=Answer())
    with pytest.raises(ModelUnavailable, match="refused access"):
        client.ask()
    assert asked(server) == ["scripted"]


def test_a_fallback_is_checked_before_any_call(client, server):
    client.budget = Budget(max_usd=1)
    client.options["fallback_models"] = ["openai/unpriced"]
    with pytest.raises(UserError, match="price for openai/unpriced"):
        client.prepare()
    client.budget = Budget()
    client.options["fallback_models"] = ["gemini/g"]
    with pytest.raises(ModelUnavailable, match="GEMINI_API_KEY"):
        client.prepare()
