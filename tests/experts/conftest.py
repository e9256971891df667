import pytest

from experts import secrets
from tests.experts.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for kind in ("CONFIG", "STATE", "CACHE"):
        monkeypatch.delenv(f"XDG_{kind}_HOME", raising=False)
    monkeypatch.setattr(secrets, "_learned", {})
    (tmp_path / "my project/.rooroo/tasks/T").mkdir(parents=True)
    return Bench(tmp_path / "my project")
