"""The bare git commands that take each task from a pooled worktree to the branch. It asks no model."""

import subprocess
from pathlib import Path

from workload import TASKS

PROJECT = Path.cwd()
POOLED = PROJECT.with_name(f"{PROJECT.name}-pooled")


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=folder, check=True)


if not POOLED.exists():
    git(PROJECT, "worktree", "add", "-q", "-b", "pooled", str(POOLED))
for task in TASKS:
    git(POOLED, "reset", "-q", "--hard", "main")
    git(POOLED, "clean", "-qfd")
    path = f"out/{task['id']}.txt"
    (POOLED / "out").mkdir(exist_ok=True)
    (POOLED / path).write_text(path)
    git(POOLED, "add", "-A")
    git(POOLED, "commit", "-qm", task["id"])
    git(PROJECT, "merge", "-q", "--ff-only", "pooled")
