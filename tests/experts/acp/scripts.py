"""Sets up the fake agent for a project, and builds the actions of its script."""

import json
import sys
from pathlib import Path

DONE = ("tool", "report", {"status": "Done", "message": "Wrote it."})
CHECK = "grep -q right a.txt || { echo WRONG-$((6*7)); exit 1; }"


class FakeAgent:
    def __init__(self, project):
        self.project, self.home = project, project.home / ".fake"
        self.home.mkdir()
        (self.home / "log.jsonl").touch()
        (self.home / "agent.py").write_text(Path(__file__).with_name("fake_agent.py").read_text())
        self.configure("--resumes")
        del project.env["ROOROO_API_BASE"]
        project.env |= {"ROOROO_MODEL": "agent/fake", "FAKE_API_KEY": "fake-key-123456"}

    def configure(self, *flags, hooks=False, **others):
        table = {"command": [sys.executable, str(self.home / "agent.py"), *flags], "home": "~/.fake", "env": ["FAKE_*"]}
        self.project.env["ROOROO_AGENTS"] = json.dumps({"fake": table | {"hooks": hooks}, **others})

    def plays(self, *turns):
        (self.home / "script.json").write_text(json.dumps(turns))

    def logged(self, key):
        entries = map(json.loads, (self.home / "log.jsonl").read_text().splitlines())
        return [entry[key] for entry in entries if key in entry]


def shorten_grace():
    """Runs in rooroo's process before it starts."""
    from experts.acp import program

    program.GRACE_SECONDS = 0.2


def edit(path):
    return ("ask", {"kind": "edit", "locations": [{"path": path}]}, f"echo changed > {path}")


def run(command):
    return ("ask", {"kind": "execute", "rawInput": {"command": command}}, command)


def used(tokens, usd=None):
    return (
        "update",
        "usage_update",
        {"used": tokens, "size": 10**6, "cost": usd and {"amount": usd, "currency": "USD"}},
    )


def error(code, message):
    return ("end", {"error": {"code": code, "message": message}})
