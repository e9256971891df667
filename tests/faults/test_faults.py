"""A seeded sample of what `python -m tests.faults` does in full."""

import random

import pytest

from tests.faults import trials


@pytest.mark.parametrize("isolation", ["worktree", "inplace"])
def test_a_night_survives_kills_and_a_full_disk(isolation):
    instants, seconds = trials.measure(isolation)
    *kills, full = random.Random(isolation).sample(range(instants * 9 // 10), 5)
    assert sum(trials.killed_at(isolation, instant) for instant in kills) == 4
    assert trials.disk_full_at(isolation, full) == 1
    trials.killed_at_random(isolation, 1, seconds)
