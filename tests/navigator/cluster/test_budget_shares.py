"""A run's caps hold on its workers."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from experts.errors import BudgetReached
from experts.models.budget import Budget
from experts.models.metered import Metered
from experts.models.options import ModelOptions, Price
from experts.models.prices import Facts
from experts.models.protocol import Reply, Request, Usage
from navigator.cluster.budget_shares import BudgetShares
from navigator.cluster.worker.budget import AttemptBudget, SharedModels


@pytest.mark.parametrize(("prices", "calls"), [({0: Price(input=0, output=100)}, 5), ({}, 500)])
def test_a_worker_stops_within_its_share_of_the_default_cap(prices, calls):
    budget, made = Budget(default_usd=20), []

    async def complete(request):
        made.append(request)
        return Reply({"role": "assistant", "content": "."}, Usage(output_tokens=request.max_tokens))

    async def attempt():
        async with BudgetShares(budget).reserve(4) as share:
            share.record(SimpleNamespace(allowance=share.allowance, ended=False))
            theirs = AttemptBudget(share.allowance, lambda: asyncio.sleep(0))
            models = await SharedModels(ModelOptions(), print).charged_to(theirs)
            model = Metered(SimpleNamespace(complete=complete, window=None), Facts(prices=prices), models._budget, 9950)
            with suppress(BudgetReached):
                while len(made) < 1000:
                    await model.complete(Request("developer", "A", []))
            share.record(SimpleNamespace(allowance=theirs.allowance, ended=True))

    asyncio.run(attempt())
    assert len(made) == pytest.approx(calls, abs=3) and 4.9 < budget.dollars_for(budget.spent) <= 5
    assert '--max-usd ""' in str(budget.exhausted())
