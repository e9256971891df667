"""Decides, from a turn's steps alone, when an expert has stopped making progress."""

import json
import re
from collections import Counter

from experts.steps import Answer, Call, Ending, FreshContext, ModelReply, Refusal, Step, ToolResult

MAX_REFUSALS = 3
MAX_SLIPS = 4
WARN_AT_REPEATS = 3
MAX_FAILING_REPEATS = 5
MAX_REPEATS = 8
MAX_IDLE_HANDOFFS = 3

# These differ between two runs that did the same: durations, memory addresses and temporary file names.
_NOISE = re.compile(r"\b\d+(?:\.\d+)? ?[mµn]s\b|\b\d+\.\d+ ?s(?:ecs?|econds)?\b|\b0x[0-9a-f]{8,}|\.output-\w+")


class Limits:
    """A *slip* is a reply that is neither a tool call nor a report. A *repeat* is the same call and result."""

    def __init__(self, max_steps: int, steps_used: int = 0) -> None:
        self.empty_replies = 0  # in a row
        self._max_steps = max_steps
        self._model_calls = steps_used
        self._refusals: list[str] = []
        self._slips: list[str] = []
        self._idle_handoffs = 0
        self._call, self._path, self._effect = "", "", "read"  # the call that the next result belongs to
        self._calls_seen: set[int] = set()
        self._results_seen: set[int] = set()
        self._repeats: Counter[int] = Counter()  # of reads and commands, since anything new was seen
        self._edit_repeats: Counter[int] = Counter()  # since the last new edit
        self._loop: tuple[str, str] | None = None

    def add(self, step: Step) -> None:
        match step:
            case ModelReply():
                self._model_calls += 1
                self.empty_replies = self.empty_replies + 1 if step.is_empty else 0
            case Ending():
                self._model_calls += step.usage is not None
            case Call():
                self._call = f"{step.tool} {json.dumps(step.arguments, sort_keys=True)}"
                self._path, self._effect = step.path, step.effect
            case ToolResult() if step.tool:
                self._add_result(step)
            case Refusal(cause="form"):
                self._slips.append(step.text)
            case Refusal():
                self._slips.clear()
                if step.cause not in ("review", "examiner"):  # the engine counts their rounds
                    self._refusals.append(step.text)
            case Answer():
                self._refusals.clear()
                self._slips.clear()
                self._forget_repeats()
            case FreshContext():
                self._idle_handoffs += 1

    def warning(self, result: ToolResult) -> str:
        """What to tell the model along with this result, which has not been added yet."""
        times = self._counter(result)[self._key(result)] + 1
        if times < WARN_AT_REPEATS:
            return ""
        what, most = _repeat_rule(result)
        return f"This same call has now {what} {times} times. Do something else: {most} times end the task."

    @property
    def reached(self) -> tuple[str, str] | None:
        """Why the task must fail now, in short and in detail."""
        if len(self._refusals) >= MAX_REFUSALS:
            why, _, details = self._refusals[-1].partition("\n")
            return f"Its report was refused {MAX_REFUSALS} times. {why}", details
        if len(self._slips) >= MAX_SLIPS:
            why, _, details = self._slips[-1].partition("\n")
            return f"{MAX_SLIPS} replies in a row were of no use. {why}", details
        if self._loop:
            return self._loop
        if self._idle_handoffs >= MAX_IDLE_HANDOFFS:
            return f"It handed off {MAX_IDLE_HANDOFFS} times in a row with no progress.", ""
        if self._model_calls >= self._max_steps:
            return f"It was not finished after {self._max_steps} steps. Split it up, or raise --max-steps.", ""
        return None

    def _add_result(self, result: ToolResult) -> None:
        key = self._key(result)
        is_new = key not in self._results_seen
        if result.edited and not result.failed and hash(self._call) not in self._calls_seen:
            self._forget_repeats()
        elif is_new:
            self._repeats.clear()
        if is_new or not result.failed:
            self._slips.clear()
        if is_new and not result.failed:
            self._idle_handoffs = 0
        self._results_seen.add(key)
        if not result.failed:
            self._calls_seen.add(hash(self._call))
        counter = self._counter(result)
        counter[key] += 1
        what, most = _repeat_rule(result)
        if counter[key] >= most:
            output = result.text if self._effect == "execute" else ""  # other tools' results are worded for the model
            self._loop = f"The same call {what} {counter[key]} times with no progress: {self._call[:200]}", output

    def _forget_repeats(self) -> None:
        self._repeats.clear()
        self._edit_repeats.clear()
        self._loop = None

    def _counter(self, result: ToolResult) -> Counter[int]:
        """Edits are counted apart, so that test output which varies cannot hide an edit going back and forth."""
        return self._edit_repeats if self._effect == "edit" and result.edited else self._repeats

    def _key(self, result: ToolResult) -> int:
        # The same lines of a file are the same read, whatever range was asked for.
        is_file_read = result.checksum is not None and self._effect == "read"
        return hash((self._path if is_file_read else self._call, _NOISE.sub("", result.text)))


def _repeat_rule(result: ToolResult) -> tuple[str, int]:
    """The words for this kind of repeat, and how many of them end the task."""
    return ("failed", MAX_FAILING_REPEATS) if result.failed else ("had the same result", MAX_REPEATS)
