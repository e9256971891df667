import asyncio
import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from experts.errors import BudgetReached
from experts.models.budget import Budget
from experts.models.metered import Metered
from experts.models.options import Price
from experts.models.prices import Facts
from experts.models.protocol import Reply, Usage
from experts.models.transports.errors import Transient
from tests.experts.models.servers import Answer, refusal, request

PRICED = Facts(prices={0: Price(input=3, output=15, cache_write=3.75)})


class Provider:
    """Bills as much as a real one could: up to a token a byte, and all the output that it is allowed."""

    window = None

    def __init__(self, bytes_per_token=1, breaks=lambda: False):
        self.billed, self.limits = Usage(), []
        self._bytes_per_token, self._breaks = bytes_per_token, breaks

    async def complete(self, request):
        self.limits.append(request.max_tokens)
        await asyncio.sleep(0)
        prompt = sum(len(message["content"].encode()) for message in request.messages) // self._bytes_per_token
        usage = Usage(input_tokens=prompt, output_tokens=request.max_tokens)
        self.billed += usage.model_copy(update={"usd": (prompt * 3.75 + request.max_tokens * 15) / 1e6})
        if self._breaks():
            raise Transient("broken", billed=True)
        return Reply({"role": "assistant", "content": ""}, usage, cache_write_tokens=prompt)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("cap", [{"max_tokens": 60_000}, {"max_usd": 0.5}])
def test_parallel_jobs_and_broken_calls_never_pass_the_cap(seed, cap):
    chance = random.Random(seed)
    budget, provider = Budget(**cap), Provider(breaks=lambda: chance.random() < 0.2)
    model = Metered(provider, PRICED, budget)

    async def job(task):
        messages = []
        while True:
            messages = messages[: chance.choice([0, 99, 99])]
            messages.append({"role": "user", "content": chance.choice("a語") * chance.randrange(1500)})
            try:
                await model.complete(request(task=task, messages=messages, max_tokens=chance.choice([None, 300])))
            except Transient:
                continue
            except BudgetReached:
                return

    async def jobs():
        await asyncio.wait_for(asyncio.gather(*(job(f"T{n}") for n in range(12))), 30)

    asyncio.run(jobs())
    (limit,) = cap.values()
    assert limit * 0.7 < (provider.billed.tokens if "max_tokens" in cap else provider.billed.usd) <= limit


def test_a_call_waits_for_those_in_flight_instead_of_stopping(direct, server):
    direct.budget = Budget(max_tokens=6000)  # room for one reservation at a time

    async def ask_at_once(models):
        model = await models.get("r")
        await asyncio.gather(*(model.complete(request(task=name)) for name in "ABCD"))

    direct.run(ask_at_once)
    assert direct.budget.spent.tokens == 480


def test_the_output_limit_is_lowered_to_fit_but_not_to_nothing(direct, server):
    direct.budget = Budget(max_tokens=1500)
    direct.ask()
    assert 256 <= server.seen[0].body["max_tokens"] < 1500 - len(json.dumps(server.seen[0].body["messages"]))
    with pytest.raises(BudgetReached, match=r"120 of 1,500 used.*--max-tokens"):
        direct.ask("x" * 700)
    assert len(server.seen) == 1


def test_no_limit_is_sent_without_a_cap(direct, server):
    direct.ask()
    assert "max_tokens" not in server.seen[0].body


def test_the_providers_count_tightens_the_bound_only_for_the_same_conversation():
    async def calls():
        model = Metered(Provider(bytes_per_token=4), Facts(), Budget(max_tokens=50_000))
        first, more = {"role": "user", "content": "x" * 40_000}, {"role": "user", "content": "more"}
        await model.complete(request(messages=[first], max_tokens=300))
        await model.complete(request(messages=[first, more], max_tokens=300))  # by bytes alone it would not fit
        with pytest.raises(BudgetReached):
            await model.complete(request(messages=[first | {"content": "y" * 40_000}, more], max_tokens=300))

    asyncio.run(calls())


