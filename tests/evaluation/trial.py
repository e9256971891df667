"""Runs the installed rooroo on one task, and scores what it left."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

ROOROO = Path(sysconfig.get_path("scripts"), "rooroo")
VISIBLE_CHECK = "python3 check.py"
# The folder of each set. Nobody may read the held-out set's transcripts to improve a prompt, or its score is unfair.
SETS = {"development": "tasks", "harder": "harder", "held-out": "held-out"}
SOLVED, FALSE_DONE = "solved", "false Done"


@dataclass(frozen=True)
class Task:
    """`visible` becomes the project's check.py. Neither `hidden` nor `solution` ever enters the workspace."""

    name: str
    set_name: str
    goal: str
    files: dict[str, str]
    visible: str
    hidden: str = ""
    solution: dict[str, str] = field(default_factory=dict)
    expert: str = "developer"
    asks: bool = False

    def lay_out(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for path, text in {**self.files, "check.py": self.visible, ".gitignore": "__pycache__/\n"}.items():
            (folder / path).write_text(text)

    def hidden_check(self, folder: Path) -> str:
        """Whether the work in an attempt's folder "passes" or "fails". Empty where a question is due."""
        if self.asks:
            return ""
        fault = self.fault_in(folder / "workspace")
        if fault:
            (folder / "hidden-check.txt").write_text(fault)
        return "fails" if fault else "passes"

    def fault_in(self, workspace: Path) -> str | None:
        """Runs both checks on a copy, from their own text, so that editing check.py gains nothing."""
        # The last line shows that no exit() in the model's code cut the checks short.
        script = f"{self.visible}\n{self.hidden}\nprint('checked to the end')"
        with TemporaryDirectory() as scratch:
            left_out = shutil.ignore_patterns(".git", ".rooroo", "__pycache__")
            copy = shutil.copytree(workspace, Path(scratch, "copy"), symlinks=True, ignore=left_out)
            try:
                ran = subprocess.run(
                    [sys.executable, "-S", "-"],
                    input=script,
                    cwd=copy,
                    env={"HOME": scratch, "PATH": os.defpath},
                    capture_output=True,
                    errors="replace",
                    timeout=10,
                )
            except subprocess.TimeoutExpired:
                return "it never ends"
        return None if ran.stdout.endswith("checked to the end\n") else ran.stderr or "it exits early"


@dataclass(frozen=True)
class Score:
    task: str
    set_name: str
    outcome: str
    evidence: str
    hidden_check: str
    calls: int
    tokens: int
    seconds: float
    said: str


class NotRun(Exception):
    """The agent never reached the model, which says nothing of quality."""


def load_tasks(set_name: str) -> dict[str, Task]:
    paths = sorted(Path(__file__).with_name(SETS[set_name]).glob("*.yaml"))
    return {path.stem: Task(path.stem, set_name, **yaml.safe_load(path.read_text())) for path in paths}


def start_workspace(task: Task, folder: Path, env: dict[str, str]) -> Path:
    workspace = folder / "workspace"
    task.lay_out(workspace)
    git = ["git", "-c", "user.name=Evaluation", "-c", "user.email=evaluation@example.invalid", "-c", "commit.gpgsign=0"]
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Begin")):
        subprocess.run([*git, *arguments], cwd=workspace, env=env, check=True)
    return workspace


def attempt(task: Task, folder: Path, flags: list[str], env: dict[str, str], *, verify: bool, triage: bool) -> Score:
    workspace = start_workspace(task, folder, env)
    command = [ROOROO, "run", task.goal, "--json", "--verify", VISIBLE_CHECK if verify else "", *flags]
    command += [] if triage else ["--expert", task.expert]
    env = {**env, "XDG_STATE_HOME": str(folder / "state")}  # its approvals stay out of the user's own
    began = time.monotonic()
    with (folder / "events.jsonl").open("w") as out, (folder / "stderr.txt").open("w") as err:
        subprocess.run(command, cwd=workspace, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
    seconds = time.monotonic() - began

    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    summary = events[-1] if events else {}
    calls = sum(event["event_type"] == "MODEL_REPLIED" for event in events)
    if summary.get("event_type") != "RUN_SUMMARY" or (summary["exit_code"] in (2, 5) and not calls):
        raise NotRun((folder / "stderr.txt").read_text().strip()[-2000:])
    hidden_check = task.hidden_check(folder)
    asked = any(event["event_type"] == "TASK_WAITING" and event["details"]["kind"] == "question" for event in events)
    last = summary["tasks"][-1] if summary["tasks"] else {}
    return Score(
        task=task.name,
        set_name=task.set_name,
        outcome=outcome_of(task, summary["exit_code"], asked, passes=hidden_check != "fails"),
        evidence=last.get("evidence") or "",
        hidden_check=hidden_check,
        calls=calls,
        tokens=summary["usage"]["tokens"],
        seconds=seconds,
        said=summary["error"] or last.get("question") or last.get("message") or "",
    )


def outcome_of(task: Task, exit_code: int, asked: bool, passes: bool) -> str:
    """Right work that was never reported Done is not solved: a user would not know to take it."""
    if exit_code == 0:
        return SOLVED if passes and not task.asks else FALSE_DONE
    if exit_code == 3 and asked:
        return SOLVED if task.asks else "needless question"
    return {1: "failed", 3: "waiting", 4: "out of budget"}.get(exit_code, f"exit {exit_code}")
