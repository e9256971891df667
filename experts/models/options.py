"""The user's choices about models."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")  # names that providers give one setting
# rooroo sets these itself, or they would make calls that the budget does not see.
_RESERVED = frozenset(
    {"model", "messages", "tools", "tool_choice", "stream", "stream_options", "api_key", "api_base", "base_url"}
    | {"n", "fallbacks", "num_retries", "max_retries"}
)

DEFAULT_USD = 20  # for a run that is given no cap
UNKNOWN_PRICE = 1  # under that cap, the dollars that a million tokens count as if their price is not known


def is_agent(model: str) -> bool:
    """Whether the name stands for another program that does a whole task, as agent/claude does."""
    return model.startswith("agent/")


def is_local(model: str) -> bool:
    """Whether the name stands for the embedded model."""
    return model.partition("/")[0] == "local"


class Price(BaseModel):
    """Dollars per million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class ModelOptions(BaseModel):
    model: str | None = None
    """The model's name. By default, found from your keys."""
    models: dict[str, str] = {}
    """A model for each role."""
    api_base: str | None = None
    """The address of an OpenAI-compatible server or gateway."""
    transport: Literal["auto", "direct", "litellm"] = "auto"
    """`direct` or `litellm` forces that way of sending requests."""
    tool_calls: Literal["auto", "native", "constrained"] = "auto"
    """`native`, or `constrained` for a model that cannot call tools."""
    prices: dict[str, Price] = {}
    """Dollars per million tokens, for each model."""
    model_options: dict[str, dict[str, JsonValue]] = {}
    """What each model's requests carry, such as `temperature`."""
    fallback_models: list[str] = []
    """Models to use, in order, while the chosen one is unavailable."""
    escalate_to: str | None = None
    """A model on which a failed task is tried once more."""
    context_window: int | None = Field(None, gt=0)
    """Tokens in one request. By default, the model's limit."""
    max_output_tokens: int | None = Field(None, gt=0)
    """Tokens in one reply."""
    retry_seconds: float = Field(600, ge=0)
    """How long a provider may stay down before the run stops."""
    stall_seconds: float = Field(300, gt=0)
    """How long a reply may bring nothing before it is retried."""
    _beside_api_base: "ModelOptions | None" = None

    @property
    def beside_api_base(self) -> "ModelOptions | None":
        """What was set in the same place as `api_base`, if `model` was among that."""
        return self._beside_api_base

    def tie_api_base(self, beside: "ModelOptions") -> None:
        self._beside_api_base = beside

    @property
    def served_models(self) -> list[str]:
        """The named models that a server answers for."""
        names = (self.model, *self.models.values(), *self.fallback_models)
        return [name for name in names if name and not (is_local(name) or is_agent(name))]

    @field_validator("model_options")
    @classmethod
    def _check_options(cls, by_model: dict[str, dict[str, JsonValue]]) -> dict[str, dict[str, JsonValue]]:
        for model, options in by_model.items():
            if any(name[:1].isdigit() for name in options):
                raise ValueError(f'has a dot after {model}. Put such a name in quotes, as in "openai/gpt-4.1"')
            body, headers = options.get("extra_body", {}), options.get("extra_headers", {})
            if not isinstance(body, dict) or not isinstance(headers, dict):
                raise ValueError(f"of {model}: extra_body and extra_headers must be tables")
            if reserved := _RESERVED.intersection({*options, *body}) or set(OUTPUT_LIMITS).intersection(body):
                raise ValueError(f"of {model}: rooroo sets {min(reserved)} itself, so take it out")
            for name in OUTPUT_LIMITS:
                limit = options.get(name, 1)
                if type(limit) is not int or limit < 1:
                    raise ValueError(f"of {model}: {name} must be a whole number above 0")
            for name, value in headers.items():
                if not (isinstance(value, str) and re.fullmatch(r"[\w.-]+\n[ -~]*", f"{name}\n{value}", re.ASCII)):
                    raise ValueError(f"of {model}: the header {name!r} must be one line of ASCII text, in quotes")
        return by_model
