"""What one run of an examiner's test shows."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from experts.envelope import Requirement
from experts.results.outcomes import Results
from navigator.engine.verify import examination
from navigator.store import exam


@pytest.mark.parametrize(("outcome", "status"), [("passed", "confirmed"), ("skipped", "untested")])
def test_a_test_that_the_work_makes_skip_confirms_nothing(outcome, status):
    test = exam.Test(requirement=Requirement(quote="Round up.", command="pytest"), fails_before=True)
    ran = SimpleNamespace(fault=None, tests=Results(**{outcome: ["test_rounding"]}))
    examiner = SimpleNamespace(tests=lambda: asyncio.sleep(0, ([test], {}, "")), save=lambda: None)
    runner = SimpleNamespace(examiner=examiner, busy=nullcontext, run_unseen=lambda *_: asyncio.sleep(0, ran))
    verdict = asyncio.run(examination.judge(SimpleNamespace(tree="new"), runner))
    assert [one.status for one in verdict.findings.requirements] == [status]
