"""Finds a running Ollama, and the best model that it already has."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp

from experts.errors import ModelUnavailable
from experts.models.endpoint import check_url, shown_url
from experts.models.transports.openai_http import proxy_for

PORT = 11434
PROBE_SECONDS = 3


@dataclass(frozen=True)
class Installed:
    name: str
    api_base: str
    calls_tools: bool


def address() -> str:
    """OLLAMA_HOST as Ollama reads it: the scheme, the host and the port are each optional."""
    host = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'").rstrip("/")
    url = host if "://" in host else f"http://{'127.0.0.1' if host[:1] in ('', ':') else ''}{host}"
    url = url.replace("://0.0.0.0", "://127.0.0.1").replace("://[::]", "://[::1]")  # these mean every interface
    check_url(url, "OLLAMA_HOST")
    parts = urlsplit(url)
    return url if parts.port or "://" in host else parts._replace(netloc=f"{parts.netloc}:{PORT}").geturl()


async def find() -> Installed | None:
    """The newest model that calls tools, else the newest that chats. None if no Ollama answers."""
    url = address()
    proxy, usable = proxy_for(url), []
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=PROBE_SECONDS)) as session:
            async with session.get(f"{url}/api/tags", proxy=proxy, raise_for_status=True) as response:
                listed = (await response.json(content_type=None))["models"] or []
            # Its cloud models would send the project to another machine without anyone having asked for that.
            for name in [model["name"] for model in listed if not model.get("remote_host")]:
                async with session.post(f"{url}/api/show", json={"model": name}, proxy=proxy) as response:
                    shown = await response.json(content_type=None) if response.ok else {}
                can = shown.get("capabilities") or ([] if "embed" in name else ["completion"])
                if "tools" in can:
                    return Installed(name, f"{url}/v1", calls_tools=True)
                if "completion" in can:
                    usable.append(Installed(name, f"{url}/v1", calls_tools=False))
    except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError, AttributeError):
        return usable[0] if usable else None
    if not usable:
        raise ModelUnavailable(f"Ollama at {shown_url(url)} has no chat model. Get one with `ollama pull qwen3`.")
    return usable[0]
