"""Runs mini-swe-agent on one task, and scores it as rooroo is scored."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.environments import CACHE, programs_of
from tests.evaluation.trial import VISIBLE_CHECK, NotRun, Score, Task, outcome_of, start_workspace

# How it ended, as rooroo's exit code. It saves no ending when the deadline stops it.
EXIT_CODES = {"Submitted": 0, "RepeatedFormatError": 1, "LimitsExceeded": 4, "": 4}
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


def attempt(task: Task, folder: Path, env: dict[str, str], model: str, steps: int, seconds: int, verify: bool) -> Score:
    workspace, trajectory = start_workspace(task, folder, env), folder / "trajectory.json"
    goal = f"{task.goal}\n\nThis check must pass: `{VISIBLE_CHECK}`" if verify else task.goal
    command = [programs_of("mini-swe-agent", CACHE) / "python", Path(__file__).with_name("with_mini_swe_agent.py")]
    settings = json.dumps([goal, model, steps, str(trajectory)]).encode()
    env = {**env, **OFFLINE, "MSWEA_GLOBAL_CONFIG_DIR": str(folder / "config")}
    began, crashed = time.monotonic(), False
    with (folder / "stderr.txt").open("w") as log, suppress(subprocess.TimeoutExpired):
        ran = subprocess.run(command, input=settings, cwd=workspace, env=env, stdout=log, stderr=log, timeout=seconds)
        crashed = ran.returncode != 0
    took = time.monotonic() - began
    if crashed:
        raise NotRun((folder / "stderr.txt").read_text().strip()[-2000:])

    messages = json.loads(trajectory.read_text())["messages"] if trajectory.exists() else [{}]
    extras = [message.get("extra", {}) for message in messages]
    replies = [extra["response"] for extra in extras if "response" in extra]
    ending = extras[-1].get("exit_status", "")
    hidden_check = task.hidden_check(folder)
    return Score(
        task=task.name,
        set_name=task.set_name,
        outcome=outcome_of(task, EXIT_CODES[ending], asked=False, passes=hidden_check != "fails"),
        evidence="",
        hidden_check=hidden_check,
        calls=len(replies),
        tokens=sum(reply["usage"]["total_tokens"] for reply in replies),
        seconds=took,
        said=ending,
    )
