"""What every peer's script shares. Each is run as `python SCRIPT URL QUEUE JOBS CHECK`.

The tasks share one folder, and the check runs unconfined: neither peer has private copies or a sandbox.
"""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

URL, JOBS, CHECK = sys.argv[1], int(sys.argv[3]), sys.argv[4]
TASKS = [json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]
SYSTEM = "You are a developer."


async def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(content)
    return "Written."


async def run(*command: str) -> None:
    await asyncio.to_thread(subprocess.run, command, check=True)


async def work_through(do) -> None:
    """Have the agent do each task, run the check, and commit the task's file."""
    waiting, committing = iter(TASKS), asyncio.Lock()

    async def job() -> None:
        for task in waiting:
            await do(task)
            await run("bash", "-c", CHECK)
            async with committing:
                await run("git", "add", f"src/new/{task['id']}.txt")
                await run("git", "commit", "-qm", task["goal"])

    await asyncio.gather(*(job() for _ in range(JOBS)))
