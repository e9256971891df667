import os
import re

import pytest

from experts.errors import Mistake
from experts.sandbox.view import record_origin
from experts.tools import reading, searching
from experts.tools.project_map import project_map


def test_a_file_is_read_as_plain_text(bench):
    bench.put("a.txt", "one\r\ntwo\fé\r\nthree\r\n".encode("utf-16"))
    assert bench.call("read_file", path="a.txt").text == "one\ntwo\fé\nthree\n"
    assert bench.call("read_file", path="a.txt", start_line="2", end_line=2).text.startswith("two\fé\n[Lines 2-2 of 3")
    with pytest.raises(Mistake, match="has 3 lines"):
        bench.call("read_file", path="a.txt", start_line=9)


def test_pages_add_up_to_the_whole_file(bench):
    lines = [f"line {n} 語語語" for n in range(9000)]
    bench.put("big.txt", "\n".join(lines))
    seen, onward = [], [None, 1]
    while onward:
        *page, note = bench.call("read_file", path="big.txt", start_line=onward[1]).text.split("\n")
        seen += page
        onward = re.search(r"start_line=(\d+)", note)
    assert seen == lines


def test_odd_files(bench, monkeypatch):
    bench.put("a.bin", b"\x89PNG\0\0")
    bench.put("long.js", "a" + "x" * 100_000 + "z\nnext\n")
    os.mkfifo(bench.root / "pipe")
    (bench.root / "loop").symlink_to("loop")
    assert "binary file of 6 bytes" in bench.call("read_file", path="a.bin").text
    assert re.fullmatch(r"(?s)ax+\n.*left out.*xz\n.*start_line=2\.\]", bench.call("read_file", path="long.js").text)
    for path, why in {"pipe": "pipe", ".": "folder", "no": "not exist", "a.bin/x": "a file", "loop": "link"}.items():
        with pytest.raises(Mistake, match=why):
            bench.call("read_file", path=path)
    assert bench.call("search_files", pattern="z$|PNG").text == "long.js:1: ..." + "x" * 100 + "z"
    monkeypatch.setattr(reading, "LARGEST_FILE", 10)
    bench.put("huge.txt", "first\nsecond\nthird\n")
    assert bench.call("read_file", path="huge.txt").text.startswith("first\n[Lines 1-1 of 1 lines in its first")


@pytest.mark.parametrize("codec", ["utf-16", "utf-32"])
def test_the_start_of_a_huge_file_in_a_wide_encoding_is_read_and_searched(bench, monkeypatch, codec):
    for module in (reading, searching):
        monkeypatch.setattr(module, "LARGEST_FILE", 40)
    bench.put("dump.sql", ("first\n" + "long" * 20 + "\n").encode(codec))
    assert bench.call("read_file", path="dump.sql").text.startswith("first\n[Lines 1-1 of 1 lines in its first")
    assert bench.call("search_files", pattern="first").text.startswith("dump.sql:1: first\n[Only the first")


def test_list_search_and_map_share_the_ignore_rules(bench, tmp_path):
    bench.put(".rooignore", "private/\n")
    bench.put(".gitignore", "*.log\nbuild/\nmemory-bank/\n")
    bench.put("src/.gitignore", "!kept.log\n/made.py\n")
    shown = ["memory-bank/progress.md", "src/a.py", "src/kept.log"]
    unseen = [".env", "private/p", "build/b.log", "x.log", "src/made.py", ".git/g", ".rooroo/r", "../outside"]
    for name in shown + unseen:
        bench.put(name, "\nneedle\n")
    (bench.root / "leak").symlink_to(tmp_path / "outside")
    (bench.root / "src/round").symlink_to(bench.root)
    assert bench.call("search_files", pattern="^ne+dle").text.split("\n") == [f"{name}:2: needle" for name in shown]
    listed = set(bench.call("list_files").text.split("\n"))
    assert listed == {*shown, ".gitignore", ".rooignore", "src/.gitignore", "src/", "src/round/", "memory-bank/"}
    assert project_map(bench.guard).split("\n") == [
        "./: memory-bank/ src/ .gitignore .rooignore",
        "memory-bank/: progress.md",
        "src/: round/ a.py kept.log .gitignore",
    ]
    assert bench.call("list_files", path="build").text == "build/b.log"
    assert "made.py" not in bench.call("list_files", path="src").text


