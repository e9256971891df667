"""The `pr` command."""

from experts.errors import UserError
from experts.text import quoted
from navigator.cli.display.output import say, say_json
from navigator.cli.options import AsJson, Invocation, OptionalTaskId


def pr(call: Invocation, task_id: OptionalTaskId = None, as_json: AsJson = False) -> int:
    """Push a task's branch, and open or update its pull request."""
    from navigator.cli.display.deliveries import print_deliveries
    from navigator.delivery.pull_requests import PullRequests
    from navigator.tasks import conversation

    board = call.board(lenient=True)
    tasks = list(board.plan(conversation.find(board, task_id).plan_id) if task_id else board.tasks.values())
    if not any(task.branch for task in tasks):
        which = f"{quoted(task_id)} has no" if task_id else "No task has a"
        raise UserError(f"{which} branch of its own. Run with --branch NAME, or push your own branch with git.")
    deliveries = PullRequests(board.layout.root).deliver(board, tasks)
    if as_json:
        say_json({"pull_requests": [vars(delivery) for delivery in deliveries]})
    elif not deliveries:
        say("Nothing to push: no finished work is on a branch that is still unmerged.")
    print_deliveries(deliveries, as_json)
    return 2 if any(delivery.error for delivery in deliveries) else 0
