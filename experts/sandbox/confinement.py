"""The rules for one sandboxed command, in a form that every sandbox can apply."""

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from experts.paths import rebased, upwards
from experts.permissions.hosts import Host
from experts.sandbox.view import Overlay

Kind = Literal["readable", "home", "writable", "read_only", "overlay", "hidden"]
_MOST_LINKS = 40  # on the way to one path, as in the kernel


@dataclass
class Confinement:
    """All paths are real ones, and what no rule names is out of reach.

    Where two rules overlap, the deeper path wins, and then the stricter rule.
    """

    folder: Path
    temp: Path | None = None  # None leaves the rest of the machine open: only `read_only` applies
    network: bool = False
    mounts: bool = True  # False under a sandbox that can only refuse a path, and not replace it
    hosts: list[Host] = field(default_factory=list)  # all that it can reach, if it lacks the network
    refused: list[Host] = field(default_factory=list)  # others that it has asked for, for advice
    ports: list[int] = field(default_factory=list)  # the host's own, for a sandbox with no network namespace
    readable: list[Path] = field(default_factory=list)  # unlike `read_only`, never narrows a wider rule
    writable: list[Path] = field(default_factory=list)
    read_only: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    homes: dict[Path, Path] = field(default_factory=dict)  # a home folder -> the private one that stands in for it
    links: dict[Path, str] = field(default_factory=dict)  # the symlinks on the way to what is lent
    aliases: dict[Path, Path] = field(default_factory=dict)  # a place -> the folder to show there
    overlays: dict[Path, Overlay] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    secret_files: list[str] = field(default_factory=list)  # those hidden in the workspace, for advice
    outbox: str | None = None  # where the task's commands can leave artifacts

    def lend(self, paths: Iterable[Path]) -> None:
        """Let the command read these paths, as they are spelled."""
        self.readable += self.reach(paths)

    def reach(self, paths: Iterable[Path]) -> list[Path]:
        """The real paths of those that exist. Notes the symlinks that lead to them."""
        existing = [path for path in paths if os.access(path, os.F_OK)]
        return [Path(self._follow(os.fspath(path), _MOST_LINKS)) for path in existing]

    def source(self, path: Path) -> Path:
        """What is mounted at this path."""
        place = governing(self.aliases, path)
        return rebased(path, place, self.aliases[place]) if place else path

    def rules(self) -> dict[Path, Kind]:
        """Those that make a difference, in the order in which to apply them."""
        kinds: dict[Kind, Iterable[Path]] = {
            "readable": self.readable,
            "home": self.homes,
            "writable": self.writable,
            "read_only": self.read_only,
            "overlay": self.overlays,
            "hidden": self.hidden,
        }
        strictest = {path: kind for kind, paths in kinds.items() for path in paths}
        rules: dict[Path, Kind] = {}
        for path, kind in sorted(strictest.items(), key=lambda rule: len(rule[0].parts)):
            outer = next(filter(None, map(rules.get, upwards(path))), "hidden" if self.temp else "writable")
            is_shown = outer not in ("hidden", "home")
            if (kind == "readable" and is_shown) or (kind == "hidden" and not is_shown):
                continue
            if kind != "home" or outer in ("hidden", "readable"):
                rules[path] = kind
        return rules

    def _follow(self, path: str, hops: int) -> str:
        current = ""
        for part in filter(None, path.split("/")):
            parent = current.rstrip("/")
            current = os.path.normpath(f"{parent}/{part}")
            if hops and os.path.islink(current):  # noqa: PTH114 - Path is too slow here
                target = self.links[Path(current)] = os.readlink(current)  # noqa: PTH115
                current = self._follow(target if target.startswith("/") else f"{parent}/{target}", hops - 1)
        return current or "/"


def governing(rules: Container[Path], path: Path) -> Path | None:
    """The deepest rule at or above this path."""
    return next(filter(rules.__contains__, upwards(path)), None)


def shows(rules: dict[Path, Kind], path: Path) -> bool:
    place = governing(rules, path)
    return place is not None and rules[place] not in ("hidden", "home")


def unmovable(rules: dict[Path, Kind]) -> list[Path]:
    """The writable folders above a hidden path. If one were renamed, the next command would find the path unhidden."""
    folders: dict[Path, None] = {}
    for path in [path for path, kind in rules.items() if kind == "hidden"]:
        if (outer := governing(rules, path.parent)) and rules[outer] == "writable":
            folders |= dict.fromkeys(upwards(path)[1 : len(path.parts) - len(outer.parts)])
    return list(folders)
