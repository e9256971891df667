"""Reading the patches that git writes."""

import subprocess

from navigator.report.patches import files_in, line_counts


def test_names_and_counts(tmp_path):
    def git(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True).stdout

    git("init")
    (tmp_path / "old").write_text("one\ntwo\nthree\nfour\n")
    git("add", "-A")
    before = git("write-tree").strip()
    (tmp_path / "old").unlink()
    files = {"a b/c": b"++ x\n@@ y\n", '潮"': b"x", "logo": b"\0\1", "new näme": b"one\ntwo\nthree\n"}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    git("add", "-A")
    patch = git("diff-index", "--cached", "--binary", "-p", "-M", before)
    assert {file.name for file in files_in(patch)} == set(files)
    assert line_counts(patch) == {
        "a b/c": {"added": 2, "removed": 0},
        '潮"': {"added": 1, "removed": 0},
        "logo": None,
        "new näme": {"added": 0, "removed": 1},
    }
