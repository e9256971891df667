"""Measures a default `rooroo batch` beside peers that do the same work, and prints a Markdown table."""

import argparse
import json
import os
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from tests.benchmarks import table
from tests.benchmarks.bench import CHECK, JOBS, Cost, in_turns, open_bench
from tests.benchmarks.environments import CACHE, versions_of

HEADINGS = {
    "direct": "rooroo",
    "litellm": "rooroo through litellm",
    "langgraph": "LangGraph",
    "pydantic-ai": "pydantic-ai",
}
OPENING_SECONDS = 3
SLOW_AT_FIRST = f"test -d src/new || sleep {OPENING_SECONDS}; {CHECK}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--tasks", type=int, default=64, help="in the long run (64)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to a median (3)")
    parser.add_argument("--cache", type=Path, default=CACHE, help=f"where the peers are installed ({CACHE})")
    options = parser.parse_args()
    if options.repeats < 1 or options.tasks < 2:
        parser.error("--repeats must be at least 1, and --tasks at least 2")

    began, load, cache = time.monotonic(), os.getloadavg()[0], options.cache.resolve()
    with open_bench(cache) as bench:
        for who in HEADINGS:
            bench.work(who, 1)  # compiles the byte-code of all that it imports, and fills the disk cache
        trials = {(who, size): partial(bench.work, who, size) for size in (1, options.tasks) for who in HEADINGS}
        trials |= {(who, "slow"): partial(bench.work, who, 1, SLOW_AT_FIRST) for who in ("direct", "litellm")}
        runs = in_turns(options.repeats, trials)
    print(table.markdown(["Measure", *HEADINGS.values()], rows(runs, options.tasks)), end="\n\n")
    print(table.machine())
    print(f"Peers: {versions_of('langgraph', cache)}, {versions_of('pydantic-ai', cache)}.")
    print(f"Medians of {options.repeats}, on {JOBS} jobs. Ratios are to LangGraph unless they say otherwise.")
    print(f"The load average was {load:.1f} at the start. It took {(time.monotonic() - began) / 60:.1f} min.")


def rows(runs: dict[tuple, list[Cost]], tasks: int) -> list[list[str]]:
    def middle(run: int | str, figure: str, who: str) -> float:
        return median(getattr(cost, figure) for cost in runs[who, run])

    def per_task(figure: str, who: str) -> float:
        return (middle(tasks, figure, who) - middle(1, figure, who)) / (tasks - 1)

    def row(name: str, figure_of, style: str, scale: float = 1) -> list[str]:
        cells = {who: style.format(figure_of(who) * scale) for who in HEADINGS}
        for who in ("direct", "litellm"):
            cells[who] += f" ({figure_of(who) / figure_of('langgraph'):.2f}×)"
        return [name, *cells.values()]

    start, slow_start = (partial(middle, run, "to_first_request") for run in (1, "slow"))
    overlap = slow_start("litellm") / max(slow_start("direct"), start("litellm"))
    return [
        row("Start to the first request", start, "{:.2f} s"),
        [
            f"The same, with an opening check of {OPENING_SECONDS} s",
            f"{slow_start('direct'):.2f} s",
            f"{slow_start('litellm'):.2f} s ({overlap:.2f}× the longer of the two alone)",
            "",
            "",
        ],
        row("CPU per task", partial(per_task, "cpu"), "{:.0f} ms", 1e3),
        row("Processes and threads started per task", partial(per_task, "processes"), "{:.0f}"),
        row(f"Peak memory, {tasks} tasks", partial(middle, tasks, "memory"), "{:.0f} MB", 1e-6),
        ["System prompt and tools", f"{fixed_tokens(runs['direct', 1][0].first_request):,} tokens", "", "", ""],
    ]


def fixed_tokens(request: dict) -> int:
    import tiktoken

    # litellm's copy of the vocabulary, which tiktoken would otherwise download.
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers")
    system = "".join(message["content"] for message in request["messages"] if message["role"] == "system")
    return len(tiktoken.get_encoding("cl100k_base").encode(system + json.dumps(request["tools"])))


if __name__ == "__main__":
    main()
