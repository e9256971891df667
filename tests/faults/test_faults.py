"""A seeded sample of what `python -m tests.faults` does in full."""

import random
from functools import partial

import pytest

from tests.faults import injection, trials

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("isolation", trials.KINDS)
def test_a_night_survives_kills_and_a_full_disk(isolation):
    instants, seconds = trials.measure(isolation)
    *kills, full = random.Random(isolation).sample(range(instants * 9 // 10), 5)
    assert sum(trials.killed_at(isolation, instant) for instant in kills) == 4
    assert trials.disk_full_at(isolation, full) == 1
    trials.killed_at_random(isolation, 1, seconds)


def test_a_landing_that_is_killed_half_way_leaves_no_draft_in_the_users_folder():
    with trials.fresh_night("copy") as night:
        night.start(partial(injection.kill_before_renaming, f"{night.project.root}/alpha.txt")).wait(-9)
        assert list(night.project.root.glob(".alpha.txt.*"))
        night.finish_and_verify()


@pytest.mark.parametrize("isolation", ["worktree", "copy", "inplace"])
def test_a_write_that_is_killed_half_way_leaves_no_draft(isolation):
    with trials.fresh_night(isolation) as night:
        night.start(partial(injection.kill_before_renaming, "/alpha.txt")).wait(-9)
        night.finish_and_verify()
