"""Finds what a checkout has and a fresh worktree lacks: dependencies, submodules, generated files and build output."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from experts.permissions.path_guard import HOME_FOLDERS
from experts.secrets import keyless_env

INCLUDE_FILE = ".worktreeinclude"
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nyc_output", ".coverage"}
_CACHES |= {".DS_Store", ".eslintcache", ".turbo", "coverage", "htmlcov"}
_OUTPUT_FOLDERS = {"build", "_build", "dist", "out", "output", "lib", "bin", "obj", "target", "esm", "cjs", ".next"}
_OUTPUT_SUFFIXES = {".o", ".obj", ".lo", ".a", ".la", ".class", ".pyc", ".tsbuildinfo"}
_BUILD_RECORDS = ("CMakeCache.txt", "build.ninja", "config.status", ".rustc_info.json")
_PROGRAM_HEADERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # Linux and macOS
_INSTALL_FOLDERS = {"node_modules", ".tox", ".nox"}
_REPOSITORY_VARIABLES = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_PREFIX
    GIT_NAMESPACE GIT_QUARANTINE_PATH GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_IMPLICIT_WORK_TREE GIT_CONFIG
"""


@dataclass
class Untracked:
    """Paths relative to the top of the checkout."""

    needed: list[str] = field(default_factory=list)  # shown to a task's commands
    submodules: list[str] = field(default_factory=list)  # also shown
    build_trees: list[str] = field(default_factory=list)  # their build tool notices changed sources
    output: list[str] = field(default_factory=list)  # built from the user's code, so never shown

    @property
    def to_lend(self) -> list[str]:
        return self.needed + self.submodules + self.build_trees


def command_env() -> dict[str, str]:
    """The environment with no keys, and without the variables by which a git hook points git at its repository."""
    dropped = _REPOSITORY_VARIABLES.split()
    return {name: value for name, value in keyless_env().items() if name not in dropped}


def git_output(folder: Path, *arguments: str) -> list[str]:
    """The NUL-separated items that a read-only git command prints. Empty if it fails."""
    argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        ran = subprocess.run(argv, cwd=folder, env=command_env(), stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        return []
    return [os.fsdecode(item) for item in ran.stdout.split(b"\0") if item]


def git_status(folder: Path, *arguments: str) -> list[str]:
    """With no clean filter: a filter's command may be a script that a task has edited."""
    names = git_output(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
    switched_off = [word for name in names for word in ("-c", f"{name}=")]
    return git_output(folder, *switched_off, "status", "--porcelain", "-z", "--ignore-submodules", *arguments)


def survey(top: Path) -> Untracked:
    if not os.path.lexists(top / ".git"):
        candidates = [*top.glob("*"), *top.glob("*/*"), *top.glob("*/*/*")]
        return Untracked(_outermost([path.relative_to(top).as_posix() for path in candidates if is_environment(path)]))
    found = Untracked()
    for name in not_in_git(top):
        if _is_build_tree(top / name):
            found.build_trees.append(name)
        elif is_build_output(name, top / name):
            found.output.append(name)
        else:
            found.needed.append(name)
    if (top / INCLUDE_FILE).is_file():
        listed = git_output(top, "ls-files", "-z", "-o", "-i", "--directory", f"--exclude-from={INCLUDE_FILE}")
        included = [name.rstrip("/") for name in listed if _may_be_shown(name)]
        found.needed = _outermost(found.needed + [name for name in included if name not in found.build_trees])
        found.output = [name for name in found.output if name not in included]
    if (top / ".gitmodules").is_file():
        entries = git_output(top, "config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        paths = [entry.partition("\n")[2] for entry in entries]
        found.submodules = [path for path in paths if os.path.lexists(top / path / ".git")]
    return found


def not_in_git(top: Path) -> list[str]:
    """The ignored paths, and the environments that are neither tracked nor ignored."""
    names = []
    for entry in git_status(top, "--ignored=matching", "-unormal", "--no-renames"):
        state, path = entry[:2], PurePosixPath(entry[3:])
        if state == "!!" and path.name == ".gitignore" and path.parent.name and _ignores_all(top, path.parent):
            names.append(str(path.parent))
        elif state == "!!" or (state == "??" and is_environment(top / path)):
            names.append(str(path))
    return [name for name in _outermost(names) if _may_be_shown(name)]


def is_environment(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in _INSTALL_FOLDERS or any(os.path.lexists(folder / mark) for mark in marks)


def _ignores_all(top: Path, folder: PurePosixPath) -> bool:
    """Whether a folder ignores itself, as virtual environments do, with a .gitignore inside it."""
    return not git_output(top, "ls-files", "-z", "--", f":(literal){folder}")


def _may_be_shown(name: str) -> bool:
    return {*_CACHES, *HOME_FOLDERS}.isdisjoint(PurePosixPath(name).parts)


def _is_build_tree(folder: Path) -> bool:
    return any(os.path.lexists(folder / record) for record in _BUILD_RECORDS)


def is_build_output(name: str, path: Path) -> bool:
    """Whether the ignored `name`, whose content is at `path`, is a build's result that no tool keeps up to date."""
    if os.path.isdir(path):  # noqa: PTH112 - never raises
        return PurePosixPath(name).name in _OUTPUT_FOLDERS and not is_environment(path) and not _is_build_tree(path)
    suffix = PurePosixPath(name).suffix
    if suffix in _OUTPUT_SUFFIXES:
        return True
    with suppress(OSError):
        if suffix in ("", ".out", ".test") and path.is_file():
            with path.open("rb") as file:
                return file.read(4) in _PROGRAM_HEADERS
    return False


def _outermost(names: list[str]) -> list[str]:
    known = set(names)
    return sorted(name for name in known if known.isdisjoint(map(str, PurePosixPath(name).parents)))
