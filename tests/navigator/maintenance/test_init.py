import pytest

from navigator.maintenance.init import suggest_check


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ("uv.lock .venv/bin/python tests/test_a.py", "uv run pytest -q"),
        ("poetry.lock tests/test_a.py", "poetry run pytest -q"),
        (".venv/bin/python tox.ini tests/test_a.py", ".venv/bin/python -m pytest -q"),
        ("tox.ini .tox/log tests/test_a.py", "tox"),
        (".venv/bin/python package.json", "npm test"),
        ("package.json pnpm-lock.yaml", "pnpm test"),
        ("package.json yarn.lock", "yarn test"),
        ("Cargo.toml Makefile", "cargo test"),
        ("go.mod", "go test ./..."),
        ("Makefile", "make check"),
        ("CMakeLists.txt", "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"),
        ("README.md", None),
    ],
)
def test_the_suggested_check_uses_the_projects_own_runner(tmp_path, files, check):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("check: all\n")
    assert suggest_check(tmp_path) == check
