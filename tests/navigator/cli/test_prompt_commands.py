"""Which lines at the prompt are commands, and which are goals."""

import pytest

from experts.errors import UserError
from navigator.cli.prompt_commands import PromptCommands, first_word
from navigator.store.queue.entry import Entry
from navigator.store.task import Task

TASKS = [Task(entry=Entry(task_id=name), role="r") for name in ("write-docs", "ROO#TASK_20260101000000_3F2A1B")]
COMMANDS = PromptCommands(dict.fromkeys(("apply", "done", "pr", "undo", "cancel", "show", "tell")), lambda: TASKS)


@pytest.mark.parametrize(
    "line", ["apply 3F2A1B", "done write-docs", "pr last --json", "undo docs", "cancel 3f2a", "undo last", "show it"]
)
def test_a_command_that_names_a_task(line):
    assert COMMANDS.arguments(*first_word(line), is_marked=False) == line.split()


@pytest.mark.parametrize("line", ["apply migrations", "apply last night's patch", "show a spinner", "tell me why"])
def test_a_goal_may_start_with_a_commands_name(line):
    assert COMMANDS.arguments(*first_word(line), is_marked=False) is None


def test_an_ordinary_word_is_not_taken_for_a_part_of_an_id():
    with pytest.raises(UserError):
        COMMANDS.arguments("undo", "it", is_marked=False)
    assert COMMANDS.arguments("undo", "it", is_marked=True) == ["undo", "it"]
