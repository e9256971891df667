"""Tells when an expert has stopped getting anywhere."""

import json
from collections import Counter

from experts.steps import Answer, Call, FreshContext, ModelReply, Refusal, Step, ToolResult

MAX_REFUSALS = 3
WARN_AT_REPEATS = 2
MAX_REPEATS = 5
MAX_IDLE_HANDOFFS = 3


class Limits:
    def __init__(self, max_steps: int, steps_used: int) -> None:
        self._max_steps = max_steps
        self._replies = steps_used
        self._refusals: list[str] = []
        self._call = ""  # the call that the next result belongs to
        self._failures: Counter[str] = Counter()  # since the last edit
        self._last_failure = ""
        self._successes: set[int] = set()
        self._idle_handoffs = 0

    def add(self, step: Step) -> None:
        match step:
            case ModelReply():
                self._replies += 1
                self._call = "a reply that was cut off"
            case Call():
                self._call = f"{step.tool} {json.dumps(step.arguments, sort_keys=True)}"
            case ToolResult() if step.failed:
                self._failures[self._call] += 1
                self._last_failure = step.text
            case ToolResult():
                self._succeeded(step)
            case Refusal() if step.cause != "review":
                self._refusals.append(step.text)
            case Answer():
                self._refusals.clear()
                self._failures.clear()
            case FreshContext():
                self._idle_handoffs += 1

    def _succeeded(self, step: ToolResult) -> None:
        is_new = hash(self._call) not in self._successes
        self._successes.add(hash(self._call))
        if is_new:
            self._idle_handoffs = 0
        # Any command may edit, but one that has run before is no reason to expect another result.
        if step.edited and (is_new or step.tool in ("edit_file", "delete_file")):
            self._failures.clear()

    @property
    def warning(self) -> str:
        """What to add if the call under way fails."""
        times = self._failures[self._call] + 1
        if times <= WARN_AT_REPEATS:
            return ""
        return f"\nThis same call has now failed {times} times. Do something else: {MAX_REPEATS} times end the task."

    @property
    def reached(self) -> tuple[str, str] | None:
        """Why the task must fail now, in short and in detail."""
        if len(self._refusals) >= MAX_REFUSALS:
            why, _, details = self._refusals[-1].partition("\n")
            return f"Its report was refused {MAX_REFUSALS} times. {why}", details
        for call, times in self._failures.items():
            if times >= MAX_REPEATS:
                return f"The same call failed {times} times with no edit between: {call[:200]}", self._last_failure
        if self._idle_handoffs >= MAX_IDLE_HANDOFFS:
            return f"It handed off {MAX_IDLE_HANDOFFS} times in a row with no progress.", ""
        if self._replies >= self._max_steps:
            return f"It was not finished after {self._max_steps} steps. Split it up, or raise --max-steps.", ""
        return None
