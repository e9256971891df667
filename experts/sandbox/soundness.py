"""Finds out whether a check would run the user's code in place of the task's. It only reads files."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from experts.git_queries import git_output
from experts.sandbox import git_folder
from experts.sandbox.untracked import Untracked
from experts.sandbox.view import View

_ABSOLUTE_PATH = re.compile(r"""(?<=")/[^"]+|(?<=')/[^']+|(?<![\w.}'"/-])/[^\s;&|<>()'":]+""")
_IMPORT_PATH = re.compile(r"""\bPYTHONPATH=((?:"[^"]*"|\S)*)""")
_PYTEST_IMPORT_PATH = re.compile(r"^\s*pythonpath\s*=(\s*\[[^]]*|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_INSTALLS_AFRESH = re.compile(r"""\bpip3? install [^;&|]*(?<=[\s'"])\./?(?![\w./])|\b(?:tox|nox|hatch|uv run)(?!\S)""")
_OWN_PYTHON = re.compile(r"(?<![^\s;&|(])[\w.][\w./-]*/bin/(?:python|pytest|coverage|activate)")  # .venv/bin/pytest
_PYTEST_CONFIGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")


class Install(NamedTuple):
    record: Path  # in site-packages
    source: Path
    is_editable: bool


def problem(command: str, view: View, found: Untracked) -> str | None:
    """What is wrong, and the fix."""
    named = [Path(os.path.normpath(path)) for path in _ABSOLUTE_PATH.findall(command)]
    lent = [view.checkout / name for name in found.needed] if view.checkout else []
    if view.moved and (path := _path_in_checkout(named, view.moved, lent)):
        return f"it names {path}, which is in your checkout. Use a path relative to the workspace"
    if _INSTALLS_AFRESH.search(command):
        return None
    outside = [] if _OWN_PYTHON.search(command) else _active_environments()
    outside += [path.parent.parent for path in named if path.parent.name == "bin"]
    own = [view.layers.upper(name, "setup") for name in view.layers.made_by_setup()]
    relocated = {*own, *lent}
    for environment in dict.fromkeys(outside + lent + own):
        for install in _installs(environment):
            is_relocated = not relocated.isdisjoint(
                (environment, environment.resolve(), *environment.resolve().parents)
            )
            if install.source.is_relative_to(environment.resolve()) or not _is_this_project(install.source, view):
                continue
            if _leads_to_code(" ".join(_IMPORT_PATH.findall(command)), install.source):
                continue
            if not install.is_editable and not _imports_from_folder(command, install.source):
                return (
                    f"{install.record} is a copy of the project as it was when you installed it. Install it with "
                    "`pip install -e`, or start the check with PYTHONPATH=src"
                )
            if install.is_editable and view.place != view.checkout and not is_relocated:
                return (
                    f"{install.record} is an editable install of {install.source}. Start the check with "
                    "PYTHONPATH=src, or keep the environment in the project as .venv, or have `setup` make one that "
                    "the check uses, or use --isolation inplace"
                )
    return None


def _path_in_checkout(named: list[Path], moved: tuple[Path, Path], lent: list[Path]) -> Path | None:
    checkout, worktree = moved
    for path in named:
        if path.is_relative_to(checkout):
            is_code = os.path.lexists(worktree / path.relative_to(checkout))
            if is_code or any(map(path.is_relative_to, lent)):
                return path
    return None


def _active_environments() -> list[Path]:
    pythons = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    named = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return [*(Path(python).parent.parent for python in pythons), *map(Path, named), Path.home() / ".local"]


def _installs(environment: Path) -> Iterator[Install]:
    for packages in environment.glob("lib/python*/*-packages"):
        for record in packages.glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                origin = json.loads(record.read_bytes())
                source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
                yield Install(record.parent, source, bool(origin["dir_info"].get("editable")))
        for record in (*packages.glob("*.pth"), *packages.glob("*.egg-link")):
            with suppress(OSError, ValueError):
                lines = record.read_text().splitlines()
                yield from (Install(record, Path(line).resolve(), True) for line in lines if line.startswith("/"))


def _is_this_project(source: Path, view: View) -> bool:
    if source.is_relative_to(view.top):
        return True
    if view.checkout:
        return source.is_relative_to(view.checkout)
    # A cluster worker has no checkout of its own, but its Python may import from any clone of the project.
    first_commits = ("log", "-z", "--format=%H", "--max-parents=0", "HEAD")
    if not source.is_dir() or not git_folder.find(source):
        return False
    return not set(git_output(source, *first_commits)).isdisjoint(git_output(view.top, *first_commits))


def _leads_to_code(import_path: str, source: Path) -> bool:
    """Whether an import path lists the folder of the project's packages, and not only another, such as tests."""
    entries = re.findall(r"[\w./-]+", re.sub(r"\$\{?PWD\}?|\$\(pwd\)", ".", import_path))
    names = {Path(entry).name for entry in entries}  # "" for "."
    is_flat = source.name != "src" and not (source / "src").is_dir()
    return not names.isdisjoint({"src", "lib", "python", source.name}) or (is_flat and "" in names)


def _imports_from_folder(command: str, project: Path) -> bool:
    """Whether Python will find the project's folder before the installed copy."""
    for name in _PYTEST_CONFIGS:
        with suppress(OSError):
            settings = _PYTEST_IMPORT_PATH.findall((project / name).read_text(errors="replace"))
            if _leads_to_code(" ".join(settings), project):
                return True
    if (project / "src").is_dir():
        return False
    return " -m " in command or any((project / name).exists() for name in ("conftest.py", "tests/__init__.py"))
