import asyncio
import errno
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experts.errors import Mistake
from experts.file_text import Text
from experts.tools.edit_match import edited

CODE = "def f():\n    a = 1\n    b = 2\n    return a + b\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_keeps_its_encoding_endings_and_mode(bench, encoding):
    path = bench.put("a.sh", "é\r\none\r\ntwo\r\nend".encode(encoding))
    path.chmod(0o750)
    assert bench.call("edit_file", path="a.sh", old="one\ntwo", new="1\nü").edited
    assert path.read_bytes() == "é\r\n1\r\nü\r\nend".encode(encoding)
    bench.call("write_file", path="a.sh", content=" à\nnew\n")
    assert path.read_bytes() == " à\r\nnew\r\n".encode(encoding) and path.stat().st_mode & 0o777 == 0o750


@settings(derandomize=True, database=None, deadline=None)
@given(*[st.text("a \t\r\né", max_size=20)] * 2)
def test_no_byte_outside_the_edit_changes(before, after):
    assert edited(Text(f"{before}<X\r\nY>{after}"), "X\nY", "Z")[0] == f"{before}<Z>{after}"


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("if a:\n\tb()\n\tc()\n", "    b()\n    c()", "    if d:\n        b()", "if a:\n\tif d:\n\t\tb()\n"),
        ("if a:\n    b()\n    c()\n", "b()\nc()\n", "if d:\n  b()\n", "if a:\n    if d:\n        b()\n"),
        ("if a:\n    b()\n", "  b()", "  b()\n  c()", "if a:\n    b()\n    c()\n"),
        ("x {\n  y {\n    z\n  }\n}\n", "y {\n\tz\n}", "y {\n\tz\n\t\tw\n}", "x {\n  y {\n    z\n      w\n  }\n}\n"),
        ("a\nb  \nc\nd\n", "b\nc\n", "", "a\nd\n"),
    ],
)
def test_an_edit_takes_on_the_files_indentation(file, old, new, result):
    assert edited(Text(file), old, new)[0] == result


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (" = ", "=", "lines 2, 3"),
        ("", "x", "empty"),
        ("a = 1", "a = 1", "changes nothing"),
        ("retrun a+b", "x", r"nearest lines are 2-4:\n    a = 1\n    b = 2\n    return a \+ b"),
        ("def f():\na = 1", "x", "nearest"),
        ("    a = 1\n    b = 2", "    # ... existing code ...", "real code"),
    ],
)
def test_a_refused_edit_changes_nothing(bench, old, new, why):
    path = bench.put("a.py", CODE)
    with pytest.raises(Mistake, match=why):
        bench.call("edit_file", path="a.py", old=old, new=new)
    assert path.read_text() == CODE


def test_a_miss_shows_the_right_part_of_a_long_file():
    file = "".join(f"value_{n} = {n}\n" for n in range(2000))
    with pytest.raises(Mistake, match="value_1500 = 1500\nvalue_1501 = 1501"):
        edited(Text(file), "value_1500 = 1500\nvalue_1501 = 7", "")


@pytest.mark.parametrize(
    "comment",
    ["# ... rest of the code ...", "// rest unchanged", "<!-- existing code -->", "# other methods as before"],
)
def test_a_placeholder_may_not_replace_code(bench, comment):
    path = bench.put("a.py", CODE)
    with pytest.raises(Mistake, match="real code"):
        bench.call("write_file", path="a.py", content=f"import os\ndef f():\n    {comment}\n")
    bench.call("write_file", path="a.py", content=f"{CODE}{comment}\n")
    assert path.read_text() == f"{CODE}{comment}\n"


def test_a_mask_is_never_written_over_the_real_value(bench, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "dummy-0123456789")
    path = bench.put("a.cfg", "key = dummy-0123456789\nport = 1\n")
    seen = bench.call("read_file", path="a.cfg").text
    with pytest.raises(Mistake, match="masks a real value"):
        bench.call("write_file", path="a.cfg", content=seen.replace("1", "2"))
    with pytest.raises(Mistake, match="masks a real value"):
        bench.call("edit_file", path="a.cfg", old=seen, new=seen.replace("1", "2"))
    bench.call("edit_file", path="a.cfg", old="port = 1", new="port = 2")
    assert path.read_text() == "key = dummy-0123456789\nport = 2\n"


def test_someone_elses_change_is_not_clobbered(bench, monkeypatch):
    path = bench.put("src/a.py", CODE)
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text("theirs"))
    with pytest.raises(Mistake, match="someone else"):
        bench.call("edit_file", path="src/a.py", old="a = 1", new="a = 3")
    assert path.read_text() == "theirs" and list(path.parent.iterdir()) == [path]


