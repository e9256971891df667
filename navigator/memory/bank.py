"""The memory bank as the rest of the navigator uses it."""

import os
import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from experts import disk
from experts.errors import UserError
from experts.git_queries import git_output
from experts.text import printable
from navigator.memory.document import Document
from navigator.memory.files import Folder
from navigator.memory.held import HeldNotes
from navigator.memory.note import Note
from navigator.memory.sections import BLANKS, BRIEF, FOLDER, GOAL, PRODUCT, PROGRESS
from navigator.memory.writer import list_queued, write_notes

if TYPE_CHECKING:
    from navigator.memory.search import Search

_FENCE_OR_HEADING = re.compile(r"(?ms)^(```|~~~).*?^\1|^(#{1,4} )")


class Bank:
    def __init__(self, root: Path, warn: Callable[[str], None]) -> None:
        self._folder = Folder(root, warn)
        self.run_branch: str | None = None  # the name, or the pattern for names, of where the run's work goes
        self._held = HeldNotes(self._folder.root, warn)

    @property
    def active(self) -> bool:
        return os.path.isdir(self._folder.path)  # noqa: PTH112 (Path.is_dir raises without search permission)

    def is_elsewhere(self, branch: str | None) -> bool:
        """Whether work for this branch, or by default the run's, stays out of the checkout."""
        if not (branch := branch or self.run_branch):
            return False
        return git_output(self._folder.root, "branch", "--show-current") != [f"{branch}\n"]

    def init(self) -> list[str]:
        """Create whichever of the five files are missing, and return their names."""
        folder = self._folder
        if not Path(os.path.realpath(folder.path)).is_relative_to(folder.root):
            raise UserError(f"{FOLDER} links outside the workspace. Move the bank here, then run: rooroo memory init")
        try:
            folder.path.mkdir(exist_ok=True)
            with folder.locked():
                missing = [name for name in BLANKS if not os.path.lexists(folder.named(name))]
                for name in missing:
                    document = Document(BLANKS[name].encode())
                    if name == PRODUCT and (brief := self._brief()):
                        document.insert(GOAL, brief)
                    disk.replace(folder.path / name, document.content())
                folder.allow_merges()
        except OSError as error:
            cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
            raise UserError(f"Cannot create {FOLDER}/: {cause}. Fix that, then run: rooroo memory init") from error
        return missing

    def record(self, notes: list[Note]) -> None:
        """Write the notes, in order. Recording the same notes again changes nothing."""
        if not notes or not self.active:
            return
        with self._folder.locked():
            # The entries that an undo marks may have reached the bank already.
            undone = {note.task_id for note in notes if note.kind == "undone"}
            undoes_bank = undone and not undone <= {note.task_id for note in self._held.notes()}
            if all(note.held for note in notes) and not undoes_bank:
                self._held.add(notes)
            else:
                self._held.move_to(self._folder)
                write_notes(self._folder, notes)
                self._folder.allow_merges()

    def list_queued(self, goals: dict[str, str]) -> None:
        """Show in progress.md what will run next. `goals` maps the id of each queued task to its goal, in order."""
        if self.active and not self.is_elsewhere(None):
            with self._folder.locked():
                self._folder.edit(PROGRESS, partial(list_queued, goals))

    def select(self, goal: str, budget: int) -> str:
        """What an expert with this goal gets: at most `budget` bytes."""
        if budget <= 0 or not self.active:
            return ""
        with self._folder.locked():
            return self._search.select(self._all_folders(), goal, budget)

    def search(self, query: str, limit: int = 20) -> str:
        if not self.active:
            return "There is no memory bank. To make one, run: rooroo memory init"
        with self._folder.locked():
            found = self._search.matching(self._all_folders(), query, min(max(limit, 1), 10_000))
        return found or "Nothing in the memory bank matches. Try other words."

    def _brief(self) -> str:
        """The project brief, with its headings moved two levels down."""
        for path in self._folder.files():
            if path.name.lower() == BRIEF and path.parent in (self._folder.root, self._folder.path):
                try:
                    if text := printable(self._folder.read(path)).strip():
                        return _FENCE_OR_HEADING.sub(lambda match: f"##{match[0]}" if match[2] else match[0], text)
                except OSError as error:
                    self._folder.unreadable(path, error)
        return ""

    def _all_folders(self) -> list[Folder]:
        return [self._folder, *([self._held.folder] if self._held.folder.path.is_dir() else [])]

    @cached_property
    def _search(self) -> "Search":
        from navigator.memory.search import Search  # a project with no bank never loads SQLite

        return Search(self._folder.root)
