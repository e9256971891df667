import sys

import pytest

from experts.sandbox.shell import Surroundings
from navigator.engine.executor import default_check_jobs


@pytest.mark.parametrize(
    ("platform", "network", "expected"), [("linux", False, 4), ("linux", True, 1), ("darwin", False, 1)]
)
def test_checks_run_at_once_only_where_each_has_its_own_ports(monkeypatch, platform, network, expected):
    monkeypatch.setattr(sys, "platform", platform)
    assert default_check_jobs(Surroundings(sandboxed=True, network=network, timeout_seconds=60), 4) == expected
