"""A workspace with a bank, and short ways to fill and read it."""

from navigator.memory.bank import Bank
from navigator.memory.note import Note


def note(kind, text="", task="A", second=0, **more):
    return Note(kind=kind, text=text, task_id=task, at=f"2026-01-02 03:04:{second:02}", **more)


class Project:
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root = root
        self.warnings = []
        self.bank = Bank(root, self.warnings.append)

    def put(self, name, content):
        path = self.root / "memory-bank" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / "memory-bank" / name).read_text()

    def section(self, name, title):
        return self.read(name).split(f"\n## {title}\n")[1].split("\n## ")[0].strip()

    def files(self):
        return {path.name: path.read_bytes() for path in (self.root / "memory-bank").iterdir()}

    def prompt(self, goal="", budget=16_000):
        return self.bank.select(goal, budget)
