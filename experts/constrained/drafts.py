"""Has the model write files, or definitions in them, as plain text. A small one writes worse code inside JSON."""

import re
from dataclasses import dataclass

from experts.constrained.chat import Chat, block, code_in
from experts.constrained.definitions import definitions_in
from experts.constrained.parts import Part
from experts.constrained.prompts import prompt
from experts.constrained.schemas import object_of
from experts.envelope import objects_in
from experts.models.protocol import Json

MOST_CHANGES = 4  # parts in one draft


@dataclass
class Draft:
    """The model chooses the parts to change, and writes each in a request of its own. Its text is taken as it is."""

    chat: Chat
    named: list[Part]  # shown in every request
    failure: str  # of the check, if it has failed

    async def edits(self, choices: list[Part]) -> list[Json]:
        """The arguments for edit_file. Empty unless every chosen part got an answer, since half a change is none."""
        shown = {part: part.text for part in self.named}
        chosen = choices if len(choices) == 1 and choices[0].is_named else await self._choose(choices, shown)
        shown |= {part: part.text for part in chosen}
        for part in chosen:
            if (text := await self._write(part, shown)) is None:
                return []
            shown[part] = text
        # From the bottom up, since an edit quotes the lines above its own.
        chosen = sorted(chosen, key=lambda part: -part.start)
        return [part.edit(shown[part]) for part in chosen if shown[part].strip("\n") != part.text.strip("\n")]

    async def _choose(self, choices: list[Part], shown: dict[Part, str]) -> list[Part]:
        labels = [part.label for part in choices]
        schema = object_of(change={"type": "array", "items": {"enum": labels}, "maxItems": MOST_CHANGES})
        order = prompt("choose", goal=self.chat.goal, choices="\n".join(f"- {label}" for label in labels))
        match objects_in(await self._open(shown, order, schema)):
            case [{"change": list(wanted)}, *_]:
                return [part for part in choices if part.label in wanted][:MOST_CHANGES]
        return []

    async def _write(self, part: Part, shown: dict[Part, str]) -> str | None:
        holds_blocks = part.path.endswith(".md") or "```" in part.text
        text = code_in(await self._open(shown, prompt("write", goal=self.chat.goal, part=part.label)), holds_blocks)
        if text and (fault := part.fault_in(text) or self._left_out(part, text)):
            text = code_in(await self.chat.ask(prompt("write again", fault=fault)), holds_blocks)
        return text if text and not part.fault_in(text) else None

    def _left_out(self, part: Part, text: str) -> str:
        """A small model tends to stop after the definition that it has changed. It may mean to, so it is asked once."""
        if not (part.is_whole and part.path.endswith(".py")):
            return ""
        had, has = ({found.name for found in definitions_in(source)} for source in (part.text, text))
        words = set(re.findall(r"\w+", self.chat.goal))
        lost = sorted(name for name in had - has if not words & set(name.split(".")))
        return prompt("left out", names=", ".join(lost)) if lost else ""

    async def _open(self, shown: dict[Part, str], order: str, schema: Json | None = None) -> str:
        """What differs between a draft's requests comes last, so that the server's prompt cache can be used."""
        blocks = [block(part.label, text) for part, text in shown.items() if text]
        failure = [prompt("failure", failure=self.failure)] if self.failure else []
        self.chat.restart()
        return await self.chat.ask("\n\n".join([*blocks, *failure, order]), schema)
