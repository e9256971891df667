"""Chooses each role's model and builds its stack: transport, budget, retries, constrained mode."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from experts.errors import ModelUnavailable, UserError
from experts.extras import install_command
from experts.models import prices
from experts.models.budget import Budget
from experts.models.endpoint import PROVIDERS, Endpoint, key_variable, locate, shown_url
from experts.models.metered import Metered
from experts.models.options import ModelOptions
from experts.models.prices import FREE, Facts
from experts.models.protocol import Model
from experts.models.retries import Backoff, Retrying
from experts.models.transports import litellm

NO_MODEL = """No model is set, no provider's key is in the environment, and no Ollama is running. Do one of these:
  export ANTHROPIC_API_KEY=...    (or OPENAI_API_KEY, or GEMINI_API_KEY)
  ollama serve & ollama pull qwen3
  export ROOROO_MODEL=openai/NAME ROOROO_API_BASE=http://localhost:8000/v1    (any OpenAI-compatible server)
  {install} && export ROOROO_MODEL=local    (the embedded model, no key)"""
ANTHROPIC_CACHE_WRITE = 1.25  # times the input price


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
        self._found: dict[str, tuple[Endpoint, Facts]] = {}  # an Ollama's model
        self._stacks: dict[str, Model] = {}
        self._backoffs: dict[tuple[str, str | None], Backoff] = {}  # one for each server
        self._to_load: list[Callable[[], Awaitable[None]]] = []
        self._to_close: list[Callable[[], Awaitable[None]]] = []

    async def prepare(self) -> str:
        """Settle the default model and check every configured one. Returns a phrase that names the choice."""
        default = self._default = self._default or await self._discover()
        for name in (default, *self._by_role.values()):
            self._stack(name)
        while self._to_load:
            await self._to_load[0]()
            del self._to_load[0]
        base = None if default in self._found else self._api_base(self._provider(default))
        others = "".join(f", {name} for {role}" for role, name in self._by_role.items() if name != default)
        return f"{default}{f' at {shown_url(base)}' if base else ''}{self._chosen_because}{others}"

    def get(self, role: str, name: str | None = None) -> Model:
        role = role.lower()
        name = name or self._by_role.get(role) or self._by_role.get(role.removeprefix("rooroo-")) or self._default
        if not name:
            raise ModelUnavailable(NO_MODEL.format(install=install_command("local")))
        return self._stack(name)

    def warm(self) -> None:
        """Start importing litellm if a call will need it."""
        provider = _provider_with_key()
        default = self._default or (provider and PROVIDERS[provider].default_model)
        names = [name for name in (default, *self._by_role.values()) if name]
        if any(not _is_local(name) and not self._goes_direct(name) for name in names):
            litellm.start_import()

    async def close(self) -> None:
        for close in self._to_close:
            await close()

    async def _discover(self) -> str:
        if self._options.api_base and not any(name.startswith("openai/") for name in self._by_role.values()):
            raise ModelUnavailable("--api-base is set, but no model is. Name the server's model: --model openai/NAME.")
        if provider := _provider_with_key():
            self._chosen_because = f" (chosen because {key_variable(provider)} is set)"
            return PROVIDERS[provider].default_model
        from experts.models.transports import ollama

        installed = await ollama.find()
        if installed is None:
            raise ModelUnavailable(NO_MODEL.format(install=install_command("local")))
        name = f"openai/{installed.name}"
        facts = Facts(prices={0: FREE}, calls_tools=installed.calls_tools)
        self._found[name] = Endpoint(name, "openai", installed.api_base), facts
        self._chosen_because = f" (found on the Ollama at {shown_url(installed.api_base)})"
        return name

    def _stack(self, name: str) -> Model:
        if name in self._stacks:
            return self._stacks[name]
        options, facts = self._options, self._facts(name)
        if self._budget.max_usd is not None and not facts.prices:
            raise UserError(
                f"--max-usd needs a price for {name}, and none is known. Use --max-tokens, or give the price in "
                f'dollars per million tokens in the config: prices."{name}" = {{ input = 3, output = 15 }}'
            )
        endpoint = self._endpoint(name)
        backoff = self._backoffs.setdefault((endpoint.provider, endpoint.api_base), Backoff(self._notify))
        model: Model = Metered(self._transport(endpoint), facts, self._budget, options.max_output_tokens)
        model = Retrying(model, backoff, self._budget, options.retry_seconds)
        if options.tool_calls == "constrained" or (options.tool_calls == "auto" and not facts.calls_tools):
            from experts.models.constrained import Constrained

            model = Constrained(model)
        self._stacks[name] = model
        return model

    def _transport(self, endpoint: Endpoint) -> Model:
        name = endpoint.model
        if _is_local(name):
            from experts.models.local.engine import LocalModel

            local = LocalModel(name, self._options, self._notify, self._progress)
            self._to_load.append(local.load)
            return local
        if self._goes_direct(name):
            from experts.models.transports.openai_http import DirectModel

            direct = DirectModel(endpoint)
            self._to_close.append(direct.close)
            return direct
        if self._options.transport == "direct":
            raise UserError(
                f"--transport direct serves only openai/NAME with --api-base, not {name}. Leave --transport out."
            )
        through_litellm = litellm.HostedModel(endpoint)
        self._to_close.append(through_litellm.close)
        if endpoint.provider not in PROVIDERS:  # only litellm can tell whether it is usable
            self._to_load.append(through_litellm.load)
        return through_litellm

    def _facts(self, name: str) -> Facts:
        if _is_local(name):
            return Facts(prices={0: FREE}, calls_tools=False)
        facts = self._found[name][1] if name in self._found else prices.look_up(name)
        if name.startswith(("ollama/", "ollama_chat/")) and not name.endswith("cloud"):
            facts = replace(facts, prices={0: FREE})
        if price := self._options.prices.get(name) or self._options.prices.get(name.partition("/")[2]):
            if price.cache_write is None and "claude" in name.lower():
                price = price.model_copy(update={"cache_write": price.input * ANTHROPIC_CACHE_WRITE})
            facts = replace(facts, prices={0: price})
        return replace(facts, window=self._options.context_window or facts.window)

    def _endpoint(self, name: str) -> Endpoint:
        if name in self._found:
            return self._found[name][0]
        provider = self._provider(name)
        return locate(name, provider, self._api_base(provider))

    def _provider(self, name: str) -> str:
        if "/" in name or _is_local(name):
            return name.partition("/")[0]
        return prices.look_up(name).provider or ""

    def _api_base(self, provider: str) -> str | None:
        """The API base belongs to one provider, so that no other provider's key is ever sent there."""
        if not self._options.api_base:
            return None
        names = [name for name in (self._default, *self._by_role.values()) if name and not _is_local(name)]
        compatible = not names or any(name.startswith("openai/") for name in names)
        return self._options.api_base if provider == ("openai" if compatible else self._provider(names[0])) else None

    def _goes_direct(self, name: str) -> bool:
        has_base = name in self._found or (name.startswith("openai/") and self._api_base("openai") is not None)
        return has_base and self._options.transport != "litellm"


def _is_local(name: str) -> bool:
    return name.partition("/")[0] == "local"


def _provider_with_key() -> str | None:
    return next((provider for provider in PROVIDERS if key_variable(provider)), None)
