"""Every setting, with its default. The text under a field is its row in the manual: run `python -m tests.manual`."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict, Field, field_validator

from experts.acp.presets import AgentSettings
from experts.models.options import DEFAULT_USD
from experts.permissions.access import CommandPolicy
from experts.permissions.globs import expand_braces

if TYPE_CHECKING:
    from experts.models.budget import Budget

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}


def seconds_in(text: str) -> float | None:
    """The length of a time that has units, such as 90m or 1h30m. None for any other text."""
    text = text.strip().lower()[:100]
    part = r"(\d*\.?\d++) ?([a-z]++) ?"
    parts = re.findall(part, text)
    if not parts or re.sub(part, "", text) or any(unit not in _SECONDS for _, unit in parts):
        return None
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)


class Settings(AgentSettings, CommandPolicy):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    team: str = "rooroo"
    """The team that takes goals."""
    json_output: bool = Field(False, alias="json")
    """Print only JSON on stdout."""
    yes: bool = False
    """Approve plans and a team's stages. It never answers a question."""
    trust: bool = False
    """Approve the project's settings, MCP servers and queued checks."""
    jobs: int = Field(1, ge=1, le=1024)
    """Tasks at once."""
    isolation: Literal["copy", "inplace", "worktree"] | None = None
    """`copy`, `worktree` or `inplace`. The default depends on the command."""
    setup: str | None = None
    """A command that prepares each task's copy."""
    verify: str | None = None
    """The project's check. By default, its own test command."""
    allow_red: bool = False
    """Tolerate the tests that fail before any work."""
    tests: list[str] = Field(default_factory=list)
    """Test files that the usual names miss, in gitignore syntax."""
    proof: Literal["off", "report", "hold", "require"] = "hold"
    """What becomes of doubtful work: `require`, `hold`, `report` or `off`."""
    review: bool = False
    """Have a reviewer read each change before it lands."""
    examine: bool = False
    """Have an examiner write tests from the goal alone."""
    check_jobs: int | None = Field(None, ge=1, le=1024)
    """Checks at once. By default `jobs`, or 1 where they could collide."""
    signoff: bool = False
    """Add `Signed-off-by` to commits."""
    branch: str | None = None
    """The branch to land on. `{id}` gives each task or plan its own."""
    pr: bool = False
    """Push and open pull requests when a run ends."""
    poll_seconds: float = Field(60, gt=0)
    """How often `serve --watch` asks GitHub."""
    notify: str | None = None
    """A command to run when a task waits or fails, or a run ends."""
    protect: list[str] = Field(default_factory=list)
    """Files that no task may change, in gitignore syntax with `{a,b}` added."""
    max_steps: int = Field(100, ge=1)
    """Model calls for one task."""
    max_tokens: int | None = Field(None, gt=0)
    """Tokens for one run."""
    max_usd: float | None = Field(None, gt=0)
    """Dollars for one run. By default 20, unless you set or approve a `max_tokens`."""
    deadline: float | None = Field(None, gt=0)
    """Time for one run, such as `5h`."""
    handoff_tokens: int | None = Field(None, ge=1000)
    """The size at which a conversation is summed up and started afresh."""
    confirm_handoff: bool = False
    """At a terminal, ask before a handoff."""
    memory_bytes: int = Field(16_000, ge=0)
    """How much of the memory bank an expert gets."""
    temporal: str | None = None
    """The address of a cluster's Temporal server."""
    remote: str | None = None
    """The git remote that a cluster shares."""

    _keeps_default_cap: bool = False

    @property
    def default_usd(self) -> float | None:
        """The cap of a run that is given none. An empty max_usd lifts it."""
        is_replaced = self.max_tokens and not self._keeps_default_cap
        return None if is_replaced or "max_usd" in self.model_fields_set else DEFAULT_USD

    def keep_default_cap(self) -> None:
        """For a max_tokens that the user has neither set nor approved. That many tokens may cost far more."""
        self._keeps_default_cap = True

    def budget(self) -> "Budget":
        from experts.models.budget import Budget  # it loads asyncio, which `status` does without

        return Budget(self.max_tokens, self.max_usd, self.deadline, self.default_usd)

    @field_validator(
        "jobs", "check_jobs", "max_steps", "max_tokens", "handoff_tokens", "memory_bytes", "context_window",
        "max_output_tokens", mode="before",
    )  # fmt: skip
    @classmethod
    def _count(cls, value: object) -> object:
        if not isinstance(value, str | bool):
            return value
        text = str(value).strip().lower()
        if not text:
            return None
        if re.fullmatch(r"[+-]?(\d{1,18}|\d{1,3}([,_'\s]\d{3}){1,5})(\.0)?", text):
            return int(re.sub(r"[,_'\s]|\.0", "", text))
        scaled = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?(k|m|e\d)", text)
        if scaled and (count := Decimal(scaled[1] + {"k": "e3", "m": "e6"}.get(scaled[2], scaled[2]))) == int(count):
            return int(count)
        raise ValueError("should be a whole number such as 8, 60000, 60,000 or 60k")

    @field_validator("max_usd", mode="before")
    @classmethod
    def _dollars(cls, value: object) -> object:
        if not isinstance(value, str | bool):
            return value
        if value == "":
            return None
        # A comma is refused, because 1,500 means 1.5 in many countries.
        if amount := re.fullmatch(r"\$? ?(-?[\d_]*\.?\d+(?:e-?\d+)?) ?(?:\$|usd)?", str(value).strip().lower()):
            return amount[1]
        raise ValueError("should be dollars with no comma, such as 5 or 2.50")

    @field_validator("deadline", "command_timeout", "retry_seconds", "stall_seconds", "poll_seconds", mode="before")
    @classmethod
    def _duration(cls, value: object) -> object:
        if not isinstance(value, str | bool):
            return value
        if value == "":
            return None
        if re.fullmatch(r"\s*-?\d*\.?\d+\s*", str(value)[:100]):
            return value
        if (seconds := seconds_in(str(value))) is not None:
            return seconds
        raise ValueError("should be seconds, or a time such as 90m, 5h or 1h30m")

    @field_validator(
        "protect",
        "allow_commands",
        "sandbox_readable",
        "sandbox_writable",
        "pass_env",
        "tests",
        "expose",
        "fallback_models",
        mode="before",
    )
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("protect", "tests")
    @classmethod
    def _globs(cls, globs: list[str]) -> list[str]:
        return list(expand_braces(globs))

    @field_validator("transport", "tool_calls", "commands", "isolation", "proof", mode="before")
    @classmethod
    def _choice(cls, value: object) -> object:
        return re.sub(r"[\s_-]", "", value).lower() if isinstance(value, str) else value

    @field_validator("model", "escalate_to", "api_base", "verify", "setup", "temporal", "remote", "branch", "notify")
    @classmethod
    def _text_or_off(cls, value: str | None) -> str | None:
        """Empty text turns the setting off, so that `--verify ""` overrides a config file."""
        if value and "\0" in value:
            raise ValueError("should have no NUL character")
        return (value or "").strip() or None

    @field_validator("api_base")
    @classmethod
    def _address(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(r"https?://[^\s/]\S*", value, re.IGNORECASE):
            raise ValueError("should be an address that starts with http:// or https://")
        return value
