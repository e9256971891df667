"""Workspaces as released versions stored them. Every later version must open them, so the files never change."""

import shutil
import subprocess
from pathlib import Path

from tests.harness.model import done


def restore(project, name):
    stored = Path(__file__).parent / name
    project.git("init", "--quiet", "--initial-branch=main")
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.root, input=(stored / "history.txt").read_bytes(), check=True
    )
    project.git("reset", "--quiet", "--hard")
    shutil.copytree(stored / "dot-rooroo", project.root / ".rooroo")
    shutil.copytree(stored / "memory-bank", project.root / "memory-bank", dirs_exist_ok=True)


def test_format_1_opens_whole_and_resumes(project, model):
    restore(project, "format-1")
    tasks = project.run("status", "--json").tasks
    (killed,) = (name for name in tasks if name.startswith("ROO#SUB_"))  # stored as running
    named = ("done", "waiting", "blocked", "failed", "cancelled", "pending")
    assert {name: task["status"] for name, task in tasks.items()} == {
        **{n: n for n in named},
        "planner": "done",
        killed: "pending",
    }
    assert tasks["done"]["verified"] and tasks["waiting"]["question"] == "Which colour?"
    assert "The well is dry." in project.run("show", "failed", "--conversation").out
    assert "TASK_DONE" in project.run("log").out and "+unlanded" in project.run("diff", "waiting").out

    model.on("*", done())
    project.run("answer", "waiting", "Teal.")
    project.run("batch", "--retry-failed")
    assert project.landed() == ["done", "waiting", killed] and not model.heard("done")
    assert (project.read("notes.txt"), project.read("half.txt")) == ("first\nunlanded\n", "half\n")
    assert "Which colour?" in model.heard("waiting")[0].text and "Keep notes short." in model.heard("pending")[0].text
    project.run("undo", "done")
    assert not project.exists("done.txt")
