"""Pushes tasks' branches, and opens or updates their pull requests."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from experts.errors import UserError
from experts.text import quoted, some_of
from navigator.config.loader import Config
from navigator.config.trust import approved_settings
from navigator.delivery import body, outgoing, pre_push
from navigator.delivery.description import Description, describe
from navigator.delivery.gh import GitHub, PullRequest
from navigator.delivery.remotes import Remotes
from navigator.engine.branches import holds
from navigator.store.delivered import pull_request_of, record_pull_request
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.git import history
from navigator.workspace.git.destination import NamedBranch
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import HEADS, CannotLand


@dataclass
class Delivery:
    branch: str
    pushed: bool = False
    url: str | None = None
    description: str | None = None  # for the user to paste, if no pull request could be opened
    error: str | None = None


class PullRequests:
    """One round of deliveries. It remembers what the remotes held when it first asked."""

    def __init__(self, root: Path, config: Config, notify: Callable[[str], None], waits: bool = True) -> None:
        """With `waits`, a rate limit is waited out."""
        repo = Repo.find(root)
        if repo is None:
            raise UserError(f"A pull request needs git, and {root} is not in a repository.")
        self._repo, self._config, self._notify, self._remotes = repo, config, notify, Remotes(repo)
        self._github = GitHub(repo.top, self._remotes.repository, self._remotes.fork_owner, notify if waits else None)
        self._seen: set[str] = set()
        self._found_on: dict[str, str] = {}  # the remote's branch that has each of ours: itself, or where it was merged
        self._rejected: dict[str, str] = {}  # for each task, the pull request that was closed without a merge

    def prepare(self, board: Board) -> None:
        """Before a run: fetch what happened to earlier branches, so that new work starts from that."""
        branches = [task.branch for task in board.tasks.values() if task.branch and task.landed_commit]
        with suppress(UserError):  # the work needs no remote, and the push will say what is wrong
            if branches:
                self._remotes.push.fetch(branch.name for branch in branches)
                self._remotes.base.fetch(branch.start.removeprefix(HEADS) for branch in branches)
            head = self._repo.head()
            if head.commit and outgoing.users_commits(self._repo, self._remotes, board, head.commit, []):
                self._notify(
                    f"{head.name} has commits that are not pushed. Work that starts there waits for your push."
                )

    def deliver(self, board: Board, tasks: Iterable[Task]) -> list[Delivery]:
        """Each branch that these tasks have committed to, after the branches that it builds on."""
        names = (task.branch.name for task in tasks if task.branch and task.work and task.work.commit)
        return [delivery for name in names for delivery in self._deliver(board, name)]

    def _deliver(self, board: Board, name: str) -> Iterator[Delivery]:
        if name in self._seen:
            return
        self._seen.add(name)
        tasks = [task for task in board.tasks.values() if task.branch and task.branch.name == name]
        tasks.sort(key=lambda task: task.end_time)
        records = [task.branch for task in tasks if task.branch]
        ours = {task.branch.ref for task in board.tasks.values() if task.branch}
        parents = [ref for one in records for ref in one.builds_on if ref in ours and ref not in (one.start, one.ref)]
        if not self._repo.resolve(HEADS + name):
            return
        for parent in parents:
            yield from self._deliver(board, parent.removeprefix(HEADS))
        delivery = Delivery(name)
        try:
            self._publish(board, delivery, tasks, [*parents, records[-1].start])
        except (UserError, CannotLand) as error:
            delivery.error = str(error)
        if delivery.pushed or delivery.error:
            yield delivery

    def _publish(self, board: Board, delivery: Delivery, tasks: list[Task], bases: list[str]) -> None:
        repo, remotes, name, ref = self._repo, self._remotes, delivery.branch, HEADS + delivery.branch
        listed = self._listed(board, delivery, tasks)
        current = next((one for one in listed if one.state == "OPEN"), None)
        starts = {task.branch.start for task in tasks if task.branch} - {ref}
        on_branch = [task for task in tasks if holds(repo, ref, task)]
        unmerged = [task for task in on_branch if not any(holds(repo, start, task) for start in starts)]
        landed = self._still_to_review(board, name, unmerged, listed)
        if not landed or not (current or any(task.status == "done" for task in landed)):
            return
        if history.is_trunk(repo, name, remotes.push.name) or name == remotes.push.default_branch:
            raise UserError(f"A push to {name} would bypass the review, so push it yourself if you mean to.")
        base = current.base if current else self._base(name, bases)
        target = base or remotes.base.default_branch or ""
        remotes.push.fetch([name])
        remotes.base.fetch([target])
        outside = [*starts, remotes.base.ref(target), *(one.tip for one in listed if one.state == "MERGED")]
        merged_in = self._merged_in(board, name, outside)
        if not current:
            self._refuse_rejected([*unmerged, *merged_in], landed)
        outgoing.refuse_unresolved_merge(repo, name)
        outgoing.refuse_users_commits(repo, remotes, board, name, starts)
        self._catch_up(board, name, landed, target, is_new=not current)
        ends_in_merge = outgoing.ends_in_merge(repo, name, any(task.branch and task.branch.builds_on for task in tasks))
        room = body.room_in(current.body if current else "")
        description = describe(board, landed, merged_in, ends_in_merge, remotes.repository or "", room)
        if target != remotes.base.default_branch:
            outgoing.close_issues(repo, name, description.closes, outside)
        has_news = self._push(name)
        if not remotes.fork_owner:  # a fork's branch cannot be a base
            self._found_on[name] = name
        delivery.pushed, delivery.description = True, f"{description.title}\n\n{description.text}"
        if not shutil.which("gh") or delivery.error:
            return
        if current:
            delivery.url = current.url
        else:
            text = body.with_part("", description.text, description.draft)
            delivery.url = self._github.open(name, base, description.title, text, description.draft)
        for task in landed:
            record_pull_request(board.layout, task, delivery.url)
        if current and (has_news or body.has_part(current.body)):
            self._update(current, description)
        delivery.description = None

    def _listed(self, board: Board, delivery: Delivery, tasks: list[Task]) -> list[PullRequest]:
        """The branch's pull requests. If gh fails, that is noted, and a branch that never had one is still pushed."""
        try:
            return self._github.pull_requests(delivery.branch) if shutil.which("gh") else []
        except UserError as error:
            if any(pull_request_of(board.layout, task) for task in tasks):
                raise
            delivery.error = str(error)
            return []

    def _still_to_review(self, board: Board, name: str, tasks: list[Task], listed: list[PullRequest]) -> list[Task]:
        """The tasks that no pull request has settled. Notes what became of the others."""
        remaining = []
        for task in tasks:
            pull = next((one for one in listed if self._was_in(board, one, task)), None)
            if pull is None or pull.state == "OPEN":
                remaining.append(task)
            elif pull.state == "CLOSED":
                self._rejected[task.id] = pull.url
        if not remaining and (merged := [one for one in listed if one.state == "MERGED"]):
            self._found_on[name] = merged[0].base
        revised = {task_id for task in remaining for task_id in task.after if task_id in self._rejected}
        return [task for task in tasks if task.id in revised] + remaining

    def _was_in(self, board: Board, pull: PullRequest, task: Task) -> bool:
        """The record may be on another machine, the description rewritten, and the tip somebody else's commit."""
        assert task.work
        return (
            pull_request_of(board.layout, task) == pull.url
            or task.work.identity in history.identities(pull.body)
            or bool(pull.tip and holds(self._repo, pull.tip, task))
        )

    def _refuse_rejected(self, held: list[Task], landed: list[Task]) -> None:
        """Rejected work goes to review again only with a revision of it."""
        proposed = {task.id for task in landed} | {task_id for task in landed for task_id in task.after}
        if rejected := [
            task.id for task in held if task.id in self._rejected.keys() - proposed and task.status == "done"
        ]:
            raise UserError(
                f"It holds the work of {some_of(rejected)}, which was closed without a merge in "
                f"{self._rejected[rejected[0]]}. Reopen that, or run `rooroo undo {quoted(rejected[-1])}`."
            )

    def _merged_in(self, board: Board, name: str, outside: list[str]) -> list[Task]:
        """Other branches' tasks whose commits this branch has, and none of the `outside` refs has."""
        own = history.messages(self._repo, HEADS + name, outside)
        tasks = [task for task in board.tasks.values() if task.work and task.work.commit in own]
        left_out = {name} | {branch for branch, found_on in self._found_on.items() if found_on != branch}
        return [task for task in tasks if task.branch and task.branch.name not in left_out]

    def _base(self, name: str, candidates: list[str]) -> str | None:
        """The first of these refs that the remote has. None stands for the remote's default branch."""
        for other in (ref.removeprefix(HEADS) for ref in candidates):
            if other in self._found_on:
                return self._found_on[other]
            if other != name and other in self._remotes.base.branches:
                return other
        return None

    def _catch_up(self, board: Board, name: str, landed: list[Task], target: str, is_new: bool) -> None:
        """Merge in what others added to the pushed branch, and a base that has squashed some of the branch's work."""
        repo, ref, branch = self._repo, HEADS + name, NamedBranch(self._repo, name)
        pushed, base = self._remotes.push.ref(name), self._remotes.base.ref(target)
        if not repo.contains(ref, pushed) and any(holds(repo, pushed, task) for task in landed):
            branch.include(pushed)
        if is_new and repo.resolve(base) and not repo.contains(base, ref):
            shown = history.messages(repo, ref, [base])
            fork_point = repo.git.attempt("merge-base", ref, base).stdout.decode().strip()
            earlier = (task for task in board.tasks.values() if task.landed_commit in shown and task not in landed)
            if fork_point and any(holds(repo, base, task) and not holds(repo, fork_point, task) for task in earlier):
                branch.include(base)  # or the diff would show that work again

    def _push(self, name: str) -> bool:
        """False if the remote has it all already."""
        remote, tip = self._remotes.push, self._repo.resolve(HEADS + name)
        assert tip
        if name in remote.branches and self._repo.contains(tip, remote.branches[name]):
            return False
        # A project's own config can loosen the sandbox, and `pr` does not ask for trust.
        pre_push.run_hook(self._repo, approved_settings(self._repo.root, self._config), remote, name, tip)
        remote.push(name, tip)
        return True

    def _update(self, pull: PullRequest, description: Description) -> None:
        if body.is_current(pull.body, description.text):
            return
        is_ours = not pull.is_draft or body.is_our_draft(pull.body)  # a draft that a person made is theirs to end
        text = body.with_part(pull.body, description.text, is_ours and description.draft)
        if is_ours and pull.is_draft != description.draft:
            self._github.set_draft(pull.url, description.draft)
        self._github.set_body(pull.url, text)
