"""Runs `rooroo batch`, with no config, on real projects from the package registries. Prints a Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.projects.trial import PROJECTS, Trial


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.projects", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--commands", choices=["auto", "allow"], default="auto", help="allow uses copies, not mounts")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the prepared projects for the next time")
    options = parser.parse_args()
    print("| Project | Tools | Good task landed | Breaking task stopped | Green afterwards | Preparation | Its CPU |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    right = 0
    with tempfile.TemporaryDirectory() as temp:
        for name in options.only:
            trial = Trial(name, (options.keep or Path(temp)).resolve())
            trial.prepare()
            result = trial.run(options.commands)
            answers = (result.good_landed, result.breaking_stopped, result.green_afterwards)
            cells = [name, PROJECTS[name]["tools"], *("yes" if answer else "**no**" for answer in answers)]
            cells += [f"{result.preparation_seconds:.2f} s", f"{result.preparation_cpu_seconds:.2f} s"]
            print(f"| {' | '.join(cells)} |", flush=True)
            right += result.is_right
            if not result.is_right:
                print(result.log, file=sys.stderr)
    print(f"\nRight on {right} of {len(options.only)}.")
    sys.exit(0 if right == len(options.only) else 1)


if __name__ == "__main__":
    main()
