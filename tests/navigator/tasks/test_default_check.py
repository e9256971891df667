import asyncio
import json
import subprocess
from unittest.mock import Mock

import pytest

from experts.results.outcomes import Results
from experts.sandbox.shell import CommandResult
from navigator.config.settings import Settings
from navigator.engine import preflight
from navigator.tasks.default_check import choose
from navigator.workspace.own_checks import find

PYTEST, UNITTEST = "def test_a():\n    pass\n", "class T(TestCase):\n    def test_a(self):\n        pass\n"
JEST = json.dumps({"scripts": {"test": "jest"}})
BUILT = json.dumps({"scripts": {"test": "jest", "build": "tsc"}})
CMAKE = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"uv.lock": "", "tests/test_a.py": PYTEST}, ["uv run python -m pytest -q"]),
        ({".venv/bin/python": "", "app/tests/test_a.py": PYTEST}, [".venv/bin/python -m pytest -q"]),
        ({"test_a.py": UNITTEST}, ["python3 -m unittest"]),
        ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"]),
        ({"src/a.py": "", "test_a.py": PYTEST}, ["python3 -m pytest -q", "PYTHONPATH=src python3 -m pytest -q"]),
        ({"manage.py": "", "shop/tests.py": UNITTEST}, ["python3 manage.py test --noinput"]),
        ({"package.json": JEST, "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": JEST.encode("utf-8-sig")}, ["npm test"]),
        ({"package.json": BUILT}, ["npm test", "npm run build && npm test"]),
        ({"package.json": BUILT, "a.test.js": "require('./dist/a')"}, ["npm run build && npm test"]),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": "", "a/src/lib.rs": "#[test]"}, ["cargo test --workspace"]),
        ({"go.mod": "", "a/a_test.go": "", "Makefile": "test: all"}, ["go test ./...", "make test"]),
        ({"CMakeLists.txt": "add_test(NAME a)"}, [CMAKE]),
        ({"pom.xml": "", "mvnw": "", "src/test/java/A.java": ""}, ["./mvnw -B test"]),
        ({"my api/pyproject.toml": "", "my api/tests/test_a.py": PYTEST}, ["cd 'my api' && python3 -m pytest -q"]),
    ],
)
def test_the_commands_come_from_the_projects_own_files(tmp_path, files, commands):
    put(tmp_path, files)
    assert find(tmp_path) == [commands]


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": ""},
        {"uv.lock": "", "pyproject.toml": "", "app.py": ""},
        {"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})},
        {"package.json": "[]"},
        {"Cargo.toml": "", "src/main.rs": "fn main() {}"},
        {"go.mod": "", "main.go": ""},
        {"manage.py": "", "shop/tests.py": "from django.test import TestCase\n"},
        {"examples/one/package.json": JEST, "node_modules/a/package.json": JEST, "vendor/test_a.py": PYTEST},
    ],
)
def test_a_project_with_no_tests_has_no_check(tmp_path, files):
    put(tmp_path, files)
    assert find(tmp_path) == []


def test_each_part_is_tested_from_its_own_folder(tmp_path):
    put(tmp_path, {"api/pyproject.toml": "", "api/test_a.py": PYTEST, "web/package.json": JEST, ".venv/bin/python": ""})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert find(tmp_path) == [["cd api && ../.venv/bin/python -m pytest -q"], ["cd web && npm test"]]
    assert find(tmp_path / "api") == [["../.venv/bin/python -m pytest -q"]]


def test_a_package_json_at_the_top_covers_only_its_own_kind(tmp_path):
    top = {"package.json": JEST, "pyproject.toml": "[tool.uv.workspace]"}
    put(tmp_path, top | {"api/pyproject.toml": "", "api/test_a.py": PYTEST, "web/package.json": JEST})
    assert find(tmp_path) == [["npm test"], ["cd api && python3 -m pytest -q"]]


def ran(code, **tests):
    return CommandResult(code, "", code is None, tests=Results(**tests) if tests else None)


GREEN, RED = ran(0, passed=["a"]), ran(1, passed=["a"], failed=["b"])
MISSING, EMPTY, BROKEN = ran(127), ran(5, passed=[]), ran(2, failed=["test_a.py"])
BUILD = "npm run build && npm test"


@pytest.mark.parametrize(
    ("results", "command", "can_run", "tried"),
    [
        ({"a": GREEN, "b": GREEN}, "a", True, 1),
        ({"a": MISSING, "b": ran(0)}, "b", True, 2),
        ({"a": BROKEN, "b": RED}, "b", True, 2),
        ({"a": RED, "b": GREEN}, "a", True, 1),
        ({"a": RED, BUILD: GREEN}, BUILD, True, 2),
        ({"a": EMPTY}, None, True, 1),
        ({"a": MISSING, "b": "it needs approval"}, None, False, 2),
        ({"a": ran(None), "b": GREEN}, None, False, 1),
    ],
)
def test_the_choice_is_a_command_that_was_seen_to_run_tests(results, command, can_run, tried):
    choice = asyncio.run(choose([list(results)], Settings(), lambda command: asyncio.sleep(0, results[command])))
    assert (choice.command, choice.can_run, len(choice.tried)) == (command, can_run, tried)


def test_the_parts_are_joined_only_if_all_of_them_run():
    results = {"cd a && x": GREEN, "cd b && y": RED, "cd c && z": MISSING}
    parts = [[command] for command in results]

    async def attempt(command):
        return results[command]

    choices = [asyncio.run(choose(some, Settings(), attempt)) for some in (parts[:2], parts)]
    assert [choice.command for choice in choices] == ["(cd a && x) && (cd b && y)", None]


@pytest.mark.parametrize("red", ["", "a", "ab", "abc"])
def test_no_part_hides_behind_a_red_one(red):
    results = {f"echo {name}; exit {int(name in red)}": RED if name in red else GREEN for name in "abc"}
    parts = [[command] for command in results]
    choice = asyncio.run(choose(parts, Settings(), lambda command: asyncio.sleep(0, results[command])))
    ended = subprocess.run(["sh", "-c", choice.command], capture_output=True, text=True)
    assert (sorted(ended.stdout.split()), ended.returncode) == (["a", "b", "c"], int(bool(red)))


@pytest.mark.parametrize(
    ("first", "second", "is_used"),
    [(RED, GREEN, True), (ran(2), ran(0), True), (RED, RED, True), (MISSING, None, False)],
)
def test_one_failure_does_not_cost_a_run_its_check(monkeypatch, first, second, is_used):
    monkeypatch.setattr(preflight.own_checks, "find", lambda root: [["suite"]])
    monkeypatch.setattr(preflight, "try_once", lambda *_: asyncio.sleep(0, Mock(result=first)))
    monkeypatch.setattr(preflight, "confirm_red", lambda *_: asyncio.sleep(0, Mock(result=second)))
    run = Mock(settings=Settings(), baseline=Mock(default_check=None))
    asyncio.run(preflight._choose_check(run, [Mock(entry=Mock(route=None, verify="its own"))]))
    assert run.baseline.default_check == ("suite" if is_used else None)