def test_a_full_disk_is_not_the_models_mistake(bench, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = bench.put("src/a.py", CODE)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        bench.call("write_file", path="src/a.py", content="new")
    assert path.read_text() == CODE and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("path", "content"),
    [("src", "x"), ("new/", "x"), ("src/old.txt/b", "x"), ("n" * 300, "x"), ("src/old.txt", "語"), ("b", "\ud800")],
)
def test_impossible_writes_are_mistakes(bench, path, content):
    bench.put("src/old.txt", b"caf\xe9")
    with pytest.raises(Mistake):
        bench.call("write_file", path=path, content=content)


@pytest.mark.parametrize("comment", ["# ファイル、テスト。".encode("shift_jis"), "# café ".encode() + b"\xff"])
def test_a_rewrite_does_not_turn_unreadable_bytes_into_question_marks(bench, comment):
    path = bench.put("a.rb", comment + b"\r\nx = 1\r\n")
    shown = bench.call("read_file", path="a.rb").text
    with pytest.raises(Mistake, match="line 1"):
        bench.call("write_file", path="a.rb", content=shown.replace("x = 1", "x = 2"))
    bench.call("edit_file", path="a.rb", old="x = 1", new="x = 2")
    assert path.read_bytes() == comment + b"\r\nx = 2\r\n"
    assert bench.call("write_file", path="a.rb", content="x = 3\n").edited


def test_creating_and_deleting(bench):
    bench.call("write_file", path="a/b/__init__.py", content="")
    assert not bench.call("write_file", path="a/b/__init__.py", content="").edited
    (bench.root / "link").symlink_to("a/b/__init__.py")
    bench.call("delete_file", path="link")
    assert not (bench.root / "link").is_symlink() and (bench.root / "a/b/__init__.py").read_bytes() == b""
    for path, why in {"a": "folder", "link": "not exist"}.items():
        with pytest.raises(Mistake, match=why):
            bench.call("delete_file", path=path)


def test_replace_all_keeps_every_other_byte(bench):
    path = bench.put("a.txt", "a\r\nb\r\nkeep\na\nb\r\nend\r\n")
    told = bench.call("edit_file", path="a.txt", old="a\nb", new="\\1\nc", replace_all=True).text
    assert path.read_bytes() == b"\\1\r\nc\r\nkeep\n\\1\r\nc\r\nend\r\n" and "2 place" in told and "keep" not in told
    with pytest.raises(Mistake, match="nearest"):
        bench.call("edit_file", path="a.txt", old="c\n\nkeep", new="x", replace_all=True)


@pytest.mark.parametrize(
    ("old", "new", "echo"),
    [
        ("def f(", "def g():\n    pass\ndef f(", " It now has:\ndef g():\n    pass"),
        ("a = 1\nb = 2", "a = 3\nb = 4", " It now has:\n    a = 3\n    b = 4"),
        ("return a", "return 2 * a", " It now has:\n    return 2 * a + b"),
        ("    b = 2\n", "", ""),
    ],
)
def test_an_edit_shows_the_lines_that_it_made(bench, old, new, echo):
    bench.put("a.py", CODE)
    assert bench.call("edit_file", path="a.py", old=old, new=new).text[len("Edited a.py at line 1.") :] == echo


def test_a_character_that_was_cut_short_does_not_change_the_encoding(bench):
    path = bench.put("a.txt", "→ ".encode() + b"\xe2\x86 one")
    bench.call("edit_file", path="a.txt", old="one", new="é")
    assert path.read_bytes() == "→ ".encode() + b"\xe2\x86 " + "é".encode()


@pytest.mark.parametrize(
    ("file", "old", "clue"),
    [
        ("top\nDepth: 5\u00a0m at noon\n", "5 m at", "Line 2 has U+00A0 NO-BREAK SPACE: `Depth: 5<U+00A0>m at noon`"),
        ("a = 1\nb\u200b = 2\n", "a = 1\nb = 2", "Line 2 has U+200B"),
        ("x =\t1\n", "x = 1", "Line 1 has U+0009"),
        ("cafe\u0301 au lait\n", "caf\u00e9 au", "Line 1 has U+0301"),
        ("it\u2019s here\n", "it's here", "Line 1 has U+2019"),
        ("one two\n", "one\u202ftwo", "`old` has U+202F"),
        ("one\u00a0two\n", "one three", "Copy it exactly"),
    ],
)
def test_a_miss_names_the_character_that_cannot_be_seen(bench, file, old, clue):
    bench.put("a.md", file)
    with pytest.raises(Mistake) as caught:
        bench.call("edit_file", path="a.md", old=old, new="x")
    assert clue in str(caught.value)


@pytest.mark.parametrize(("end_line", "is_told"), [(1, True), (None, False)])
def test_replacing_a_file_that_was_read_in_part_shows_the_lost_lines(bench, end_line, is_told):
    bench.put("a.txt", "first\nsecond\n")
    tools = bench.tools
    asyncio.run(tools["read_file"].run({"path": "a.txt", "end_line": end_line}))
    result = asyncio.run(tools["write_file"].run({"path": "a.txt", "content": "changed\n"}))
    assert ("second" in result.text) == is_told
