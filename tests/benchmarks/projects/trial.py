"""Prepares one real project, and runs `rooroo batch` on it with a good task and a breaking one."""

import asyncio
import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import yaml

from experts.permissions.access import CommandPolicy
from experts.sandbox.shell import Shell, own_access
from navigator.workspace.git.repo import Repo
from navigator.workspace.worktree.isolation import Worktrees
from tests.harness.model import FakeModel, call, command, done, give_up, write
from tests.harness.project import INSTALLED, KEY

HERE = Path(__file__).parent
PROJECTS = yaml.safe_load((HERE / "projects.yaml").read_text())
_TOOLS = {
    "uv": 'python3 -m venv "$TOOLS/uv" && "$TOOLS/uv/bin/pip" install -q "uv<1"',
    "poetry": 'python3 -m venv "$TOOLS/poetry" && "$TOOLS/poetry/bin/pip" install -q "poetry<3"',
    "tox": 'python3 -m venv "$TOOLS/tox" && "$TOOLS/tox/bin/pip" install -q "tox<5"',
    "pnpm": 'npm install --silent --global --prefix "$TOOLS/pnpm" pnpm@9',
    "yarn": 'npm install --silent --global --prefix "$TOOLS/yarn" yarn@1',
}


@dataclass
class Result:
    good_landed: bool
    breaking_stopped: bool  # by the check, and not by something else
    green_afterwards: bool
    preparation_seconds: float
    preparation_cpu_seconds: float
    log: str

    @property
    def is_right(self):
        return self.good_landed and self.breaking_stopped and self.green_afterwards


def _cpu_seconds():
    """Of this process and its children."""
    return sum(os.times()[:4])


class Trial:
    def __init__(self, name, base):
        """A project that is already prepared under `base` is used again."""
        self.project, self.base, self.root = PROJECTS[name], base, base / name
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("ROOROO_", "GIT_"))}
        self.env.pop("VIRTUAL_ENV", None)
        self.env |= {"TOOLS": str(base / "tools"), "XDG_CACHE_HOME": str(base / "cache")}
        for who in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{who}_NAME": "Test", f"GIT_{who}_EMAIL": "test@example.invalid"}
        if "needs" in self.project:
            self._put_on_path(base / "tools" / self.project["needs"] / "bin")
        if "activate" in self.project:
            self.env["VIRTUAL_ENV"] = str(self.root / self.project["activate"])
            self._put_on_path(self.root / self.project["activate"] / "bin")

    def prepare(self):
        if (self.root / ".git/refs/tags/prepared").exists():
            self._shell("git reset -q --hard prepared && rm -rf .rooroo")
        else:
            subprocess.run(["rm", "-rf", self.root], check=True)
            self.root.mkdir(parents=True)
            tool = self.project.get("needs")
            if tool and not (self.base / "tools" / tool / "bin" / tool).exists():
                self._shell(_TOOLS[tool])
            self._shell(f". {shlex.quote(str(HERE / 'fetch.sh'))}\n{self.project['fetch']}")
            self._shell("git init -q -b main && git add -A && git commit -qm Begin")
            self._shell(self.project["install"])
            self._shell("git add -A && git commit -qm Install --allow-empty --no-verify && git tag prepared")
        self._shell(self.project["check"])  # the developer has run the tests, and they pass

    def run(self, commands="auto"):
        project, model = self.project, FakeModel()
        source = project["source"]
        text = (self.root / source).read_text()
        assert project["old"] in text, f"{source} does not hold {project['old']}"
        model.on("good", command(f"echo {shlex.quote(project['comment'])} >> {source}"), done(source))
        broken = write(source, text.replace(project["old"], project["new"]))
        model.on("breaking", call("read_file", path=source), broken, done(source), give_up())
        queue = self.base / "queue.jsonl"
        tasks = [{"id": name, "goal": f"Edit {source}.", "expert": "developer"} for name in ("good", "breaking")]
        queue.write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
        env = self.env | {"ROOROO_MODEL": "openai/fake", "ROOROO_API_BASE": model.url, "OPENAI_API_KEY": KEY}
        env |= {f"XDG_{kind}_HOME": str(self.base / kind.lower()) for kind in ("CONFIG", "STATE")}
        argv = [INSTALLED, "batch", queue, "--jobs=2", "--json", f"--commands={commands}", "--verify", project["check"]]
        try:
            ran = subprocess.run(argv, cwd=self.root, env=env, input="", capture_output=True, text=True)
        finally:
            model.stop()
        events = [json.loads(line) for line in ran.stdout.splitlines()]
        red = {event.get("task_id") for event in events if event.get("event_type") == "CHECK_FAILED"}
        landed = self._shell("git log --format='%(trailers:key=Rooroo-Task,valueonly)'").split()
        with mock.patch.dict(os.environ, env, clear=True):
            elapsed, cpu = zip(*(asyncio.run(self._preparation(commands)) for _ in range(3)), strict=True)
        return Result(
            good_landed="good" in landed,
            breaking_stopped="breaking" in red and "breaking" not in landed,
            green_afterwards=self._shell(f"if ({project['check']}) >&2; then echo green; fi") == "green\n",
            preparation_seconds=statistics.median(elapsed),
            preparation_cpu_seconds=statistics.median(cpu),
            log=ran.stderr + ran.stdout[-3000:],
        )

    async def _preparation(self, commands):
        """The time and CPU to make a new worktree and run an empty check in it, as the first task of a run does."""
        shell, access = Shell(CommandPolicy(commands=commands)), partial(own_access, home=self.root)
        worktrees = Worktrees(Repo.find(self.root), shell, None, print)
        start, cpu_at_start = time.monotonic(), _cpu_seconds()
        try:
            async with worktrees.checkout() as tip:
                assert (await shell.run("true", access(tip.folder), approved=True)).ok
                return time.monotonic() - start, _cpu_seconds() - cpu_at_start
        finally:
            await worktrees.close()

    def _put_on_path(self, folder):
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"

    def _shell(self, script):
        ran = subprocess.run(["bash", "-ec", script], cwd=self.root, env=self.env, capture_output=True, text=True)
        if ran.returncode:
            print(ran.stdout[-3000:], ran.stderr[-3000:], file=sys.stderr)
        ran.check_returncode()
        return ran.stdout
