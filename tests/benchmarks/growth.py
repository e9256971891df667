"""How CPU time grows with each kind of input: `python -m tests.benchmarks.growth`.

Each case runs the installed command at one size and at ten times that, with a scripted model.
"""

import argparse
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.table import machine, markdown
from tests.harness.model import FakeModel, command, done, write
from tests.harness.project import INSTALLED, Project, task

FACTOR, WORST_RATIO = 10, 15
STOPWATCH = Path(__file__).with_name("stopwatch.py")
BATCH = ["batch", "--json", "--trust", "--verify", "true"]
OWN_BRANCHES = ["--jobs", "4", "--branch", "rooroo/{id}"]


def spec_kit_list(items):
    """In two phases, so that each item of the second depends on each of the first."""
    boxes = [f"- [ ] T{number:05} [P] Add widget {number}" for number in range(items)]
    return "\n".join(["## Phase 1", *boxes[: items // 2], "## Phase 2", *boxes[items // 2 :]])


def one_task(project, model, shell_line):
    project.queue(task("edit"))
    model.on("*", command(shell_line), done())


# Each case fills the project with `size` of its input, and returns the arguments to measure.


def tasks(project, model, size):
    project.queue(*(task(f"t{number}") for number in range(size)))
    return [*BATCH, "--jobs", "4"]


def plan(project, model, size):
    steps = [f"t{number}" for number in range(size)]
    project.queue(*(task(step, plan_id="plan", verify=f"grep -qx {step} steps.txt") for step in steps))
    model.on("*", lambda heard: command(f"echo {heard.task} >> steps.txt"), done())
    return BATCH


def phases(project, model, size):
    project.write("tasks.md", spec_kit_list(size))
    return [*BATCH, "tasks.md", *OWN_BRANCHES]


def chain(project, model, size):
    project.queue(task("t0"), *(task(f"t{number}", f"t{number - 1}") for number in range(1, size)))
    return [*BATCH, *OWN_BRANCHES]


def fan(project, model, size):
    parts = [f"t{number}" for number in range(size)]
    project.queue(*map(task, parts), task("whole", *parts))
    return [*BATCH, *OWN_BRANCHES]


def items(project, model, size):
    project.write("tasks.md", spec_kit_list(size))
    return ["check", "tasks.md"]


def files(project, model, size):
    for number in range(size):
        project.write(f"package{number % 100}/module{number}.py", f"NUMBER = {number}\n")
    project.queue(task("first"), task("second"))
    return BATCH


def ignored(project, model, size):
    project.write(".gitignore", "*.gen.ts\n")
    for number in range(size):
        project.write(f"widget{number}/index.ts")
        project.write(f"widget{number}/types.gen.ts")
    project.queue(task("first"))
    return BATCH


def changed(project, model, size):
    for number in range(size):
        project.write(f"app/module{number}.py", f"colour = {number}\n")
    one_task(project, model, "find app -name '*.py' -exec sed -i s/colour/color/ {} +")
    return BATCH


def lines(project, model, size):
    project.write("test_palette.py", "".join(f"assert colour({number})\npass\n" for number in range(size)))
    one_task(project, model, "sed -i s/colour/color/ test_palette.py")
    return [*BATCH, "--isolation", "inplace"]


CASES = {
    tasks: ("Tasks, each with a check and a commit", 12),
    plan: ("Tasks of one plan that share a file", 6),
    phases: ("Tasks on their own branches, half depending on the other half", 6),
    chain: ("Tasks on their own branches, in a chain", 8),
    fan: ("Branches that one task depends on", 6),
    items: ("Parallel items of a spec-kit list, for `check`", 2000),
    files: ("Files in the repository", 2000),
    ignored: ("Ignored files among the sources", 300),
    changed: ("Changed files", 200),
    lines: ("Edited lines, in place", 3000),
}


def cpu_seconds(case, size):
    model = FakeModel()
    model.on("*", lambda heard: write(f"{heard.task}.txt") + done())
    try:
        with TemporaryDirectory() as folder, closing(Project(Path(folder), model.url)) as project:
            arguments = case(project, model, size)
            project.commit()
            ran = subprocess.run(
                [sys.executable, STOPWATCH, INSTALLED, *arguments],
                cwd=project.root,
                env=project.env,
                input="",
                capture_output=True,
                text=True,
            )
    finally:
        model.stop()
    if ran.returncode:
        sys.exit(f"{case.__name__} at {size} ended with {ran.returncode}:\n{ran.stderr[-2000:]}")
    return json.loads(ran.stdout)["cpu"]


def ratio(small, large, start_up):
    """Start-up would flatter the ratio, so it is taken off. A run barely longer than that would give only noise."""
    return (large - start_up) / max(small - start_up, start_up)


def main():
    names = [case.__name__ for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    start_up = min(cpu_seconds(lambda *_: ["status"], 0) for _ in range(3))
    rows, too_steep = [], []
    for case, (title, size) in CASES.items():
        if case.__name__ in chosen:
            small, large = cpu_seconds(case, size), cpu_seconds(case, FACTOR * size)
            growth = ratio(small, large, start_up)
            rows.append([title, f"{size:,} and {FACTOR * size:,}", f"{small:.1f} and {large:.1f}", f"{growth:.1f}"])
            too_steep += [case.__name__] if growth > WORST_RATIO else []
            print(f"{case.__name__}: {small:.1f} s and {large:.1f} s, {growth:.1f} times", file=sys.stderr)
    print(markdown(["Input", "Sizes", "CPU, s", "Ratio"], rows), end="\n\n")
    print(f"Start-up: {start_up:.2f} s. {machine()}")
    if too_steep:
        sys.exit(f"Above {WORST_RATIO}: {', '.join(too_steep)}.")


if __name__ == "__main__":
    main()
