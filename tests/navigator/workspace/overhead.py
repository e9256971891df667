"""A benchmark, not a test: `python -m tests.navigator.workspace.overhead` prints what a task's site costs."""

import asyncio
import os
import resource
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from navigator.workspace.site import Work, task_folder
from tests.navigator.workspace.project import Project, finish, put, shell, write


def clocks():
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return time.perf_counter(), sum(used.ru_utime + used.ru_stime for used in usage)


async def measure(rounds, **jobs):
    """Median wall and CPU time of each job, taken in turns."""
    taken = {name: [] for name in jobs}
    for number in range(rounds):
        for name, job in jobs.items():
            start = clocks()
            await job(f"{name}-{number}")
            taken[name].append([(now - then) * 1000 for now, then in zip(clocks(), start, strict=True)])
    for name, times in taken.items():
        wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{name:24} {wall:7.1f} ms wall {cpu:7.1f} ms CPU")


def task(run, command=False):
    async def job(name):
        task_folder(run.project.root, name).mkdir(parents=True)
        tree = await run.site.open(name, Work(isolation=run.isolation), lambda: None)
        shell(tree, f"echo x > {name}") if command else write(tree, {name: name})
        await finish(tree, name)
        await tree.close()

    return job


async def main(folder):
    project = Project(folder / "project").init({f"d{n % 100}/f{n}.txt": f"{n}\n" * 50 for n in range(5000)})
    project.git("worktree", "add", "-q", "--detach", str(folder / "pooled"))
    pooled = Project(folder / "pooled")

    async def bare(name):
        pooled.git("reset", "-q", "--hard", "main")
        pooled.git("clean", "-qfd")
        put(pooled.root / name, name)
        pooled.git("add", "-A")
        pooled.git("commit", "-qm", name)
        project.git("merge", "-q", "--ff-only", pooled.git("rev-parse", "HEAD").strip())

    async with project.run() as run:
        await measure(21, bare_git=bare, worktree=task(run))
    async with project.run("inplace") as run:
        await measure(300, in_place=task(run))
        await measure(21, in_place_with_command=task(run, command=True))
    async with Project(folder / "plain").run("inplace") as run:
        await measure(300, outside_git=task(run))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = scratch
        asyncio.run(main(Path(scratch)))
