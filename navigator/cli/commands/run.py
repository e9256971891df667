"""The commands that run tasks."""

import gc
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from experts.errors import UserError
from experts.text import decode, quoted
from navigator.cli import completion
from navigator.cli.options import Invocation, TaskId

if TYPE_CHECKING:
    from navigator.tasks.intake import QueueFile

RoleOption = Annotated[str | None, typer.Option("--role", metavar="ROLE", help="Only this role's part.")]
GoalWords = Annotated[list[str] | None, typer.Argument(metavar="GOAL", help="What you want done; - reads stdin.")]
GoalFile = Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read the goal from a file.")]
ExpertOption = Annotated[
    str | None,
    typer.Option("--expert", metavar="ROLE", help="Skip triage: use this role.", autocompletion=completion.roles),
]
PlanSwitch = Annotated[bool, typer.Option("--plan", help="Skip triage: plan first.")]
QueueOnlySwitch = Annotated[bool, typer.Option("--queue-only", help="Triage and plan, but only queue.")]
MAX_GOAL_BYTES = 500_000


def prompt(
    call: Invocation, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> int:
    """Get a goal or a queue of tasks done in a real repository.

    Start with `rooroo run "goal"`; `rooroo run --help` lists the settings. With no command, it opens a prompt.
    """
    if version:
        from importlib.metadata import version as installed

        print(f"rooroo {installed('rooroo')}")
    if version or call.context.invoked_subcommand:
        return 0
    if call.at_prompt:
        raise UserError("The prompt is already open. To change its flags, `quit` and start it again.")
    from navigator.cli.repl import converse

    return converse(call)


def run(
    call: Invocation,
    goal: GoalWords = None,
    file: GoalFile = None,
    expert: ExpertOption = None,
    plan: PlanSwitch = False,
    queue_only: QueueOnlySwitch = False,
    follows: Annotated[bool, typer.Option("--continue", help="Include the recent goals and results.")] = False,
) -> int:
    """Do one goal. Triage first picks a role for it, or has it planned."""
    launch = _import_launch()
    from navigator.cli.run_requests import continuing_request, goal_request

    make_request = continuing_request if follows else goal_request
    return launch(call, lambda: make_request(call, read_goal(goal, file), expert, plan=plan, queue_only=queue_only))


def revise(
    call: Invocation,
    task_id: TaskId,
    text: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="What should change; - reads stdin.")] = None,
    file: GoalFile = None,
    expert: ExpertOption = None,
    plan: PlanSwitch = False,
    queue_only: QueueOnlySwitch = False,
) -> int:
    """Change the result of a finished task or plan."""
    launch = _import_launch()
    from navigator.cli.run_requests import revision_request

    return launch(call, lambda: revision_request(call, task_id, read_goal(text, file), expert, plan, queue_only))


def resume(call: Invocation) -> int:
    """Run the unfinished tasks, asking you if at a terminal."""
    launch = _import_launch()
    from navigator.engine.context import RunRequest

    return launch(call, RunRequest)


def batch(
    call: Invocation,
    file: Annotated[str | None, typer.Argument(help="A queue, checklist or task list; - reads stdin.")] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Start nothing more once a task fails.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try failed tasks again.")] = False,
) -> int:
    """Run a queue with no prompts. Run it again to continue."""
    launch = _import_launch()
    from navigator.engine.context import RunRequest

    def request() -> RunRequest:
        return RunRequest(file=read_queue_file(call, file), batch=True, fail_fast=fail_fast, retry_failed=retry_failed)

    # Entries that came from stdin are in the workspace's queue from now on.
    again = f"batch {quoted(file)}" if file and file != "-" else "batch"
    return launch(call, request, f"{again} --fail-fast" if fail_fast else again)


def brainstorm(call: Invocation, topic: Annotated[list[str], typer.Argument(metavar="TOPIC", help="The idea.")]) -> int:
    """Think an idea through with the idea sparker."""
    launch = _import_launch()
    from navigator.cli.run_requests import brainstorm_request

    return launch(call, lambda: brainstorm_request(call, " ".join(topic)))


def analyze(call: Invocation, role: RoleOption = None) -> int:
    """Have the team's roles each study the project."""
    launch = _import_launch()
    from navigator.cli.run_requests import goal_request

    return launch(call, lambda: goal_request(call, "Analyze the project.", role, pipeline="analyze"))


def update_memory(call: Invocation, role: RoleOption = None) -> int:
    """Have a model bring the bank up to date. During a run, that run pauses to do it."""
    launch = _import_launch()
    from navigator.cli.run_requests import goal_request

    goal, pipeline = (f"Update memory bank for {role}", "memory-role") if role else ("Update memory bank", "memory")
    return launch(call, lambda: goal_request(call, goal, role, pipeline=pipeline))


@cache
def _import_launch() -> Callable[..., int]:
    """It brings in the whole engine, whose objects live for ever. So the garbage collector need never visit them."""
    gc.disable()
    try:
        from navigator.cli.launch import launch
    finally:
        gc.freeze()
        gc.enable()
    return launch


def read_goal(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise UserError("Give the goal in words or with --file, not both.")
    if words and words != ["-"]:
        return " ".join(words).encode(errors="replace").decode()
    if not file and not words and (sys.stdin is None or sys.stdin.isatty()):
        return ""
    try:
        with file.open("rb") if file else nullcontext(sys.stdin.buffer) as source:
            data = source.read(MAX_GOAL_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}. Give the path of a text file.") from None
    goal = decode(data)[0].replace("\r\n", "\n")
    if len(data) > MAX_GOAL_BYTES or "\0" in goal:
        raise UserError(
            f"{file or 'The goal'} is not text under {MAX_GOAL_BYTES // 1000} KB. Name big files in the goal instead."
        )
    return goal


def read_queue_file(call: Invocation, name: str | None) -> "QueueFile | None":
    from navigator.store.queue.reader import MAX_QUEUE_BYTES
    from navigator.tasks.intake import QueueFile

    if name == "-":
        return QueueFile.read(Path("stdin"), call.root, sys.stdin.buffer.read(MAX_QUEUE_BYTES + 1))
    return None if name is None else QueueFile.read(Path(name), call.root)
