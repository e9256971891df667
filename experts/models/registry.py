"""Chooses each role's model, and wraps it in layers that each implement `Model`.

From the outside in: fallbacks, tool calls, retries, Ollama's window, budget, workarounds, stall timer, transport.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar, cast

from experts.errors import ModelUnavailable, UserError
from experts.extras import install_command
from experts.models import fallbacks, prices
from experts.models.api_base import api_base_for, provider_of
from experts.models.budget import Budget
from experts.models.endpoint import PROVIDERS, Endpoint, key_variable, locate, shown_url
from experts.models.fallbacks import FirstAvailable
from experts.models.metered import Metered
from experts.models.options import OUTPUT_LIMITS, ModelOptions, is_agent, is_local
from experts.models.prices import FREE, Facts
from experts.models.protocol import Model
from experts.models.retries import Backoff, Retries, Retrying
from experts.models.stalls import StallTimer
from experts.models.tool_calls import WithoutImages, WithoutSchemas, WithoutTools
from experts.models.transports import litellm, ollama, openrouter
from experts.models.workarounds import Workarounds

NO_MODEL = """No model is set, no provider's key is in the environment, and no Ollama is running. Do one of these:
  export ANTHROPIC_API_KEY=...    (or OPENAI_API_KEY, or GEMINI_API_KEY)
  ollama serve & ollama pull qwen3
  export ROOROO_MODEL=openai/NAME ROOROO_API_BASE=http://localhost:8000/v1    (any OpenAI-compatible server)
  {install} && export ROOROO_MODEL=local    (the embedded model, no key)"""
ANTHROPIC_CACHE_WRITE = 1.25  # times the input price
Value = TypeVar("Value")


class Models:
    def __init__(
        self,
        options: ModelOptions,
        budget: Budget,
        notify: Callable[[str], None],
        progress: Callable[[str, int, int | None], None] | None = None,
    ) -> None:
        self._options = options
        self._budget = budget
        self._notify = notify
        self._progress = progress
        self._by_role = {role.lower(): name for role, name in options.models.items()}
        self._default = options.model
        self._chosen_because = ""
        self._found: dict[str, Endpoint] = {}  # the model found on a running Ollama
        self._without_tools: set[str] = set()  # as Ollama says
        self._metered: dict[str, Model] = {}  # by name: the layers below retries, which every use of a model shares
        self._stacks: dict[str, Model] = {}  # by name: all the layers
        self._backoffs: dict[tuple[str, str | None], Backoff] = {}
        self._to_load: list[Callable[[], Awaitable[None]]] = []
        self._to_confirm: list[Callable[[], Awaitable[None]]] = []  # checks that need litellm
        self._to_close: list[Callable[[], Awaitable[None]]] = []

    async def prepare(self, confirm: bool = True) -> str:
        """Choose the default model and check every configured one. Returns a phrase that names the choice.

        If litellm will be needed, its import goes on in the background after this returns. Without `confirm`, the
        caller chooses when to call `warm` and `confirm`.
        """
        default = self._default = self._default or await self._discover()
        for name in self._names():
            if _is_ollama(name) and name not in self._metered:
                can = await ollama.capabilities(self._endpoint(name))
                if can and "tools" not in can:
                    self._without_tools.add(name)
        for name in (default, *self._by_role.values()):
            if not is_agent(name):
                await self._stack(name)
        while self._to_load:
            await self._to_load[0]()
            del self._to_load[0]
        if confirm:
            self.warm()
            await self.confirm()
        base = None if default in self._found else api_base_for(self._options, default)
        phrase = f"{default} at {shown_url(base)}" if base else default
        phrase += self._chosen_because
        phrase += "".join(f", {name} for {role}" for role, name in self._by_role.items() if name != default)
        if self._options.fallback_models and not is_agent(default):
            phrase += f", with {' then '.join(self._options.fallback_models)} as fallback"
        return phrase

    async def confirm(self) -> None:
        """Check the models whose provider only litellm knows."""
        while self._to_confirm:
            await self._to_confirm[0]()
            del self._to_confirm[0]

    async def get(self, role: str, name: str | None = None) -> Model:
        return await self._stack(self.name_for(role, name))

    def name_for(self, role: str, name: str | None = None) -> str:
        role = role.lower()
        name = name or self._by_role.get(role) or self._by_role.get(role.removeprefix("rooroo-")) or self._default
        if not name:
            raise ModelUnavailable(NO_MODEL.format(install=install_command("local")))
        return name

    def warm(self) -> None:
        """Start importing litellm if a call will need it."""
        provider = None if self._default else _provider_with_key()
        names = [self._default or (provider and PROVIDERS[provider].default_model), *self._by_role.values()]
        if any(name and not (is_local(name) or is_agent(name) or self._goes_direct(name)) for name in names):
            litellm.start_import()

    async def close(self) -> None:
        for close in self._to_close:
            await close()

    def _names(self) -> list[str]:
        return [name for name in (self._default, *self._by_role.values(), *self._options.fallback_models) if name]

    async def _discover(self) -> str:
        if self._options.api_base and not any(name.startswith("openai/") for name in self._names()):
            raise ModelUnavailable("--api-base is set, but no model is. Name the server's model: --model openai/NAME.")
        if provider := _provider_with_key():
            self._chosen_because = f" (chosen because {key_variable(provider)} is set)"
            return PROVIDERS[provider].default_model
        found = await ollama.find()
        if found is None:
            raise ModelUnavailable(NO_MODEL.format(install=install_command("local")))
        endpoint, calls_tools = found
        self._found[endpoint.model] = endpoint
        if not calls_tools:
            self._without_tools.add(endpoint.model)
        self._chosen_because = f" (found on the Ollama at {shown_url(endpoint.api_base or '')})"
        return endpoint.model

    async def _stack(self, name: str) -> Model:
        if name in self._stacks:
            return self._stacks[name]
        names = list(dict.fromkeys([name, *self._options.fallback_models]))
        choices = {choice: await self._retrying(choice, has_fallback=len(names) > 1) for choice in names}
        model = choices[name]
        if len(names) > 1:
            retries = Retries(Backoff(self._notify), self._budget, self._options.retry_seconds)
            model = Retrying(FirstAvailable(choices, self._notify), retries)
        return self._stacks.setdefault(name, model)  # another job may have made one meanwhile

    async def _retrying(self, name: str, has_fallback: bool) -> Model:
        if is_agent(name):
            raise UserError(f"{name} is an agent, which cannot be a fallback or run on a worker. Name a model instead.")
        options, facts = self._options, self._facts(name)
        if self._budget.max_usd is not None and not facts.prices and self._is_on_openrouter(name):
            facts = await asyncio.to_thread(openrouter.with_listed_prices, facts, self._endpoint(name))
        if self._budget.max_usd is not None and not facts.prices:
            raise UserError(
                f"--max-usd needs a price for {name}, and none is known. Use --max-tokens, or give the price in "
                f'dollars per million tokens in the config: prices."{name}" = {{ input = 3, output = 15 }}'
            )
        endpoint = self._endpoint(name)
        if name not in self._metered:
            self._metered[name] = self._meter(endpoint, facts)
        # Models on one server pause together, unless one may have to stand in for another.
        shared_by = name if options.fallback_models else endpoint.provider
        backoff = self._backoffs.setdefault((shared_by, endpoint.api_base), Backoff(self._notify))
        seconds = min(options.retry_seconds, fallbacks.SWITCH_SECONDS) if has_fallback else options.retry_seconds
        model: Model = Retrying(self._metered[name], Retries(backoff, self._budget, seconds, has_fallback))
        if not facts.takes_images:
            model = WithoutImages(model)
        if options.tool_calls == "constrained" or (options.tool_calls == "auto" and not facts.calls_tools):
            return WithoutTools(model)
        return WithoutSchemas(model) if has_fallback else model

    def _meter(self, endpoint: Endpoint, facts: Facts) -> Model:
        options = self._options
        given = _for_model(options.model_options, endpoint.model) or {}
        limits = [given[key] for key in OUTPUT_LIMITS if key in given]
        limit = cast(int, limits[0]) if limits else options.max_output_tokens
        model = Metered(self._transport(endpoint), facts, self._budget, limit)
        if endpoint.provider in ("openai", "ollama") and endpoint.api_base:  # any such server may turn out to be Ollama
            return ollama.WindowGuard(model, endpoint, self._notify)
        return model

    def _transport(self, endpoint: Endpoint) -> Model:
        name, options = endpoint.model, self._options
        if is_local(name):
            from experts.models.local.engine import LocalModel

            local = LocalModel(name, options, self._notify, self._progress)
            self._to_load.append(local.load)
            self._to_close.append(local.close)
            return Workarounds(local)
        if self._goes_direct(name):
            from experts.models.transports.openai_http import DirectModel

            direct = DirectModel(endpoint)
            self._to_close.append(direct.close)
            model: Model = StallTimer(direct, endpoint, options.stall_seconds)
        elif options.transport == "direct":
            served = "openai/NAME with --api-base, and Ollama"
            raise UserError(f"--transport direct serves only {served}, not {name}. Leave --transport out.")
        else:
            model = self._through_litellm(endpoint)
        if endpoint.provider != "openai" or options.transport == "direct" or _uses_responses(name):
            return Workarounds(model, notify=self._notify)
        over_responses = replace(endpoint, model=f"openai/responses/{endpoint.served_name}")
        return Workarounds(model, lambda: self._through_litellm(over_responses), self._notify)

    def _through_litellm(self, endpoint: Endpoint) -> Model:
        if endpoint.provider == "ollama":
            endpoint = replace(endpoint, model=f"openai/{endpoint.served_name}", provider="openai")
        model = litellm.HostedModel(endpoint)
        self._to_close.append(model.close)
        if endpoint.provider not in PROVIDERS:  # only litellm can tell whether it is usable
            self._to_confirm.append(model.load)
        return StallTimer(model, endpoint, self._options.stall_seconds)

    def _facts(self, name: str) -> Facts:
        if is_local(name):
            return Facts(prices={0: FREE}, calls_tools=False, takes_images=False)
        if name in self._found or (_is_ollama(name) and not name.endswith("cloud")):
            facts = Facts(prices={0: FREE}, calls_tools=name not in self._without_tools)
        else:
            facts = prices.look_up(name, _for_model(self._options.model_options, name))
            facts = replace(facts, needs_output_limit=provider_of(name).startswith("bedrock"))
        if price := _for_model(self._options.prices, name):
            if price.cache_write is None and "claude" in name.lower():
                price = price.model_copy(update={"cache_write": price.input * ANTHROPIC_CACHE_WRITE})
            facts = replace(facts, prices={0: price}, listed_as="")
        return replace(facts, window=self._options.context_window or facts.window)

    def _endpoint(self, name: str) -> Endpoint:
        provider = provider_of(name)
        if name in self._found:
            endpoint = self._found[name]
        elif _is_ollama(name):
            endpoint = ollama.locate(name, api_base_for(self._options, name))
        else:
            endpoint = locate(name, provider, api_base_for(self._options, name))
        given = _for_model(self._options.model_options, name) or {}
        options = {key: value for key, value in given.items() if key not in ("extra_headers", *OUTPUT_LIMITS)}
        return replace(endpoint, options=options, headers=cast(dict[str, str], given.get("extra_headers", {})))

    def _is_on_openrouter(self, name: str) -> bool:
        return Endpoint(name, provider_of(name), api_base_for(self._options, name)).is_openrouter

    def _goes_direct(self, name: str) -> bool:
        if self._options.transport == "litellm" or _uses_responses(name):
            return False
        is_own_server = name.startswith("openai/") and bool(api_base_for(self._options, name))
        return is_own_server or name in self._found or _is_ollama(name)


def _for_model(table: dict[str, Value], name: str) -> Value | None:
    """The config may name a model with or without its provider."""
    return table.get(name) or table.get(name.partition("/")[2])


def _is_ollama(name: str) -> bool:
    return name.startswith(("ollama/", "ollama_chat/"))


def _uses_responses(name: str) -> bool:
    return name.startswith("openai/responses/")


def _provider_with_key() -> str | None:
    return next((provider for provider in PROVIDERS if key_variable(provider)), None)
