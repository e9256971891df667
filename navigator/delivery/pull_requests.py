"""Pushes tasks' branches, and opens or updates their pull requests through gh."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from experts.errors import UserError
from experts.text import clip
from navigator.delivery.description import Description, describe
from navigator.engine.branches import holds
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import HEADS

TIMEOUT = 300
_FIELDS = "url,state,isDraft,isCrossRepository,headRefOid,baseRefName"
Listed = dict[str, Any]  # a pull request, with those fields


@dataclass
class Delivery:
    branch: str
    pushed: bool = False
    url: str | None = None
    description: str | None = None  # for the user to paste, if no pull request could be opened
    error: str | None = None


class PullRequests:
    def __init__(self, root: Path) -> None:
        repo = Repo.find(root)
        if repo is None:
            raise UserError(f"A pull request needs git, and {root} is not in a repository.")
        self._repo, self._remote = repo, _remote_of(repo)
        self._seen: set[str] = set()
        self._found_on: dict[str, str] = {}  # the remote's branch that has each of ours: itself, or where it was merged

    def deliver(self, board: Board, tasks: Iterable[Task]) -> list[Delivery]:
        """Each branch that these tasks have committed to, after the branches that it builds on."""
        names = (task.branch.name for task in tasks if task.branch and task.work and task.work.commit)
        return [delivery for name in names for delivery in self._deliver(board, name)]

    def _deliver(self, board: Board, name: str) -> Iterator[Delivery]:
        if name in self._seen or not (tip := self._repo.resolve(HEADS + name)):
            return
        self._seen.add(name)
        tasks = [task for task in board.tasks.values() if task.branch and task.branch.name == name]
        tasks.sort(key=lambda task: task.end_time)
        records = [task.branch for task in tasks if task.branch]
        ours = {task.branch.ref for task in board.tasks.values() if task.branch}
        parents = [ref for one in records for ref in one.builds_on if ref in ours and ref not in (one.start, one.ref)]
        for parent in parents:
            yield from self._deliver(board, parent.removeprefix(HEADS))
        delivery = Delivery(name)
        try:
            self._publish(board, delivery, tip, tasks, self._base(name, [*parents, records[-1].start]))
        except UserError as error:
            delivery.error = str(error)
        if delivery.pushed or delivery.error:
            yield delivery

    def _publish(self, board: Board, delivery: Delivery, tip: str, tasks: list[Task], base: str | None) -> None:
        repo, name, listed = self._repo, delivery.branch, self._listed(delivery)
        current = next((one for one in listed if one.get("state", "OPEN") == "OPEN"), None)
        merged = [one for one in listed if one.get("state") == "MERGED"]
        records = [task.branch for task in tasks if task.branch]
        delivered = {one["headRefOid"] for one in merged} | {one.start for one in records if one.start != one.ref}
        on_branch = [task for task in tasks if holds(repo, tip, task)]
        landed = [task for task in on_branch if not any(holds(repo, ref, task) for ref in delivered)]
        if merged and not landed:
            self._found_on[name] = merged[0]["baseRefName"]
        was_closed = any(one.get("headRefOid") == tip for one in listed)
        is_worth_opening = not was_closed and any(task.status == "done" for task in landed)
        if not landed or not (current or is_worth_opening):
            return
        merged_in = self._merged_in(board, name, [*delivered, HEADS + base] if base else delivered)
        ends_in_merge = any(one.builds_on for one in records) and bool(repo.resolve(f"{tip}^2"))
        address = repo.config.get(f"remote.{self._remote}.url", "")
        description = describe(board, landed, merged_in, ends_in_merge, address)
        self._push(name, tip)
        self._found_on[name] = name
        delivery.pushed, delivery.description = True, f"{description.title}\n\n{description.body}"
        if shutil.which("gh") and not delivery.error:
            delivery.url = self._update(current, description, tip) if current else self._open(name, base, description)
            delivery.description = None

    def _merged_in(self, board: Board, name: str, outside: Iterable[str]) -> list[Task]:
        """Other branches' tasks whose commits this branch has, and none of the `outside` refs has."""
        own = set(self._repo.git.line("rev-list", "--ignore-missing", HEADS + name, "--not", *outside, "--").split())
        tasks = [task for task in board.tasks.values() if task.work and task.work.commit in own]
        left_out = {name} | {branch for branch, found_on in self._found_on.items() if found_on != branch}
        return [task for task in tasks if task.branch and task.branch.name not in left_out]

    def _base(self, name: str, candidates: list[str]) -> str | None:
        """The first of these refs that the remote has. None stands for the remote's default branch."""
        for other in (ref.removeprefix(HEADS) for ref in candidates):
            if other in self._found_on:
                return self._found_on[other]
            if other != name and self._repo.resolve(f"refs/remotes/{self._remote}/{other}"):
                return other
        return None

    def _push(self, name: str, tip: str) -> None:
        default = self._repo.git.attempt("symbolic-ref", "--quiet", f"refs/remotes/{self._remote}/HEAD").stdout
        if name in ("main", "master", default.decode().strip().removeprefix(f"refs/remotes/{self._remote}/")):
            raise UserError(f"A push to {name} would bypass the review, so push it yourself if you mean to.")
        # In a checkout of the branch, pre-push would run what tasks wrote, outside the sandbox.
        hooks = ["--no-verify"] if self._repo.head().ref == HEADS + name else []
        self._run("git", "push", "--quiet", "--no-follow-tags", *hooks, "--", self._remote, f"{tip}:{HEADS}{name}")

    def _listed(self, delivery: Delivery) -> list[Listed]:
        """The branch's pull requests. If gh fails, that is noted, and the branch can still be pushed."""
        if not shutil.which("gh"):
            return []
        try:
            listing = self._run("gh", "pr", "list", "--head", delivery.branch, "--state", "all", "--json", _FIELDS)
        except UserError as error:
            delivery.error = str(error)
            return []
        return [one for one in json.loads(listing or "[]") if not one.get("isCrossRepository")]

    def _open(self, name: str, base: str | None, description: Description) -> str:
        options = ["--head", name, *(["--base", base] if base else []), *(["--draft"] if description.draft else [])]
        printed = self._run("gh", "pr", "create", *options, "--title", description.title, "--body", description.body)
        return printed.rpartition("\n")[2]

    def _update(self, current: Listed, description: Description, tip: str) -> str:
        url: str = current["url"]
        try:
            self._run("gh", "pr", "edit", url, "--body", description.body)
        except UserError:  # before gh 2.82.1, that asks for a field that GitHub has since removed
            address = urlsplit(url)
            request = ("--method", "PATCH", "repos" + "/pulls/".join(address.path.rsplit("/pull/", 1)))
            self._run("gh", "api", "--hostname", address.netloc, *request, "--raw-field", f"body={description.body}")
        if current.get("headRefOid") != tip and current.get("isDraft") != description.draft:
            self._run("gh", "pr", "ready", url, *(["--undo"] if description.draft else []))
        return url

    def _run(self, *command: str) -> str:
        """With the user's own credentials, as they would run it. Nothing can ask at the terminal."""
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
        env = {name: value for name, value in env.items() if name not in ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GIT_DIR")}
        what = " ".join(command[:2])
        try:
            ran = subprocess.run(
                command,
                cwd=self._repo.top,
                env=env,
                input=b"",
                capture_output=True,
                timeout=TIMEOUT,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise UserError(f"`{what}` did not end within {TIMEOUT} s.") from None
        if ran.returncode:
            raise UserError(f"`{what}` failed: {clip(ran.stderr.decode(errors='replace').strip(), 1500)}")
        return ran.stdout.decode(errors="replace").strip()


def _remote_of(repo: Repo) -> str:
    remotes = repo.git.line("remote").split()
    wanted = repo.config.get("remote.pushdefault") or (remotes[0] if len(remotes) == 1 else "origin")
    if wanted not in remotes:
        raise UserError(f"There is no remote {wanted} to push to. Add it with `git remote add {wanted} URL`.")
    return wanted
