"""Has the model correct one line at a time. A try takes few tokens, so a check can choose among many."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from experts.constrained.chat import Chat, block
from experts.constrained.failures import frames_in, gist_of
from experts.constrained.parts import Part
from experts.constrained.prompts import prompt
from experts.constrained.schemas import object_of
from experts.constrained.suspects import likeness
from experts.envelope import objects_in
from experts.errors import Mistake
from experts.models.protocol import Json
from experts.secrets import mask
from experts.tools.edit_match import refuse_placeholders

TRIES = (9, 5)  # on the first page of suspects, and on the second
LONGEST_ANSWER = 160  # tokens


@dataclass
class Fixes:
    """The tries on a page have one prompt, which the server reads once. They differ in the lines that they allow."""

    chat: Chat
    pages: list[list[Part]]
    failure: str  # the check's output without any fix
    tried: list[Json]

    def __post_init__(self) -> None:
        self._edits, self._latest_failure = self._try_lines(), self.failure

    async def next_edit(self, latest_failure: str) -> Json | None:
        """The arguments for edit_file, on the unchanged file. None when the tries are used up."""
        self._latest_failure = latest_failure
        return await anext(self._edits, None)

    async def _try_lines(self) -> AsyncIterator[Json]:
        gist = gist_of(self.failure)
        for page, tries in zip(self.pages, TRIES, strict=False):
            code = "\n\n".join(block(part.label, part.text) for part in reversed(page))
            question = f"{code}\n\n{prompt('fix', goal=self.chat.goal, failure=gist)}"
            lines = self._lines_of(page)
            for turn in range(min(tries, len(lines))):
                self.chat.restart()
                # The model is a poor judge of where the fault is, so every other line is chosen for it.
                line, edit = await self._ask(question, dict(list(lines.items())[:1]) if turn % 2 else lines)
                place = lines.pop(line)
                if not edit:
                    continue
                yield edit
                changed = gist_of(self._latest_failure)
                has_broken_it = _raises(place, self._latest_failure) and not _raises(place, self.failure)
                if changed != gist and not has_broken_it:  # so the line matters
                    _, edit = await self._ask(prompt("fix again", failure=changed), {line: place})
                    if edit:
                        yield edit

    async def _ask(self, question: str, lines: dict[str, Part]) -> tuple[str, Json | None]:
        """The line that is now spent, and its edit if that is new."""
        schema = object_of(buggy_line={"enum": list(lines)}, fixed_line={"type": "string"})
        match objects_in(await self.chat.ask(question, schema, LONGEST_ANSWER)):
            case [{"buggy_line": str(line), "fixed_line": str(fixed)}, *_] if line in lines:
                edit = edit_for(lines[line], fixed)
                if edit is None or edit in self.tried:
                    return line, None
                self.tried.append(edit)
                return line, edit
        return next(iter(lines)), None

    def _lines_of(self, page: list[Part]) -> dict[str, Part]:
        """By their text, the likeliest first. Of two alike, it is the one in the traceback, or else the first."""
        lines = [replace(part, start=number, end=number + 1, hidden=range(0)) for part in page for number in part.shown]
        lines = [line for line in lines if _can_be_at_fault(line.text.strip())]
        scores = likeness(self.chat.goal, {line: line.text for line in lines})
        for line in lines:
            if _raises(line, self.failure):
                scores[line] += 1
            elif line.text.startswith(("def ", "async def ", "class ", "@")):
                scores[line] = -1  # it shares the goal's words only because the goal names it
        found: dict[str, Part] = {}
        for line in sorted(lines, key=lambda line: -scores[line]):
            found.setdefault(line.text.strip(), line)
        return found


def edit_for(line: Part, fixed: str) -> Json | None:
    """None unless the file then differs, parses, and can be changed back."""
    if fixed.strip() in ("", line.text.strip()):
        return None
    # Further lines are indented either from the first, or as in the file.
    margin = line.lines.removesuffix(line.lines.lstrip())
    text = next((text for text in (fixed, margin + fixed) if not line.fault_in(text)), None)
    return _reversible(line.edit(text), "\n".join(line.file), line.file_with(text)) if text else None


def undoing(edit: Json) -> Json:
    return {**edit, "old": edit["new"], "new": edit["old"]}


def _reversible(edit: Json, before: str, after: str) -> Json | None:
    """Takes in the lines above, until the new text too occurs only once."""
    old, new = edit["old"], edit["new"]
    above = before[: before.find(old)].split("\n")[:-1]
    while above and after.find(new) != after.rfind(new):
        line = above.pop()
        old, new = f"{line}\n{old}", f"{line}\n{new}"
    try:
        refuse_placeholders(old, new)
        refuse_placeholders(new, old)
    except Mistake:
        return None
    is_exact = after.find(new) == after.rfind(new) and mask(old + new) == old + new
    return {**edit, "old": old, "new": new} if is_exact else None


def _raises(line: Part, output: str) -> bool:
    return any(number == line.start and path.endswith(line.path) for path, number in frames_in(output))


def _can_be_at_fault(line: str) -> bool:
    return any(map(str.isalnum, line)) and not line.startswith(("#", '"""', "else:", "try:", "finally:"))
