"""An agent at work on one assignment: prompt it, watch the turn, and read the outcome."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from experts.acp import messages
from experts.acp.client import Client
from experts.acp.meter import Meter
from experts.acp.presets import Agent
from experts.acp.program import GRACE_SECONDS
from experts.acp.session import FAILURES, Session, connect, outage
from experts.agent.calls import Calls
from experts.agent.limits import Limits
from experts.agent.loop import Equipment
from experts.agent.plain_reply import offered_outcome
from experts.assignment import Assignment
from experts.envelope import OUTCOMES, Envelope, Outcome
from experts.errors import BudgetReached, RequestRejected
from experts.models.budget import Budget
from experts.models.options import ModelOptions
from experts.models.protocol import Json, Reply, Request, ToolCall, Usage
from experts.models.transports.errors import Transient
from experts.permissions.gate import Gate
from experts.sandbox.shell import Process
from experts.secrets import mask
from experts.steps import AgentPrompted, Call, Ending, Note, ProcessStarted, Refusal, Step, ToolResult, this_turn
from experts.text import clip, printable
from experts.tools.memory import memory_tools
from experts.tools.tool import Result, define

POLL_SECONDS = 0.2
LIMIT_SECONDS = 120  # between attempts under a usage limit whose end is not known
MAX_IDLE_TURNS = 3  # with no tool call and no usage; some agents pass a provider's error on as an ordinary message


class Expert:
    """Has the shape of a `Model`, so that `Retrying` waits out an agent's limits as it does a provider's."""

    window = None

    def __init__(
        self,
        agent: Agent,
        options: ModelOptions,
        budget: Budget,
        assignment: Assignment,
        equipment: Equipment,
        record: Callable[[Step], None],
        on_text: Callable[[str], None] | None,
        inbox: Callable[[], list[Step]],
    ) -> None:
        self._agent, self._options, self._budget = agent, options, budget
        self._assignment, self._equipment = assignment, equipment
        self._record, self._on_text, self._inbox = record, on_text, inbox
        self._finishes = assignment.access.role.finishes
        self.steps = this_turn(assignment.steps)
        self._limits = Limits(assignment.max_steps, assignment.steps_used)
        for step in self.steps:
            self._limits.add(step)
        self._reported: tuple[str, Outcome] | None = None
        self._error: Exception | None = None  # raised in a callback, where the SDK would swallow it
        self._idle_turns = 0
        self._spent = Usage()
        self._patience = options.stall_seconds + equipment.shell.policy.command_timeout  # seconds of silence

    async def complete(self, request: Request) -> Reply:
        """Run the agent's process once. It ends before the checks start, since they need the folder to themselves."""
        if not self._is_over():
            await self._run_process()
        if self._reported:
            tool, outcome = self._reported
            self._add(Ending(tool=tool, arguments=outcome.model_dump(exclude_defaults=True)))
        return Reply({}, self._spent)

    async def _run_process(self) -> None:
        access, shell, name = self._assignment.access, self._equipment.shell, self._agent.name
        client = Client(Gate(access), shell, Meter(self._budget), self._add, self._on_text)
        calls = await self._our_tools()
        tools, call = list(calls.tools.values()), partial(self._call, calls, client)
        earlier, _ = messages.standing(self.steps, name)
        self._expect_edits()
        async with connect(self._agent, shell, access, client, tools, call, self._add_process, earlier) as session:
            if session.is_resumed:
                client.meter.settled_usd = messages.cost_of(self.steps, session.id)
            while not self._is_over():
                self._budget.check()
                self._read_inbox()
                known, unread = messages.standing(self.steps, name)
                if known == session.id and (session.is_resumed or client.turns):
                    text = messages.follow_up(unread)
                else:
                    text = messages.opening(self._assignment, self.steps, tools, unread)
                self._add(AgentPrompted(agent=name, session=session.id))
                if not await self._turn(session, client, mask(text)):
                    return

    async def _turn(self, session: Session, client: Client, text: str) -> bool:
        """Whether the same process can be prompted again."""
        client.start_turn()
        turn = asyncio.create_task(session.prompt(text))
        try:
            while not turn.done() and not self._must_interrupt(client):
                await asyncio.wait([turn], timeout=POLL_SECONDS)
        finally:
            if not turn.done():
                client.is_cancelled = True
                await session.cancel()
                await asyncio.wait([turn], timeout=GRACE_SECONDS)
            client.in_turn = False
            error = turn.exception() if turn.done() else None
            response = turn.result() if turn.done() and not error else None
            turn.cancel()
            said, usage = client.text, client.meter.settle(response.usage if response else None)
            is_idle = not (usage.tokens or usage.usd or client.has_called)
            if not is_idle:
                self._add_reply(client, text, usage)
        if self._error:
            raise self._error
        if self._reported or client.is_cancelled:
            return response is not None
        wait = client.meter.limit_seconds or min(LIMIT_SECONDS, self._options.retry_seconds / 4)
        if error:
            fault = session.fault(error, wait) if isinstance(error, FAILURES) else error
            if isinstance(fault, Transient) and client.has_called:
                return False  # it made progress, so `retry_seconds` start anew
            raise fault
        if response and response.stop_reason == "end_turn":
            tool_output = (step.text for step in self.steps if isinstance(step, ToolResult))
            self._reported = offered_outcome(said, self._finishes, tool_output)
        if is_idle:
            if not self._reported and (transient := outage(self._agent.name, said, wait)):
                raise transient
            self._add_reply(client, text, usage)
        if not self._reported:
            self._ask_to_finish(client.refusals, said, is_idle)
        return True

    def _must_interrupt(self, client: Client) -> bool:
        is_silent = time.monotonic() - client.heard_at > self._patience
        if is_silent and not self._reported:
            raise Transient(f"{self._agent.name} was silent for {self._patience:g} s", billed=True, status=503)
        try:
            self._budget.check()
        except BudgetReached:
            return True
        is_between_calls = not (client.open_calls or self._reported)
        return bool(self._error or self._limits.reached or is_silent or (is_between_calls and self._read_inbox()))

    def _ask_to_finish(self, refusals: list[str], said: str, is_idle: bool) -> None:
        advice = f"Your turn ended with no report. Carry on, or call {' or '.join(self._finishes)} to finish."
        text = "\n".join([advice, *(f"Permission was refused for {refusal}" for refusal in refusals)])
        self._idle_turns = self._idle_turns + 1 if is_idle else 0
        self._add(Note(text=text) if is_idle else Refusal(cause="form", text=clip(mask(text))))
        if self._idle_turns >= MAX_IDLE_TURNS:
            words = clip(printable(mask(said)), 300)
            raise RequestRejected(f"{self._agent.name} did nothing in {MAX_IDLE_TURNS} turns. It last said: {words}")

    async def _our_tools(self) -> Calls:
        """Besides the finishing tools, the file tools: only they can write artifacts and the memory bank."""
        access, equipment = self._assignment.access, self._equipment
        calls = Calls(access, equipment.shell, self.steps, self._add)
        if calls.tools and self._assignment.has_memory:
            calls.add(memory_tools(equipment.search_memory))
        calls.tools.pop("run_command", None)
        if "mcp" in access.role.groups and equipment.mcp_tools:
            calls.add(await equipment.mcp_tools(access.task_id))
        calls.add([define(name, "read", OUTCOMES[name], partial(self._finish, name)) for name in self._finishes])
        return calls

    async def _finish(self, tool: str, outcome: Any) -> Result:
        self._reported = tool, outcome
        return Result("Received. End your turn now, and do nothing more.")

    async def _call(self, calls: Calls, client: Client, name: str, arguments: Json) -> ToolResult:
        with self._keeping_errors():
            client.before_call()
            result = await calls.run(ToolCall(os.urandom(6).hex(), name, json.dumps(arguments)))
            self._add(result)
            if name in calls.tools and calls.tools[name].effect == "edit":
                self._expect_edits()
            return result

    def _expect_edits(self) -> None:
        """An agent can edit without asking. To the working folder it is one long command, announced beforehand."""
        self._add(Call(tool=self._agent.name, effect="execute"))

    def _is_over(self) -> bool:
        if not self._reported and (reached := self._limits.reached):
            message, details = map(printable, reached)
            self._reported = "report", Envelope(status="Failed", message=message, error_details=details)
        return self._reported is not None

    def _read_inbox(self) -> bool:
        told = self._inbox()
        for step in told:
            self._add(step)
        return bool(told)

    def _add_reply(self, client: Client, prompt: str, usage: Usage) -> None:
        if not usage.tokens:  # sums would take a turn with no tokens for free, when its cost is unknown
            usage = Usage(input_tokens=1 + len(prompt) // 4, output_tokens=len(client.text) // 4, usd=usage.usd)
        self._budget.charge(usage)
        self._spent += usage
        client.add_reply(usage)

    def _add_process(self, process: Process) -> None:
        self._add(ProcessStarted(process=process))

    def _add(self, step: Step) -> None:
        with self._keeping_errors():
            self._record(step)
        self.steps.append(step)
        self._limits.add(step)

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._error = error
            raise
