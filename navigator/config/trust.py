"""What the user has approved in one workspace, stored outside that workspace."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from experts.folders import user_folder


class Trust:
    """Approvals of exact content. Only hashes are stored, since a command line may hold a secret."""

    def __init__(self, root: Path) -> None:
        self.path = user_folder("state") / "trust" / _digest(str(root.resolve()))
        self._known: set[str] = set()
        self._bytes_read = 0

    def knows(self, thing: str) -> bool:
        digest = _digest(thing)
        if digest not in self._known:
            self._read_new()
        return digest in self._known

    def grant(self, things: Iterable[str]) -> bool:
        """Record approvals. False if they cannot be saved; they then last only for this process."""
        self._read_new()
        new = set(map(_digest, things)) - self._known
        self._known |= new
        if not new:
            return True
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # One appending write needs no lock. Its leading newline ends a line that a crash left unfinished.
            lines = "\n".join(["", *sorted(new), ""]).encode()
            with self.path.open("ab", buffering=0) as file:
                written = file.write(lines)
                os.fsync(file.fileno())
        except OSError:
            return False
        return written == len(lines)

    def _read_new(self) -> None:
        """Read the approvals that other processes have added since the last read."""
        with suppress(OSError), self.path.open("rb") as file:
            shrunk = os.fstat(file.fileno()).st_size < self._bytes_read
            start = file.seek(0 if shrunk else self._bytes_read)
            lines, newline, _ = file.read().rpartition(b"\n")
            self._known.update(lines.decode("ascii", "replace").split())
            self._bytes_read = start + len(lines) + len(newline)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
