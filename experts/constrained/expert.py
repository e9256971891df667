"""The constrained mode: fixes of one line, then drafts of whole parts, and then one JSON action a turn."""

import asyncio
import re
from dataclasses import replace

from experts.agent.loop import Loop
from experts.constrained import failures, parts, rules, suspects
from experts.constrained.actions import choose_action, message_of, shapes_for
from experts.constrained.chat import Chat
from experts.constrained.drafts import Draft
from experts.constrained.fixes import Fixes, undoing
from experts.constrained.parts import Part
from experts.constrained.prompts import prompt
from experts.envelope import Outcome
from experts.errors import Mistake
from experts.models.protocol import Json, Reply, Request, calls_in
from experts.steps import Call, ModelReply, Refusal, Step, ToolResult
from experts.text import clip
from experts.tools.tool import Result

DRAFTED = "draft_"  # starts the id of each call that a fix or a draft has made
LONGEST_REMINDER = 400  # characters
MOST_SHOWN = 6  # parts
MOST_UNNAMED = 12  # definitions among a draft's choices

Calls = list[tuple[str, Json]]


class ConstrainedExpert(Loop):
    """Its transcript holds ordinary tool calls, so any other model can take the task over."""

    _chat: Chat | None = None
    _fixes: Fixes | None = None

    async def work(self) -> Outcome:
        if "read_file" in self.calls.tools and "write_file" in self.calls.tools:
            self._write_file = self.calls.tools["write_file"]
            self.calls.add([replace(self._write_file, run=self._write_unless_unread)])
        return await super().work()

    async def _next_reply(self, request: Request) -> Reply:
        if request.force_tool:
            return await choose_action(self.model, request, shapes_for(request))
        chat = self._chat = self._chat or Chat(self.model, request, self.assignment.goal.strip(), self.assignment.rules)
        if "read_file" in self.calls.tools and self._has_only_drafted():
            found = await asyncio.to_thread(parts.named_in, chat.goal, self.calls.guard)
            if self._may_draft() and (calls := await self._next_fix(chat, found)):
                return Reply(message_of(calls, id_start=DRAFTED), chat.take_usage())
            if not any(part.is_named for part in found):
                found = await asyncio.to_thread(self._parts_with_suspects, chat.goal)
            named = [part for part in found if part.is_named and part.fits][:MOST_SHOWN]
            if self._may_draft() and (calls := await self._draft(chat, found, named)):
                return Reply(message_of(calls, id_start=DRAFTED), chat.take_usage())
            if named:
                return Reply(message_of([("read_file", _lines_of(part)) for part in named]), chat.take_usage())
        shapes = rules.narrowed(shapes_for(request), self.conversation.steps)
        reply = await choose_action(self.model, self._with_the_goal_last(request), shapes)
        return replace(reply, usage=chat.take_usage() + reply.usage)

    async def _next_fix(self, chat: Chat, found: list[Part]) -> Calls:
        """Each fix is checked and undone in one step, so that none builds on a wrong one, and none is left behind."""
        steps, checks = self.conversation.steps, self._check_results()
        named = [part for part in found if part.file and not suspects.is_test(part.path)]
        is_for_a_draft = named and not any(part.path.endswith(".py") for part in named)
        has_gone_on = any(step.kind == "refusal" or _is_failed_edit(step) for step in steps)
        if is_for_a_draft or has_gone_on or not {"run_check", "edit_file"} <= set(self.calls.tools):
            return []
        if not checks:
            return [("run_check", {})]
        if not checks[0].failed or failures.missing_names(checks[0].text) & set(re.findall(r"\w+", chat.goal)):
            return []  # nothing can tell a right fix from a wrong one, or the goal needs a new definition
        edits = [step.arguments or {} for step in steps if isinstance(step, Call) and step.tool == "edit_file"]
        if not checks[-1].failed:
            return _with_a_report([edits[-2]]) if len(edits) == 2 * (len(checks) - 1) else []
        if not self._fixes:
            pages = await asyncio.to_thread(suspects.pages_of, chat.goal, checks[0].text, self.calls.guard)
            self._fixes = Fixes(chat, pages, checks[0].text, tried=edits)
        edit = await self._fixes.next_edit(checks[-1].text)
        return [("edit_file", edit), ("run_check", {}), ("edit_file", undoing(edit))] if edit else []

    def _parts_with_suspects(self, goal: str) -> list[Part]:
        """As if the goal had named the likeliest definitions."""
        output = next((check.text for check in self._check_results() if check.failed), "")
        page = next(iter(suspects.pages_of(goal, output, self.calls.guard)), [])
        names = " ".join(f"{part.path} {part.name.rpartition('.')[2]}" for part in page if " " not in part.path)
        return parts.named_in(f"{names} {goal}", self.calls.guard)

    async def _draft(self, chat: Chat, found: list[Part], named: list[Part]) -> Calls:
        too_many = [part for part in found if part.name and not part.is_named][MOST_UNNAMED:]
        choices = [part for part in found if part not in too_many and parts.can_rewrite(part, self.calls.guard)]
        if not choices or not all(part.fits for part in found if part.is_named):
            return []
        outputs = [check.text for check in self._check_results()[:1] if check.failed]
        outputs += [step.text for step in self.conversation.steps if isinstance(step, Refusal)]
        edits = await Draft(chat, named, failures.gist_of(outputs[-1]) if outputs else "").edits(choices)
        return _with_a_report(edits) if edits else []

    def _check_results(self) -> list[ToolResult]:
        return [step for step in self.conversation.steps if isinstance(step, ToolResult) and step.tool == "run_check"]

    def _has_only_drafted(self) -> bool:
        replies = [calls_in(step.message) for step in self.conversation.steps if isinstance(step, ModelReply)]
        return all(calls and calls[0].id.startswith(DRAFTED) for calls in replies)

    def _may_draft(self) -> bool:
        """A draft sees only the briefing and a failed check, so anything else that was said rules it out."""
        for step in self.conversation.steps:
            is_other_refusal = isinstance(step, Refusal) and step.cause != "check"
            is_news = step.kind in ("rules", "answer", "handoff") or (step.kind == "note" and not step.image)
            if is_other_refusal or is_news:
                return False
        return self.assignment.may_draft

    def _with_the_goal_last(self, request: Request) -> Request:
        """A small model loses sight of it behind a file or a check's output."""
        last = self.conversation.steps[-1]
        if not (isinstance(last, Refusal) or (isinstance(last, ToolResult) and last.tool == "read_file")):
            return request
        reminder = prompt("reminder", goal=clip(self.assignment.goal, LONGEST_REMINDER))
        return replace(request, messages=[*request.messages, {"role": "user", "content": reminder}])

    async def _write_unless_unread(self, arguments: Json) -> Result:
        name = str(arguments.get("path", ""))
        path = self.calls.guard.writable(name)
        if path.is_file() and path not in self.calls.guard.seen:
            raise Mistake(f"Nothing was written: {name} exists. Read it first.")
        return await self._write_file.run(arguments)


def _is_failed_edit(step: Step) -> bool:
    return isinstance(step, ToolResult) and step.tool == "edit_file" and step.failed


def _with_a_report(edits: list[Json]) -> Calls:
    """The report makes the checks run, which judge a draft better than the model does."""
    paths = ", ".join(dict.fromkeys(edit["path"] for edit in edits))
    return [*(("edit_file", edit) for edit in edits), ("report", {"status": "Done", "message": f"Wrote {paths}."})]


def _lines_of(part: Part) -> Json:
    """The arguments for read_file."""
    return {"path": part.path} | ({} if part.is_whole else {"start_line": part.start + 1, "end_line": part.end})
