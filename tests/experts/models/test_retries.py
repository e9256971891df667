import asyncio
import time
from email.utils import formatdate

import pytest

from experts.errors import ModelUnavailable, RequestRejected
from experts.models import retries
from experts.models.budget import Budget
from experts.models.endpoint import Endpoint
from experts.models.protocol import Reply, Usage
from experts.models.retries import Backoff, Retries, Retrying
from experts.models.transports import errors
from tests.experts.models.servers import Answer, Raw, chunk, refusal, request, sse

ENDPOINT = Endpoint("openai/m", "openai")


def test_one_jobs_rate_limit_holds_back_another_on_another_model(direct, server):
    server.play(refusal(429, "Slow down.", {"Retry-After": "0.3"}), Answer())

    async def work(models):
        limited = asyncio.create_task((await models.get("r")).complete(request(task="A")))
        while not direct.notices:
            await asyncio.sleep(0.005)
        await asyncio.gather(limited, (await models.get("r", "openai/other")).complete(request(task="B")))

    direct.run(work)
    first, *later = server.seen
    assert len(later) == 2 and all(seen.at - first.at >= 0.3 for seen in later)


def test_jobs_that_fail_together_make_one_notice():
    notices = []
    backoff = Backoff(notices.append)
    for _ in range(16):
        backoff.announce(20, "Limited")
    assert notices == ["Limited. Trying again in 20 s."]


def test_a_wait_longer_than_our_patience_stops_the_run_at_once(direct, server):
    server.play(refusal(429, "Tomorrow.", {"Retry-After": "86400"}))
    with pytest.raises(ModelUnavailable, match=r"again on 20\d\d-.* at \d\d:\d\d \(in 86400 s\).*--deadline"):
        direct.ask()
    assert len(server.seen) == 1


def test_a_server_that_has_answered_is_waited_for_while_it_restarts(server):
    outcomes = [Reply({}, Usage()), *[errors.unreachable(ENDPOINT, "refused")] * 6, Reply({"back": True}, Usage())]

    class Restarting:
        async def complete(self, request):
            if isinstance(outcome := outcomes.pop(0), Exception):
                raise outcome
            return outcome

    model = Retrying(Restarting(), Retries(Backoff(lambda notice: None), Budget(), retry_seconds=60))
    asyncio.run(model.complete(request()))
    assert asyncio.run(model.complete(request())).message == {"back": True}


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": "7"}, "", 7),
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({"Retry-After": "soon"}, "", None),
        ({"Retry-After": "nan"}, "", None),
        ({"Retry-After": "-3"}, "", 0),
        ({}, '{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "31s"}]}}', 31),
        ({}, '{"error": {"type": "usage_limit_reached", "resets_in_seconds": 7200}}', 7200),
    ],
)
def test_forms_of_retry_after(headers, body, seconds):
    assert errors.refusal(ENDPOINT, 429, body, headers).retry_after == seconds


def test_retry_after_as_a_date():
    fault = errors.refusal(ENDPOINT, 503, "", {"Retry-After": formatdate(time.time() + 1000, usegmt=True)})
    assert 900 < fault.retry_after <= 1000


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, "You have reached your specified API usage limits. You will regain access on {day} at {clock} UTC."),
        (429, "enforced_spend_limit_reached: You will regain access on {day} at {clock} UTC."),
        (429, '"metadata": {{"headers": {{"X-RateLimit-Reset": "{millis}"}}}}'),
    ],
)
def test_the_end_of_a_usage_limit_is_read_from_the_body(status, body):
    end = time.time() + 7200
    day, clock = time.strftime("%Y-%m-%d %H:%M", time.gmtime(end)).split()
    fault = errors.refusal(ENDPOINT, status, body.format(day=day, clock=clock, millis=int(end * 1000)), {})
    assert 7000 < fault.retry_after <= 7200


@pytest.mark.parametrize(
    "body",
    [
        'Quota exceeded for metric: a/free_tier_requests, limit: 0, model: m "retryDelay": "1s"',
        '"error_code": "enforced_spend_limit_reached"',
        '"code": "project_spend_limit_exceeded"',
        '"code": "credit_balance_exhausted"',
    ],
)
def test_a_limit_that_waiting_cannot_end_is_not_retried(direct, server, body):
    server.play(Raw(body, 429))
    with pytest.raises(ModelUnavailable, match="no quota"):
        direct.ask()
    assert len(server.seen) == 1


