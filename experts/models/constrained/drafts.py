"""Has the model write short files as plain text. A small one writes worse code inside JSON, after a list of tools."""

import re
from dataclasses import dataclass

from experts.models.constrained import relevant_files
from experts.models.constrained.chat import prompt
from experts.models.constrained.history import History
from experts.models.constrained.rewrites import is_another_text, with_dropped_parts
from experts.models.protocol import Json
from experts.models.transports.openai_format import text_of

LONGEST_FAILURE = 1000  # characters, from the end of a failed check's output
# A draft can only write, so these goals get none. Asked to sort goals itself, SmolLM3-3B erred on 5 to 23 of 31.
_MAY_NEED_A_QUESTION = re.compile(
    r"\b(?:I|[Mm]y|me|[Ww]e|us|[Oo]ur|agreed|discussed|decided|chosen?|mentioned|told|promised|asked for|wants?|wanted"
    r"|(?:to|[Uu]se) the (?:new|right|correct|usual|latest))\b(?!/)"
)
_MAY_NEED_TOOLS = re.compile(
    r"(?:^|[.,;] |\b(?:and|then) )(?:(?:re)?(?:run|generate|build)|install|explain|tell|show|check|review|find out) "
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

    def changes_in(self, reply: str) -> dict[str, str]:
        changes, goal = {}, self.history.request.goal
        for path, text in _files_in(reply, [*self.targets, *self.shown]).items():
            old = self.shown.get(path, "")
            new = with_dropped_parts(old, text, goal)
            if path in self.targets and new.strip() not in ("", old.strip()) and not is_another_text(old, new, goal):
                changes[path] = new
        return changes

    def actions(self, changes: dict[str, str]) -> list[Json]:
        writes = [{"tool": self.history.writer, "arguments": {"path": p, "content": t}} for p, t in changes.items()]
        return [*writes, {"tool": "report", "arguments": {"status": "Done", "message": f"Wrote {', '.join(changes)}."}}]


def due(history: History, relevant: list[str]) -> Draft | None:
    """One is due while every relevant file is short and has been read, until the model has chosen an action."""
    request, calls = history.request, history.calls
    if request.draft_rules is None or not history.writer or "report" not in history.tools:
        return None
    if _MAY_NEED_A_QUESTION.search(request.goal) or _MAY_NEED_TOOLS.search(request.goal):
        return None
    if any(call.is_chosen or (call.failed and not call.is_refused_done) for call in calls):
        return None
    shown, targets = {}, relevant_files.to_create(history)
    for path in dict.fromkeys([*relevant, *history.seen_paths()]):
        facts = request.file_facts(path)
        if not facts or facts.short_text is None or not history.has_opened(path):
            return None
        shown[path] = facts.short_text
        targets += [path] if facts.is_writable else []
    return Draft(history, shown, targets) if targets else None


def _block(path: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{path}\n{fence}\n{text.rstrip()}\n{fence}"


def _files_in(reply: str, paths: list[str]) -> dict[str, str]:
    """The text after each line that holds only a path. With no such line, the reply is for the first path."""
    heading = rf"^[#*` ]*(?:File: )?({'|'.join(map(re.escape, paths))})[^\w\n]*\n"
    _, *found = re.split(heading, reply, flags=re.MULTILINE)
    sections = dict(zip(found[::2], found[1::2], strict=True)) or {paths[0]: reply}
    texts = {path: _markdown_in(part) if path.endswith(".md") else _code_in(part) for path, part in sections.items()}
    return {path: text for path, text in texts.items() if text}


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
    return rest[: fences[-1].start()] if len(fences) % 2 else rest
