"""Measures the installed rooroo beside its peers, and prints the results as Markdown."""

import argparse
import compileall
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks import table
from tests.benchmarks.bench import JOBS, open_bench
from tests.benchmarks.environments import CACHE, versions_of
from tests.benchmarks.measures import NAMES, QUICK, Measures, Sizes

METHOD = f"""\
A task is two calls to a loopback model: write a file, then finish. {JOBS} run at a time, in a project of 50 files.
rooroo runs as `rooroo batch`, streams, syncs its state to disk and checks each reported file. The peers are async and
keep their cheaper default of not streaming. Only LangGraph keeps state, in SQLite checkpoints. Contenders take turns,
after one untimed run each. A cost per task is the slope from a run of one task to a long one. CPU includes child
processes; memory is the peak of a process and its children together, sampled every 50 ms on Linux. Where both
transports are shown, the target is the direct one's."""


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=NAMES,
        default=NAMES,
        help="cpu includes peak memory; prompt includes the bookkeeping calls",
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs to a median (3); scale and typing take a third")
    parser.add_argument("--quick", action="store_true", help="small sizes, which only show that the benchmark works")
    parser.add_argument("--cache", type=Path, default=CACHE, help=f"where the peers are installed ({CACHE})")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    for package in ("navigator", "experts"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    began, load, cache = time.monotonic(), os.getloadavg()[0], options.cache.resolve()
    with open_bench(cache) as bench:
        measures, rows = Measures(bench, QUICK if options.quick else Sizes(), options.repeats), []
        measures.take_runs(options.only)
        for name in (name for name in NAMES if name in options.only):
            taken = getattr(measures, name)()
            print(*(" | ".join(row.cells()) for row in taken), sep="\n", file=sys.stderr)  # kept if a later one fails
            rows += taken
    peers = "; ".join(versions_of(peer, cache) for peer in sorted(bench.peers_used)) or "none"
    conditions = (
        f"{table.machine()}\nPeers: {peers}.\nMedians of {options.repeats} ({measures.long_repeats} for long queues "
        f"and typing). The load average was {load:.1f} at the start; it took {(time.monotonic() - began) / 60:.1f} min."
    )
    print(table.targets(rows), *measures.notes, conditions, METHOD, sep="\n\n")


if __name__ == "__main__":
    main()
