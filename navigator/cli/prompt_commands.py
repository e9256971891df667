"""Tells a command that is typed at the prompt from a goal that starts with the same word."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from experts.errors import UserError
from navigator.store.ids import short
from navigator.store.task import Task

ABOUT_A_TASK = ("show", "diff", "undo", "log", "retry", "cancel", "answer", "tell", "revise")
_TAKES_TEXT = ("answer", "tell", "revise")
_ONLY_WITH_AN_ID = ("apply", "done", "pr")  # "apply migrations" is a goal
_CHANGES_A_TASK = ("undo", "retry", "cancel")


@dataclass
class PromptCommands:
    commands: Mapping[str, object]  # by name; a group has `commands` of its own
    tasks: Callable[[], Iterable[Task]]

    def arguments(self, word: str, rest: str, is_marked: bool) -> list[str] | None:
        """The line as a command's arguments. None for a goal such as "show a spinner while loading"."""
        if word == "--version":
            return [word]
        if word not in self.commands:
            return None
        first, more = first_word(rest)
        if word in ("show", "diff", "undo") and (not first or first.startswith("--")):
            return [word, "last", *words_of(rest)]
        if word in _TAKES_TEXT and first and not first.startswith("-"):
            if not (is_marked or self._names_a_task(word, first)):
                return None
            if more and not more.startswith("--"):
                return [word, "--", first, _unquoted(more)]
        if is_marked or not rest or rest.startswith("--"):
            return [word, *words_of(rest)]
        if not self._is_command(word, rest):
            return None
        if word in _CHANGES_A_TASK and first.isalpha() and not self._starts_a_word_of_an_id(word, first):
            raise UserError(f"No task is called {first!r}. Give its id, or `last`. `status` lists the tasks.")
        return [word, *words_of(rest)]

    def _is_command(self, word: str, rest: str) -> bool:
        first, more = first_word(rest)
        has_more_words = bool(more) and not more.startswith("-")
        if word == "retry" and has_more_words:
            return all(self._names_a_task(word, part) for part in rest.partition(" -")[0].split())
        if word in ABOUT_A_TASK:
            return not has_more_words
        if word in _ONLY_WITH_AN_ID:
            return not has_more_words and self._names_a_task(word, _unquoted(first))
        # As in "roles list", "memory show --for x" or "batch night.md", but not "memory use is too high".
        is_subcommand = first in getattr(self.commands[word], "commands", ())
        return is_subcommand or (word == "batch" and "." in first.rstrip(".") and not more)

    def _names_a_task(self, command: str, part: str) -> bool:
        """Strict, since "tell me why" and "revise the README" are goals."""
        tasks, part = list(self.tasks()), part.lower()
        if command == "answer" and any(part in task.id.lower() for task in tasks if task.question):
            return True
        looks_like_id = re.fullmatch(r"last|roo#.*|(?=.*\d)[0-9a-f]{6,8}", part) is not None
        names = [short(task.id).lower() for task in tasks]
        is_start_of_id = len(part) >= 3 and not part.isalpha() and any(name.startswith(part) for name in names)
        return looks_like_id or is_start_of_id or part in names

    def _starts_a_word_of_an_id(self, command: str, part: str) -> bool:
        """Commands take any unique part of an id, but "undo it" must not find write-docs."""
        words = (word for task in self.tasks() for word in re.split(r"[\W_]", short(task.id).lower()))
        is_start = len(part) >= 3 and any(word.startswith(part.lower()) for word in words)
        return is_start or self._names_a_task(command, part)


def first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return first, rest


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"{error}. Check the quotes.") from None


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"\"[^\"]*\"|'[^']*'", text) else text
