"""Runs the installed rooroo on one task, and scores what it left."""

import json
import math
import signal
import subprocess
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.evaluation.tasks import VISIBLE_CHECK, Task

ROOROO = Path(sysconfig.get_path("scripts"), "rooroo")
SOLVED, FALSE_DONE, OUT_OF_BUDGET = "solved", "false Done", "out of budget"


@dataclass(frozen=True)
class Limits:
    """For one task. `clock` tells the CPU seconds that the model's server has used so far."""

    steps: int
    seconds: float = math.inf
    clock: Callable[[], float] = lambda: 0


@dataclass(frozen=True)
class Score:
    task: str
    outcome: str
    evidence: str
    passes: bool  # both checks, on the files as the agent left them
    calls: int
    tokens: int
    seconds: float
    said: str


class NotRun(Exception):
    """The agent never reached the model, which says nothing of quality."""


def attempt(task: Task, folder: Path, flags: list[str], env: dict[str, str], limits: Limits) -> Score:
    command = [ROOROO, "run", task.goal, "--json", "--expert", "developer", "--verify", VISIBLE_CHECK]
    command += ["--max-steps", str(limits.steps), *flags]
    # Its approvals stay out of the user's own, and a slow model on a busy machine has not stalled.
    env = {**env, "XDG_STATE_HOME": str(folder / "state"), "ROOROO_STALL_SECONDS": "7200"}
    start_workspace(task, folder, env)
    exit_code, seconds = run_within(limits, command, folder, env)

    events = [json.loads(line) for line in (folder / "stdout.txt").read_text().splitlines()]
    summary = events[-1] if events else {}
    calls = sum(event["event_type"] == "MODEL_REPLIED" for event in events)
    if summary.get("event_type") != "RUN_SUMMARY" or (exit_code in (2, 5) and not calls):
        raise NotRun((folder / "stderr.txt").read_text().strip()[-2000:])
    passes = passes_in(task, folder)
    last = summary["tasks"][-1] if summary["tasks"] else {}
    return Score(
        task=task.name,
        outcome=outcome_of(exit_code, passes),
        evidence=last.get("evidence") or "",
        passes=passes,
        calls=calls,
        tokens=summary["usage"]["tokens"],
        seconds=seconds,
        said=summary["error"] or last.get("question") or last.get("message") or "",
    )


def start_workspace(task: Task, folder: Path, env: dict[str, str]) -> None:
    task.lay_out(folder / "workspace")
    git = ["git", "-c", "user.name=Evaluation", "-c", "user.email=evaluation@example.invalid", "-c", "commit.gpgsign=0"]
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Begin")):
        subprocess.run([*git, *arguments], cwd=folder / "workspace", env=env, check=True)


def run_within(limits: Limits, command: list, folder: Path, env: dict[str, str]) -> tuple[int | None, float]:
    """The exit code, or None if the limit stopped the agent, and the model's seconds."""
    began = limits.clock()
    with (
        (folder / "stdout.txt").open("w") as out,
        (folder / "stderr.txt").open("w") as err,
        subprocess.Popen(
            command, cwd=folder / "workspace", env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ) as agent,
    ):
        while (spent := limits.clock() - began) < limits.seconds:
            with suppress(subprocess.TimeoutExpired):
                return agent.wait(0.5), limits.clock() - began
        agent.send_signal(signal.SIGTERM)
        return None, spent


def passes_in(task: Task, folder: Path) -> bool:
    fault = task.fault_in(folder / "workspace")
    if fault:
        (folder / "hidden-check.txt").write_text(fault)
    return not fault


def outcome_of(exit_code: int | None, passes: bool) -> str:
    """Right work that was never reported Done is not solved: a user would not know to take it."""
    if exit_code == 0:
        return SOLVED if passes else FALSE_DONE
    return {1: "failed", 3: "waiting", 4: OUT_OF_BUDGET, None: OUT_OF_BUDGET}.get(exit_code, f"exit {exit_code}")
