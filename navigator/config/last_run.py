"""How a run that left work was started, so that a later command can say how to go on under the same terms."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from experts import disk
from experts.folders import user_folder
from navigator.config.settings import Settings

_TERMS = ("verify", "protect", "max_tokens", "max_usd", "temporal")


@dataclass(frozen=True)
class LastRun:
    """Kept outside the workspace, where a cloned repository cannot put words into a suggested command."""

    flags: dict[str, Any] = field(default_factory=dict)
    batch: bool = False

    @classmethod
    def of(cls, root: Path) -> "LastRun":
        try:
            return cls(**json.loads(_path(root).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def keep(self, root: Path) -> None:
        with suppress(OSError):  # it only improves hints
            _path(root).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            disk.replace(_path(root), json.dumps(asdict(self)).encode(), sync=False)

    @staticmethod
    def forget(root: Path) -> None:
        with suppress(OSError):
            _path(root).unlink()

    def warning(self, settings: Settings) -> str | None:
        """Names the guards that this run drops."""
        dropped = [f"--{key.replace('_', '-')}" for key in _TERMS if self.flags.get(key) and not getattr(settings, key)]
        if not dropped:
            return None
        workers = " What workers did since is not used, and its refs stay." * ("--temporal" in dropped)
        return f"The last run had {' and '.join(dropped)}, and this one does not.{workers}"


def _path(root: Path) -> Path:
    return user_folder("state") / "last-run" / hashlib.sha256(os.fsencode(root.resolve())).hexdigest()
