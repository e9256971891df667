"""The files in docs/examples: the GitHub Actions workflow, and the queues."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from tests.harness.github import REPOSITORY, FakeGitHub
from tests.harness.model import PATIENCE, call, done, give_up, question, write
from tests.harness.project import KEY, task

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
RECIPE = EXAMPLES / "github-actions.yml"
WORKFLOW = yaml.safe_load(RECIPE.read_text())
needs_gh = pytest.mark.skipif(not shutil.which("gh"), reason="needs gh on PATH")
SHELLS = {"bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail"], "python": [sys.executable]}
FIX = call("edit_file", path="grades.py", old="//", new="/")


@dataclass
class Run:
    failed: list = field(default_factory=list)  # the names of steps
    log: str = ""
    summary: str = ""


class GitHub:
    """Runs the workflow's own steps. It stands in for GitHub's actions, and leaves out the step that needs root."""

    def __init__(self, project, model):
        self.project, self.runs, self.artifacts = project, 0, {}
        self.remote = project.base / "remote.git"
        project.git("clone", "--quiet", "--bare", ".", self.remote)
        self.settings = {"vars.ROOROO_MODEL": "openai/fake", "vars.ROOROO_API_BASE": model.url}
        self.settings["secrets.OPENAI_API_KEY"] = KEY
        self.pulls = []

    def git(self, *arguments):
        return self.project.git("--git-dir", self.remote, *arguments)

    def dispatch(self, **given):
        self.runs += 1
        inputs = WORKFLOW[True]["workflow_dispatch"]["inputs"]  # YAML reads the key `on` as True
        values = {f"inputs.{name}": given.get(name, keys.get("default", "")) for name, keys in inputs.items()}
        self.values, self.run = self.settings | values, Run()
        with FakeGitHub(lambda branch: self.git("rev-parse", branch).strip()) as self.api:
            self.api.pulls = self.pulls
            for name, job in WORKFLOW["jobs"].items():
                if self._holds(job.get("if"), failed=bool(self.run.failed)):
                    self._job(name, job)
        return self.run

    def _job(self, name, job):
        base = self.project.base / "runner"  # each job gets a fresh machine, with the same paths
        shutil.rmtree(base, ignore_errors=True)
        for folder in ("home", "temp", "checkout"):
            (base / folder).mkdir(parents=True)
        self.values["runner.temp"], failures = str(base / "temp"), len(self.run.failed)
        for step in job["steps"]:
            if step.get("id") == "install" or not self._holds(step.get("if"), len(self.run.failed) > failures):
                continue
            if "uses" in step:
                self._action(step["uses"], self._fill(step["with"]), base / "checkout")
            else:
                self._script(step, self._fill(WORKFLOW["env"] | job.get("env", {}) | step.get("env", {})), base)
        outputs = self._fill(job.get("outputs", {}))
        self.values |= {f"needs.{name}.outputs.{key}": value for key, value in outputs.items()}

    def _action(self, action, options, checkout):
        if action.startswith("actions/checkout@"):
            depth = [] if options.get("fetch-depth") == "0" else ["--depth=1"]
            self.project.git("clone", "--quiet", *depth, self.remote.as_uri(), checkout)
            self.project.git("-C", checkout, "config", "remote.origin.url", REPOSITORY)
            self.project.git("-C", checkout, "config", "remote.origin.pushurl", self.remote)
        elif action.startswith("actions/upload-artifact@"):
            self.artifacts[str(self.runs), options["name"]] = kept = self.project.base / f"artifact-{self.runs}"
            shutil.copytree(options["path"], kept, ignore=shutil.ignore_patterns(".*"))
        else:
            assert action.startswith("actions/download-artifact@")
            shutil.copytree(self.artifacts[options.get("run-id", str(self.runs)), options["name"]], options["path"])

    def _script(self, step, env, base):
        files = {name: base / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "script")}
        for name, path in files.items():
            path.write_text(step["run"] if name == "script" else "")
        env |= {name: self.project.env[name] for name in ("PATH", "LANG", "OLLAMA_HOST")}
        env |= self.api.env if "GH_TOKEN" in env else {}
        env |= {**files, "HOME": base / "home", "RUNNER_TEMP": base / "temp", "GITHUB_RUN_ID": str(self.runs)}
        ran = subprocess.run(
            [*SHELLS[step.get("shell", WORKFLOW["defaults"]["run"]["shell"])], files["script"]],
            cwd=base / "checkout",
            env=env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        self.run.log += ran.stdout + ran.stderr
        self.run.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        self.run.failed += [step["name"]] * bool(ran.returncode)
        self.values[f"steps.{step.get('id')}.outcome"] = "failure" if ran.returncode else "success"
        for key, value in re.findall("(.+?)=(.*)", files["GITHUB_OUTPUT"].read_text()):
            self.values[f"steps.{step['id']}.outputs.{key}"] = value

    def _fill(self, keys):
        def fill(value):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.values.get(found[1], ""), str(value))

        return {key: fill(value) for key, value in keys.items()}

    def _holds(self, condition, failed):
        terms = condition.split(" && ") if condition else []
        for term in set(terms) - {"always()"}:
            name, wanted = re.fullmatch(r"([\w.]+)(?: == '(\w+)')?", term).groups()
            if not self.values.get(name) or wanted not in (None, self.values[name]):
                return False
        return "always()" in terms or not failed


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_actionlint_finds_nothing():
    ran = subprocess.run(["actionlint", RECIPE], capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_no_input_is_pasted_into_a_script_and_the_model_never_meets_a_push_token():
    work, push = WORKFLOW["jobs"].values()
    assert not any("${{" in step.get("run", "") for step in work["steps"] + push["steps"])
    assert set(work["permissions"].values()) == {"read"} and work["steps"][0]["with"]["persist-credentials"] is False
    assert set(re.findall(r"secrets\.(\w+)", json.dumps(push))) == {"ROOROO_PUSH_TOKEN"}
    assert "ROOROO_PUSH_TOKEN" not in json.dumps(work)


@needs_gh
def test_a_second_run_continues_with_the_answer(project, model):
    odd = "-ask: it's"
    project.queue(task("first", verify="test -f first.txt"), task(odd, "first"), path="queue.jsonl")
    project.queue(task("third"), path="more.jsonl")
    project.write(".rooroo/config.toml", 'verify = "true"\n')
    project.run("memory", "init")
    project.commit()
    project.git("add", ".rooroo/config.toml")
    project.commit("Configure")
    model.on("first", write(".github/workflows/mine.yml"), write("first.txt") + done(message="::error::forged"))
    model.on(odd, write("draft.txt"), question("Which word?"), write("second.txt") + done())
    github = GitHub(project, model)

    run = github.dispatch()
    assert not run.failed and "::warning::Tasks wait for you. Run again with previous_run 1" in run.log, run.log
    assert "Which word?" in run.summary and "1 of 2 tasks done" in run.summary
    assert re.search(r"::stop-commands::(\w{32})\n.*forged.*\n::\1::\n", run.log, re.DOTALL)
    kept = {path.name for path in github.artifacts["1", "rooroo"].iterdir()}
    assert kept == {"state.tar", "issues.tar", "commits.bundle", "report.html", "junit.xml"}
    assert github.git("diff", "--name-only", "main", "rooroo/work", "--", ":!memory-bank") == "first.txt\n"

    answer = "--help \"; $(touch a) `touch b` 'é'\nand a second line"
    run = github.dispatch(previous_run="1", answers=json.dumps({odd: answer}))
    assert not run.failed and "2 of 2 tasks done" in run.summary, run.log
    assert answer in model.heard(odd)[-1].last and len(model.heard("first")) == 2
    changed = github.git("diff", "--name-only", "main", "rooroo/work", "--", ":!memory-bank")
    assert changed.split() == ["draft.txt", "first.txt", "second.txt"]
    assert "a second line" in github.git("diff", "main", "rooroo/work", "--", "memory-bank")
    (pull,) = github.pulls
    assert pull["baseRefName"] == "main" and "first.txt" in pull["body"] and "second line" not in pull["body"]
    assert github.git("rev-parse", "main") == project.git("rev-parse", "main")

    run = github.dispatch()
    assert run.failed == ["Restore the branch and the state"] and "previous_run" in run.log

    tip = github.git("rev-parse", "rooroo/work").strip()
    pull.update(state="MERGED", headRefOid=tip)
    github.git(
        "update-ref", "refs/heads/main", github.git("commit-tree", "-p", "main", "-mSquash", f"{tip}^{{tree}}").strip()
    )
    model.on("third", write("third.txt") + done())
    run = github.dispatch(previous_run="2", queue="more.jsonl")
    assert not run.failed and len(github.pulls) == 2, run.log
    assert github.git("diff", "--name-only", "main...rooroo/work", "--", ":!memory-bank") == "third.txt\n"


@needs_gh
def test_nothing_is_lost_to_a_failed_task_a_refused_push_or_a_bad_answer(project, model):
    project.queue(task("good"), task("bad"), path="queue.jsonl")
    project.commit()
    model.on("good", write("good.txt") + done())
    model.on("bad", give_up("Too hard."))
    github = GitHub(project, model)
    (hook := github.remote / "hooks/pre-receive").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    run = github.dispatch()
    assert run.failed == ["Work the queue", "Push the branch"] and "Too hard." in run.summary, run.log

    hook.unlink()
    run = github.dispatch(previous_run="1", answers="yes")
    assert run.failed == ["Give the answers"] and "must be a JSON object" in run.log and "Too hard." in run.summary
    assert github.git("show", "rooroo/work:good.txt") == "x" and len(model.requests) == 2


@needs_gh
def test_the_pull_request_closes_the_issues_that_are_done(project, model):
    project.write("issues.json", json.dumps([{"number": 7, "title": "Easy"}, {"number": 8, "title": "Hard"}]))
    project.commit()
    model.on("issue-7", write("easy.txt") + done())
    model.on("issue-8", question("How?"))
    github = GitHub(project, model)
    run = github.dispatch(queue="issues.json")
    assert not run.failed and re.findall(r"Closes #\d+", github.pulls[0]["body"]) == ["Closes #7"], run.log


@needs_gh
def test_a_spent_budget_is_a_warning_and_pushes_nothing(project, model, monkeypatch):
    project.queue(task("dear"), path="queue.jsonl")
    project.commit()
    monkeypatch.setitem(WORKFLOW["env"], "ROOROO_MAX_USD", "0.000001")
    monkeypatch.setitem(WORKFLOW["env"], "ROOROO_PRICES", '{"openai/fake": {"input": 100, "output": 100}}')
    github = GitHub(project, model)
    run = github.dispatch()
    assert not run.failed and "::warning::The budget" in run.log and "1 pending" in run.summary, run.log
    assert github.git("branch", "--list", "rooroo/*") == ""


@pytest.fixture
def grades(project):
    shutil.copytree(EXAMPLES / "project", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    project.commit()
    return project


def test_the_example_queue_runs_and_its_checks_can_fail(grades, model):
    model.on("average", done(), FIX + done())
    median = call("edit_file", path="grades.py", old="def passed", new="from statistics import median\ndef passed")
    model.on("median", done(), median + done())
    model.on("rooroo-documenter", write("README.md", "# Grades\n") + done())
    ended = grades.run("batch", EXAMPLES / "queue.jsonl", "--json", "--allow-red")
    assert grades.landed() == ["average", "median", "readme"] and len(model.requests) == 5
    assert [entry["verified"] for entry in ended.tasks.values()] == [True, True, True]


def test_the_example_checklist_runs(grades, model):
    model.on("*", lambda heard: (write("letters.py") if "90 and above" in heard.text else FIX) + done())
    ended = grades.run("batch", EXAMPLES / "checklist.md", "--json", "--allow-red")
    assert list(ended.statuses.values()) == ["done", "done"]
    assert grades.exists("letters.py") and "//" not in grades.read("grades.py")
