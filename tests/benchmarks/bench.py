"""Runs rooroo or a peer on a queue of tasks in a new repository, and makes sure that it did the work."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from tests.benchmarks.environments import programs_of

HERE = Path(__file__).parent
ROOROO = Path(sysconfig.get_path("scripts"), "rooroo")
TRANSPORTS = ("direct", "litellm")  # these stand for rooroo, and any other name for a peer
JOBS = 4
FILES = 50
CHECK = "! grep -rq FIXME src"  # quick, so that the figures show the orchestrator and not the check


@dataclass(frozen=True)
class Cost:
    """Seconds and bytes."""

    to_first_request: float
    cpu: float
    memory: int
    processes: int
    first_request: dict


class Bench:
    def __init__(self, scratch: Path, cache: Path, port: int) -> None:
        self.scratch, self.cache, self.port = scratch, cache, port
        (scratch / "home").mkdir()
        # None of the user's keys, proxies or settings, nor a PYTHONDONTWRITEBYTECODE.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch / "home"),
            "LANG": "C.UTF-8",
            "OPENAI_API_KEY": "loopback-needs-no-key",
            **{f"GIT_{who}_NAME": "Bench" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "bench@example.invalid" for who in ("AUTHOR", "COMMITTER")},
            "LANGSMITH_TRACING": "false",
            "OTEL_SDK_DISABLED": "true",
            "DO_NOT_TRACK": "1",
        }

    def work(self, who: str, tasks: int, check: str = CHECK) -> Cost:
        folder, queue = self._project(), self.scratch / "queue.jsonl"
        paths = [f"src/new/t{number}.txt" for number in range(tasks)]
        entries = ({"id": Path(path).stem, "goal": f"Write the file {path} and finish."} for path in paths)
        queue.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
        used = self._time(self._command(who, queue, check), folder)
        heard = self._heard()
        print(f"  {who}, {tasks} tasks: {used['cpu']:.2f} s of CPU", file=sys.stderr)
        self._require_work(who, folder, paths, heard["requests"])
        return Cost(heard["first_at"] - used.pop("started"), **used, first_request=heard["first"])

    def _project(self) -> Path:
        folder = Path(mkdtemp(prefix="project-", dir=self.scratch))
        (folder / "src").mkdir()
        for number in range(FILES):
            (folder / f"src/f{number}.txt").write_text(f"{number}\n" * 50)
        for command in (("init", "-qb", "main"), ("add", "-A"), ("commit", "-qm", "Begin")):
            self._git(folder, *command)
        return folder

    def _command(self, who: str, queue: Path, check: str) -> list:
        url = f"http://127.0.0.1:{self.port}/v1"
        if who in TRANSPORTS:
            model = ["--model", "openai/loopback", "--api-base", url, "--transport", who]
            return [ROOROO, "batch", queue, "--jobs", JOBS, "--verify", check, *model]
        script = HERE / "peers" / f"with_{who.replace('-', '_')}.py"
        return [programs_of(who, self.cache) / "python", script, url, queue, JOBS, check]

    def _time(self, command: list, folder: Path) -> dict:
        log = self.scratch / "output.txt"
        with log.open("w") as output:
            ran = subprocess.run(
                [sys.executable, "-I", "-S", HERE / "stopwatch.py", *map(str, command)],
                cwd=folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=output,
            )
        if ran.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
        return json.loads(ran.stdout)

    def _heard(self) -> dict:
        """What the model has heard since this was last asked."""
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/heard", headers={"Connection": "close"})
        return json.load(connection.getresponse())

    def _require_work(self, who: str, folder: Path, paths: list[str], requests: int) -> None:
        """Each task took two requests, and has a commit of just its file. rooroo's commits name their evidence."""
        assert requests == 2 * len(paths), f"{who} made {requests} requests for {len(paths)} tasks"
        log = self._git(folder, "log", "--name-only", "--format=%x00%(trailers:key=Rooroo-Evidence,valueonly)", "main")
        commits = [commit.split() for commit in log.split("\0")[1:-1]]  # the last is the project's own
        evidence = ["checked"] if who in TRANSPORTS else []
        assert sorted(commits) == sorted([*evidence, path] for path in paths), f"{who} committed {commits}"
        assert all((folder / path).read_text() == path for path in paths), f"{who} wrote the wrong text"

    def _git(self, folder: Path, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=folder, env=self.env, text=True)


def in_turns(rounds: int, trials: dict[object, Callable]) -> dict[object, list]:
    """Every trial once a round, in alternating order, so that a drift in the machine's speed touches all alike."""
    results: dict[object, list] = {key: [] for key in trials}
    for number in range(rounds):
        for key in reversed(trials) if number % 2 else trials:
            results[key].append(trials[key]())
    return results


@contextmanager
def open_bench(cache: Path) -> Iterator[Bench]:
    # Beside the environments, because the temporary folder may be in memory, where fsync is free.
    cache.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="scratch-", dir=cache) as scratch,
        subprocess.Popen([sys.executable, "-I", HERE / "model.py"], stdout=subprocess.PIPE) as model,
    ):
        try:
            yield Bench(Path(scratch), cache, int(model.stdout.readline()))
        finally:
            model.kill()
