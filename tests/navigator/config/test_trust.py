"""Approvals are exact, per workspace, and kept outside it."""

import pytest

from navigator.config.trust import Trust


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_a_grant_reaches_other_processes_for_that_content_and_workspace(tmp_path):
    running = Trust(tmp_path / "a")
    assert not running.knows("make test")
    Trust(tmp_path / "a").grant(["make test"])
    assert running.knows("make test")
    assert not running.knows("make test ") and not Trust(tmp_path / "b").knows("make test")
    assert "make" not in running.path.read_text()


def test_a_torn_line_costs_no_later_grant(tmp_path):
    trust = Trust(tmp_path)
    trust.grant(["one"])
    trust.path.write_bytes(trust.path.read_bytes() + b"12ab")
    trust.grant(["two"])
    assert Trust(tmp_path).knows("one") and Trust(tmp_path).knows("two")


def test_an_unwritable_home_keeps_the_grant_for_this_run(tmp_path):
    (tmp_path / "state").write_text("a file in the way")
    trust = Trust(tmp_path)
    trust.grant(["x"])
    assert trust.knows("x") and not Trust(tmp_path).knows("x")
