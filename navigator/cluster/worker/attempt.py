"""One worker's time with one errand. It pushes the parcel before each thing that costs money or cannot be undone."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from experts.agent import loop
from experts.assignment import Assignment
from experts.errors import BudgetReached, Mistake, ModelUnavailable, RequestRejected, UserError
from experts.models.protocol import Json
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.gate import Gate
from experts.sandbox.shell import CommandResult, Shell
from experts.secrets import mask
from experts.steps import Step
from experts.tools.tool import Result, Tool
from navigator.cluster import artifacts
from navigator.cluster.checkpoint import Check, Fault, Parcel
from navigator.cluster.git_remote import Remote
from navigator.cluster.retry import Patience, Unreachable
from navigator.cluster.sync import without_secrets
from navigator.cluster.worker.budget import Purse, SharedModels
from navigator.cluster.worker.clone import Clone, WorkerSlot
from navigator.cluster.workflow import Ticket
from navigator.config.settings import Settings
from navigator.engine.setup import Setup
from navigator.memory.bank import Bank
from navigator.store.debug_log import bind_task
from navigator.workspace.git import objects
from navigator.workspace.git.repo import in_thread

_FAULTS = (UserError, ModelUnavailable, RequestRejected, BudgetReached)


class Overtaken(Exception):
    """The errand's ref has moved: another worker has it, or the navigator has withdrawn it."""


class Missing(Exception):
    """The errand's ref is not on this worker's remote."""


@dataclass(frozen=True)
class Workshop:
    """What all the shifts of one worker share."""

    name: str
    clone: Clone
    remote: Remote
    patiently: Patience
    models: SharedModels
    policy: Settings
    mcp_tools: Callable[[str], Awaitable[list[Tool]]] | None
    notify: Callable[[str], None]


