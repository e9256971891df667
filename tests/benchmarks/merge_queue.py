"""What a slow check and constant conflicts cost the merge queue. Prints the results as Markdown."""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.benchmarks import table
from tests.harness.model import FakeModel, command, done, write
from tests.harness.project import Project, task

TASKS, JOBS = 24, 8
NAMES = [f"T{number:02}" for number in range(TASKS)]


@contextmanager
def project_and_model():
    model = FakeModel()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        project = Project(Path(folder).resolve(), model.url)
        project.write("log.txt", "start\n")
        project.commit()
        project.queue(*map(task, NAMES))
        try:
            yield project, model
        finally:
            project.close()
            model.stop()


def seconds_with_check(seconds, red_once):
    with project_and_model() as (project, model):
        for number, name in enumerate(NAMES):
            wrong_first = [write(f"{name}.txt", "wrong"), done()] if red_once and number % 8 == 3 else []
            model.on(name, *wrong_first, write(f"{name}.txt", "right"), done())
        began = time.monotonic()
        check = f"sleep {seconds}; ! grep -qs wrong *.txt"
        project.start("batch", "--jobs", JOBS, "--verify", check).wait(timeout=600)
        assert sorted(project.landed()) == NAMES
        return time.monotonic() - began


def appending(to_one_file):
    """Failures and model calls. The model makes one tool call a reply, and resolves every conflict."""

    def expert(heard):
        if heard.body["messages"][-1]["role"] == "user":
            return command(f"echo {heard.task} >> {'log' if to_one_file else heard.task}.txt")
        if "onflict markers" in heard.last:
            return command("sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' log.txt")
        return done()

    with project_and_model() as (project, model):
        model.on("*", expert)
        project.start("batch", "--jobs", JOBS).wait(None, timeout=600)
        lines = "".join(path.read_text() for path in project.root.glob("*.txt")).split()
        return len(set(NAMES) - set(lines)), len(model.requests)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.merge_queue", description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="the length of the slow check (3)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to a median (3)")
    options = parser.parse_args()
    rows, rounds = [], range(options.repeats)
    for name, red_once in (
        (f"Check-lengths that a slow check adds to {TASKS} tasks on {JOBS} jobs", False),
        ("The same with one task in eight red once", True),
    ):
        added = [seconds_with_check(options.seconds, red_once) - seconds_with_check(0, red_once) for _ in rounds]
        rows.append([name, f"{median(added) / options.seconds:.1f}"])
    failures, calls = zip(*(appending(to_one_file=True) for _ in rounds), strict=True)
    rows.append([f"{TASKS} tasks that append to one file: failures", str(max(failures))])
    rows.append(["The same: model calls, against no conflicts", f"{median(calls) / appending(False)[1]:.2f}×"])
    print(table.markdown(["Measure", "rooroo"], rows), table.machine(), sep="\n\n")


if __name__ == "__main__":
    main()
