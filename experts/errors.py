"""The kinds of error, sorted by who can fix them."""


class Mistake(Exception):
    """The model can fix it. The message goes back to the model."""


class UserError(Exception):
    """Bad usage, config or input. The message names the cause, the place and the fix."""


class ModelUnavailable(Exception):
    """No model, a bad key, or a provider that stays down. The run stops and its tasks stay pending."""


class RequestRejected(Exception):
    """The provider refuses this one request. Its task stays pending and the others go on."""


class ContextOverflow(Exception):
    """The conversation no longer fits the model's window."""


class BudgetReached(Exception):
    """The next call would pass a token, dollar or time limit."""


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{place}. Fix it, then run `rooroo resume`. Progress is saved."
    return f"rooroo has a bug: {type(error).__name__}: {error}. See .rooroo/logs/debug.jsonl, or set ROOROO_DEBUG=1."
