"""What OpenRouter itself says of cost: the prices of a model, and the charge for each call."""

from dataclasses import replace

from pydantic import BaseModel, Field

from experts.models.endpoint import PROVIDERS, Endpoint, named_addresses
from experts.models.options import Price
from experts.models.prices import Facts
from experts.models.protocol import Json, Reply

LOOK_UP_SECONDS = 10


class _Pricing(BaseModel, defer_build=True):
    """Dollars per token. A router such as openrouter/auto lists -1, and so gets no price."""

    prompt: float = Field(0, ge=0, lt=1)
    completion: float = Field(0, ge=0, lt=1)
    input_cache_write: float = Field(0, ge=0, lt=1)
    overrides: list["_Pricing"] = []  # for long prompts, or some hours of the day


class _Host(BaseModel, defer_build=True):
    pricing: _Pricing
    context_length: int | None = None


class _Model(BaseModel, defer_build=True):
    endpoints: list[_Host] = Field(min_length=1)


class _Listing(BaseModel, defer_build=True):
    data: _Model


def with_listed_prices(facts: Facts, endpoint: Endpoint) -> Facts:
    """Add the highest prices among the hosts of this model, since OpenRouter may choose any of them. Blocks."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    base = endpoint.api_base or (named_addresses(endpoint.provider) or [PROVIDERS["openrouter"].address])[0]
    try:
        request = Request(f"{base.rstrip('/')}/models/{endpoint.served_name}/endpoints")
        for name, value in endpoint.own_headers.items():
            request.add_unredirected_header(name, value)
        with urlopen(request, timeout=LOOK_UP_SECONDS) as response:
            hosts = _Listing.model_validate_json(response.read()).data.endpoints
    except (OSError, ValueError, HTTPException):
        return facts
    rates = [rate for host in hosts for rate in (host.pricing, *host.pricing.overrides)]
    price = Price(
        input=max(rate.prompt for rate in rates) * 1e6,
        output=max(rate.completion for rate in rates) * 1e6,
        cache_write=max(max(rate.prompt, rate.input_cache_write) for rate in rates) * 1e6,
    )
    window = facts.window or max(host.context_length or 0 for host in hosts) or None
    return replace(facts, prices={0: price}, listed_as="", window=window)


def with_stated_cost(reply: Reply, usage: Json | None) -> Reply:
    """With the user's own key for the model's maker, `cost` is only OpenRouter's fee."""
    match usage:
        case {"is_byok": True, "cost": int() | float() as fee, "cost_details": {"upstream_inference_cost": rest}}:
            usd = fee + rest if isinstance(rest, int | float) else fee
        case {"cost": int() | float() as usd}:
            pass
        case _:
            return reply
    return replace(reply, usage=reply.usage.model_copy(update={"usd": float(usd)})) if 0 <= usd < 1e6 else reply
