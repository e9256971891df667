"""Has a model do small tasks through rooroo or mini-swe-agent, and scores them by checks that it never sees.

Other options, such as --api-base, go to `rooroo run`. The hidden checks run the model's code without your keys, but
outside any sandbox. The embedded model is started once, so its prompt cache lasts from one task to the next.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from tests.evaluation import embedded, peer
from tests.evaluation.trial import FALSE_DONE, SETS, SOLVED, NotRun, Score, Task, attempt, load_tasks


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.evaluation", description=__doc__, allow_abbrev=False)
    parser.add_argument("--model", required=True, metavar="NAME")
    parser.add_argument("--agent", choices=["rooroo", "mini-swe-agent"], default="rooroo")
    parser.add_argument("--verify", action="store_true", help="give the agent each task's visible check")
    parser.add_argument("--triage", action="store_true", help="let the navigator choose the expert")
    parser.add_argument("--set", choices=SETS, help="run one set of tasks, not all")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PART", help="parts of the tasks' names")
    parser.add_argument("--max-steps", type=int, default=10, metavar="N", help="model calls for a task (10)")
    parser.add_argument("--deadline", type=int, default=60, metavar="SECONDS", help="time for a task (60)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder for the workspaces and transcripts")
    options, flags = parser.parse_known_args()
    set_names = [options.set] if options.set else list(SETS)
    tasks = {name: task for set_name in set_names for name, task in load_tasks(set_name).items()}
    if unknown := [part for part in options.only if not any(part in name for name in tasks)]:
        parser.error(f"no task's name holds {unknown[0]!r}. The tasks are: {', '.join(tasks)}")
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists. Name a new folder.")

    out = (options.out or Path(tempfile.mkdtemp(prefix="rooroo-evaluation-"))).resolve()
    print(
        f"{options.agent} on {options.model}, {'with' if options.verify else 'without'} --verify, "
        f"{'through triage' if options.triage else 'expert named'}; a task gets {options.max_steps} steps "
        f"and {options.deadline} s.\nWorkspaces and transcripts are kept in {out}."
    )
    chosen = [task for name, task in tasks.items() if any(part in name for part in options.only)]
    is_embedded = options.model.partition("/")[0] == "local"
    with embedded.serve(options.model) if is_embedded else nullcontext({}) as variables:
        if is_embedded:
            options.model, flags = embedded.MODEL, embedded.FLAGS + flags
        evaluate(chosen, out, options, flags, os.environ | variables)


def evaluate(tasks: list[Task], out: Path, options: argparse.Namespace, flags: list[str], env: dict[str, str]) -> None:
    model, steps, seconds, verify = options.model, options.max_steps, options.deadline, options.verify
    flags = [*flags, "--model", model, "--max-steps", str(steps), "--deadline", str(seconds)]
    scores = []
    for set_name, members in groupby(tasks, key=lambda task: task.set_name):
        print(f"\nThe {set_name} set\n")
        print("| Task | Outcome | Hidden check | Calls | Tokens | Seconds |\n|---|---|---|---|---|---|", flush=True)
        for task in members:
            try:
                if options.agent == "rooroo":
                    score = attempt(task, out / task.name, flags, env, verify=verify, triage=options.triage)
                else:
                    score = peer.attempt(task, out / task.name, env, model, steps, seconds, verify)
            except NotRun as error:
                sys.exit(f"{options.agent} could not run {task.name}:\n{error}")
            scores.append(score)
            (out / "scores.json").write_text(json.dumps([asdict(score) for score in scores], indent=2))
            outcome = f"{score.outcome}, `{score.evidence}`" if score.evidence else score.outcome
            print(line(task.name, outcome, score.hidden_check, [score]), flush=True)
        print(total([score for score in scores if score.set_name == set_name]))


def total(scores: list[Score]) -> str:
    outcomes, checks = [score.outcome for score in scores], [score.hidden_check for score in scores]
    tally = f"{outcomes.count(SOLVED)} of {len(scores)} solved, {outcomes.count(FALSE_DONE)} false Done"
    false_proofs = sum(score.outcome == FALSE_DONE and score.evidence == "proved" for score in scores)
    return line("**Total**", f"{tally} ({false_proofs} `proved`)", f"{checks.count('passes')} pass", scores)


def line(name: str, outcome: str, check: str, scores: list[Score]) -> str:
    calls, tokens, seconds = (sum(getattr(score, key) for score in scores) for key in ("calls", "tokens", "seconds"))
    return f"| {name} | {outcome} | {check} | {calls} | {tokens:,} | {seconds:.0f} |"


if __name__ == "__main__":
    main()
