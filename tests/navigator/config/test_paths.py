"""Finding the workspace and the user's folders."""

from pathlib import Path

import pytest

from experts.errors import UserError
from experts.folders import user_folder
from navigator.config.paths import find_root


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        (["a/.git", "a/b/.rooroo"], "a/b"),
        (["a/.rooroo", "a/b/.git"], "a/b"),
        (["a/.git"], "a"),
        ([".rooroo", ".git"], "a/b/c"),
    ],
)
def test_the_workspace(tmp_path, monkeypatch, marks, expected):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in [*marks, "a/b/c"]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    assert find_root(tmp_path / "a/b/c", None) == tmp_path / expected
    assert find_root(tmp_path, None) == tmp_path


def test_an_override_must_exist(tmp_path):
    (tmp_path / "there").mkdir()
    assert find_root(tmp_path, Path("there")) == tmp_path / "there"
    with pytest.raises(UserError, match="--workspace"):
        find_root(tmp_path, Path("missing"))


def test_user_folders(monkeypatch):
    environ = {"HOME": "/h", "XDG_CACHE_HOME": "/c", "XDG_STATE_HOME": "relative", "XDG_CONFIG_HOME": ""}
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    found = [str(user_folder(kind)) for kind in ("config", "state", "cache")]
    assert found == ["/h/.config/rooroo", "/h/.local/state/rooroo", "/c/rooroo"]
