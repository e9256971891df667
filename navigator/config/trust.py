"""What the user has approved in one workspace, stored outside that workspace."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from experts import disk
from experts.folders import user_folder


class Trust:
    """Approvals of exact content. Only hashes are stored, since a command line may hold a secret."""

    def __init__(self, root: Path) -> None:
        self.path = user_folder("state") / "trust" / _digest(str(root.resolve()))
        self._known: set[str] = set()

    def knows(self, thing: str) -> bool:
        digest = _digest(thing)
        if digest not in self._known:
            self._read()  # another process may have added it
        return digest in self._known

    def grant(self, things: Iterable[str]) -> None:
        """Record approvals. If they cannot be saved, they last only for this process."""
        self._read()
        if new := set(map(_digest, things)) - self._known:
            self._known |= new
            with suppress(OSError):
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                # One appending write needs no lock. Its leading newline ends a line that a crash left unfinished.
                disk.append(self.path, "\n".join(["", *sorted(new), ""]).encode())

    def _read(self) -> None:
        with suppress(OSError):
            self._known.update(self.path.read_text("ascii", "replace").split())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
