"""A scratch project, with its own home folder, in which tests run rooroo as a user would."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pexpect

from tests.harness.model import PATIENCE

INSTALLED = str(Path(sysconfig.get_path("scripts"), "rooroo"))
KEY = "sk-test-4f9c2b7e81d64a05b3"

# Forking from a process that has done the imports gives each run a real process without the cost of starting one.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "navigator.cli.main",
        "navigator.cli.launch",
        "navigator.delivery.pull_requests",
        "navigator.report.render",
        "experts.constrained.expert",
        "experts.results.reports",
        "experts.models.transports.openai_http",
        "acp",
        "aiohttp",
        "filelock",
        "pathspec",
        "yaml",
        "pexpect",
    ]
)


def task(task_id, *after, **keys):
    return {"id": task_id, "goal": f"Work on {task_id}.", "dependencies": after, **keys}


def until(condition):
    give_up_at = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.01)


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        """The last line of a --json command: for a run, its summary."""
        return self.events[-1]

    @property
    def tasks(self):
        return {task["task_id"]: task for task in self.json["tasks"]}

    @property
    def statuses(self):
        return {task_id: task["status"] for task_id, task in self.tasks.items()}


class Running:
    def __init__(self, process, streams):
        self.process, self._streams = process, streams

    @property
    def events(self):
        """The whole lines that a --json command has printed so far."""
        return [json.loads(line) for line in self._streams[1].read_text().split("\n")[:-1]]

    def signal(self, number):
        os.kill(self.process.pid, number)

    def wait(self, code=0, timeout=PATIENCE):
        """`code` None accepts any exit code."""
        self.process.join(timeout)
        ended = Ended(self.process.exitcode, *(path.read_text(errors="replace") for path in self._streams[1:]))
        assert ended.code is not None, f"it hangs\n{ended.err[-3000:]}"
        assert "Traceback" not in ended.err and "has a bug" not in ended.err, ended.err[-5000:]
        assert code in (None, ended.code), f"exit {ended.code}\n{ended.out[-3000:]}\n{ended.err[-3000:]}"
        return ended


class Project:
    def __init__(self, base, model_url):
        self.base, self.root, self.home = base, base / "a project", base / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": os.pathsep.join([str(Path(INSTALLED).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ROOROO_MODEL": "openai/fake",
            "ROOROO_API_BASE": model_url,
            "ROOROO_PROOF": "report",  # most scripts change no file, which by default waits for the user
            "OPENAI_API_KEY": KEY,
            "OLLAMA_HOST": model_url.removesuffix("/v1"),  # so that nothing looks for a real one
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }
        self._started, self._terminals = [], []

    def write(self, path, content="x"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.root / path).read_text()

    def exists(self, path):
        return (self.root / path).exists()

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def queue(self, *entries, path=".rooroo/queue.jsonl"):
        self.write(path, "".join(f"{json.dumps(entry)}\n" for entry in entries))

    def git(self, *arguments):
        ran = subprocess.run(["git", *arguments], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def commit(self, message="Begin"):
        if not self.exists(".git"):
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all", "--", ".", ":!.rooroo")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)

    def landed(self):
        """The ids of the tasks that have a commit on the branch, oldest first."""
        lines = self.git("log", "--reverse", "--format=%B").splitlines()
        return [line.removeprefix("Rooroo-Task: ") for line in lines if line.startswith("Rooroo-Task: ")]

    def start(self, *arguments, stdin="", first=None):
        """`first` is a picklable function that the new process calls before rooroo starts."""
        streams = [self.base / f"{len(self._started)}.{name}" for name in ("in", "out", "err")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text)
        process = _FORKS.Process(
            target=_become_rooroo, args=(list(map(str, arguments)), self.root, self.env, streams, first)
        )
        process.start()
        self._started.append(process)
        return Running(process, streams)

    def run(self, *arguments, code=0, **options):
        return self.start(*arguments, **options).wait(code)

    def run_installed(self, *arguments, code=0):
        ran = subprocess.run(
            [INSTALLED, *arguments],
            cwd=self.root,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert ran.returncode == code and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
        return Ended(ran.returncode, ran.stdout, ran.stderr)

    def terminal(self, *arguments, columns=200):
        """The installed command in a pseudo-terminal."""
        env = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", **self.env}
        terminal = Terminal(
            INSTALLED,
            list(arguments),
            cwd=self.root,
            env=env,
            dimensions=(50, columns),
            encoding="utf-8",
            timeout=PATIENCE,
        )
        self._terminals.append(terminal)
        return terminal

    def statuses(self):
        return self.run("status", "--json").statuses

    def close(self):
        for terminal in self._terminals:
            terminal.close(force=True)
        for process in self._started:
            if process.is_alive():
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.join()
        shutil.rmtree(self.home, ignore_errors=True)


class Terminal(pexpect.spawn):
    def reply(self, after, text):
        """Wait for these words and then for a prompt, and type a line."""
        self.expect_exact(after)
        self.expect_exact("\x1b[?2004h")  # a prompt turns on bracketed paste once it is reading
        self.send(f"{text}\r")

    def ends_with(self, code):
        self.expect(pexpect.EOF)
        self.close()
        assert self.exitstatus == code and "Traceback" not in self.before, self.before
        return self.before


def _become_rooroo(arguments, folder, env, streams, first):
    import atexit

    from navigator.cli.main import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0), ["rooroo", *arguments]
    if first:
        first()
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without them
