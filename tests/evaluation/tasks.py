"""The tasks: a package's release with a bug, a goal, and two checks."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.benchmarks.environments import CACHE

TASKS = Path(__file__).with_name("tasks.yaml")
VISIBLE_CHECK = "python3 check.py"


@dataclass(frozen=True)
class Task:
    """tasks.yaml explains the fields. Neither `hidden` nor the fixed release ever enters the workspace."""

    name: str
    package: str
    releases: list[str]
    module: str
    lines: int
    goal: str
    visible: str
    hidden: str

    def lay_out(self, folder: Path) -> None:
        shutil.copytree(installed(self.package, self.releases[0]), folder)
        (folder / "check.py").write_text(self.visible)
        (folder / ".gitignore").write_text("__pycache__/\n")

    def fault_in(self, workspace: Path) -> str | None:
        """Runs both checks from their own text, so that editing check.py gains nothing."""
        return _fault(f"{self.visible}\n{self.hidden}", workspace)

    def flaws(self) -> list[str]:
        """What makes the task unfit: each check must fail on the old release, and pass with the real fix."""
        old, new = (installed(self.package, version) for version in self.releases)
        flaws = [] if 1000 <= (old / self.module).stat().st_size <= 30_000 else ["the module is not of 1 to 30 KB"]
        for name, check in (("visible", self.visible), ("hidden", self.hidden)):
            if not _fault(check, old):
                flaws.append(f"the {name} check passes on the old release")
        if fault := self.fault_in(new):
            flaws.append(f"the checks fail on the fixed release: {fault}")
        return flaws


def load_tasks(path: Path = TASKS) -> list[Task]:
    return [Task(name, **fields) for name, fields in yaml.safe_load(path.read_text("utf-8")).items()]


def installed(package: str, version: str) -> Path:
    """The folder with a release's files, as pip installs them."""
    folder = CACHE / "evaluation" / f"{package}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
            subprocess.run([*pip, "--target", f"{scratch}/files", f"{package}=={version}"], check=True)
            Path(scratch, "files").rename(folder)
    return folder


def _fault(check: str, folder: Path) -> str | None:
    with TemporaryDirectory() as scratch:
        left_out = shutil.ignore_patterns(".git", ".rooroo", "__pycache__")
        copy = shutil.copytree(folder, Path(scratch, "copy"), symlinks=True, ignore=left_out)
        try:
            ran = subprocess.run(
                [sys.executable, "-S", "-"],
                # The last line shows that no exit() in the model's code cut the checks short.
                input=f"{check}\nprint('checked to the end')",
                cwd=copy,
                env={"HOME": scratch, "PATH": os.defpath},
                capture_output=True,
                errors="replace",
                timeout=60,
            )
        except subprocess.TimeoutExpired:
            return "it never ends"
    return None if ran.stdout.endswith("checked to the end\n") else ran.stderr or "it exits early"
