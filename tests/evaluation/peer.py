"""Runs mini-swe-agent on one task, and scores it as rooroo is scored."""

import json
from pathlib import Path

from tests.benchmarks.environments import CACHE, programs_of
from tests.evaluation.tasks import VISIBLE_CHECK, Task
from tests.evaluation.trial import Limits, NotRun, Score, outcome_of, passes_in, run_within, start_workspace

# How it ended, as rooroo's exit code. It saves no ending when it is stopped.
EXIT_CODES = {"Submitted": 0, "RepeatedFormatError": 1, "LimitsExceeded": 4, "": None}
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


def attempt(task: Task, folder: Path, model: str, env: dict[str, str], limits: Limits) -> Score:
    trajectory = folder / "trajectory.json"
    goal = f"{task.goal}\n\nThis check must pass: `{VISIBLE_CHECK}`"
    command = [programs_of("mini-swe-agent", CACHE) / "python", Path(__file__).with_name("with_mini_swe_agent.py")]
    command += [goal, model, str(limits.steps), trajectory]
    env = {**env, **OFFLINE, "MSWEA_GLOBAL_CONFIG_DIR": str(folder / "config")}
    start_workspace(task, folder, env)
    exit_code, seconds = run_within(limits, command, folder, env)
    if exit_code:
        raise NotRun((folder / "stderr.txt").read_text().strip()[-2000:])

    messages = json.loads(trajectory.read_text())["messages"] if trajectory.exists() else [{}]
    extras = [message.get("extra", {}) for message in messages]
    replies = [extra["response"] for extra in extras if "response" in extra]
    ending = extras[-1].get("exit_status", "")
    passes = passes_in(task, folder)
    return Score(
        task=task.name,
        outcome=outcome_of(EXIT_CODES[ending], passes),
        evidence="",
        passes=passes,
        calls=len(replies),
        tokens=sum(reply["usage"]["total_tokens"] for reply in replies),
        seconds=seconds,
        said=ending,
    )
