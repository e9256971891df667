"""The flags of the last unfinished run, so that suggested commands can repeat them."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experts import disk
from experts.folders import user_folder

if TYPE_CHECKING:
    from navigator.config.settings import Settings

_GUARD_FLAGS = ("verify", "protect", "max_tokens", "max_usd", "temporal", "branch", "pr")


@dataclass(frozen=True)
class LastRun:
    """Kept outside the workspace, so that a cloned repository cannot add flags to a suggested command."""

    flags: dict[str, Any] = field(default_factory=dict)
    batch: bool = False

    @classmethod
    def of(cls, root: Path) -> "LastRun":
        try:
            return cls(**json.loads(_path(root).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def keep(self, root: Path) -> None:
        with suppress(OSError):  # without this file, hints only lack their flags
            _path(root).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            disk.replace(_path(root), json.dumps(asdict(self)).encode(), sync=False)

    @staticmethod
    def forget(root: Path) -> None:
        with suppress(OSError):
            _path(root).unlink()

    def warning(self, settings: "Settings") -> str | None:
        """A warning if this run lacks a check or a limit that the last run had."""
        dropped = [
            f"--{key.replace('_', '-')}" for key in _GUARD_FLAGS if self.flags.get(key) and not getattr(settings, key)
        ]
        if not dropped:
            return None
        warning = f"The last run had {' and '.join(dropped)}, and this one does not."
        if "--temporal" in dropped:
            warning += " What workers did since is not used, and its refs stay."
        return warning


def _path(root: Path) -> Path:
    return user_folder("state") / "last-run" / hashlib.sha256(os.fsencode(root.resolve())).hexdigest()
