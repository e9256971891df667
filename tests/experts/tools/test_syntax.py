import pytest

from experts.secrets import mask
from experts.tools.syntax import syntax_note


def test_an_edit_that_breaks_python_is_named_with_its_line():
    assert "Line 2: unterminated string literal" in syntax_note("a.py", "x = 1\n", 'x = 1\ny = "open\n')


def test_cutting_a_long_line_leaves_no_part_of_a_secret(monkeypatch):
    monkeypatch.setenv("LONG_TOKEN", "k9" * 150)
    assert "k9" not in mask(syntax_note("a.py", "", f'key = "{"k9" * 150}\n'))


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("a.py", "", "x = '\\d'\n"), ("a.py", "already (", "still ("), ("a.txt", "", "prose (")],
)
def test_nothing_else_is_remarked_on(name, before, after):
    assert syntax_note(name, before, after) == ""
