"""A model's provider, address and API key."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from experts.errors import ModelUnavailable, UserError
from experts.models.protocol import Json
from experts.secrets import mask


@dataclass(frozen=True)
class Provider:
    key_variables: tuple[str, ...]
    default_model: str


# In order of preference when no model is named. litellm serves many more.
PROVIDERS = {
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "anthropic/claude-sonnet-5-5"),
    "openai": Provider(("OPENAI_API_KEY",), "openai/gpt-6.2-sol"),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini/gemini-pro-latest"),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "openrouter/openai/gpt-6.2-sol"),
    "deepseek": Provider(("DEEPSEEK_API_KEY",), "deepseek/deepseek-v4-pro"),
    "mistral": Provider(("MISTRAL_API_KEY",), "mistral/mistral-large-latest"),
    "xai": Provider(("XAI_API_KEY",), "xai/grok-4.7"),
    "groq": Provider(("GROQ_API_KEY",), "groq/openai/gpt-oss-120b"),
}


@dataclass(frozen=True)
class Endpoint:
    model: str
    provider: str
    api_base: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    options: Json = field(default_factory=dict, repr=False)  # the user's model_options, for the request
    headers: dict[str, str] = field(default_factory=dict, repr=False)  # their extra_headers

    def __str__(self) -> str:
        return f"{self.model} at {shown_url(self.api_base)}" if self.api_base else self.model

    @property
    def served_name(self) -> str:
        """The model's name without the provider."""
        return self.model.partition("/")[2] or self.model

    @property
    def own_headers(self) -> dict[str, str]:
        """The key as a bearer token and the user's headers, for requests that do not go through litellm."""
        has_login = urlsplit(self.api_base or "").username is not None  # a user and password use the same header
        overridden = any(name.lower() == "authorization" for name in self.headers)
        bearer = {"Authorization": f"Bearer {self.key}"} if self.key and not (has_login or overridden) else {}
        return bearer | self.headers

    @property
    def key_name(self) -> str:
        known = PROVIDERS.get(self.provider)
        return (key_variable(self.provider) or known.key_variables[0]) if known else "the provider's key"

    @property
    def has_token(self) -> bool:
        """Whether ANTHROPIC_AUTH_TOKEN stands in for a key. litellm reads that variable itself."""
        return self.provider == "anthropic" and bool(os.environ.get("ANTHROPIC_AUTH_TOKEN"))

    def quote(self, text: str) -> str:
        """A provider's words as one short line. They may echo a key, so keys are taken out."""
        for value in self.headers.values():
            secret = value.rpartition(" ")[2]  # without a scheme such as Bearer
            text = text.replace(secret, "***") if len(secret) >= 8 else text
        text = re.sub(r"\bsk-[\w*-]{8,}|(?<=key=)[^&\s]+|(?<=://)[^/\s]+(?=@)", "***", mask(text)[:2000])
        return " ".join(text.split())[:400].rstrip(".")


def locate(model: str, provider: str, api_base: str | None) -> Endpoint:
    """Checks the key now, because litellm reports a missing one as a fault worth retrying."""
    if api_base:
        check_url(api_base, "--api-base")
    variable = key_variable(provider)
    key = os.environ[variable].strip() if variable else None
    if key and not (key.isascii() and key.isprintable()):
        raise ModelUnavailable(f"{variable} holds characters that no key has. Set it again: export {variable}=...")
    endpoint = Endpoint(model, provider, api_base, key)
    if provider in PROVIDERS and not (key or api_base or endpoint.has_token):
        raise missing_key(model, PROVIDERS[provider].key_variables[0])
    return endpoint


def key_variable(provider: str) -> str | None:
    names = PROVIDERS[provider].key_variables if provider in PROVIDERS else ()
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def missing_key(model: str, variable: str) -> ModelUnavailable:
    return ModelUnavailable(f"{model} needs a key. Set it with `export {variable}=...`, or choose another --model.")


def check_url(url: str, setting: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable or " " in url:
        raise UserError(f"{setting} is not a usable URL. Write it like http://localhost:8000/v1.")


def shown_url(url: str) -> str:
    """Without the user, password and query, which may hold credentials."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
