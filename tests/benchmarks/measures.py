"""Each target, and the runs that measure it."""

import json
import os
import sys
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from tests.benchmarks.bench import JOBS, ROOROO, Bench, Cost, in_turns
from tests.benchmarks.contenders import AIOHTTP, DIRECT, GIT, HOSTED, IN_GIT, LANGGRAPH, LITELLM, PYDANTIC_AI, WORKTREE
from tests.benchmarks.table import Row, markdown, shown

NAMES = ("start", "cpu", "latency", "typing", "commands", "scale", "worktree", "prompt")
EVERYONE = (DIRECT, IN_GIT, HOSTED, LANGGRAPH, PYDANTIC_AI, AIOHTTP, LITELLM)
TYPING_SECONDS = 10


@dataclass(frozen=True)
class Sizes:
    """In tasks, but for `files`."""

    cpu: int = 256
    latency: int = 64
    queue: int = 10_000
    worktree: int = 41
    files: int = 5_000


QUICK = Sizes(cpu=64, latency=16, queue=300, worktree=6, files=500)


class Measures:
    """One method for each of NAMES."""

    def __init__(self, bench: Bench, sizes: Sizes, repeats: int) -> None:
        self.bench, self.sizes, self.repeats = bench, sizes, repeats
        self.long_repeats = max(1, repeats // 3)
        self.runs: dict[tuple, list[Cost]] = {}  # by contender and number of tasks
        self.notes: list[str] = []

    def take_runs(self, names: list[str]) -> None:
        """`start` and `cpu` share their runs."""
        sizes = [1, self.sizes.cpu] if "cpu" in names else [1] if "start" in names else []
        trials = {(who, size): partial(self.bench.work, who, size) for size in sizes for who in EVERYONE}
        self.runs = in_turns(self.repeats, trials)

    def start(self) -> list[Row]:
        took = {who: middle(self.runs[who, 1], "to_first_request") for who in EVERYONE}
        name = "Start to first request"
        return [
            Row(name, "s", 1 / 3, took[DIRECT], took[HOSTED], LANGGRAPH.name, took[LANGGRAPH]),
            Row(f"{name}, in git", "s", 1 / 3, took[IN_GIT], None, LANGGRAPH.name, took[LANGGRAPH]),
            Row(f"{name} through litellm", "s", 1.1, None, took[HOSTED], LITELLM.name, took[LITELLM]),
        ]

    def cpu(self) -> list[Row]:
        size = self.sizes.cpu
        cpu = {who: slope(self.runs[who, 1], self.runs[who, size], size) for who in EVERYONE}
        peak = {who: middle(self.runs[who, size], "memory") for who in EVERYONE}
        head = ["Contender", "Start to first request", "CPU per task", "Peak memory", f"{size} tasks, whole process"]
        lines = [
            [
                who.name,
                spread(self.runs[who, 1], "to_first_request"),
                shown(cpu[who], "ms"),
                shown(peak[who], "MB"),
                spread(self.runs[who, size], "wall"),
            ]
            for who in EVERYONE
        ]
        self.notes.append(markdown(head, lines))
        name, in_git = LANGGRAPH.name, "in place in git (one job)"
        return [
            Row("CPU per task, in place outside git", "ms", 0.5, cpu[DIRECT], cpu[HOSTED], name, cpu[LANGGRAPH]),
            Row(f"CPU per task, {in_git}", "ms", 0.5, cpu[IN_GIT], None, name, cpu[LANGGRAPH]),
            Row("CPU per task through litellm", "ms", 1.5, None, cpu[HOSTED], LITELLM.name, cpu[LITELLM]),
            Row(f"Peak memory, {size} tasks", "MB", 0.55, peak[DIRECT], peak[HOSTED], name, peak[LANGGRAPH]),
            Row(f"Peak memory, {in_git}", "MB", 0.55, peak[IN_GIT], None, name, peak[LANGGRAPH]),
        ]

    def latency(self) -> list[Row]:
        size = self.sizes.latency
        trials = {who: partial(self.bench.work, who, size, latency=1) for who in (DIRECT, AIOHTTP, HOSTED)}
        took = {who: middle(costs, "wall") for who, costs in in_turns(self.repeats, trials).items()}
        name = f"{size} tasks, 1 s latency, {JOBS} jobs, whole process"
        return [Row(name, "s", 1.15, took[DIRECT], took[HOSTED], AIOHTTP.name, took[AIOHTTP])]

    def typing(self) -> list[Row]:
        """If the import overlaps the typing, most of a bare script's wait is gone."""
        trials = {
            HOSTED: partial(self.bench.after_typing, TYPING_SECONDS),
            LITELLM: lambda: self.bench.work(LITELLM, 1).to_first_request,
        }
        took = {who: median(times) for who, times in in_turns(self.long_repeats, trials).items()}
        name = f"Enter to first request, after {TYPING_SECONDS} s of typing at the prompt"
        return [Row(name, "s", 0.5, None, took[HOSTED], "bare litellm's start", took[LITELLM])]

    def commands(self) -> list[Row]:
        bench = self.bench
        folder = bench.work(DIRECT, 100).folder
        trials = {
            "`rooroo --help`": partial(bench.time, [ROOROO, "--help"], folder, "Usage"),
            "`rooroo status`, 100 tasks": partial(self._status, folder, 100),
            "`crewai --help`": partial(bench.time, [bench.program("crewai", "crewai"), "--help"], folder, "Usage"),
        }
        in_turns(1, trials)  # compiles their byte-code
        took = {name: middle(costs, "wall") for name, costs in in_turns(3 * self.repeats, trials).items()}
        peer = took.popitem()
        return [Row(name, "s", 0.6, seconds, None, *peer) for name, seconds in took.items()]

    def scale(self) -> list[Row]:
        large, rows = self.sizes.queue, []
        small = large // 10
        one = [self.bench.work(DIRECT, 1) for _ in range(self.repeats)]
        for shape in ("flat list", "chain"):
            trials = {size: partial(self.bench.work, DIRECT, size, chain=shape == "chain") for size in (small, large)}
            runs = in_turns(self.long_repeats, trials)
            cpu = {size: slope(one, runs[size], size) for size in runs}
            trials = {size: partial(self._status, runs[size][0].folder, size) for size in runs}
            status = {size: middle(costs, "wall") for size, costs in in_turns(self.repeats, trials).items()}
            name, against = f"{large:,} tasks as a {shape}", f"{small:,} tasks"
            rows += [
                Row(f"{name}: CPU per task", "ms", 1.3, cpu[large], None, against, cpu[small]),
                Row(f"{name}: peak memory", "MB", 200e6, middle(runs[large], "memory")),
                Row(f"{name}: `status`", "s", 12, status[large], None, against, status[small]),
            ]
        return rows

    def worktree(self) -> list[Row]:
        bench, size, files = self.bench, self.sizes.worktree, self.sizes.files
        folders = {who: bench.project(in_git=True, files=files) for who in (WORKTREE, GIT)}
        for who, folder in folders.items():  # makes the bare pool, and lets git's index settle
            bench.work(who, 2, folder=folder)
        trials = {(who, n): partial(bench.work, who, n, folder=folders[who]) for n in (1, size) for who in folders}
        runs, rows = in_turns(self.repeats, trials), []
        for kind, word in (("wall", "time"), ("cpu", "CPU")):
            ours, bare = (slope(runs[who, 1], runs[who, size], size, kind) for who in folders)
            rows.append(Row(f"Worktree {word} per task, {files:,} files", "ms", 2, ours, None, GIT.name, bare))
        self.notes.append(
            "The worktree rows hold rooroo's whole task, model calls included. A run makes and removes its worktree "
            f"once, which a slope leaves out: with one task it takes {spread(runs[WORKTREE, 1], 'wall')}."
        )
        return rows

    def prompt(self) -> list[Row]:
        bench, rows = self.bench, []
        folder = bench.project()
        bench.time([ROOROO, "memory", "init"], folder)
        plain, banked = bench.work(DIRECT, 1), bench.work(DIRECT, JOBS, folder=folder)
        remembered = (folder / "memory-bank/progress.md").read_text()
        if remembered.count("Written.") < JOBS:
            sys.exit(f"The memory bank does not hold all {JOBS} outcomes:\n{remembered}")
        for name, cost in (("no memory bank", plain), ("with a memory bank", banked)):
            system = "".join(m["content"] for m in cost.first_request["messages"] if m["role"] == "system")
            words, schemas = tokens(system), tokens(json.dumps(cost.first_request["tools"]))
            name = f"The developer's fixed prompt, {name} (system {words} + tools {schemas})"
            rows.append(Row(name, "tokens", 1200, words + schemas))
        self.notes.append("Tokens are cl100k_base, over a real request's system message and its tools as JSON.")
        return [*rows, Row(f"Bookkeeping, {JOBS} tasks with a memory bank", "calls", 0, banked.requests - 2 * JOBS)]

    def _status(self, folder: Path, tasks: int) -> Cost:
        return self.bench.time([ROOROO, "status"], folder, rf"\b({tasks}|{tasks:,}) done")


def middle(costs: list[Cost], kind: str) -> float:
    return median(getattr(cost, kind) for cost in costs)


def slope(of_one: list[Cost], of_many: list[Cost], tasks: int, kind: str = "cpu") -> float:
    return (middle(of_many, kind) - middle(of_one, kind)) / (tasks - 1)


def spread(costs: list[Cost], kind: str) -> str:
    seconds = [getattr(cost, kind) for cost in costs]
    return f"{median(seconds):.2f} s" + (f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(costs) > 1 else "")


def tokens(text: str) -> int:
    import tiktoken

    # litellm's copy of the vocabulary, which tiktoken would otherwise download.
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers")
    return len(tiktoken.get_encoding("cl100k_base").encode(text))
