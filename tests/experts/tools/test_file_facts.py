import pytest

from experts.tools.file_facts import facts_of
from tests.experts.bench import role


@pytest.mark.parametrize(
    ("data", "short_text"),
    [
        (b"a\nb\n", "a\nb\n"),
        (b"a\r\nb\r\n", "a\nb\n"),
        ("é\n".encode("utf-16"), "é\n"),
        (b"a\r\nb\n", None),
        (b"\x89PNG\0\0", None),
        (b"a \x81\n", None),
        (b"key = 'k9k9k9k9k9k9k9k9'\n", None),
        (b"header\n" + b"x" * 40_000, None),
    ],
)
def test_only_a_short_file_that_the_model_sees_exactly_may_be_written_whole(bench, monkeypatch, data, short_text):
    monkeypatch.setenv("MY_TOKEN", "k9" * 8)
    bench.put("a", data)
    facts = facts_of(bench.guard, "a")
    assert (facts.size, facts.is_writable, facts.short_text) == (len(data), True, short_text)


def test_the_roles_rights_hold(bench):
    bench.put("a.py")
    bench.put(".env")
    bench.grant(role=role(groups=("read",)))
    facts = facts_of(bench.guard, "a.py")
    assert (facts.is_writable, facts.short_text) == (False, "x\n")  # it may be read, but not written
    assert [facts_of(bench.guard, name) for name in (".env", ".", "missing", "../a.py")] == [None] * 4
