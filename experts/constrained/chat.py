"""A plain chat about some code, which opens with no more than the model needs for that."""

import re
from dataclasses import dataclass, field, replace

from experts.agent.prompt import rules_section
from experts.constrained.prompts import prompt
from experts.models.protocol import NO_REQUEST, Json, Model, Request, Usage
from experts.models.transports.openai_format import text_of
from experts.secrets import mask

_FOR_TOOLS = ("Folders", "Surroundings", "The project")  # headings in a briefing, each over one paragraph


@dataclass
class Chat:
    """`request` is the one that a model with tools would get."""

    model: Model
    request: Request
    goal: str
    rules: str
    _turns: list[Json] = field(default_factory=list)
    _usage: Usage = field(default_factory=lambda: NO_REQUEST)

    def restart(self) -> None:
        self._turns = []

    def take_usage(self) -> Usage:
        """What has been spent since the last time."""
        usage, self._usage = self._usage, NO_REQUEST
        return usage

    async def ask(self, question: str, schema: Json | None = None, max_tokens: int | None = None) -> str:
        """An answer that was cut off is returned only if `max_tokens` cut it."""
        briefing = text_of(self.request.messages[1])
        if not self._turns:
            question = f"{short_briefing(briefing, self.goal)}\n\n{question}".strip()
        self._turns.append({"role": "user", "content": mask(question)})
        # The role's prompt is left out: its talk of tools misleads.
        system = prompt("draft rules", rules=rules_section(mask(self.rules)))
        messages = [{"role": "system", "content": system}, *self._turns]
        plain = replace(self.request, messages=messages, tools=[], on_text=None)
        reply = await self.model.complete(replace(plain, reply_schema=schema, max_tokens=max_tokens))
        self._usage += reply.usage
        answer = text_of(reply.message) if reply.stop == "end" or (max_tokens and reply.stop == "length") else ""
        self._turns.append({"role": "assistant", "content": answer or "..."})  # some servers refuse an empty turn
        return answer


def short_briefing(briefing: str, goal: str) -> str:
    """Without what only tools need, and without the goal, which a small model must read last."""
    briefing = briefing.replace(f"## Goal\n\n{goal}\n\n", "", 1)
    for heading in _FOR_TOOLS:
        before, found, after = briefing.rpartition(f"## {heading}\n\n")
        briefing = before + after.partition("\n\n")[2] if found else briefing
    return briefing.strip()


def block(label: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{label}\n{fence}\n{text}\n{fence}"


def code_in(answer: str, holds_blocks: bool) -> str | None:
    """The first code block's text. If that can hold blocks of its own, it runs to the last fence."""
    body = ".*" if holds_blocks else ".*?"
    found = re.search(rf"^(`{{3,}})[^`\n]*\n({body})^\1[ \t]*$", answer, re.MULTILINE | re.DOTALL)
    return found[2].removesuffix("\n") if found and found[2].strip() else None
