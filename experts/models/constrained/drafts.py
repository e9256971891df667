"""Has the model write short files as plain text. A small one writes worse code inside JSON, after a list of tools."""

import ast
import re
from dataclasses import dataclass

from experts.models.constrained import relevant_files, rewrites
from experts.models.constrained.chat import prompt
from experts.models.constrained.history import History
from experts.models.protocol import Json
from experts.models.transports.openai_format import text_of

LONGEST_FAILURE = 1000  # characters, from the end of a failed check's output
# A draft can only write, so these goals get none. Asked to sort goals itself, SmolLM3-3B erred on 5 to 23 of 31.
_MAY_NEED_A_QUESTION = re.compile(
    r"\b(?:I|[Mm]y|me|[Ww]e|us|[Oo]ur|agreed|discussed|decided|chosen?|mentioned|told|promised|asked for|wants?|wanted"
    r"|(?:to|[Uu]se) the (?:new|right|correct|usual|latest))\b(?!/)"
)
_MAY_NEED_TOOLS = re.compile(
    rf"{rewrites.CLAUSE_START}(?:(?:re)?(?:run|generate|build)|install|explain|tell|show|check|review|find out) "
    r"|\b(?:delete|remove|rename|move) (?:the file )?`?[\w./-]+\.\w+|\?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Draft:
    history: History
    shown: dict[str, str]  # the text of each file that the model sees
    targets: list[str]  # the files that it may write

    def chat(self) -> list[Json]:
        """It holds every rule, note and answer. The role's prompt is left out: its talk of tools misleads."""
        request, last = self.history.request, self.history.calls[-1:]
        told = [text_of(message) for message in request.messages if message["role"] == "user"]
        files = [_block(path, text) for path, text in self.shown.items()]
        failure = [prompt("failure", output=c.result[-LONGEST_FAILURE:].strip()) for c in last if c.is_refused_done]
        order = prompt("draft one" if len(self.targets) == 1 else "draft many", paths=", ".join(self.targets))
        parts = [*told, *files, "\n".join([f"Goal: {request.goal}", *failure, order])]
        return [
            {"role": "system", "content": prompt("draft rules", rules=request.draft_rules or "").strip()},
            {"role": "user", "content": "\n\n".join(parts)},
        ]

    def actions_in(self, reply: str) -> list[Json]:
        """The writes, and a report if the reply covers all. None at all if a write would damage its file."""
        goal, files, changes = self.history.request.goal, _files_in(reply, self.targets), {}
        for path in filter(files.__contains__, self.targets):
            old = self.shown.get(path, "")
            new = rewrites.with_lines(old, rewrites.with_definitions(old, files[path], goal), goal)
            if not new or rewrites.loses_too_much(old, new, goal) or _is_broken_python(path, new):
                return []
            if new.strip() != old.strip():
                changes[path] = new
        actions = [{"tool": self.history.writer, "arguments": {"path": p, "content": t}} for p, t in changes.items()]
        written = {*changes, *(call.path for call in self.history.calls if call.tool == self.history.writer)}
        named = {path for path in self.targets if path in goal}
        if changes and named <= written and files.keys() <= {*self.targets, *self.shown}:
            report = {"status": "Done", "message": f"Wrote {', '.join(changes)}."}
            actions.append({"tool": "report", "arguments": report})
        return actions


def due(history: History, relevant: list[str]) -> Draft | None:
    """One is due while every relevant file is short and has been read, until the model has chosen an action."""
    request, calls = history.request, history.calls
    if request.draft_rules is None or not history.writer or "report" not in history.tools:
        return None
    goal = request.goal
    if len(goal) > relevant_files.SEARCHED or _MAY_NEED_A_QUESTION.search(goal) or _MAY_NEED_TOOLS.search(goal):
        return None
    if any(call.is_chosen or (call.failed and not call.is_refused_done) for call in calls):
        return None
    shown, targets = {}, relevant_files.not_found(history)
    if targets and not re.search(r"\b(?:create|write|start|new)\b", goal, re.IGNORECASE):  # it may be in a folder
        return None
    for path in dict.fromkeys([*relevant, *history.seen_paths()]):
        facts = request.file_facts(path)
        if not facts or facts.short_text is None or not history.has_opened(path):
            return None
        if "```" in facts.short_text and not path.endswith(".md"):  # it would end the reply's code block
            return None
        shown[path] = facts.short_text
        targets += [path] if facts.is_writable else []
    return Draft(history, shown, targets) if targets else None


def _block(path: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{path}\n{fence}\n{text.rstrip()}\n{fence}"


def _files_in(reply: str, targets: list[str]) -> dict[str, str]:
    """The text after each line that holds only a path. A reply with no such line can be for a sole target."""
    path = "|".join(map(re.escape, targets)) + r"|[\w./-]+\.\w+(?=[^\w\n]*\n+```)"
    _, *found = re.split(rf"^[#*` ]*(?:File: )?({path})[^\w\n]*\n", reply, flags=re.MULTILINE)
    sections = dict(zip(found[::2], found[1::2], strict=True))
    if not sections and len(targets) == 1:
        sections = {targets[0]: reply}
    return {path: _markdown_in(part) if path.endswith(".md") else _code_in(part) for path, part in sections.items()}


def _code_in(section: str) -> str:
    block = re.search(r"^(`{3,})[^`\n]*\n(.*?)^\1[ \t]*$", section, re.MULTILINE | re.DOTALL)
    return block[2] if block else ""


def _markdown_in(section: str) -> str:
    """Markdown holds blocks of its own, and models often leave out the fence around it, or only the closing one."""
    section = section.strip() + "\n"
    opening = re.search(r"(?:\A|^(?=`+(?:md|markdown)$))(`{3,})(?:md|markdown)?\n", section, re.MULTILINE)
    if not opening:
        return section if section.startswith("#") else ""
    rest = section[opening.end() :]
    fences = list(re.finditer(rf"^{opening[1]}.*$", rest, re.MULTILINE))
    while len(fences) > 1 and not fences[1][0].strip("` "):  # these two are an inner block's
        del fences[:2]
    return rest[: fences[0].start()] if fences else rest


def _is_broken_python(path: str, text: str) -> bool:
    try:
        ast.parse(text if path.endswith(".py") else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return False
