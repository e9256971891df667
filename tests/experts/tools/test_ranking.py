import os

import pytest

from experts.tools import ranking
from experts.tools.ranking import files_about


@pytest.mark.parametrize(
    ("goal", "first"),
    [
        ("The invoices have the wrong date.", "billing/invoice.py"),
        ("Counting pages is broken, and it should not be.", "pager.js"),
        ("The date is parsed badly.", "clock.py"),
    ],
)
def test_rare_words_and_words_in_a_path_count_most(bench, goal, first):
    bench.put("billing/invoice.py", "def send(date): ...")
    bench.put("clock.py", "def parse_date(text): ...  # as on an invoice")
    bench.put("pager.js", "function pageCount(date) {}")
    bench.put("notes.txt", "It should not be, and the")
    assert files_about(bench.guard, goal)[0] == first


def test_hidden_ignored_and_unrelated_files_and_pipes_are_left_out(bench):
    for path in ("a.py", ".env", "build/a.py"):
        bench.put(path, "walrus")
    bench.put(".gitignore", "build/")
    bench.put("b.png", b"\x89PNG\0\xff")
    os.mkfifo(bench.guard.folder / "walrus")
    assert files_about(bench.guard, "Feed the walrus.") == ["a.py"]


def test_a_large_project_is_not_ranked(bench, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_ENTRIES", 2)
    for name in "abc":
        bench.put(f"{name}.py", "walrus")
    assert files_about(bench.guard, "Feed the walrus.") == []
