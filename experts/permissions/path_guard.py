"""Checks every path that a model names, before the path is read or written."""

import errno
import os
import re
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from experts.errors import Mistake, UserError
from experts.file_text import lines_of
from experts.paths import name_in
from experts.permissions.access import Access
from experts.permissions.credentials import is_users_credential
from experts.permissions.files import Files
from experts.permissions.globs import Globs, fold, globs_in, matches
from experts.roles.role import Role
from experts.secrets import is_secret_file

STATE, BANK = ".rooroo", "memory-bank"
HOME_FOLDERS = (STATE, BANK)  # always the main workspace's, even for a task in a worktree
EXAM = ".exam"  # in a task's folder
_RESERVED_IN_TASK = re.compile(
    r"context\.md|state\.json|(transcript|review)\.jsonl|(work|changes)\.patch|(edits|applied)\.log"
    r"|pull_request\.json|taken-back|replaced|not-stored|\..*",
    re.DOTALL,
)
_RESERVED_IN_PLAN = re.compile(r"handoff-.*\.md|\..*", re.DOTALL)
_LONGEST_NAME = 255
_ONLY_GROW = (f"{BANK}/decisionlog.md", f"{BANK}/progress.md")


@lru_cache(maxsize=256)
def _resolved(folder: Path) -> Path:
    """Cached, because a task creates several guards for the same folders."""
    return folder.resolve()


