"""Finds the commands that may run a project's own tests, from its files alone."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from experts.git_queries import git_output
from experts.sandbox.git_folder import top_of
from experts.sandbox.untracked import as_repository, folders_above
from experts.text import read_text

_MANIFESTS = """
    pyproject.toml setup.py setup.cfg requirements.txt manage.py package.json Cargo.toml go.mod CMakeLists.txt pom.xml
    build.gradle build.gradle.kts Gemfile mix.exs
"""
_NOT_THE_PROJECT = """
    example examples sample samples demo demos template templates docs vendor third_party fixtures testdata
    node_modules site-packages memory-bank
"""
_DEEPEST_PART = 2
_MOST_READ = 500  # files of one kind
_PYTHON_RUNNERS = {"uv.lock": "uv run python", "poetry.lock": "poetry run python", "pdm.lock": "pdm run python"}
_PACKAGE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_BUILD_FOLDER = re.compile(r"(?<![\w-])(dist|build|out)/")


def find(root: Path) -> list[list[str]]:
    """For each part of the project that has tests, its likely commands, best first. All start in `root`."""
    top = top_of(root)
    with as_repository(root, os.path.lexists(top / ".git")) as where:
        names = git_output(root, *where, "ls-files", "-zco", "--exclude-standard")
    others, manifests = set(_NOT_THE_PROJECT.split()), set(_MANIFESTS.split())
    names = [name for name in names if not any(part in others or part[0] == "." for part in name.split("/")[:-1])]
    folders = {folder for folder, _, leaf in (name.rpartition("/") for name in names) if leaf in manifests}
    parts = {folder for folder in folders if folder.count("/") < _DEEPEST_PART and not folder.startswith("test")}
    files: dict[str, list[str]] = defaultdict(list)  # by the outermost part that holds them
    for name in names:
        part = next((folder for folder in reversed(list(folders_above(name))) if folder in parts), "")
        files[part].append(name.removeprefix(f"{part}/"))
    whole = _Folder(root, top, names if "" in parts else files[""], files[""])
    found = [whole.commands()]
    # A command at the top covers the parts, as in a cargo workspace. But a package.json there knows only its own kind.
    for part in sorted(filter(None, files)) if not found[0] or whole.is_node() else []:
        folder = _Folder(root / part, top, files[part], files[part])
        if not (found[0] and folder.is_node()):
            found.append([f"cd {shlex.quote(part)} && {command}" for command in folder.commands()])
    return list(filter(None, found))


def joined(green: list[str], red: list[str]) -> str:
    """One command for all the parts. None hides behind a red one, whose failures may be tolerated."""
    if len(commands := green + red) == 1:
        return commands[0]
    if len(red) < 2:
        return " && ".join(f"({command})" for command in commands)
    return "; ".join(["code=0", *(f"({command}) || code=1" for command in commands), "exit $code"])


def builds(command: str) -> bool:
    return bool(re.search(r" build(_ext --inplace)? && ", command))


class _Folder:
    def __init__(self, path: Path, top: Path, files: list[str], outside_parts: list[str]) -> None:
        self._path, self._top, self._files, self._outside_parts = path, top, files, outside_parts

    def commands(self) -> list[str]:
        kinds: tuple[Callable[[], list[str]], ...] = (self._cargo, self._go, self._python, self._node, self._others)
        found = next(filter(None, (kind() for kind in kinds)), list[str]())
        target = re.search(r"^(test|check) *:(?!=)", self._text("Makefile"), re.MULTILINE)
        return found + ([f"make {target[1]}"] if target else [])

    def is_node(self) -> bool:
        node = self._node()
        return bool(node) and self.commands()[0] == node[0]

    def _cargo(self) -> list[str]:
        if not self._near("Cargo.toml") or not self._any_holds("*.rs", r"#\[(\w+::)?(rs)?test\b|//[/!] ```"):
            return []
        return ["cargo test --workspace" if "[workspace]" in self._text("Cargo.toml") else "cargo test"]

    def _go(self) -> list[str]:
        return ["go test ./..."] if self._near("go.mod") and self._named("*_test.go") else []

    def _python(self) -> list[str]:
        files = self._files if self._configures_pytest() else self._outside_parts
        tests = [name for name in files if re.search(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", name)]
        tests = [name for name in tests[:_MOST_READ] if re.search(r"def test|\bassert\b", self._text(name))]
        if not tests:
            return []
        pythons = [runner for lock, runner in _PYTHON_RUNNERS.items() if self._near(lock)][:1]
        pythons += filter(None, map(self._near, (".venv/bin/python", "venv/bin/python", "env/bin/python")))
        commands = [command for python in pythons or ["python3"] for command in self._with_python(python, tests)]
        if not pythons and (self._path / "src").is_dir():  # where the project is not installed
            commands += [f"PYTHONPATH=src {command}" for command in commands if not builds(command)]
        return commands + (["tox -e py"] if self._has("tox.ini") and self._has(".tox") else [])

    def _with_python(self, python: str, tests: list[str]) -> list[str]:
        has_pytest = self._configures_pytest() or bool(self._named("conftest.py"))
        command = f"{python} -m pytest -q"
        if not has_pytest and self._has("manage.py"):
            command = f"{python} manage.py test --noinput"
        elif not has_pytest and all(map(self._suits_unittest, tests)):
            if all(self._has(f"{folder}/__init__.py") for name in tests for folder in folders_above(name)):
                command = f"{python} -m unittest"
            elif len(folders := {name.rpartition("/")[0] for name in tests}) == 1:
                command = f"{python} -m unittest discover -s {shlex.quote(folders.pop())}"
        if "ext_modules" in self._text("setup.py"):
            return [f"{python} setup.py -q build_ext --inplace && {command}", command]
        return [command]

    def _configures_pytest(self) -> bool:
        settings = "".join(map(self._text, ("pyproject.toml", "setup.cfg", "tox.ini")))
        return self._has("pytest.ini") or bool(re.search(r"^\[(tool[.:])?pytest", settings, re.MULTILINE))

    def _suits_unittest(self, name: str) -> bool:
        """Whether the standard library runs this file's tests, so that nothing needs installing."""
        text = self._text(name) if name.rpartition("/")[2].startswith("test") else ""
        return "TestCase" in text and not re.search(r"pytest|^(async )?def test", text, re.MULTILINE)

    def _node(self) -> list[str]:
        try:
            package = json.loads(self._text(self._near("package.json") or "package.json"))
            scripts = {name: str(script) for name, script in package["scripts"].items()}
            test = scripts["test"]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return []
        if not test.strip() or re.fullmatch(r"echo [^&|;]*(&& exit \d)?|true|exit \d", test.strip()):
            return []  # what `npm init` writes
        manager = next((name for lock, name in _PACKAGE_MANAGERS.items() if self._near(lock)), "npm")
        command = f"{'CI=true ' if 'react-scripts' in test else ''}{manager} test"  # or it watches for changes
        if "build" not in scripts or re.search(r"\bbuild(?!/)\b|\btsc\b", f"{test} {scripts.get('pretest', '')}"):
            return [command]
        with_build = f"{manager.split()[0]} run build && {command}"
        # Where the output is committed, the tests would pass without the build, on old code.
        if _BUILD_FOLDER.search(test) or self._any_holds("*test*.*js", rf"['\"][./]*{_BUILD_FOLDER.pattern}"):
            return [with_build]
        return [command, with_build]

    def _others(self) -> list[str]:
        if self._has("CMakeLists.txt") and self._any_holds("CMakeLists.txt", r"(?i)add_test|discover_tests"):
            return ["cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"]
        if any("src/test/" in name for name in self._files):
            if self._has("pom.xml"):
                return [f"{'./mvnw' if self._has('mvnw') else 'mvn'} -B test"]
            if self._has("build.gradle") or self._has("build.gradle.kts"):
                return [f"{'./gradlew' if self._has('gradlew') else 'gradle'} test"]
        if self._has("Gemfile") and self._named("*_spec.rb"):
            return ["bundle exec rspec"]
        if self._has("Gemfile") and self._named("*_test.rb"):
            return ["bin/rails test" if self._has("bin/rails") else "bundle exec rake test"]
        return ["mix test"] if self._has("mix.exs") and self._named("*_test.exs") else []

    def _has(self, name: str) -> bool:
        return os.path.lexists(self._path / name)

    def _near(self, name: str) -> str | None:
        """The way to this name, here or in a folder above, as far as the top of the repository."""
        for steps in range(len(self._path.relative_to(self._top).parts) + 1):
            if self._has("../" * steps + name):
                return "../" * steps + name
        return None

    def _named(self, pattern: str) -> list[str]:
        return [name for name in self._files if fnmatch(name, pattern) or fnmatch(name, f"*/{pattern}")]

    def _any_holds(self, pattern: str, regex: str) -> bool:
        return any(re.search(regex, self._text(name)) for name in self._named(pattern)[:_MOST_READ])

    def _text(self, name: str) -> str:
        with suppress(OSError):
            if (self._path / name).is_file():
                return read_text(self._path / name)
        return ""
