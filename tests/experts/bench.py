"""A scratch project with one role's tools on it."""

import asyncio
from pathlib import Path

from experts.permissions.access import Access, CommandPolicy
from experts.permissions.path_guard import PathGuard
from experts.roles.role import Role
from experts.sandbox.shell import Shell
from experts.tools.toolbox import toolbox


def role(slug="coder", groups=("read", "edit", "command"), **more):
    return Role(slug=slug, name=slug, prompt="Work.", groups=groups, **more)


class Bench:
    def __init__(self, root: Path):
        self.root = root
        self.access = Access(role=role(), folder=root, home=root, task_id="T")
        self.shell = Shell(CommandPolicy(commands="allow"), None)

    def grant(self, **changes):
        self.access = self.access.model_copy(update=changes)

    def policy(self, approve=None, **settings):
        self.shell = Shell(CommandPolicy(**settings), approve)

    @property
    def guard(self):
        return PathGuard(self.access)

    @property
    def tools(self):
        return {tool.name: tool for tool in toolbox(self.guard, self.shell, lambda process: None)}

    def put(self, name, content="x\n"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def call(self, tool, **arguments):
        return asyncio.run(self.tools[tool].run(arguments))

    def run(self, command, **options):
        return asyncio.run(self.shell.run(command, self.access, **options))