class Shift:
    def __init__(self, shop: Workshop, ticket: Ticket, number: int) -> None:
        self._shop, self._ticket, self._number = shop, ticket, number
        self._pushed: Parcel | None = None  # the parcel as the remote has it
        self._changes: dict[str, Any] = {"shift": number, "worker": shop.name}  # what the next push adds to it

    @property
    def commit(self) -> str:
        return self._pushed.commit if self._pushed else ""

    async def run(self) -> str:
        parcel = await self._take_over()
        if parcel.ended:
            return parcel.commit
        if parcel.errand.access:
            bind_task(parcel.errand.access.task_id)
        try:
            await (self._check if isinstance(parcel.errand, Check) else self._work)(parcel)
        except Unreachable:
            raise
        except _FAULTS as error:
            kind = next(kind for kind in _FAULTS if isinstance(error, kind))
            message = mask(f"On the worker {self._shop.name}: {error}")
            self._changes["fault"] = Fault.model_validate({"kind": kind.__name__, "message": message})
        await self._push(ended=True)
        return self.commit

    async def _take_over(self) -> Parcel:
        shop, ref = self._shop, self._ticket.ref
        while True:
            is_first = self._number == 1
            commit = self._ticket.commit if is_first else (await shop.patiently(shop.remote.refs, ref)).get(ref)
            if not commit or not await shop.patiently(shop.remote.fetch, ref):
                raise Missing(f"{shop.name} finds no {ref} on {shop.remote.shown}. Give it the navigator's --remote.")
            parcel = self._pushed = await in_thread(Parcel.load, shop.clone.git, commit)
            if parcel.dispatch != self._ticket.dispatch or parcel.shift > self._number:
                raise Overtaken
            if is_first or parcel.ended:
                return parcel
            with suppress(Overtaken):  # the worker that was given up has got another push in
                await self._push()
                return parcel

    async def _push(self, **more: object) -> None:
        shop, old = self._shop, self._pushed
        assert old
        new = await in_thread(old.model_copy(update=self._changes | more).store, shop.clone.git, old)
        if await shop.patiently(shop.remote.move, {self._ticket.ref: (old.commit, new.commit)}):
            raise Overtaken
        self._pushed = new

    async def _check(self, parcel: Parcel) -> None:
        check, shell = parcel.errand, Shell(self._shop.policy)
        assert isinstance(check, Check)
        permitted = (check.approved and shell.policy.commands != "deny") or await shell.permits(check.command)
        ran: CommandResult | None = None
        if permitted and check.access and parcel.code:
            self._shop.notify(f"[{check.access.task_id}] checking: {check.command}")
            async with self._shop.clone.borrow(parcel.code) as slot:
                gate = await _furnish(slot, check.access, parcel)
                setup = Setup(shell, self._shop.policy.setup, slot.workspace)
                try:
                    ran = await setup.before_check(check.command, gate.access)
                    ran = ran or await shell.run(check.command, gate.access, approved=True)
                except Mistake as mistake:
                    raise UserError(f"The check cannot run. {mistake}") from None
                self._changes["artifacts"] = await in_thread(artifacts.regather, gate, parcel.artifacts)
        self._changes["errand"] = check.model_copy(update={"permitted": permitted, "ran": ran})

    async def _work(self, parcel: Parcel) -> None:
        assignment, code, shop = parcel.errand, parcel.code, self._shop
        assert isinstance(assignment, Assignment) and code
        steps, is_dirty = list(assignment.steps), False
        shop.notify(f"[{assignment.access.task_id}] {assignment.access.role.slug} takes it up")

        def record(step: Step) -> None:
            nonlocal is_dirty
            steps.append(without_secrets(step))
            if step.kind == "result":
                last_call = next((call for call in reversed(steps) if call.kind == "call"), None)
                is_dirty |= last_call is not None and last_call.effect != "read"
            if step.kind == "call" and step.effect == "edit":
                with suppress(Mistake):
                    _note(slot, gate, step.path)

        async def take_stock(read_tree: Callable[[], str]) -> None:
            nonlocal is_dirty
            if is_dirty:
                self._changes["code"] = code.model_copy(update={"tree": await in_thread(read_tree)})
                self._changes["artifacts"] = await in_thread(artifacts.regather, gate, parcel.artifacts)
            self._changes |= {"errand": assignment.model_copy(update={"steps": list(steps)}), "slice": purse.slice}
            is_dirty = False

        async def checkpoint() -> None:
            await take_stock(slot.glance)
            await self._push()

        async with shop.clone.borrow(code) as slot:
            gate = await _furnish(slot, assignment.access, parcel)
            purse = Purse(parcel.slice, checkpoint)
            equipment = loop.Equipment(
                await shop.models.paid_from(purse),
                _CautiousShell(shop.policy, checkpoint),
                Bank(gate.home, shop.notify).search,
                partial(_cautious_tools, shop.mcp_tools, checkpoint) if shop.mcp_tools else None,
            )
            try:
                await loop.work(assignment.model_copy(update={"access": gate.access}), equipment, record)
            finally:
                is_dirty = True
                await take_stock(slot.capture)


class _CautiousShell(Shell):
    """The call is pushed before its command starts, so whoever takes over knows of it and does not run it again."""

    def __init__(self, policy: CommandPolicy, checkpoint: Callable[[], Awaitable[None]]) -> None:
        super().__init__(policy)
        self._checkpoint = checkpoint

    async def run(self, command: str, access: Access, **options: Any) -> CommandResult:
        await self._checkpoint()
        return await super().run(command, access, **options)


async def _cautious_tools(
    offer: Callable[[str], Awaitable[list[Tool]]], checkpoint: Callable[[], Awaitable[None]], task_id: str
) -> list[Tool]:
    async def run(tool: Tool, arguments: Json) -> Result:
        await checkpoint()
        return await tool.run(arguments)

    return [replace(tool, run=partial(run, tool)) for tool in await offer(task_id)]


async def _furnish(slot: WorkerSlot, access: Access, parcel: Parcel) -> Gate:
    gate = Gate(access.model_copy(update={"folder": slot.folder, "home": slot.workspace}))
    await in_thread(artifacts.lay_out, gate, parcel.artifacts)
    return gate


def _note(slot: WorkerSlot, gate: Gate, path: str) -> None:
    """A file that is written on purpose is work, even if git ignores it."""
    if (file := gate.writable(path)).is_relative_to(slot.top):
        name = file.relative_to(slot.top).as_posix()
        if not objects.below(name, slot.submodules()):
            slot.note(name)
