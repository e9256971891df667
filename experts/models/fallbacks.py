"""Uses the next of `fallback_models` while a model is down or limited."""

import time
from collections.abc import Callable
from dataclasses import replace

from experts.models.protocol import Json, Model, Reply, Request
from experts.models.transports.errors import Outage
from experts.models.transports.openai_format import ANSWERED_BY, without_reasoning

SWITCH_SECONDS = 15.0  # how long a model is retried before the next one is asked
RECHECK_SECONDS = 120.0  # how long a failed model is left alone, unless its provider names a time


class FirstAvailable:
    """If every model fails, raises the temporary fault that ends first, for a `Retrying` around this to wait out."""

    def __init__(self, models: dict[str, Model], notify: Callable[[str], None]) -> None:
        self._models = models  # by name, in order of preference
        self._notify = notify
        self._first = self._in_use = next(iter(models))
        self._skip_until = dict.fromkeys(models, 0.0)
        self._last_outage = ""

    @property
    def window(self) -> int | None:
        return self._models[self._in_use].window

    async def complete(self, request: Request) -> Reply:
        now = time.monotonic()
        outages: list[Outage] = []
        for name in sorted(self._models, key=lambda name: self._skip_until[name] > now):
            messages = [self._readable_by(name, message) for message in request.messages]
            started = time.monotonic()
            try:
                reply = await self._models[name].complete(replace(request, messages=messages))
            except Outage as outage:
                asked = outage.fault.retry_after if outage.fault else None
                self._skip_until[name] = time.monotonic() + (asked or RECHECK_SECONDS)
                self._last_outage = outage.reason
                outages.append(outage)
                continue
            if self._skip_until[name] <= started or outages:  # not a late reply from before another job's failure
                self._switch_to(name)
            return replace(reply, message=reply.message | {ANSWERED_BY: name})
        temporary = [outage.fault for outage in outages if outage.fault]
        raise min(temporary, key=lambda fault: fault.retry_after or 0) if temporary else outages[0]

    def _switch_to(self, name: str) -> None:
        self._skip_until[name] = 0
        if name == self._in_use:
            return
        if name == self._first:
            self._notify(f"{name} answers again, and takes over from {self._in_use}.")
        else:
            self._notify(f"{self._last_outage}. Falling back to {name}.")
        self._in_use = name

    def _readable_by(self, name: str, message: Json) -> Json:
        """Providers refuse each other's signed reasoning."""
        is_foreign = message["role"] == "assistant" and message.get(ANSWERED_BY, self._first) != name
        return without_reasoning(message) if is_foreign else message