def test_a_reply_without_usage_counts_against_the_cap_but_not_as_spent(direct, server):
    direct.budget = Budget(max_tokens=3000)
    server.play(Answer(reports_usage=False))
    direct.ask()
    assert direct.budget.spent == Usage()
    with pytest.raises(BudgetReached, match="reported nothing"):
        direct.ask()


@pytest.mark.parametrize("step", [Answer(delay=600), refusal(429, "Later.", {"Retry-After": "500"})])
def test_the_deadline_cuts_calls_and_waits(direct, server, step):
    direct.options["retry_seconds"] = 600
    server.play(step)
    direct.prepare()
    direct.budget = Budget(deadline=0.2)
    with pytest.raises(BudgetReached, match="--deadline"):
        direct.ask()
    assert direct.budget.seconds_left == 0 and Budget().seconds_left is None


def test_a_cancelled_call_keeps_its_charge(direct, server):
    direct.budget = Budget(max_tokens=100_000)
    server.play(Answer(delay=600))

    async def work(models):
        call = asyncio.create_task((await models.get("r")).complete(request()))
        while not server.seen:
            await asyncio.sleep(0.005)
        call.cancel()
        await asyncio.wait([call])

    direct.run(work)
    assert direct.budget.unreported.tokens > 4096 and direct.budget.spent.tokens == 0


def test_slices_share_what_is_left_and_an_unsettled_one_is_used_up():
    async def slices():
        budget = Budget(max_tokens=1000, max_usd=2)
        async with budget.slice(2) as first, budget.slice(2) as second:
            assert (first.max_tokens, first.max_usd, second.max_tokens) == (500, 1, 500)
            first.settle(Usage(input_tokens=100, usd=0.25), unreported=Usage(input_tokens=50, usd=0.25))
        assert budget.spent == Usage(input_tokens=100, usd=0.25)
        async with budget.slice(1) as rest:
            assert (rest.max_tokens, rest.max_usd) == (350, 0.5)
        with pytest.raises(BudgetReached):
            budget.check()
        async with Budget().slice(3) as unlimited:
            assert (unlimited.max_tokens, unlimited.max_usd) == (None, None)

    asyncio.run(slices())


def test_a_slice_waits_while_others_hold_everything():
    budget, sizes = Budget(max_tokens=1000), []

    async def worker():
        async with budget.slice(1) as share:
            sizes.append(share.max_tokens)
            await asyncio.sleep(0)
            share.settle(Usage(input_tokens=300))

    async def workers():
        await asyncio.gather(worker(), worker())

    asyncio.run(workers())
    assert sizes == [1000, 700]


def spend(budget, facts, calls):
    provider = Provider()
    model = Metered(provider, facts, budget)

    async def work():
        for _ in range(calls):
            await model.complete(request())

    with suppress(BudgetReached):
        asyncio.run(work())
    return provider


def test_the_default_cap_counts_dollars_or_else_tokens():
    assert 19.9 < spend(Budget(default_usd=20), PRICED, 2000).billed.usd <= 20
    unpriced = Budget(default_usd=20)
    assert 19_990_000 < spend(unpriced, Facts(), 2000).billed.tokens <= 20_000_000
    assert unpriced.spent.usd is None


def test_the_default_cap_sets_no_output_limit_on_a_free_model(direct, server):
    direct.budget = Budget(default_usd=20)
    direct.options["prices"] = {"openai/scripted": {"input": 0, "output": 0}}
    direct.ask()
    assert "max_tokens" not in server.seen[0].body


def test_the_default_cap_counts_an_unlisted_model_at_the_price_of_its_alias():
    class BehindAnAlias(Provider):
        async def complete(self, request):
            return replace(await super().complete(request), model_version="not-listed-yet")

    budget, provider = Budget(default_usd=2), BehindAnAlias()
    model = Metered(provider, replace(PRICED, listed_as="gemini/gemini-pro-latest"), budget)

    async def spend():
        while True:
            await model.complete(request())

    with pytest.raises(BudgetReached):
        asyncio.run(spend())
    assert 1.5 < provider.billed.usd <= 2
