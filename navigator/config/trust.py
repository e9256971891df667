"""What the user has approved in one workspace, stored outside that workspace."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from experts import disk
from experts.folders import private_folder, user_folder
from navigator.config.loader import Config, load_config
from navigator.config.settings import Settings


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
                private_folder("state")
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                # One appending write needs no lock. Its leading newline ends a line that a crash left unfinished.
                disk.append(self.path, "\n".join(["", *sorted(new), ""]).encode())

    def _read(self) -> None:
        with suppress(OSError):
            self._known.update(self.path.read_text("ascii", "replace").split())


def requested_settings(config: Config) -> list[str]:
    """Each of the project's settings that needs approval, as it is shown and recorded."""
    return [
        f".rooroo/config.toml: {key} = {json.dumps(value, default=str)}" for key, value in config.needs_trust.items()
    ]


def is_approved(root: Path, config: Config) -> bool:
    return config.settings.trust or all(map(Trust(root).knows, requested_settings(config)))


def approved_settings(root: Path, config: Config | None = None) -> Settings:
    """For a command that asks for no approval: the settings, or the defaults while any still needs it."""
    config = config or load_config(root, {})
    return config.settings if is_approved(root, config) else Settings.model_validate({})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
