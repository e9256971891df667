"""Has the model write short files as plain text. A small one writes worse code inside JSON, after a list of tools."""

import re
from dataclasses import dataclass, field, replace

from experts.models.constrained import code_blocks, draft_faults, goals, python_names, relevant_files, rewrites
from experts.models.constrained.chat import prompt
from experts.models.constrained.history import History
from experts.models.protocol import Json
from experts.models.transports.openai_format import text_of

LONGEST_FAILURE = 1000  # characters, from the end of a failed check's output
# The briefing's sections on the checks and on what tools can reach. They lead the model to talk of running things.
_FOR_TOOLS = re.compile(
    r"^## Acceptance\n\n(?:- `.*` must pass.*\n?)+$"
    r"|^## Folders\n\nYour own folder(?s:.*?)(?=^## (?!Surroundings$|The project$)|\Z)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Draft:
    history: History
    shown: dict[str, str]  # the text of each file that the model sees, as the project has it
    targets: list[str]  # the files that it may write
    changes: dict[str, str] = field(default_factory=dict)
    answered: frozenset[str] = frozenset()  # the files that a reply has held, changed or not
    faults: dict[str, str] = field(default_factory=dict)  # by file: why the model is asked for it again

    @property
    def goal(self) -> str:
        return self.history.request.goal

    @property
    def asked(self) -> list[str]:
        return list(self.faults) or self.targets

    def chat(self, order: str = "") -> list[Json]:
        """It holds every rule, note and answer. The role's prompt is left out: its talk of tools misleads."""
        request, last = self.history.request, self.history.calls[-1:]
        told = [_FOR_TOOLS.sub("", text_of(said)) for said in request.messages if said["role"] == "user"]
        told = [text.removeprefix(f"## Goal\n\n{self.goal.strip()}").strip() for text in told]
        files = [code_blocks.block(path, text) for path, text in (self.shown | self.changes).items()]
        failures = [call.result[-LONGEST_FAILURE:].strip() for call in last if call.is_refused_done]
        if not order:
            problems = [*([] if self.changes else failures), *dict.fromkeys(self.faults.values())]
            order = prompt("draft one" if len(self.asked) == 1 else "draft many", paths=", ".join(self.asked))
            order = prompt("draft again", problems="\n".join(problems), order=order) if problems else order
        return [
            {"role": "system", "content": prompt("draft rules", rules=request.draft_rules or "").strip()},
            {
                "role": "user",
                "content": "\n\n".join([*filter(None, told), *files, f"Goal: {self.goal.strip()}\n{order}"]),
            },
        ]

    def after(self, reply: str) -> "Draft":
        """This draft with the sound files of a reply, and with what is still wrong."""
        texts = self.shown | self.changes
        files = code_blocks.files_in(reply, {path: texts.get(path, "") for path in self.targets})
        offered = {path: files[path] for path in self.targets if path in files}
        faults = {}
        for path, text in offered.items():
            old, others = texts.get(path, ""), [text for other, text in (texts | offered).items() if other != path]
            elsewhere = {name for other in others for name in rewrites.names_in(other)}
            new = rewrites.restored(path, old, text, self.goal, elsewhere)
            if damage := draft_faults.damage(path, old, new, self.goal, elsewhere):
                faults[path] = damage
            else:
                texts[path] = new
        for path in texts:
            texts[path] = python_names.with_imports(path, self.shown, texts)
        changes = {p: texts[p] for p in self.targets if _code(texts.get(p, "")) != _code(self.shown.get(p, ""))}
        draft = replace(self, changes=changes, answered=self.answered.union(files))
        return replace(draft, faults=draft._what_is_left() | faults)

    def guesses(self) -> bool:
        """Whether the goal rests on a fact that it does not give, so that the model wrote nothing or made one up."""
        if not goals.points_elsewhere(self.goal) or any(call.is_refused_done for call in self.history.calls):
            return False
        guesses = [draft_faults.is_a_guess(path, new, self.shown, self.goal) for path, new in self.changes.items()]
        return not guesses or any(guesses)

    def actions(self) -> list[Json]:
        """The writes, and a report if they are the whole work."""
        writer = self.history.writer
        actions = [{"tool": writer, "arguments": {"path": p, "content": text}} for p, text in self.changes.items()]
        if actions and not self.faults and self.answered <= {*self.targets, *self.shown}:
            report = {"status": "Done", "message": f"Wrote {', '.join(self.changes)}."}
            actions.append({"tool": "report", "arguments": report})
        return actions

    def _what_is_left(self) -> dict[str, str]:
        if not self.changes:
            return dict.fromkeys(self.targets, prompt("unchanged"))
        written = {call.path for call in self.history.calls if call.tool == self.history.writer}
        left_out = [path for path in self.targets if path in self.goal and path not in {*self.answered, *written}]
        faults = {path: prompt("left out", path=path) for path in left_out}
        faults |= draft_faults.loose_ends(self.shown, self.shown | self.changes, self.goal)
        return {path: fault for path, fault in faults.items() if path in self.targets}


def due(history: History, relevant: list[str]) -> Draft | None:
    """One is due while every relevant file is short and has been read, until the model has chosen an action."""
    request, calls = history.request, history.calls
    if request.draft_rules is None or not history.writer or "report" not in history.tools:
        return None
    if len(request.goal) > relevant_files.SEARCHED or goals.needs_tools(request.goal):
        return None
    if any(call.is_chosen or (call.failed and not call.is_refused_done) for call in calls):
        return None
    shown, targets = {}, relevant_files.not_found(history, relevant)
    if targets and not goals.creates(request.goal):  # it may be in a folder
        return None
    if goals.wants_a_new_file(request.goal) and not targets and not relevant_files.named_in(request.goal, history):
        return None
    for path in dict.fromkeys([*relevant, *history.seen_paths()]):
        facts = request.file_facts(path)
        if not facts or facts.short_text is None or not history.has_opened(path):
            return None
        if "```" in facts.short_text and not path.endswith(".md"):  # it would end the reply's code block
            return None
        shown[path] = facts.short_text
        targets += [path] if facts.is_writable and not goals.spares(path, request.goal) else []
    return Draft(history, shown, targets) if targets else None


def _code(text: str) -> list[str]:
    """A model that copies a file often changes its empty lines."""
    return [line.rstrip() for line in text.split("\n") if line.strip()]
