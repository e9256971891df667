"""Has a model fix real bugs through rooroo or mini-swe-agent, and scores it by checks that it never sees.

Other options, such as --api-base, go to `rooroo run`. The hidden checks run the model's code without your keys, but
outside any sandbox. The embedded model is started once, so its prompt cache lasts from one task to the next.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path

from experts.models.local.server import Server
from tests.evaluation import embedded, peer, trial
from tests.evaluation.tasks import TASKS, Task, load_tasks
from tests.evaluation.trial import FALSE_DONE, SOLVED, Limits, NotRun, Score


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.evaluation", description=__doc__, allow_abbrev=False)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--model", metavar="NAME")
    what.add_argument("--check", action="store_true", help="test the tasks against their real fixes, with no model")
    parser.add_argument("--agent", choices=["rooroo", "mini-swe-agent"], default="rooroo")
    parser.add_argument("--tasks", type=Path, default=TASKS, metavar="FILE", help="your own tasks, to develop with")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PART", help="parts of the tasks' names")
    parser.add_argument("--max-steps", type=int, default=30, metavar="N", help="steps for a task (30)")
    parser.add_argument("--cpu-seconds", type=int, default=120, metavar="N", help="of the embedded model, a task (120)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the results; name it again to resume")
    options, flags = parser.parse_known_args()
    tasks = load_tasks(options.tasks)
    if unknown := [part for part in options.only if not any(part in task.name for task in tasks)]:
        parser.error(f"no task's name holds {unknown[0]!r}. The tasks are: {', '.join(task.name for task in tasks)}")
    tasks = [task for task in tasks if any(part in task.name for part in options.only)]
    if options.check:
        flaws = [f"{task.name}: {flaw}" for task in tasks for flaw in task.flaws()]
        print("\n".join(flaws) or f"All {len(tasks)} tasks fail on their release and pass with the real fix.")
        sys.exit(bool(flaws))

    options.out = (options.out or Path(tempfile.mkdtemp(prefix="rooroo-evaluation-"))).resolve()
    is_embedded = options.model.partition("/")[0] == "local"
    method = f"{options.agent} on {' '.join([options.model, *flags])}; a task gets {options.max_steps} steps"
    method += f" and {options.cpu_seconds} CPU seconds of the model." if is_embedded else "."
    saved = options.out / "method.txt"
    if any(options.out.glob("*")) and not (saved.exists() and saved.read_text() == method):
        parser.error(f"{options.out} holds something other than a run with these options. Name a new folder.")
    options.out.mkdir(parents=True, exist_ok=True)
    saved.write_text(method)
    print(f"{method}\nWorkspaces and transcripts are kept in {options.out}.\n")
    with embedded.serve(options.model) if is_embedded else nullcontext() as server:
        evaluate(tasks, options, flags, server)


def evaluate(tasks: list[Task], options: argparse.Namespace, flags: list[str], server: Server | None) -> None:
    print("| Task | Outcome | Calls | Tokens | Model's CPU seconds |\n|---|---|---|---|---|", flush=True)
    scores = []
    for task in tasks:
        saved = options.out / task.name / "score.json"
        if not saved.exists():
            shutil.rmtree(saved.parent, ignore_errors=True)  # what an interrupted run left
            try:
                saved.write_text(json.dumps(asdict(attempt(task, options, flags, server)), indent=2))
            except NotRun as error:
                sys.exit(f"{options.agent} could not run {task.name}:\n{error}")
        scores.append(score := Score(**json.loads(saved.read_text())))
        outcome = f"{score.outcome}, `{score.evidence}`" if score.evidence else score.outcome
        print(line(task.name, outcome, [score]), flush=True)
    print(total("One-line fixes", [score for score, task in zip(scores, tasks, strict=True) if task.lines == 1]))
    print(total("All", scores))


def attempt(task: Task, options: argparse.Namespace, flags: list[str], server: Server | None) -> Score:
    model, env, limits = options.model, dict(os.environ), Limits(options.max_steps)
    if server:
        embedded.wait_until_idle(server)
        model, flags, env = embedded.MODEL, embedded.FLAGS + flags, env | embedded.variables_for(server)
        limits = Limits(options.max_steps, options.cpu_seconds, partial(embedded.cpu_seconds, server))
    if options.agent == "rooroo":
        return trial.attempt(task, options.out / task.name, [*flags, "--model", model], env, limits)
    return peer.attempt(task, options.out / task.name, model, env, limits)


def total(name: str, scores: list[Score]) -> str:
    outcomes = [score.outcome for score in scores]
    tally = f"{outcomes.count(SOLVED)} of {len(scores)} solved, {outcomes.count(FALSE_DONE)} false Done"
    unreported = sum(score.passes and score.outcome != SOLVED for score in scores)
    return line(f"**{name}**", f"{tally}, {unreported} fixed but not reported", scores)


def line(name: str, outcome: str, scores: list[Score]) -> str:
    calls, tokens, seconds = (sum(getattr(score, key) for score in scores) for key in ("calls", "tokens", "seconds"))
    return f"| {name} | {outcome} | {calls} | {tokens:,} | {seconds:.0f} |"


if __name__ == "__main__":
    main()
