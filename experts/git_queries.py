"""Runs git to read a folder that may be no repository, on a machine that may have no git."""

import os
import subprocess
from pathlib import Path

from experts.environment import git_env


def git_output(folder: Path, *arguments: str, feed: str = "", timeout: float | None = None) -> list[str]:
    """The NUL-separated items that a read-only git command prints. Empty if it fails."""
    argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    env = git_env() | {"GIT_NO_LAZY_FETCH": "1"}
    try:
        ran = subprocess.run(argv, cwd=folder, env=env, input=os.fsencode(feed), capture_output=True, timeout=timeout)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return []
    return [os.fsdecode(item) for item in ran.stdout.split(b"\0") if item]
