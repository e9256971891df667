"""The rules for the examiner's tests: what it and the judge are told, and what their answers mean."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from experts.envelope import Requirement
from experts.text import as_sections, clip, read_text
from navigator.store.exam import Test
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.due_checks import distinct
from navigator.workspace.git.files import Version

TOPIC = "examiner"  # of its gate's question
_NOT_WORDING = re.compile(r"""[\s`*"'‘’“”]+""")
_VARYING = re.compile(r"\b\d+(?:\.\d+)? ?m?s\b|0x[0-9a-f]{6,}|/tmp\S*")


def goal_text(board: Board, task: Task) -> str:
    """All that was asked of the task, with nothing that its author or any other expert has reported."""
    written, is_users = board.store.context(task.id)
    path = board.context_file(task)
    parts = [task.entry.goal, task.entry.notes, written if is_users else ""]
    if path and path.is_file() and path != (board.store.folder(task.id) / "context.md").resolve():
        parts.append(read_text(path))
    return clip("\n\n".join(filter(None, parts)), 100_000)


def users_words(task: Task, steps: int) -> str:
    """Those that the author has had in its `steps`: were a judge to settle an objection first, nobody would act on it.

    Another gate's question can quote the work, so of that only the user's objection is passed on.
    """
    said = []
    for asked in (asked for asked in task.questions if asked.at < steps):
        if (asked.kind == "question" and asked.answer) or (asked.asks_for_change and asked.topic == TOPIC):
            said.append(f"{asked.text} The user said: {asked.answer}")
        elif asked.asks_for_change:
            said.append(f"{asked.answer}")
    return "\n".join(f"- {words}" for words in [*said, *task.messages])


def examiners_briefing(goal: str, answers: str, task: Task, surroundings: str, project_map: str) -> str:
    checks = distinct([task.entry.verify, task.project_check])
    return as_sections(
        {
            "The goal": goal,
            "The user's answers": answers,
            "The checks that the work must pass anyway": "\n".join(f"- `{command}`" for command in checks),
            "Surroundings": surroundings,
            "The project": project_map,
        }
    )


def misquoted(requirements: Iterable[Requirement], source: str) -> list[str]:
    """Line breaks, case, quotation marks and Markdown's emphasis do not count."""
    text = _plain(source)
    return [one.quote for one in requirements if not _plain(one.quote) or _plain(one.quote) not in text]


def judges_briefing(goal: str, answers: str, test: Test, files: Mapping[str, Version]) -> str:
    command = test.requirement.command or ""
    texts = {name: version.data.decode(errors="replace") for name, version in files.items() if version.is_text}
    named = _named_in(command, texts) or list(texts)
    used = _named_in("\n".join(texts[name] for name in named), texts)
    sources = (f"{name}:\n{texts[name]}" for name in dict.fromkeys([*named, *used]))
    return as_sections(
        {
            "The goal": goal,
            "The user's answers": answers,
            "The requirement": test.requirement.quote,
            "The test": f"Run with: {command}\n\n" + clip("\n\n".join(sources), 30_000),
            "What it printed": test.failure or "Nothing.",
        }
    )


def failure_key(test: Test, answers: str) -> str:
    """The judge rules once on each way of failing, and again when the user has said more."""
    return digest(f"{test.requirement.command} {answers} {_VARYING.sub('', test.failure or '')}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _named_in(text: str, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if PurePosixPath(path).stem in text]


def _plain(text: str) -> str:
    return _NOT_WORDING.sub("", unicodedata.normalize("NFKC", text).casefold()).strip(".,;:")
