"""Runs a contender on the workload, and makes sure that it did the work."""

import itertools
import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.contenders import GIT, HOSTED, Contender
from tests.benchmarks.environments import programs_of

HERE = Path(__file__).parent
ROOROO = Path(sysconfig.get_path("scripts"), "rooroo")
JOBS = 16
OFFLINE = {
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


@dataclass(frozen=True)
class Cost:
    """Seconds and bytes."""

    started: float
    wall: float
    cpu: float
    memory: int
    folder: Path
    to_first_request: float = 0
    requests: int = 0
    first_request: dict = field(default_factory=dict)


class Bench:
    def __init__(self, scratch: Path, cache: Path, port: int) -> None:
        self.scratch, self.cache, self.port = scratch, cache, port
        self.peers_used: set[str] = set()
        self._numbers = itertools.count()
        self._warm: set[Contender] = set()
        (scratch / "home").mkdir()
        # None of the user's keys, proxies or settings, nor a PYTHONDONTWRITEBYTECODE.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch / "home"),
            "LANG": "C.UTF-8",
            "OPENAI_API_KEY": "loopback-needs-no-key",
            **{f"GIT_{who}_NAME": "Bench" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "bench@example.invalid" for who in ("AUTHOR", "COMMITTER")},
            **OFFLINE,
        }

    def project(self, in_git: bool = False, files: int = 50) -> Path:
        folder = self.scratch / f"project-{next(self._numbers)}"
        for number in range(files):
            (folder / f"d{number // 50}").mkdir(parents=True, exist_ok=True)
            (folder / f"d{number // 50}/f{number}.txt").write_text(f"{number}\n" * 50)
        for command in (("init", "-qb", "main"), ("add", "-A"), ("commit", "-qm", "Begin")) if in_git else ():
            self.git(folder, *command)
        return folder

    def git(self, folder: Path, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=folder, env=self.env, text=True)

    def program(self, peer: str, name: str = "python") -> Path:
        if peer == "git":
            return Path(sys.executable)
        self.peers_used.add(peer)
        return programs_of(peer, self.cache) / name

    def model_flags(self, transport: str, latency: float = 0) -> list[str]:
        return ["--model", "openai/loopback", "--api-base", self._url(latency), "--transport", transport]

    def time(self, command: list, folder: Path, must_say: str = "") -> Cost:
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
        if ran.returncode or not re.search(must_say, log.read_text()):
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
        return Cost(**json.loads(ran.stdout), folder=folder)

    def warm(self, who: Contender) -> None:
        """One untimed run compiles the byte-code of all that it imports, and fills the disk cache."""
        if who not in self._warm:
            self._warm.add(who)
            self.work(who, 1)

    def work(
        self, who: Contender, tasks: int, *, latency: float = 0, chain: bool = False, folder: Path | None = None
    ) -> Cost:
        self.warm(who)
        folder = folder or self.project(who.in_git)
        run, jobs = next(self._numbers), 1 if who.in_git else JOBS
        ids, queue = [f"t{run}-{number}" for number in range(tasks)], self.scratch / "queue.jsonl"
        with queue.open("w") as lines:
            for before, name in zip([None, *ids], ids, strict=False):
                after = [before] if chain and before else []
                print(json.dumps({"id": name, "goal": goal_for(name), "dependencies": after}), file=lines)
        if who.peer:
            script = HERE / "peers" / f"with_{who.peer.replace('-', '_')}.py"
            command = [self.program(who.peer), script, self._url(latency), queue, jobs]
        else:
            command = [ROOROO, "batch", queue, "--jobs", jobs, "--isolation", who.isolation]
            command += self.model_flags(who.transport, latency)
        self.heard()
        cost = self.time(command, folder)
        heard = self.heard()
        print(f"  {who.name}, {tasks:,} tasks: {cost.wall:.2f} s, {cost.cpu:.2f} s of CPU", file=sys.stderr)
        self._require_work(who, folder, ids, heard.get("requests", 0))
        if not heard:
            return cost
        waited = heard["first_at"] - cost.started
        return replace(cost, to_first_request=waited, requests=heard["requests"], first_request=heard["first"])

    def after_typing(self, seconds: float) -> float:
        """From Enter to the first request through litellm, at rooroo's prompt."""
        import pexpect

        self.warm(HOSTED)
        folder, env = self.project(), {**self.env, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.heard()
        with pexpect.spawn(str(ROOROO), ["--yes", *self.model_flags("litellm")], cwd=folder, env=env) as terminal:
            terminal.delaybeforesend = None
            terminal.expect_exact("rooroo>")
            for key in goal_for("typed"):
                terminal.send(key)
                terminal.expect(pexpect.TIMEOUT, timeout=seconds / len(goal_for("typed")))
            entered = time.monotonic()
            terminal.send("\r")
            terminal.expect_exact("Cost", timeout=120)
        heard = self.heard()
        self._require_work(HOSTED, folder, ["typed"], heard.get("requests", 0))
        return heard["first_at"] - entered

    def heard(self) -> dict:
        """What the model has heard since this was last asked."""
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/heard", headers={"Connection": "close"})
        return json.load(connection.getresponse())

    def _url(self, latency: float) -> str:
        return f"http://127.0.0.1:{self.port}/{latency}/v1"

    def _require_work(self, who: Contender, folder: Path, ids: list[str], requests: int) -> None:
        paths = {f"out/{name}.txt" for name in ids}
        good = {path for path in paths if (folder / path).is_file() and (folder / path).read_text() == path}
        if who.isolation == "worktree":
            good &= set(self.git(folder, "ls-tree", "-r", "--name-only", "main", "out").split())
        if good != paths or (who is not GIT and requests < 2 * len(ids)):
            sys.exit(f"{who.name} skipped work: {len(good)} of {len(ids)} files, after {requests} requests.")


def goal_for(name: str) -> str:
    return f"Write the file out/{name}.txt and finish."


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
