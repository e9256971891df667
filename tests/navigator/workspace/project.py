"""A scratch repository, and a small stand-in for the runner that drives a site in it."""

import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from experts import disk
from experts.sandbox.shell import Shell
from navigator.config.settings import Settings
from navigator.workspace import undo
from navigator.workspace.git.repo import Repo, environment
from navigator.workspace.inplace.tree import InPlace
from navigator.workspace.isolation import Work, task_folder
from navigator.workspace.worktree.isolation import Worktrees


class Project:
    def __init__(self, root: Path):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def git(self, *arguments, check=True, feed=None):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
        done = subprocess.run(command, cwd=self.root, env=environment(), capture_output=True, input=feed)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogateescape")

    def init(self, files=None):
        self.git("init", "-q", "-b", "main", "--template=")
        self.put(".rooroo/.gitignore", "*\n")
        if files is not None:
            self.commit(files)
        return self

    def commit(self, files):
        for path, content in files.items():
            self.put(path, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "--allow-empty", "-m", "By the user")

    def put(self, path, content):
        put(self.root / path, content)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def has(self, path):
        return (self.root / path).exists()

    def status(self):
        return self.git("status", "--porcelain").splitlines()

    def landed(self):
        return self.git("log", "--reverse", "--format=%(trailers:key=Rooroo-Task,valueonly)").split()

    def state(self, task_id, isolation="worktree"):
        """The task's Work as last saved, and the function that saves it."""
        file = task_folder(self.root, task_id) / "state.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        work = Work.model_validate_json(file.read_bytes()) if file.exists() else Work(isolation=isolation)

        def save():
            disk.replace(file, work.model_dump_json().encode())

        if not file.exists():
            save()
        return work, save

    @asynccontextmanager
    async def run(self, isolation="worktree", setup=None, protect=None, commands="allow", signoff=False, expose=()):
        repo = Repo.find(self.root)
        if isolation == "worktree":
            shell = Shell(Settings(commands=commands, expose=list(expose)))
            site = Worktrees(repo, shell, setup, lambda _: None, signoff)
        else:
            site = InPlace(self.root, repo, protect)
        try:
            yield Run(self, site, isolation)
        finally:
            await site.close()

    async def diff(self, task_id):
        return await undo.diff(self.root, task_id, self.state(task_id)[0])

    async def undo(self, task_id):
        return await undo.undo(self.root, task_id, *self.state(task_id))


class Run:
    def __init__(self, project, site, isolation):
        self.project, self.site, self.isolation = project, site, isolation

    @asynccontextmanager
    async def task(self, task_id):
        tree = await self.site.open(task_id, *self.project.state(task_id, self.isolation))
        try:
            yield tree
        finally:
            await tree.close()

    async def do(self, task_id, files=None, command=None):
        async with self.task(task_id) as tree:
            if not self.project.state(task_id)[0].landed:
                write(tree, files or {})
                if command:
                    shell(tree, command)
                return await finish(tree, task_id)
        return None


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())


def write(tree, files):
    for path, content in files.items():
        tree.note(tree.folder / path)
        (tree.folder / path).unlink() if content is None else put(tree.folder / path, content)


def shell(tree, command):
    tree.note_command()
    check(tree, command)


def check(tree, command):
    who = {f"GIT_{role}_{part}": "e" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    subprocess.run(["sh", "-ec", command], cwd=tree.folder, env=environment() | who, check=True)


async def changes(tree):
    return {change.path: change.kind for change in await tree.changes()}


async def finish(tree, task_id, command=None):
    for _ in range(3):
        assert await tree.catch_up() == []
        changed = await changes(tree)
        if command:
            check(tree, command)
        await tree.tidy()
        message = await tree.run_hooks(f"Do {task_id}")
        if message and await tree.commit(message):
            return changed
    raise AssertionError("it never landed")
