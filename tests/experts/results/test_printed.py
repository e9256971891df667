"""Results that are read from a runner's output."""

import json

from experts.results import printed


def test_a_line_of_numbers_does_not_hang_the_search_for_pytests_summary():
    numbers = " ".join(map(str, range(1000, 1100)))
    [results] = printed.read(f"{numbers}\nFAILED a.py::b - no\n== 1 failed, 2 passed, 1 warning in 0.12s ==\n")
    assert (results.failed, len(results.passed)) == (["a.py::b"], 2)


def test_gos_events_are_joined_by_package():
    pieces = [("a", "--- PASS: TestA"), ("b", "--- FAIL: TestB (0s)\n"), ("a", " (0s)\n")]
    pieces += [("b", "FAIL\tb\t0s\n"), ("a", "ok  \ta\t0s\n")]
    events = [{"Time": "", "Package": "c"}, *({"Time": "", "Package": name, "Output": text} for name, text in pieces)]
    results = printed.from_go("\n".join(map(json.dumps, events)))
    assert (results.passed, results.failed) == (["a::TestA"], ["b::TestB"])
