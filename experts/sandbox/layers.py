"""The folder beside a private copy that keeps, between commands, what was lent to it and what was written there.

setup/   what the `setup` command added        task/    what the current task's own commands wrote
once/    what one check or hook wrote          copies/  the copied paths, where there are no overlays
git/     the git folders that commands see
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from experts.sandbox import copies

Purpose = Literal["expert", "check", "setup"]  # a hook runs as a check does


class Layers:
    def __init__(self, top: Path) -> None:
        self.folder = top.with_name(f"{top.name}.layers")
        self.once = self.folder / "once"
        self.setup_owner = self.folder / "setup/owner"  # names the task whose own manifests `setup` has installed

    def start(self, task_id: str, purpose: Purpose) -> None:
        """Drop what the next command must not see."""
        copies.remove(self.once)
        self.once.mkdir(parents=True)
        (self.once / "started").touch()
        # Setup changes what lies under the task's layer, so the layer goes then too.
        if purpose == "setup" or (purpose == "expert" and not self.belongs_to(task_id)):
            copies.remove(self.folder / "task")
        if purpose == "expert":
            self._owner(task_id).mkdir(parents=True, exist_ok=True)

    def started(self) -> int:
        """When the latest command started, by the file system's clock."""
        return (self.once / "started").stat().st_ctime_ns

    def belongs_to(self, task_id: str) -> bool:
        return self._owner(task_id).exists()

    def scratch(self, name: str, purpose: Purpose) -> Path:
        """Holds an overlay's `upper` and `work`."""
        return self.folder / {"expert": "task", "check": "once", "setup": "setup"}[purpose] / _key(name)

    def upper(self, name: str, purpose: Purpose) -> Path:
        return self.scratch(name, purpose) / "upper"

    def git(self, is_expert: bool) -> Path:
        """A command's git folder. An agent keeps its own while a check runs."""
        return self.folder / "git" / ("expert" if is_expert else "check")

    def copy(self, name: str) -> Path:
        return self.folder / "copies" / _key(name)

    def in_use(self, name: str) -> Path:
        """Exists while the copy holds the current task's own changes, and has content if the task deleted it."""
        return self.folder / "task" / f"{_key(name)}.copy"

    def aside(self, name: str) -> Path:
        """Where the private copy's own folder waits while a lent one stands in for it."""
        return self.once / f"{_key(name)}.own"

    def made_by_setup(self) -> list[str]:
        return self._read("setup.json")

    def add_made_by_setup(self, names: Iterable[str]) -> None:
        self._write("setup.json", {*self.made_by_setup(), *names})

    def drop_from_setup(self, name: str) -> None:
        copies.remove(self.scratch(name, "setup"))
        self._write("setup.json", set(self.made_by_setup()) - {name})

    def forget_setup(self) -> None:
        for name in ("setup", "setup.json", "task", "copies"):
            copies.remove(self.folder / name)

    def set_up_alone(self) -> None:
        """From now on, lend `setup` nothing of the checkout's, and let what it makes replace the checkout's."""
        (self.folder / "setup-alone").touch()

    @property
    def is_set_up_alone(self) -> bool:
        return (self.folder / "setup-alone").exists()

    def written(self, task_id: str) -> list[str]:
        """The paths that the task's commands wrote, and that will not be kept."""
        return self._read(f"written/{_key(task_id)}")

    def add_written(self, task_id: str, names: Collection[str]) -> None:
        if names:
            self._write(f"written/{_key(task_id)}", {*self.written(task_id), *names})

    def edited(self, task_id: str) -> set[str]:
        """The files that the task's file tools wrote."""
        return set(self._read(f"edited/{_key(task_id)}"))

    def add_edited(self, task_id: str, name: str) -> None:
        self._write(f"edited/{_key(task_id)}", {*self.edited(task_id), name})

    def lent_now(self) -> list[str]:
        """The paths that a running command was lent, or one that was running when rooroo was killed."""
        return self._read("once/lent.json")

    def set_lent_now(self, names: Iterable[str]) -> None:
        self._write("once/lent.json", names)

    def withheld(self) -> set[str]:
        return set(self._read("withheld.json"))

    @contextmanager
    def withholding(self, names: Iterable[str]) -> Iterator[None]:
        """Meanwhile, checks are not lent these paths."""
        self._write("withheld.json", names)
        try:
            yield
        finally:
            self._write("withheld.json", [])

    def _owner(self, task_id: str) -> Path:
        return self.folder / "task" / _key(f"owner {task_id}")

    def _read(self, record: str) -> list[str]:
        with suppress(FileNotFoundError, ValueError):
            return list(json.loads((self.folder / record).read_bytes()))
        return []

    def _write(self, record: str, names: Iterable[str]) -> None:
        file = self.folder / record
        if listed := sorted(names):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(listed))
        else:
            file.unlink(missing_ok=True)


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
