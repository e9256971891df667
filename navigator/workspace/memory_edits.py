"""What one task's file tools did to the memory bank, which stays out of its patch and its commit."""

from pathlib import Path

from experts.permissions.gate import BANK
from navigator.workspace.git import files
from navigator.workspace.inplace.edit_log import EditLog
from navigator.workspace.isolation import Change, task_folder


class BankEdits:
    """Holds no state of its own, so any number of these can stand for one task."""

    def __init__(self, root: Path, task_id: str) -> None:
        self._root, self._task_id = root, task_id

    def note(self, path: Path) -> None:
        """Call before a file is written, and `settle` afterwards."""
        if path.is_relative_to((root := self._root.resolve()) / BANK):
            name = path.relative_to(root).as_posix()
            self.settle().record([("before", name, files.read(root, name))])

    def settle(self) -> EditLog:
        ledger = EditLog(self._root, self._task_id, ".bank.log")
        ledger.settle_notes()
        return ledger

    def changes(self) -> list[Change]:
        return self.settle().changes()

    def keep_lost_text(self) -> dict[str, Path]:
        """Copy each version that has lost lines, which a person may have written. Returns the new copies."""
        copies = {}
        for name, steps in self.settle().steps.items():
            for number, (before, after) in enumerate(steps, 1):
                copy = task_folder(self._root, self._task_id) / "replaced" / (name + f".{number}" * (number > 1))
                if before and _lines(before) - _lines(after) and not copy.exists():
                    files.write(copy.parent, {copy.name: before})
                    copies[name] = copy
        return copies

    def take_back(self) -> list[str]:
        """Safe to repeat. Returns the files that stay as they are, because later edits conflict."""
        ledger = self.settle()
        outcomes = {name: ledger.without(name) for name in ledger.steps}
        files.write(self._root, {name: version for name, (version, clean) in outcomes.items() if clean})
        ledger.record(("forget", name, None) for name in outcomes)
        return [name for name, (_, clean) in outcomes.items() if not clean]


def _lines(version: files.Version | None) -> set[bytes]:
    return set(filter(None, map(bytes.strip, version.data.splitlines()))) if version else set()
