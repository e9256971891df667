"""The real landing actions and gates, on a branch and worktrees that are only sets of names, in random orders."""

import asyncio
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from experts.sandbox.shell import CommandResult
from experts.steps import Briefing, Ending
from navigator.config.settings import Settings
from navigator.engine import merge_queue
from navigator.engine.context import RunContext, RunRequest
from navigator.engine.job import Job
from navigator.engine.merge_queue import MergeQueue, Place
from navigator.engine.phases.drive import ACTIONS
from navigator.engine.standing import Standing
from navigator.machine import Action, Event, Phase, advance
from navigator.store.queue.entry import Entry, Route
from navigator.tasks.board import Board
from navigator.workspace.isolation import Change, Checkout, Work


class World:
    """A tree is a set of names. It is red if it holds a bad name, or both names of a clashing pair."""

    def __init__(self, seed, names):
        self.chance = random.Random(seed)
        self.tip, self.history = frozenset(), []
        self.bad = set(self.chance.sample(names, 2))
        self.clash = set(self.chance.sample(names, 2))
        self.slow = self.chance.choice(names)
        self.passed, self.running, self.most_at_once = set(), 0, 0

    def is_green(self, tree):
        return not tree & self.bad and not self.clash <= tree

    async def pause(self):
        for _ in range(self.chance.randrange(6)):
            await asyncio.sleep(0)

    async def check(self, command, access, candidate, approved, again):
        tree = parse(candidate.tree)
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        try:
            await asyncio.sleep(0.03 if access.task_id == self.slow else self.chance.uniform(0, 0.003))
        finally:
            self.running -= 1
        self.passed |= {tree} if self.is_green(tree) else set()
        return CommandResult(int(not self.is_green(tree)), "")


def parse(tree):
    return frozenset(tree.split()[1:])


def named(tree):
    return " ".join(["tree", *sorted(tree)])


class Folder:
    has_hooks = can_hold = False

    def __init__(self, world, name, work, folder):
        self.world, self.name, self.work, self.folder = world, name, work, folder
        self.base, self.left_out = world.tip, {}

    async def changes(self):
        return [Change(self.name, "added")]

    async def tree_id(self, only=None):
        return named(self.base | ({self.name} if only is None else set(only)))

    async def patch(self):
        return ""

    async def versions(self, path):
        return None, b""

    def maybe_built(self):
        return []

    async def snapshot(self, message):
        await self.world.pause()
        return named(self.base | {self.name})

    async def catch_up(self, onto=None):
        await self.world.pause()
        self.base = parse(onto) if onto else self.world.tip
        return []

    async def merges_cleanly(self, onto):
        await self.world.pause()
        return True

    @asynccontextmanager
    async def checkout(self, only, command, message):
        yield Checkout(self.folder, named(self.base), await self.tree_id(only))

    async def commit(self, message, hold):
        await self.world.pause()
        if self.base != self.world.tip:
            return False
        self.world.tip = self.base | {self.name}
        self.world.history.append(self.world.tip)
        self.work.landed = True
        return True

    async def nothing(self, *_):
        await self.world.pause()

    conflict_hunks = settle = close = nothing


async def night(root, world, names, check_jobs):
    board = Board(root)
    board.layout.create()
    board.store.save = lambda task: False

    async def open_folder(owner):
        return Folder(world, owner.id, owner.work, root)

    async def no_setup(*_):
        return None

    services = SimpleNamespace(
        repo=True,
        models=None,
        executor=world,
        before_check=no_setup,
        shares_state=no_setup,
        trust=SimpleNamespace(knows=bool),
        isolations=SimpleNamespace(open=open_folder, of=lambda kind: SimpleNamespace(most_jobs=None)),
    )
    settings = Settings(jobs=len(names), check_jobs=check_jobs, proof="off")
    board.events = SimpleNamespace(emit=lambda *_: None, warn=lambda *_: None)
    run = RunContext(RunRequest(), settings, board, Standing(), services, "worktree")
    blamed = {}

    async def land(name):
        task = board.add(Entry(task_id=name, goal=name, route=Route(team="rooroo", verify="check")))
        task.work, task.changes = Work(isolation="worktree"), [Change(name, "added")]
        job = Job(run, task)
        job.steps = [Briefing(), Ending(tool="report", arguments={"status": "Done"})]
        job.record = job.steps.append
        await asyncio.sleep(world.chance.uniform(0, 0.005))
        phase, action = advance(Phase.REPORT, Event.APPROVED)
        try:
            while action in (Action.PREPARE, Action.CHECK, Action.COMMIT):
                checked_on = (await job.tree()).base
                phase, action = advance(phase, await ACTIONS[action](job))
            if action is not Action.FINISH:
                blamed[name] = checked_on
        finally:
            await job.close()

    async def user_commits():
        await asyncio.sleep(world.chance.uniform(0, 0.02))
        world.tip |= {"mine"}
        world.by_user = world.tip

    jobs = {name: asyncio.create_task(land(name)) for name in names}
    cancelled = world.chance.choice(names)
    asyncio.get_running_loop().call_later(world.chance.uniform(0, 0.02), jobs[cancelled].cancel)
    async with asyncio.timeout(60):
        await asyncio.gather(user_commits(), *(job for name, job in jobs.items() if name != cancelled))
        await asyncio.wait([jobs[cancelled]])
    assert not run.merge_queues[None].line
    return blamed, cancelled


@pytest.mark.parametrize("check_jobs", [1, 3, 8])
def test_no_unchecked_tree_lands_and_nobody_is_blamed_for_a_base_that_did_not(tmp_path, monkeypatch, check_jobs):
    monkeypatch.setattr(merge_queue, "OVERTAKE_SECONDS", 0.01)
    names, most = list("abcdefgh"), 0
    for seed in range(20):
        world = World(seed, names)
        blamed, cancelled = asyncio.run(night(tmp_path, world, names, check_jobs))
        assert set(world.history) <= world.passed, seed
        for name, base in blamed.items():
            assert base in (frozenset(), world.by_user, *world.history) and not world.is_green(base | {name}), seed
        assert set(names) - {cancelled} <= world.tip | set(blamed), seed
        most = max(most, world.most_at_once)
    assert min(check_jobs, 3) <= most <= check_jobs


def line_of(queue, *names):
    for name in names:
        assert queue.join(Place(name, {name}, queue.last, snapshot=name))
    return list(queue.line)


def test_the_window_halves_with_a_red_and_grows_with_each_landing():
    queue = MergeQueue(8)
    first, second, third = line_of(queue, "a", "b", "c")
    queue.leave(second, red=True)
    assert (queue.window, queue.line, third.base_is_gone.is_set()) == (4, [first], True)
    queue.landed(first)
    assert queue.window == 5
    line_of(queue, *"defgh")
    assert not queue.has_room("i", {"i"})


def test_a_task_that_resolves_a_conflict_holds_back_only_work_on_the_same_files():
    queue = MergeQueue(8)
    queue.hold_turn("a", {"log.txt"})
    assert queue.has_room("a", {"log.txt"}) and queue.has_room("b", {"other.txt"})
    assert not queue.has_room("c", {"log.txt", "c.txt"})
    queue.give_up_turn("a")
    assert queue.has_room("c", {"log.txt", "c.txt"})