class PathGuard:
    """A *name* is a path relative to the workspace. Rules that deny ignore case; rules that allow do not."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.task_folder = f"{STATE}/tasks/{access.task_id}/"
        self.plan_folder = f"{STATE}/plans/{access.plan_id or access.task_id}/"
        self.files = Files()
        self.seen: dict[Path, int] = {}  # a hash of each file as the expert last read or wrote it
        self.seen_in_part: set[Path] = set()  # those of them whose latest read left lines out

    @cached_property
    def folder(self) -> Path:
        return _resolved(self.access.folder)

    @cached_property
    def home(self) -> Path:
        return _resolved(self.access.home)

    @cached_property
    def ignored(self) -> Globs:
        try:
            return globs_in(self.home / ".rooignore")
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}. Fix its permissions.") from None

    def readable(self, path: str) -> Path:
        real, _ = self._admit(path, follow=True)
        return real

    def writable(self, path: str, *, follow: bool = True) -> Path:
        """With follow=False, check a symlink itself and not its target."""
        real, names = self._admit(path, follow)
        for name in names:
            if refusal := self._reserved(name, real) or self._beyond_role(name):
                raise Mistake(f"Cannot change {name}: {refusal}")
        return real

    def allow_change(self, real: Path, before: str, after: str | None) -> None:
        """Refuse a change that would lose part of the memory bank. `after` is None for a deletion."""
        name = self._name_inside(real) or ""
        if after is None and _is_bank_file(name):
            raise Mistake(f"Cannot delete {name}: the memory bank's files stay.")
        if fold(name) in _ONLY_GROW:
            remaining = map(str.strip, lines_of(after or ""))
            for line in filter(None, map(str.strip, lines_of(before))):
                if line not in remaining:  # consumes the iterator, so the order counts too
                    raise Mistake(f"{name} only grows. Add to it, and keep every line, such as: {line[:200]}")

    def name(self, path: str) -> str:
        """The path relative to the workspace, with symlinks left as they are. The workspace itself is "."."""
        if len(path) > 4096 or re.search(r"[\x00-\x1f\ud800-\udfff]", path):
            raise Mistake("That path is too long or holds a control character.")
        name = os.path.normpath(path)
        if name.startswith("/"):
            inside = self._name_inside(Path(name), self.access.home, self.access.folder, self.home)
            if inside is not None:
                return inside
        elif not f"{name}/".startswith(("../", "~/")):
            return name
        raise Mistake(f"{path} is outside the workspace. Give a relative path, such as {self._suggestion(name)}.")

    def place(self, name: str) -> Path:
        return (self.home if fold(name.partition("/")[0]) in HOME_FOLDERS else self.folder) / name

    def hidden(self, name: str, is_folder: bool) -> str | None:
        """Why this name is hidden from every tool. None if it is not."""
        parts = fold(name).split("/")
        if ".git" in parts:
            return "it is git's own data"
        if parts[0] in HOME_FOLDERS and (self.access.is_blind or parts[3:4] == [EXAM]):
            return "it is kept from your role"
        if not is_folder and is_secret_file(parts[-1]):
            return "it holds secrets"
        if not is_folder and not self._is_artifact(name) and is_users_credential(self.home, name):
            return "it holds credentials, and git does not track it"
        as_matched = f"{name}/" if is_folder else name
        if name != "." and not self._is_artifact(f"{name}/") and matches(self.ignored, as_matched):
            return ".rooignore hides it"
        return None

    def _admit(self, path: str, follow: bool) -> tuple[Path, list[str]]:
        """The real path, and the names to check: the given one, and the one its symlinks lead to."""
        given = self.name(path)
        place = self.place(given)
        if any(len(part.encode()) > _LONGEST_NAME for part in given.split("/")) and not os.path.lexists(place):
            raise Mistake(f"{given[:60]}... is not a valid path: a file name holds at most {_LONGEST_NAME} bytes.")
        real = self._real_path(place, given) if follow else self._real_path(place.parent, given) / place.name
        resolved = self._name_inside(real)
        if resolved is None or self.place(resolved) != real:
            raise Mistake(f"{given} leads outside the workspace through a symlink.")
        names = list(dict.fromkeys((given, resolved)))
        is_folder = os.path.isdir(self.files.source(real))  # noqa: PTH112 - unlike Path.is_dir, it never raises
        for name in names:
            if reason := self.hidden(name, is_folder):
                raise Mistake(f"{given} is off limits: {reason}.")
        return real, names

    def _real_path(self, path: Path, name: str) -> Path:
        """The path with its symlinks followed. It need not exist, but the system must be able to look it up."""
        try:
            path.stat()
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENAMETOOLONG, errno.EACCES):
                raise Mistake(f"{name[:200]} cannot be used: {error.strerror}.") from None
        return self.files.real_path(path)

    def _name_inside(self, path: Path, *more_roots: Path) -> str | None:
        names = [name for root in (self.folder, *more_roots) if (name := name_in(root, path)) is not None]
        if names:
            return min(names, key=lambda name: 0 if name == "." else len(name))  # from the innermost root
        name = name_in(self.home, path) or ""
        return name if fold(name.partition("/")[0]) in HOME_FOLDERS else None

    def _suggestion(self, name: str) -> str:
        parts = [part for part in PurePosixPath(name).parts if part not in ("/", "//", "..", "~")][-8:]
        tails = ["/".join(parts[start:]) for start in range(len(parts))] or ["."]
        return next((tail for tail in tails if os.path.lexists(self.place(tail))), tails[-1])

    def _is_artifact(self, name: str) -> bool:
        return name.startswith((self.task_folder, self.plan_folder))

    def _reserved(self, name: str, real: Path) -> str | None:
        """Why no role at all may write this name."""
        for folder, reserved in ((self.task_folder, _RESERVED_IN_TASK), (self.plan_folder, _RESERVED_IN_PLAN)):
            if name.startswith(folder):
                if reserved.fullmatch(fold(name.removeprefix(folder).partition("/")[0])):
                    return f"rooroo keeps that name for itself. Choose another, such as {folder}notes.md."
                return None
        if fold(name).partition("/")[0] == STATE:
            return f"it is rooroo's own. Artifacts go in {self.task_folder} or {self.plan_folder}."
        if fold(name) == ".rooignore" or real == self._rooignore_target:
            return "only the user changes the ignore rules."
        if matches(tuple(self.access.protect), name):
            return "the user protects it. Finish without changing it, or ask."
        return None

    @cached_property
    def _rooignore_target(self) -> Path:
        return Path(os.path.realpath(self.folder / ".rooignore"))

    def _beyond_role(self, name: str) -> str | None:
        role = self.access.role
        if self._is_artifact(name) or self._may_write(role, name):
            return None
        if _is_bank_file(name):
            why = "only the keeper of the bank's top-level files changes them, in a memory update; use remember"
        elif owner := self._owner(name):
            why = f"it belongs to {owner.slug}"
        else:
            patterns = (role.writes or ()) if "edit" in role.groups else ()
            scope = [*(f"paths that match {pattern}" for pattern in patterns), *role.owns]
            why = f"{role.slug} writes only {', '.join([*scope, f'artifacts in {self.task_folder}'])}"
        able = [other.slug for other in self.access.others if self._may_write(other, name)][:3]
        if able:
            return f"{why}. {' or '.join(able)} may: pass the work on with next_role in your report."
        return f"{why}."

    def _may_write(self, role: Role, name: str) -> bool:
        if _is_bank_file(name):
            return role.updates_memory
        if name.startswith(_owned(role)):
            return True
        if "edit" not in role.groups or self._owner(name):
            return False
        return role.writes is None or any(re.search(pattern, name) for pattern in role.writes)

    def _owner(self, name: str) -> Role | None:
        roles = (self.access.role, *self.access.others)
        return next((role for role in roles if fold(f"{name}/").startswith(tuple(map(fold, _owned(role))))), None)


def _owned(role: Role) -> tuple[str, ...]:
    return tuple(f"{os.path.normpath(folder)}/" for folder in role.owns)


def _is_bank_file(name: str) -> bool:
    parts = fold(name).split("/")
    return parts[0] == BANK and len(parts) <= 2
