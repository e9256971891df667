"""The real runners, each with one test that passes, one that fails and one that is skipped."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

GOCACHE = os.environ.get("GOCACHE", str(Path.home() / ".cache/go-build"))
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
PYTHON = {
    "test_a.py": """
import unittest

class T(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.fail()
    @unittest.skip("later")
    def test_later(self): pass
"""
}
JS_TESTS = """
describe("T", () => {
  it("good", () => {});
  it("bad", () => { throw new Error("no"); });
  it.skip("later", () => {});
});
"""
JS = {"a.test.js": JS_TESTS, "package.json": '{"scripts": {"test": "jest --silent"}}'}
NODE = {"a.test.js": 'const { describe, it } = require("node:test");' + JS_TESTS}
TAPE = {
    "a.js": """const test = require("tape");
test("good", (t) => { t.ok(1); t.end(); });
test("bad", (t) => { t.ok(0); t.end(); });
test.skip("later", () => {});
"""
}
GO = {
    "go.mod": "module calc\n",
    "a_test.go": """package calc
import "testing"
func TestGood(t *testing.T) {}
func TestBad(t *testing.T) { t.Run("one", func(t *testing.T) { t.Fatal("no") }) }
func TestLater(t *testing.T) { t.Skip() }
""",
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "#[test] fn bad() { panic!() }\n#[test] #[ignore] fn later() {}\n",
    "tests/more.rs": "#[test] fn good() {}\n",
}
JUNIT = {
    "run.sh": "sleep 0.1; mkdir -p target/reports; cp sample.xml target/reports/TEST-T.xml; exit 1",
    "sample.xml": """<testsuite><testcase classname="T" name="good"/>
<testcase classname="T" name="bad"><error/></testcase><testcase classname="T" name="later"><skipped/></testcase>
</testsuite>""",
}
LOUD = "; code=$?; seq 400000; exit $code"

# The program that it needs, the files, the command, and the names with a gap for the test's own.
CASES = [
    ("pytest", PYTHON, "pytest -qq >/dev/null", "test_a.py::T::test_{}"),
    ("pytest", PYTHON, "PYTHONPATH=. python -m pytest -n 1 --basetemp=temp", "test_a.py::T::test_{}"),
    ("python", PYTHON, "(true) && (cd . && PYTHONPATH=src python -m unittest)", "test_a.T::test_{}"),
    ("make", PYTHON | {"Makefile": "test:\n\t@python -m unittest -q\n"}, "make test", "test_a.T::test_{}"),
    ("python", PYTHON, "seq 400000; python -m unittest" + LOUD, "test_a.T::test_{}"),
    ("node", NODE, "node --test --test-reporter=dot", "a.test.js::T::{}"),
    ("jest", JS, "npm test --silent", "a.test.js::T::{}"),
    ("vitest", JS, "vitest run --globals --reporter=dot", "a.test.js::T::{}"),
    ("go", GO, "go test ./... | tail -1; exit 1", "calc::Test{}"),
    ("go", GO, "go test -json ./...", "calc::Test{}"),
    ("cargo", RUST, "cargo -q test --offline" + LOUD, "{}"),
    ("sh", JUNIT, "sh run.sh", "T::{}"),
    ("tape", TAPE, 'NODE_PATH=$(dirname "$(realpath "$(which tape)")")/../.. tape a.js', "{}"),
]
# Where no hook reaches, failures are named and the rest are counted.
COUNTED = [
    ("python", PYTHON, "python -E -m unittest"),
    ("pytest", PYTHON, "env -u PYTHONPATH pytest -q"),
    ("jest", JS, "NODE_OPTIONS= jest"),
    ("vitest", JS, "NODE_OPTIONS= vitest run --globals"),
    ("mocha", JS, "mocha a.test.js"),
]


@pytest.fixture
def check(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GOCACHE", GOCACHE)
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)

    def run(program, files, command):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
        for name, text in files.items():
            bench.put(name, text)
        return bench.run(command, approved=True, read_tests=True)

    return run


@pytest.mark.parametrize(("program", "files", "command", "name"), CASES, ids=[case[2] for case in CASES])
def test_each_test_is_named_with_its_outcome(check, program, files, command, name):
    ran = check(program, files, command)
    assert ran.exit_code and ran.tests, ran.output
    found = [ran.tests.passed, ran.tests.failed, ran.tests.skipped]
    assert [[test.partition("[")[0].lower() for test in tests] for tests in found] == [
        [name.format(word).lower()] for word in ("good", "bad", "later")
    ]
    assert not ran.tests.unfinished
    assert "rooroo-results" not in ran.output


@pytest.mark.parametrize(("program", "files", "command"), COUNTED, ids=[case[2] for case in COUNTED])
def test_without_a_hook_the_output_is_read(check, program, files, command):
    tests = check(program, files, command).tests
    assert (tests.passed, tests.skipped) == ([""], [""])
    assert ["bad" in name for name in tests.failed] == [True]


NOTHING = [
    ("python", PYTHON, "python -m unittest -k absent"),
    ("node", NODE, "node --test --test-name-pattern=absent"),
    ("jest", JS, "jest -t absent"),
    ("go", GO, "go test -run absent ./..."),
    ("cargo", RUST, "cargo test --offline --lib absent"),
]


@pytest.mark.parametrize(("program", "files", "command"), NOTHING, ids=[case[0] for case in NOTHING])
def test_a_name_that_matches_nothing_runs_no_test(check, program, files, command):
    tests = check(program, files, command).tests
    assert (tests.passed, tests.failed) == ([], [])


def test_results_come_out_of_the_sandbox(bench, check):
    bench.policy(commands="auto")
    assert check("python", PYTHON, "python -m unittest").tests.failed == ["test_a.T::test_bad"]


def test_a_run_that_is_cut_short_is_unfinished(check):
    ran = check("pytest", {"test_a.py": "import os\ndef test_a(): os._exit(0)\n"}, "pytest")
    assert ran.ok and ran.tests.unfinished


def test_a_run_inside_a_test_is_not_counted(check):
    outer = "import os\ndef test_outer(): assert os.system('python -m unittest test_a')\n"
    tests = check("pytest", PYTHON | {"outer.py": outer}, "pytest -s outer.py").tests
    assert (tests.passed, tests.failed) == (["outer.py::test_outer"], [])


def test_the_projects_own_start_up_file_still_loads(check):
    files = {"lib/sitecustomize.py": "print('mine')"}
    ran = check("python", files, "PYTHONPATH=lib python -c pass")
    assert (ran.output, ran.tests) == ("mine\n", None)


def test_an_old_report_or_a_link_is_not_read(check):
    assert check("sh", JUNIT, 'ln -s "$PWD/sample.xml" "$ROOROO_RESULTS/a.junit"').tests is None
