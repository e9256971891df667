"""Starting processes is most of what a task costs, so their number is bounded."""

import sys
from functools import partial

from navigator.workspace.git import batch
from tests.harness.model import done, write
from tests.harness.project import task

TASKS, FOR_EACH_TASK, FOR_THE_RUN = 12, 10, 45


def list_processes(path):
    batch.LIFETIME = 600  # so that the count does not depend on the machine's speed
    listing = path.open("a", buffering=1)
    sys.addaudithook(lambda event, details: event == "subprocess.Popen" and listing.write(f"{details[1]!r}\n"))


def test_a_checked_and_committed_task_starts_few_processes(project, model):
    project.write("src/old.txt")
    project.commit()
    project.queue(*(task(f"T{number}") for number in range(TASKS)))
    model.on("*", lambda heard: write(f"src/{heard.task}.txt") + done())
    listing = project.base / "processes"
    flags = ("--jobs", 4, "--trust", "--commands", "allow", "--verify", "test -d src")
    project.run("batch", *flags, first=partial(list_processes, listing))
    assert len(project.landed()) == TASKS
    assert TASKS < len(listing.read_text().splitlines()) <= FOR_THE_RUN + TASKS * FOR_EACH_TASK
