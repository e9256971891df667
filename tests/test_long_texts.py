"""Texts that tempt a search to start again at each character. If one did, its test would take many minutes."""

import pytest

from experts.file_text import Text
from experts.tools import edit_match
from navigator.tasks.proof import assertions, probes, reading
from navigator.tasks.proof.files import sort_changes


@pytest.mark.parametrize(
    "line", ["[" + "1" * 500_000, '"' + '\\"' * 250_000, "/* \n" * 60_000], ids=["row", "string", "comment"]
)
def test_what_never_ends_hides_no_assertion_after_it(line):
    text = f"{line}\nassert ready"
    assert [found.text for found in assertions.in_tests("test_a.py", text)] == ["assert ready"]
    assert list(probes.added_lines(line, text))[-1][1] == "assert ready"


def test_an_assertion_after_many_blank_lines_is_read():
    old = "#[test]\nfn adds() {\n" + f"{' ' * 200}\n" * 10_000 + "    assert!(a());\n}\n"
    files = {"src/lib.rs": (old, old.replace("a()", "true"))}
    [(lost, _)] = reading.weakened(sort_changes(files, [], []), files, [])
    assert lost.line == 10_003


def test_an_assertion_after_many_early_returns_keeps_few_of_them_but_tells_one_more():
    def meaning(returns):
        text = "def test():\n" + "    if a: return\n" * returns + "    assert b"
        return next(assertions.in_tests("test_a.py", text)).meaning

    assert len(meaning(100)) == len(meaning(200)) and meaning(100) != meaning(101)


def test_each_doctest_has_its_own_line():
    found = assertions.in_doctests("a.md", "Text\n>>> a\n1\n\n>>> b\n2\n\n\n>>> c\n3")
    assert [example.line for example in found] == [2, 5, 9]


def test_an_edit_is_found_among_many_lines_that_are_alike():
    text, old = Text("  a\n" * 200_000 + "  b\n"), "\n" * 1000 + "a\n" * 100_000 + "b"
    assert edit_match.edited(text, old, "c") == ("  a\n" * 100_000 + "  c\n", 100_001)
