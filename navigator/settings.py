"""Every setting, with its default."""

from typing import Literal

from pydantic import ConfigDict, Field

from experts.models.options import ModelOptions
from experts.tools.access import CommandPolicy


class Settings(ModelOptions, CommandPolicy):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    team: str = "rooroo"
    json_output: bool = Field(False, alias="json")
    yes: bool = False
    trust: bool = False
    jobs: int = Field(1, ge=1, le=1024)
    isolation: Literal["inplace", "worktree"] | None = None
    setup: str | None = None
    verify: str | None = None
    allow_red: bool = False
    protect: list[str] = []
    max_steps: int = Field(100, ge=1)
    max_tokens: int | None = Field(None, gt=0)
    max_usd: float | None = Field(None, gt=0)
    deadline: float | None = Field(None, gt=0)  # seconds; written as 5h, 90m or 1h30m
    handoff_tokens: int = Field(50_000, ge=1000)
    confirm_handoff: bool = False
    memory_bytes: int = Field(16_000, ge=0)
    temporal: str | None = None
    remote: str | None = None
