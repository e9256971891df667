"""The kinds of error, sorted by who can fix them. Only a `StopRun` stops other tasks than the one that met it."""


class Mistake(Exception):
    """The model can fix it. The message goes back to the model."""


class UserError(Exception):
    """Bad usage, config or input. The message names the cause, the place and the fix."""


class CopyVanished(UserError):
    """A task's copy of the project was deleted under it. The task starts again from its saved work."""

    def __init__(self, folder: object) -> None:
        super().__init__(f"The copy of the project in {folder} was deleted while it was in use. Run again.")


class StopRun(Exception):
    """Every task would meet this, so no more are started."""


class RunError(UserError, StopRun):
    """The user must fix something that all tasks need."""


class ModelUnavailable(StopRun):
    """No model, a bad key, or a provider that stays down. The run stops and its tasks stay pending."""


class RequestRejected(Exception):
    """The provider refuses this one request. Its task stays pending and the others go on."""


class ContextOverflow(Exception):
    """The conversation no longer fits the model's window."""


class BudgetReached(StopRun):
    """The next call would pass a token, dollar or time limit."""


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{place}. Fix it, then run the command again."
    return f"rooroo has a bug: {type(error).__name__}: {error}. See .rooroo/logs/debug.jsonl, or set ROOROO_DEBUG=1."
