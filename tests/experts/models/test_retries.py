import asyncio
import time
from email.utils import formatdate

import pytest

from experts.errors import ModelUnavailable
from experts.models.budget import Budget
from experts.models.endpoint import Endpoint
from experts.models.protocol import Reply, Usage
from experts.models.retries import Backoff, Retrying
from experts.models.transports import errors
from tests.experts.models.servers import Answer, refusal, request

ENDPOINT = Endpoint("openai/m", "openai")


def test_one_jobs_rate_limit_holds_back_another_on_another_model(direct, server):
    server.play(refusal(429, "Slow down.", {"Retry-After": "0.3"}), Answer())

    async def work(models):
        limited = asyncio.create_task(models.get("r").complete(request(task="A")))
        while not direct.notices:
            await asyncio.sleep(0.005)
        await asyncio.gather(limited, models.get("r", "openai/other").complete(request(task="B")))

    direct.run(work)
    first, *later = server.seen
    assert len(later) == 2 and all(seen.at - first.at >= 0.3 for seen in later)


def test_jobs_that_fail_together_make_one_notice():
    notices = []
    backoff = Backoff(notices.append)
    for _ in range(16):
        backoff.pause(20, "Limited")
    assert notices == ["Limited. Trying again in 20 s."]


def test_a_wait_longer_than_our_patience_stops_the_run_at_once(direct, server):
    server.play(refusal(429, "Tomorrow.", {"Retry-After": "86400"}))
    with pytest.raises(ModelUnavailable, match=r"86400 s.*retry_seconds"):
        direct.ask()
    assert len(server.seen) == 1


def test_a_server_that_has_answered_is_waited_for_while_it_restarts(server):
    outcomes = [Reply({}, Usage()), *[errors.unreachable(ENDPOINT, "refused")] * 6, Reply({"back": True}, Usage())]

    class Restarting:
        async def complete(self, request):
            if isinstance(outcome := outcomes.pop(0), Exception):
                raise outcome
            return outcome

    model = Retrying(Restarting(), Backoff(lambda notice: None), Budget(), retry_seconds=60)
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
    ],
)
def test_forms_of_retry_after(headers, body, seconds):
    assert errors.refusal(ENDPOINT, 429, body, headers).retry_after == seconds


def test_retry_after_as_a_date():
    fault = errors.refusal(ENDPOINT, 503, "", {"Retry-After": formatdate(time.time() + 1000, usegmt=True)})
    assert 900 < fault.retry_after <= 1000
