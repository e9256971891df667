"""Where things are under .rooroo/."""

from pathlib import Path

from experts import disk
from experts.git_queries import git_output

_GITIGNORE = b"""\
# Only what people write is shared through git; the rest is this machine's state.
/*
!/config.toml
!/rules/
!/roles/
!/teams/
"""


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / ".rooroo"
        self.config = self.folder / "config.toml"
        self.queue = self.folder / "queue.jsonl"
        self.tasks = self.folder / "tasks"
        self.plans = self.folder / "plans"
        self.brainstorming = self.folder / "brainstorming"
        self.activity = self.folder / "logs" / "activity.jsonl"
        self.debug_log = self.folder / "logs" / "debug.jsonl"
        self.navigator = self.folder / "navigator.pid"
        self.commands = self.folder / "commands"  # on their way to the engine
        self.spent = self.folder / "spent.json"  # by `serve`, today
        self.flags = self.folder / "flags.json"
        self.memory_declined = self.folder / "memory-declined"

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def create(self) -> None:
        self.tasks.mkdir(parents=True, exist_ok=True, mode=0o700)  # transcripts quote files that others may not read
        self.activity.parent.mkdir(exist_ok=True, mode=0o700)
        gitignore = self.folder / ".gitignore"
        if not gitignore.exists() and not self._queue_is_tracked():
            disk.replace(gitignore, _GITIGNORE)

    def _queue_is_tracked(self) -> bool:
        return self.queue.exists() and bool(git_output(self.folder, "ls-files", "-z", self.queue.name))


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    disk.replace(path, text.encode(errors="replace"))