def test_a_usage_limit_that_ends_before_the_deadline_is_waited_out(direct, server):
    direct.options["retry_seconds"], direct.budget = 0.1, Budget(deadline=600)
    server.play(refusal(429, "Limit.", {"Retry-After": "1"}), refusal(503, "Busy."), Answer())
    direct.ask()
    assert server.seen[1].at - server.seen[0].at >= 1
    server.play(refusal(429, "Limit.", {"Retry-After": "601"}))
    with pytest.raises(ModelUnavailable, match="later --deadline"):
        direct.ask()


def test_a_long_wait_shows_when_it_ends():
    notices = []
    ends = [time.strftime("%H:%M", time.localtime(time.time() + 7200 + slack)) for slack in (0, 30)]
    Backoff(notices.append).announce(7200, "Limited")
    assert notices[0] in [f"Limited. Trying again at {end} (in 7200 s)." for end in ends]


@pytest.mark.parametrize("fault", [refusal(500, "Oops."), refusal(403, "Blocked."), sse(chunk(content="Ha"))])
def test_a_fault_that_only_one_request_gets_sets_that_task_aside(direct, server, monkeypatch, fault):
    monkeypatch.setattr(retries, "PROBE_AFTER_SECONDS", 0.02)
    server.play(lambda seen: fault if "poison" in str(seen.body) else Answer())
    with pytest.raises(RequestRejected, match="answers other requests"):
        direct.ask("poison")
    assert direct.budget.spent.tokens == 120  # the probe


@pytest.mark.parametrize(
    ("fault", "words"), [(refusal(500, "Oops."), "Gave up"), (refusal(403, "No."), "ROOROO_API_KEY")]
)
def test_a_fault_that_every_request_gets_stops_the_run(direct, server, fault, words):
    direct.options["retry_seconds"] = 0.02
    server.play(fault)
    with pytest.raises(ModelUnavailable, match=words):
        direct.ask()


def test_a_reply_that_always_breaks_off_is_soon_given_up_and_leaves_the_others_a_budget(direct, server):
    direct.budget, direct.options["retry_seconds"] = Budget(max_tokens=110_000), 600
    server.play(lambda seen: sse(chunk(content="Ha")) if seen.headers["X-Rooroo-Task"] == "A" else Answer())
    with pytest.raises(RequestRejected, match="answers other requests"):
        direct.ask(task="A")
    assert direct.ask(task="B").stop == "end"
    assert [seen.headers["X-Rooroo-Task"] for seen in server.seen] == [*"AAAA", "probe", "A", "B"]


def test_an_outage_that_ends_at_the_probe_blames_no_task(direct, server):
    direct.options["retry_seconds"] = 0
    server.play(refusal(500, "Oops."), Answer())
    assert direct.ask().message["content"] == "Hello there"
    assert [seen.headers["X-Rooroo-Task"] for seen in server.seen] == ["T", "probe", "T"]


def test_one_tasks_500_does_not_pause_the_others(direct, server, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 30)
    direct.options["retry_seconds"] = 600
    server.play(refusal(500, "Oops."), Answer())

    async def work(models):
        failing = asyncio.create_task((await models.get("r")).complete(request(task="A")))
        while not direct.notices:
            await asyncio.sleep(0.005)
        await (await models.get("r")).complete(request(task="B"))
        failing.cancel()

    direct.run(work)
    assert [seen.headers["X-Rooroo-Task"] for seen in server.seen] == ["A", "B"]


def test_a_retry_is_logged_with_its_status(direct, server, caplog):
    caplog.set_level("DEBUG", "experts.models.retries")
    server.play(refusal(503, "Busy."), Answer())
    direct.ask()
    assert [(record.msg, record.status, record.attempt) for record in caplog.records] == [("retry", 503, 1)]


@pytest.mark.parametrize(
    "fault", [refusal(503, "Busy."), refusal(429, "Too much."), refusal(500, "Oops.", {"Retry-After": "1"})]
)
def test_a_server_that_is_only_ever_busy_for_one_request_sets_that_task_aside(direct, server, fault):
    direct.options["retry_seconds"], direct.budget = 0.05, Budget(deadline=30)
    server.play(lambda seen: fault if "poison" in str(seen.body) else Answer())
    with pytest.raises(RequestRejected, match="answers other requests"):
        direct.ask("poison")


@pytest.mark.parametrize("status", [404, 501])
def test_not_found_in_mid_conversation_is_the_requests_fault_if_others_are_answered(direct, server, status):
    messages = [{"role": role, "content": "poison"} for role in ("user", "assistant", "user")]
    server.play(lambda seen: refusal(status, "No.") if "poison" in str(seen.body) else Answer())
    with pytest.raises(RequestRejected, match="answers other requests"):
        direct.ask(messages=messages)
    server.play(refusal(status, "No."))
    with pytest.raises(ModelUnavailable, match="Check --model"):
        direct.ask(messages=messages)
