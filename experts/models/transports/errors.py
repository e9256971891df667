"""Sorts a provider's refusals, the same way for every transport."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.models.endpoint import Endpoint

_OVERFLOW = re.compile(
    r"context[ _]?(length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|exceeds the maximum number of tokens|too many input tokens",
    re.IGNORECASE,
)
# Gemini words its per-minute limit like OpenAI's empty account, so "exceeded your quota" alone decides nothing.
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credits|funds)|credit balance|billing_hard_limit|budget_exceeded"
    r"|credits are depleted|reached your specified .*usage limits"
    r"|exceeded your current quota(?!.*(gemini|google|RESOURCE_EXHAUSTED|retry))",
    re.IGNORECASE | re.DOTALL,
)
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|incorrect api key", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"model_not_found|(invalid|unknown|not a valid) model|model not exist", re.IGNORECASE)
_TIMED_OUT = (408, 504, 524)


class Transient(Exception):
    """A fault that may pass."""

    def __init__(
        self, message: str, *, billed: bool, retry_after: float | None = None, unreachable: bool = False
    ) -> None:
        super().__init__(message)
        self.billed = billed  # the provider may have done, and charged for, the work
        self.retry_after = retry_after
        self.unreachable = unreachable


def unreachable(endpoint: Endpoint, cause: str) -> Transient:
    return Transient(f"{endpoint} cannot be reached ({endpoint.quote(cause)})", billed=False, unreachable=True)


def broken(endpoint: Endpoint, cause: str) -> Transient:
    return Transient(f"{endpoint} did not finish its reply ({endpoint.quote(_message_in(cause))})", billed=True)


def refusal(
    endpoint: Endpoint, status: int, body: str, headers: Mapping[str, str], *, midway: bool = False
) -> Exception:
    """The error for an HTTP status and its body. `midway` means that the reply had already begun."""
    said = f"HTTP {status}: {endpoint.quote(_message_in(body))}"
    wait = _retry_after(headers, body)
    if status == 402 or (status < 500 and wait is None and _NO_CREDIT.search(body)):
        return ModelUnavailable(f"{endpoint} has no quota left ({said}). Add credit, or choose another --model.")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        return ModelUnavailable(f"{endpoint} refused access ({said}). Check {endpoint.key_name}.")
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        return ContextOverflow(f"The conversation is too long for {endpoint} ({said}).")
    if status < 400 or status in (404, 405, 501) or (status == 400 and _NO_SUCH_MODEL.search(body)):
        also = " and --api-base, which usually ends in /v1" if endpoint.api_base else ""
        return ModelUnavailable(f"{endpoint} was not found ({said}). Check --model{also}.")
    if status == 407:
        return ModelUnavailable(f"The proxy refused the way to {endpoint} ({said}). Check HTTPS_PROXY and HTTP_PROXY.")
    if re.search(r"not support (tools|function)|enable-auto-tool-choice|--jinja", body):
        return ModelUnavailable(f'{endpoint} cannot call tools ({said}). Set tool_calls = "constrained" in the config.')
    if status >= 500 or status in (408, 409, 425, 429):
        state = "is rate limited" if status == 429 else "failed"
        return Transient(f"{endpoint} {state} ({said})", billed=midway or status in _TIMED_OUT, retry_after=wait)
    return RequestRejected(f"{endpoint} rejected the request ({said}). Try the task with another --model.")


def _message_in(body: str) -> str:
    """The sentence inside a JSON error, which litellm wraps in words of its own."""
    if found := re.search(r'"(?:message|error|detail)"\s*:\s*("(?:[^"\\]|\\.)*")', body[:10_000]):
        with suppress(ValueError):
            return str(json.loads(found[1]))
    return re.sub(r"^(litellm\.\w+: )+(\w+Error: )?(\w+Exception - )?", "", body) or "no reason given"


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    named = {name.lower(): value for name, value in headers.items()}
    in_body = re.search(r"retryDelay\W+([\d.]+)s", body)  # Gemini's way
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(named["retry-after-ms"]) / 1000,
        lambda: float(named["retry-after"]),
        lambda: parsedate_to_datetime(named["retry-after"]).timestamp() - time.time(),
        lambda: float(in_body[1] if in_body else ""),
    )
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            if math.isfinite(seconds := read()):
                return max(0.0, seconds)
    return None