def test_a_worktree_searches_the_main_workspaces_memory(bench, tmp_path):
    bench.put("memory-bank/progress.md", "needle")
    (tmp_path / "tree").mkdir()
    record_origin(tmp_path / "tree", bench.root, None)
    bench.grant(folder=tmp_path / "tree")
    assert bench.call("search_files", pattern="needle").text == "memory-bank/progress.md:1: needle"


def test_large_projects_give_bounded_answers(bench):
    for n in range(700):
        bench.put(f"package{n % 30}/module{n}.py", "needle\n")
    listing, found = bench.call("list_files").text, bench.call("search_files", pattern="needle").text
    assert listing.count("\n") == 500 and found.count("\n") == 200 and "more" in listing and "more" in found
    assert len(project_map(bench.guard).encode()) <= 1500 and project_map(bench.guard).endswith("list_files)")


@pytest.mark.parametrize(
    ("pattern", "why"), [("(a|aa)+$", "stopped"), ("f(", "not a valid"), ("((a{999}){999}){999}", "too large")]
)
def test_a_bad_pattern_is_a_mistake(bench, monkeypatch, pattern, why):
    monkeypatch.setattr(searching, "SEARCH_SECONDS", 0.1)
    bench.put("a.txt", "a" * 80 + "!")
    with pytest.raises(Mistake, match=why):
        bench.call("search_files", pattern=pattern)


def test_a_secret_can_be_neither_read_nor_guessed(bench, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "dummy-0123456789")
    bench.put("a.cfg", "key = dummy-0123456789")
    assert bench.call("read_file", path="a.cfg").text == "key = [secret:SOME_KEY]"
    assert bench.call("search_files", pattern="dummy-0").text == "[No matches.]"


def test_lines_are_numbered_on_request(bench):
    bench.put("a.txt", "one\ntwo\nthree\n")
    assert bench.call("read_file", path="a.txt", line_numbers=True, start_line=2).text.startswith("2\ttwo\n3\tthree\n[")


@pytest.mark.parametrize(
    ("glob", "path", "found"),
    [
        ("*.py", ".", "a.py src/b.py src/deep/d.py"),
        ("**/*.{ts, md}", ".", "src/c.ts"),
        ("{lib,src}/*.{py,ts}", ".", "src/b.py src/c.ts"),
        ("src/*.py", ".", "src/b.py"),
        ("src/*.py", "src", "src/b.py"),
        ("deep/*.py", "src", "src/deep/d.py"),
        ("!*.py", ".", "src/c.ts"),
    ],
)
def test_a_glob_narrows_a_search(bench, glob, path, found):
    for name in ("a.py", "src/b.py", "src/c.ts", "src/deep/d.py"):
        bench.put(name)
    rows = bench.call("search_files", pattern="x", glob=glob, path=path).text.split("\n")
    assert rows == [f"{name}:1: x" for name in found.split()]


def test_context_shows_each_line_once(bench):
    bench.put("a", "hit\nb\nhit\nhit\ne\nf\ng\nhit\n")
    rows = bench.call("search_files", pattern="hit", context=1).text.split("\n")
    assert rows == ["a:1: hit", "a-2- b", "a:3: hit", "a:4: hit", "a-5- e", "a-7- g", "a:8: hit"]


def test_the_map_shows_source_before_examples(bench):
    for n in range(60):
        bench.put(f"examples/number{n}/a_long_example_name_{n}.py")
    bench.put("tests/test_core.py")
    bench.put("src/main/java/shop/Core.java")
    shown = project_map(bench.guard)
    assert max(shown.index("Core.java"), shown.index("test_core.py")) < shown.index("examples/:")
