"""The expert: ask the model, run its tools, record, repeat."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from experts.agent import handoff
from experts.agent.conversation import Conversation, arguments_of
from experts.agent.limits import Limits
from experts.agent.prompt import template
from experts.assignment import Assignment
from experts.envelope import OUTCOMES, Envelope, Handoff, Outcome, objects_in
from experts.errors import ContextOverflow, Mistake
from experts.models.protocol import Json, Reply, Request, ToolCall, ToolUse, calls_in
from experts.models.registry import Models
from experts.permissions.gate import Gate
from experts.sandbox.shell import Process, Shell, end_survivors
from experts.secrets import mask
from experts.steps import Call, Ending, ModelReply, ProcessStarted, Refusal, Step, ToolResult, outcome_of, this_turn
from experts.text import clip
from experts.tools.memory import memory_tools
from experts.tools.tool import Result, Tool, parse, schema_of
from experts.tools.toolbox import toolbox
from experts.tools.writing import drop_draft

INTERRUPTED = "This call was interrupted and its outcome is unknown. Look at what it did before you run it again."
CUT_OFF = "Your reply was cut off by the token limit, so none of it was run. Write less at once."


@dataclass(frozen=True)
class Equipment:
    """The models and services of the machine that the expert runs on."""

    models: Models
    shell: Shell
    search_memory: Callable[[str], str]
    mcp_tools: Callable[[str], Awaitable[list[Tool]]] | None = None


async def work(
    assignment: Assignment,
    equipment: Equipment,
    record: Callable[[Step], None],
    on_text: Callable[[str], None] | None = None,
) -> Outcome:
    """Continue the assignment from its last step. `record` must save each step before it returns."""
    return await _Expert(assignment, equipment, record, on_text).work()


class _Expert:
    def __init__(
        self,
        assignment: Assignment,
        equipment: Equipment,
        record: Callable[[Step], None],
        on_text: Callable[[str], None] | None,
    ) -> None:
        self.assignment, self.equipment, self.record, self.on_text = assignment, equipment, record, on_text
        self.role = assignment.access.role
        self.model = equipment.models.get(self.role.slug, assignment.model)
        self.conversation = Conversation(assignment.steps)
        self.limits = Limits(assignment.max_steps, assignment.steps_used)
        for step in this_turn(assignment.steps):
            self.limits.add(step)
        self.tools: dict[str, Tool] = {}

    async def work(self) -> Outcome:
        await self._load_tools()
        while (outcome := outcome_of(last := self.conversation.steps[-1])) is None:
            if self.conversation.open_calls:
                await self._run_next_call()
            elif last.kind == "reply":
                self._read_plain_reply(last)
            elif reached := self.limits.reached:
                self._fail(*reached)
            else:
                await self._think()
        return outcome

    async def _load_tools(self) -> None:
        access = self.assignment.access
        tools = toolbox(access, self.equipment.shell, self._note_process) if "report" in self.role.finishes else []
        if tools and self.assignment.has_memory:
            tools += memory_tools(self.equipment.search_memory)
        if "mcp" in self.role.groups and self.equipment.mcp_tools:
            tools += await self.equipment.mcp_tools(access.task_id)
        self.tools = {tool.name: tool for tool in tools}

    async def _think(self) -> None:
        try:
            if handoff.is_due(self.conversation, self.assignment.handoff_tokens, self.model.window):
                return await self._hand_off()
            reply = await self._ask()
        except ContextOverflow as overflow:
            if self.conversation.opening_tokens is None:
                return self._fail("The briefing alone does not fit this model's window.", str(overflow))
            return self._end("handoff", handoff.from_transcript(self.conversation.steps), overflowed=True)
        message = reply.message
        if reply.stop == "length":  # its calls are dropped here, so that no restart can run them
            message = {"role": "assistant", "content": clip(str(message.get("content") or ""), 1000)}
        return self._add(ModelReply(message=message, usage=reply.usage, cut_off=reply.stop == "length"))

    async def _ask(self, forced: str | None = None) -> Reply:
        endings = [*self.role.finishes, *([forced] if forced else [])]
        schemas = [tool.schema for tool in self.tools.values()] + [schema_of(name, OUTCOMES[name]) for name in endings]
        messages = [{"role": "system", "content": mask(self.assignment.system)}, *self.conversation.messages]
        if forced:
            messages.append({"role": "user", "content": template(forced)})
        uses = {tool.name: tool.use for tool in self.tools.values() if tool.use}
        uses |= dict.fromkeys(self.role.finishes, ToolUse.FINISH) | {"handoff": ToolUse.FORCED_ONLY}
        results = [step for step in self.conversation.steps if isinstance(step, ToolResult)]
        request = Request(
            self.role.slug,
            self.assignment.access.task_id,
            messages,
            schemas,
            force_tool=forced,
            on_text=self.on_text,
            tool_uses=uses,
            failed_calls=frozenset(step.call_id for step in results if step.failed and step.call_id),
            file_exists=self._file_exists,
        )
        return await self.model.complete(request)

    def _file_exists(self, path: str) -> bool:
        try:
            return Gate(self.assignment.access).readable(path).is_file()
        except (Mistake, OSError):
            return False

    async def _hand_off(self) -> None:
        reply = await self._ask(forced="handoff")
        written = handoff.from_transcript(self.conversation.steps)
        for call in calls_in(reply.message):
            if call.name == "handoff" and reply.stop == "end":
                with suppress(Mistake):
                    written = parse(Handoff, arguments_of(call) or {})
        self._add(Ending(tool="handoff", arguments=written.model_dump(), usage=reply.usage))

    async def _run_next_call(self) -> None:
        # A call that ends the turn goes last, whatever its place in the reply.
        call = min(self.conversation.open_calls.values(), key=lambda call: call.name in self.role.finishes)
        if call.name in self.role.finishes:
            return self._finish_by(call)
        if started := self.conversation.started.get(call.id):
            if isinstance(started, ProcessStarted):
                end_survivors(started.process)
            elif started.effect == "edit":
                drop_draft(Gate(self.assignment.access), started.path)
            result = Result(INTERRUPTED, failed=True)
        else:
            result = await self._run(call)
        text = clip(mask(result.text + (self.limits.warning if result.failed else "")))
        return self._add(
            ToolResult(call_id=call.id, tool=call.name, text=text, failed=result.failed, edited=result.edited)
        )

    async def _run(self, call: ToolCall) -> Result:
        arguments = arguments_of(call)
        effect = self.tools[call.name].effect if call.name in self.tools else "read"
        self._add(Call(call_id=call.id, tool=call.name, effect=effect, arguments=arguments, text=_subject(arguments)))
        try:
            if call.name not in self.tools:
                raise Mistake(self._no_such_tool(call.name))
            if arguments is None:
                raise Mistake(f"The arguments are not a JSON object: {clip(call.arguments, 300)}")
            return await self.tools[call.name].run(arguments)
        except Mistake as mistake:
            return Result(str(mistake), failed=True)

    def _no_such_tool(self, name: str) -> str:
        group = {"run_command": "command", "read_file": "read"}.get(name, "edit" if name.endswith("_file") else "")
        able = [mate.slug for mate in self.assignment.access.others if group in mate.groups]
        advice = (
            f" {able[0]} has it: pass the work on with next_role." if able and group not in self.role.groups else ""
        )
        return f"You have no tool {name!r}.{advice} Yours are: {', '.join([*self.tools, *self.role.finishes])}."

    def _note_process(self, process: Process) -> None:
        self._add(ProcessStarted(call_id=next(reversed(self.conversation.started)), process=process))

    def _finish_by(self, call: ToolCall) -> None:
        if len(self.conversation.open_calls) > 1:
            return self._add(ToolResult(call_id=call.id, text="Ignored: only your last such call counts."))
        try:
            outcome = parse(OUTCOMES[call.name], arguments_of(call) or {})
            if self.conversation.call_failed and getattr(outcome, "status", "Done") == "Done":
                raise Mistake("Another call in the same reply failed. Read its result, then finish again.")
        except Mistake as mistake:
            return self._add(Refusal(cause="form", text=f"Not accepted: {mistake}"))
        return self._end(call.name, outcome)

    def _read_plain_reply(self, reply: ModelReply) -> None:
        if reply.cut_off:
            return self._add(ToolResult(text=CUT_OFF, failed=True))
        found: list[tuple[str, Outcome]] = []
        for candidate in objects_in(str(reply.message.get("content") or "")):
            for name in self.role.finishes:
                with suppress(Mistake):
                    found.append((name, parse(OUTCOMES[name], candidate)))
        # Envelopes that disagree, such as a quoted example beside the real one, are not guessed between.
        if len({(name, getattr(outcome, "status", None)) for name, outcome in found}) == 1:
            return self._end(*found[-1])
        endings = " or ".join(self.role.finishes)
        return self._add(
            Refusal(cause="form", text=f"Your reply called no tool. Use one, or call {endings} to finish.")
        )

    def _fail(self, message: str, details: str) -> None:
        self._end("report", Envelope(status="Failed", message=message, error_details=details))

    def _end(self, tool: str, outcome: Outcome, overflowed: bool = False) -> None:
        self._add(Ending(tool=tool, arguments=outcome.model_dump(exclude_defaults=True), overflowed=overflowed))

    def _add(self, step: Step) -> None:
        self.record(step)
        self.conversation.add(step)
        self.limits.add(step)


def _subject(arguments: Json | None) -> str:
    """The argument that best describes a call in the progress display."""
    values = (str(arguments[key]) for key in ("command", "pattern", "path", "query") if arguments and key in arguments)
    return next(values, "")[:300]
