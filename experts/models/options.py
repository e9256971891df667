"""The user's choices about models."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue


class Price(BaseModel):
    """Dollars per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class ModelOptions(BaseModel):
    model: str | None = None
    models: dict[str, str] = {}  # role -> model
    api_base: str | None = None
    transport: Literal["auto", "direct", "litellm"] = "auto"
    tool_calls: Literal["auto", "native", "constrained"] = "auto"
    prices: dict[str, Price] = {}  # model -> price
    model_options: dict[str, dict[str, JsonValue]] = {}  # model -> what is passed to its provider
    fallback_models: list[str] = []  # used, in this order, while a model is down or limited
    context_window: int | None = Field(None, gt=0)
    max_output_tokens: int | None = Field(None, gt=0)
    retry_seconds: float = Field(600, ge=0)  # how long a provider may stay down before the run stops
    stall_seconds: float = Field(300, gt=0)  # how long a stream may bring no content
