"""Why a run stops starting tasks, and the exit code that follows."""

import errno
import signal
from dataclasses import dataclass, field

from experts.errors import BudgetReached, ModelUnavailable, StopRun, UserError, explain
from experts.tools.tool import MACHINE_FAULTS

_PRECEDENCE = (130, 143, 2, 5, 4, 1, 3)
QUEUE_ERROR = ""  # its key among the deferred problems, where the others have a task's id


def stops_every_task(error: Exception) -> bool:
    """Any other error only sets aside the task that met it."""
    if isinstance(error, OSError):
        return error.errno in (*MACHINE_FAULTS, errno.EROFS)
    return isinstance(error, StopRun)


@dataclass
class StopReason:
    exit_code: int | None = None
    message: str = ""
    bug: BaseException | None = None  # the latest error that rooroo did not expect
    # Problems that let the other tasks go on, but still decide the exit code: (code, message) by cause.
    deferred: dict[str, tuple[int, str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.exit_code is not None

    def set(self, exit_code: int, message: str) -> None:
        """Of several reasons, the one whose exit code takes precedence is kept."""
        if self.exit_code is None or _PRECEDENCE.index(exit_code) < _PRECEDENCE.index(self.exit_code):
            self.exit_code, self.message = exit_code, message

    def set_for(self, error: BaseException) -> None:
        if isinstance(error, ModelUnavailable):
            self.set(5, str(error))
        elif isinstance(error, BudgetReached):
            self.set(4, str(error))
        else:
            self.set(2, explain(error))
            if not isinstance(error, UserError | OSError):
                self.bug = error


def stop_signals() -> dict[int, int]:
    """The signals that end an engine or a worker, each with its exit code. Under nohup, a closed terminal does not."""
    codes: dict[int, int] = {signal.SIGINT: 130, signal.SIGTERM: 143}
    return codes if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else codes | {signal.SIGHUP: 143}
