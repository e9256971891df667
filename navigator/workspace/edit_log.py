"""What one task did to the user's folder: each file before and after, in an append-only log in the task's folder."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from experts import disk
from navigator.workspace.git import files, merge, patch
from navigator.workspace.git.files import Version
from navigator.workspace.isolation import EDITS_LOG, Change, task_folder

Step = tuple[Version | None, Version | None]
Record = tuple[str, str, Version | None]


class EditLog:
    """A record is one line of JSON and then the file's bytes, so the log needs no git object and no ref.

    A path has several steps only if somebody else changed it between two of this task's edits.
    """

    def __init__(self, root: Path, task_id: str, name: str = EDITS_LOG) -> None:
        self.root = root
        self.file = task_folder(root, task_id) / name
        self.steps: dict[str, list[Step]] = {}
        self.noted: dict[str, Version | None] = {}  # about to be written; the outcome is not yet recorded
        self.snapshot: str | None = None  # the folder before the commands whose outcome is not yet recorded
        self.permissions: dict[str, int] = {}  # of files that may have to be made again, so that they stay private
        self.applied: dict[str, Version | None] = {}  # the task's own versions, which `apply` merged with the user's
        self._torn_at: int | None = None  # where a record that a crash left incomplete starts
        self._patches: dict[tuple[str, Step], bytes] = {}  # each costs a run of git, and every gate asks for them
        self._read()

    def record(self, records: Iterable[Record]) -> None:
        records = list(records)
        if not records:
            return
        # One line for them all, so that a crash keeps all or none.
        head = [(kind, name, v and (v.mode, len(v.data))) for kind, name, v in records]
        body = (v.data for _, _, v in records if v)
        if self._torn_at is not None:
            os.truncate(self.file, self._torn_at)
            self._torn_at = None
        elif not self.file.exists():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.touch(mode=0o600)  # it holds whole files, which may be private or have secrets
        disk.append(self.file, b"".join([json.dumps(head).encode(), b"\n", *body]))
        for record in records:
            self._apply(*record)

    def permissions_of(self, paths: Iterable[str]) -> list[Record]:
        """Records for those of the files that others may not read."""
        plain = (path for path in paths if files.mode_of(self.root / path) in (files.PLAIN, files.EXECUTABLE))
        found = ((path, (self.root / path).stat().st_mode & 0o777) for path in plain)
        return [("permissions", path, Version(f"{bits:o}", b"")) for path, bits in found if ~bits & 0o044]

    def write(self, steps: Mapping[str, Step]) -> None:
        """Record these edits, and then make them."""
        records = self.permissions_of(steps)
        for path, (before, after) in steps.items():
            records += [("before", path, before), ("after", path, after)]
        self.record(records)
        files.write(self.root, {path: after for path, (_, after) in steps.items()})

    def settle_notes(self) -> None:
        """Record the new content of each noted file."""
        self.record(("after", path, files.read(self.root, path)) for path in self.noted)

    def changes(self) -> list[Change]:
        ends = ((path, steps[0][0], steps[-1][1]) for path, steps in sorted(self.steps.items()))
        return [Change.between(path, old is not None, new is not None) for path, old, new in ends if old or new]

    def reverted(self) -> list[str]:
        """The paths that are back as they were before the task, as in a new clone that has only this log."""
        changed = (change.path for change in self.changes())
        return [path for path in changed if files.read(self.root, path) == self.steps[path][0][0]]

    def patch(self) -> bytes:
        edits = [(path, step) for path, steps in sorted(self.steps.items()) for step in steps]
        patches = self._patches = {edit: self._patches.get(edit) or patch.render(edit[0], *edit[1]) for edit in edits}
        return b"".join(patches[edit] for edit in edits)

    def patch_so_far(self) -> bytes:
        """The patch with the pending file writes included. Writes nothing, so do not `record` afterwards."""
        for path in list(self.noted):
            self._apply("after", path, files.read(self.root, path))
        return self.patch()

    def without(self, path: str) -> tuple[Version | None, bool]:
        """The current file with this task's edits reverted, and whether they reverted without a conflict."""
        steps = self.steps[path]
        version = files.read(self.root, path)
        if version == steps[0][0]:
            return version, True
        for before, after in reversed(steps):
            version, clean = merge.file(after, version, before)
            if not clean:
                return before, False
        return version, True

    def _read(self) -> None:
        try:
            data = self.file.read_bytes()
        except FileNotFoundError:
            return
        whole = 0
        while at := data.find(b"\n", whole) + 1:
            try:
                head: list[Any] = json.loads(data[whole:at])
            except ValueError:
                break
            records = []
            for kind, name, shape in head:
                records.append((kind, name, Version(shape[0], data[at : at + shape[1]]) if shape else None))
                at += shape[1] if shape else 0
            if at > len(data):
                break
            for record in records:
                self._apply(*record)
            whole = at
        if whole < len(data):
            self._torn_at = whole

    def _apply(self, kind: str, name: str, version: Version | None) -> None:
        if kind == "snapshot":
            self.snapshot = name or None
        elif kind == "permissions" and version:
            self.permissions[name] = int(version.mode, 8)
        elif kind == "before":
            self.noted[name] = version
        elif kind == "applied":
            self.applied[name] = version
        elif kind == "forget":
            self.steps.pop(name, None)
        elif kind == "after":
            before, steps = self.noted.pop(name), self.steps.pop(name, [])
            if steps and steps[-1][1] == before:
                before = steps.pop()[0]
            if before != version:
                steps.append((before, version))
            if steps:
                self.steps[name] = steps
