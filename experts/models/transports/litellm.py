"""The transport for every provider that litellm knows."""

import asyncio
import functools
import gc
import importlib
import json
import logging
import os
import socket
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, ClassVar

from experts.errors import ContextOverflow, ModelUnavailable
from experts.models.endpoint import PROVIDERS, Endpoint, missing_key
from experts.models.protocol import Json, Reply, Request
from experts.models.transports import errors, openai_format


@functools.cache
def start_import() -> Future[Any]:
    """Import litellm, which takes seconds, in a thread that holds up neither other jobs nor Ctrl-C."""
    # Otherwise it downloads two tables and loads any .env that it finds.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    logging.getLogger("LiteLLM").disabled = True  # it logs to stdout
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|.*`ReadOnly` qualifier")
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # so that one cancelled job cannot cancel it for the rest

    def load() -> None:
        try:
            litellm: Any = importlib.import_module("litellm")
            litellm.suppress_debug_info = True
            litellm.disable_token_counter = True  # or it makes up usage that the provider did not report
            gc.freeze()  # its many objects live for ever, so later collections need not visit them
            future.set_result(litellm)
        except Exception as error:
            future.set_exception(ModelUnavailable(f"litellm cannot be imported ({error}). Install rooroo again."))

    threading.Thread(target=load, name="import litellm", daemon=True).start()
    return future


class HostedModel:
    window = None
    _in_use: ClassVar[set["HostedModel"]] = set()  # litellm's connections belong to the whole process

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._litellm: Any = None
        self._streams = True

    async def load(self) -> None:
        """Import litellm, and have it check a provider that rooroo does not know itself."""
        litellm = await asyncio.wrap_future(start_import())
        name, provider = self._endpoint.model, self._endpoint.provider
        if provider not in PROVIDERS:
            if provider not in litellm.provider_list:
                try:
                    provider = litellm.get_llm_provider(name)[1]
                except litellm.BadRequestError:
                    raise ModelUnavailable(
                        f"No provider is known for the model {name!r}. Write --model as PROVIDER/NAME, "
                        "or as openai/NAME with --api-base for an OpenAI-compatible server."
                    ) from None
            # The clouds have other ways to sign in, and a server of the user's own may need no key.
            if not (self._endpoint.api_base or provider.startswith(("azure", "bedrock", "vertex"))):
                missing = litellm.validate_environment(name)["missing_keys"]
                if keys := [key for key in missing if key.endswith("_API_KEY")]:
                    raise missing_key(name, keys[0])
        self._litellm = litellm
        self._in_use.add(self)

    async def complete(self, request: Request) -> Reply:
        if self not in self._in_use:
            await self.load()
        chunks: list[Any] = []
        try:
            response = await self._litellm.acompletion(**self._arguments(request))
            if isinstance(response, self._litellm.ModelResponse):
                usage = response.usage
                if request.on_text and response.choices[0].message.content:
                    request.on_text(response.choices[0].message.content)
            else:
                response, usage = await self._read(request, response, chunks)
            choice = response.choices[0]
            return openai_format.reply_from(
                request, choice.message.model_dump(), choice.finish_reason, usage and usage.model_dump()
            )
        except errors.Transient:
            raise
        except Exception as error:  # litellm lets its HTTP clients' and its parsers' errors through
            raise self._sort(error, begun=bool(chunks)) from None

    async def close(self) -> None:
        if self in self._in_use:
            self._in_use.remove(self)
            if not self._in_use:
                await self._litellm.close_litellm_async_clients()
                self._litellm.in_memory_llm_clients_cache.flush_cache()

    def _arguments(self, request: Request) -> Json:
        endpoint = self._endpoint
        # A deep copy, because litellm edits what it is given.
        arguments: Json = json.loads(openai_format.encode(openai_format.body_for(request)))
        if endpoint.provider == "anthropic" or "claude" in endpoint.model.lower():
            _mark_for_caching(arguments["messages"])
        if self._streams:
            arguments |= {"stream": True, "stream_options": {"include_usage": True}}
        needs_stand_in = endpoint.api_base and endpoint.provider in PROVIDERS and not endpoint.has_token
        return arguments | {
            "model": endpoint.model,
            "api_base": endpoint.api_base,
            "api_key": endpoint.key or ("none" if needs_stand_in else None),
            "extra_headers": openai_format.headers_for(request),
            "timeout": openai_format.SILENCE_SECONDS,
            "max_retries": 0,
            "drop_params": True,  # a model that cannot be forced to call a tool is only offered it
        }

    async def _read(self, request: Request, stream: Any, chunks: list[Any]) -> tuple[Any, Any]:
        try:
            async for chunk in stream:
                chunks.append(chunk)
                if request.on_text and chunk.choices and chunk.choices[0].delta.content:
                    request.on_text(chunk.choices[0].delta.content)
        finally:
            await stream.aclose()
            # The chunks cannot tell: litellm ends a stream that merely stopped with a finish reason of its own.
            finished = stream.received_finish_reason or stream.intermittent_finish_reason
            headers = stream._hidden_params.get("additional_headers") or {}
            if not finished and "application/json" in headers.get("llm_provider-content-type", ""):
                self._streams = False  # litellm has dropped a plain reply, so the next attempt asks for one
        if not finished:
            raise errors.broken(self._endpoint, "the stream ended early")
        return self._litellm.stream_chunk_builder(chunks), stream.final_usage()

    def _sort(self, error: Exception, begun: bool) -> Exception:
        endpoint = self._endpoint
        error = getattr(error, "original_exception", None) or error
        text, status = str(error), getattr(error, "status_code", None)
        causes = list(_causes(error))
        if isinstance(error, self._litellm.ContextWindowExceededError):
            return ContextOverflow(f"The conversation is too long for {endpoint} ({endpoint.quote(text)}).")
        if isinstance(causes[-1], ImportError):
            lack = endpoint.quote(str(causes[-1]))
            return ModelUnavailable(f"{endpoint} needs another package ({lack}). Install it beside rooroo.")
        if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) or _connecting(cause) for cause in causes):
            return errors.unreachable(endpoint, str(causes[-1]))
        headers = getattr(error, "litellm_response_headers", None) or {}
        if isinstance(status, int) and (status < 500 or headers):
            return errors.refusal(endpoint, status, text, headers, midway=begun)
        return errors.broken(endpoint, text)


def _mark_for_caching(messages: list[Json]) -> None:
    """Anthropic caches up to each mark: the role's prompt for its other tasks, the rest for this task's next call."""
    system = [message for message in messages if message["role"] == "system"]
    briefing = [message for message in messages if message["role"] == "user"]
    for message in system[:1] + briefing[:1] + messages[-1:]:
        content = message.get("content")
        if content:
            (content[-1] if isinstance(content, list) else message)["cache_control"] = {"type": "ephemeral"}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _connecting(error: BaseException) -> bool:
    """By name, because litellm uses several HTTP clients."""
    return type(error).__name__.startswith(("ClientConnector", "ConnectTimeout", "ConnectionTimeout"))
