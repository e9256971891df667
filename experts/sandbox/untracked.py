"""Finds what a checkout has and a private copy lacks: dependencies, submodules, generated files and build output."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from experts.git_queries import git_output
from experts.permissions.path_guard import HOME_FOLDERS
from experts.sandbox import generated

INCLUDE_FILE = ".worktreeinclude"
LARGE_FILE = 50_000_000  # bytes; an untracked file over this size is lent, and not copied with the project
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nyc_output", ".coverage"}
_CACHES |= {".DS_Store", ".eslintcache", ".turbo", "coverage", "htmlcov"}
_NEVER_SHOWN = {*_CACHES, *HOME_FOLDERS}
_OUTPUT_FOLDERS = {"build", "_build", "dist", "out", "output", "lib", "bin", "obj", "target", "esm", "cjs", ".next"}
_OUTPUT_SUFFIXES = {".o", ".obj", ".lo", ".a", ".la", ".class", ".pyc", ".tsbuildinfo"}
_BUILD_RECORDS = ("CMakeCache.txt", "build.ninja", "config.status", ".rustc_info.json")
_PROGRAM_HEADERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # Linux and macOS
_INSTALL_FOLDERS = {"node_modules", ".tox", ".nox"}


@dataclass
class Untracked:
    """Paths relative to the top of the checkout."""

    needed: list[str] = field(default_factory=list)  # shown to a task's commands
    submodules: list[str] = field(default_factory=list)  # also shown; nested repositories too
    build_trees: list[str] = field(default_factory=list)  # their build tool notices changed sources
    output: list[str] = field(default_factory=list)  # built from the user's code, so never shown
    uncommitted: list[str] = field(default_factory=list)  # the other files that git neither tracks nor ignores
    listed: set[str] = field(default_factory=set)  # in the include file
    made_from: dict[str, list[str]] = field(default_factory=dict)  # a needed path -> its sources

    @property
    def to_lend(self) -> list[str]:
        return self.needed + self.submodules + self.build_trees


def git_status(folder: Path, *arguments: str, where: Sequence[str] = ()) -> list[str]:
    """With no clean filter: a filter's command may be a script that a task has edited."""
    names = git_output(folder, *where, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
    switched_off = [word for name in names for word in ("-c", f"{name}=")]
    return git_output(folder, *where, *switched_off, "status", "--porcelain", "-z", "--ignore-submodules", *arguments)


@contextmanager
def as_repository(top: Path, is_repository: bool) -> Iterator[list[str]]:
    """The arguments with which git reads a folder. One that is no repository is read as one that tracks nothing."""
    if is_repository:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="rooroo-") as name:
        for part in ("objects", "refs", "info"):
            Path(name, part).mkdir()
        Path(name, "HEAD").write_text("ref: refs/heads/main\n")
        Path(name, "info/exclude").write_text("".join(f"{folder}/\n" for folder in _INSTALL_FOLDERS))
        yield [f"--git-dir={name}", f"--work-tree={top}"]


def survey(top: Path) -> Untracked:
    found = Untracked()
    if Path.home().is_relative_to(top):
        return found  # a repository of dotfiles ignores all else that the user has
    is_repository = os.path.lexists(top / ".git")
    scan = _Scan(top, is_repository)
    for name in scan.not_in_git():
        if _is_build_tree(top / name):
            found.build_trees.append(name)
        elif is_build_output(name, top / name):
            found.output.append(name)
        else:
            found.needed.append(name)
    if (top / INCLUDE_FILE).is_file():
        with as_repository(top, is_repository) as where:
            listed = git_output(top, *where, "ls-files", "-zoi", "--directory", f"--exclude-from={INCLUDE_FILE}")
        found.listed = {name.rstrip("/") for name in listed if may_be_shown(name)}
        found.output = [name for name in found.output if name not in found.listed]
    found.needed = outermost([*found.needed, *scan.large, *found.listed.difference(found.build_trees)])
    found.submodules = [name for name in scan.submodules() + scan.repositories if os.path.lexists(top / name / ".git")]
    found.uncommitted = scan.files
    unlisted = [name for name in found.needed if name not in found.listed]
    found.made_from = generated.sources_beside(top, unlisted)
    others = {name: top / name for name in unlisted if name not in found.made_from and not is_environment(top / name)}
    found.made_from |= generated.sources_elsewhere(top, others, scan.project_files())
    return found


def not_in_git(top: Path, is_repository: bool = True) -> list[str]:
    """The ignored paths, and the environments that are neither tracked nor ignored."""
    return _Scan(top, is_repository).not_in_git()


class _Scan:
    """Sorts what git does not track."""

    def __init__(self, top: Path, is_repository: bool) -> None:
        self._top, self._is_repository = top, is_repository
        self._environments: list[str] = []
        self.repositories: list[str] = []
        self.large: list[str] = []
        self.files: list[str] = []  # all the others that git does not ignore
        with as_repository(top, is_repository) as where:
            entries = git_status(top, "--ignored=matching", "-unormal", "--no-renames", where=where)
        self._ignored = {entry[3:].rstrip("/") for entry in entries if entry.startswith("!!")}
        for entry in entries:
            if entry.startswith("??"):
                self._add(entry[3:].rstrip("/"), is_folder=entry.endswith("/"))

    def not_in_git(self) -> list[str]:
        names = [*self._ignored, *self._environments]
        # A folder can ignore itself with a .gitignore inside it, as virtual environments do.
        if folders := {name.removesuffix("/.gitignore") for name in self._ignored if name.endswith("/.gitignore")}:
            names += folders - {folder for name in self.project_files() for folder in folders_above(name)}
        return [name for name in outermost(names) if may_be_shown(name)]

    def project_files(self) -> Iterator[str]:
        """Those that git tracks, or does not ignore."""
        yield from self.files
        yield from (entry.partition("\t")[2] for entry in self._index)

    def submodules(self) -> list[str]:
        return sorted({entry.partition("\t")[2] for entry in self._index if entry.startswith("160000 ")})

    @cached_property
    def _index(self) -> list[str]:
        return git_output(self._top, "ls-files", "-z", "--stage") if self._is_repository else []

    def _add(self, name: str, is_folder: bool) -> None:
        if name in self._ignored or name.rpartition("/")[2] in _NEVER_SHOWN:
            return
        path = f"{self._top}/{name}"  # not a Path, since creating one for each file would dominate the cost
        with suppress(OSError):
            if not is_folder:
                (self.large if os.lstat(path).st_size > LARGE_FILE else self.files).append(name)
            elif is_environment(Path(path)):
                self._environments.append(name)
            elif os.path.lexists(f"{path}/.git"):
                self.repositories.append(name)
            else:
                for entry in list(os.scandir(path)):
                    self._add(f"{name}/{entry.name}", entry.is_dir(follow_symlinks=False))


def is_environment(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in _INSTALL_FOLDERS or any(os.path.lexists(f"{folder}/{mark}") for mark in marks)


def may_be_shown(name: str) -> bool:
    """False for caches, and for rooroo's own folders."""
    return _NEVER_SHOWN.isdisjoint(name.split("/"))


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


def folders_above(name: str) -> Iterator[str]:
    """Innermost first."""
    while name := name.rpartition("/")[0]:
        yield name


def outermost(names: Iterable[str]) -> list[str]:
    known = set(names)
    return sorted(name for name in known if known.isdisjoint(folders_above(name)))
