"""The transport for OpenAI-compatible servers: plain HTTP, with none of litellm's start-up cost."""

import importlib
import json
import threading
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from experts.errors import ModelUnavailable
from experts.models.endpoint import Endpoint, proxy_for
from experts.models.protocol import Json, Reply, Request
from experts.models.transports import claude, errors, openai_format, openrouter
from experts.models.transports.openai_stream import Draft, events

if TYPE_CHECKING:
    import aiohttp

CONNECT_SECONDS = 10


class DirectModel:
    window = None

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        base = urlsplit(endpoint.api_base or "")
        path = base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = base._replace(path=path).geturl()
        self._headers = {"Content-Type": "application/json"} | endpoint.own_headers
        self._options = dict(endpoint.options)
        self._options |= self._options.pop("extra_body", {})
        self._proxy = proxy_for(self._url)
        self._limit_field = "max_tokens"
        self._marks_cache = claude.is_claude(endpoint)
        self._session: aiohttp.ClientSession | None = None
        # Its import reads every trusted certificate, which can go on while the run gets ready.
        threading.Thread(target=importlib.import_module, args=["aiohttp"], name="import aiohttp").start()

    async def complete(self, request: Request) -> Reply:
        import aiohttp

        try:
            return await self._exchange(request)
        except aiohttp.ClientConnectorCertificateError as error:
            cause = self._endpoint.quote(str(error.certificate_error))
            raise ModelUnavailable(
                f"The certificate of {self._endpoint} is not trusted ({cause}). Point SSL_CERT_FILE at its authority."
            ) from None
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
            aiohttp.ClientHttpProxyError,
            aiohttp.InvalidURL,
        ) as error:
            raise errors.unreachable(self._endpoint, str(error)) from None
        except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
            raise errors.broken(self._endpoint, str(error) or type(error).__name__) from None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _exchange(self, request: Request) -> Reply:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        body = self._options | openai_format.body_for(request)
        body |= {"model": self._endpoint.served_name, "stream": True}
        body["stream_options"] = {"include_usage": True}
        if request.max_tokens:
            body[self._limit_field] = body.pop("max_tokens")
        if has_marks := self._marks_cache:
            body["messages"] = claude.marked_for_caching(body["messages"])
        headers = self._headers | openai_format.headers_for(request)
        request.on_progress()
        async with self._session.post(
            self._url,
            data=openai_format.encode(body),
            headers=headers,
            proxy=self._proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        ) as response:
            if response.status == 200:
                return await self._read(request, response)
            text = await response.text(errors="replace")
        # OpenAI's reasoning models take only the newer name for the limit, which many other servers ignore.
        if "max_tokens" in body and "max_completion_tokens" in text and "not supported" in text:
            self._limit_field = "max_completion_tokens"
            return await self._exchange(request)
        if has_marks and "cache_control" in text:  # the gateway does not know the marks, or adds its own
            self._marks_cache = False
            return await self._exchange(request)
        if "Location" in response.headers:
            text = f"moved to {response.headers['Location']}"
        raise errors.refusal(self._endpoint, response.status, text, response.headers)

    async def _read(self, request: Request, response: "aiohttp.ClientResponse") -> Reply:
        if response.content_type == "text/html":
            raise errors.refusal(self._endpoint, response.status, "a web page, not a model's reply", {})
        draft, progress, ended = Draft(), openai_format.Progress(request), False
        try:
            async for data in events(response.content.iter_any()):
                if data == "[DONE]":
                    ended = True
                elif data:
                    self._take(json.loads(data), draft, progress)
            reply = openai_format.reply_from(request, draft.message(), draft.finish_reason, draft.usage)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            raise errors.broken(self._endpoint, f"it is not in OpenAI's format: {error}") from None
        has_body = reply.message["content"] or "tool_calls" in reply.message
        finished = draft.finish_reason or (ended and has_body)
        if not finished and request.tools and draft.fingerprint == openai_format.OLLAMA_FINGERPRINT:
            raise errors.BadCall("Ollama could not parse it")  # it sends an empty chunk in place of its parser's error
        if not finished or draft.finish_reason == "error":
            raise errors.broken(self._endpoint, "the stream ended early")
        reply = replace(reply, fingerprint=draft.fingerprint, service_tier=draft.service_tier)
        return openrouter.with_stated_cost(reply, draft.usage) if self._endpoint.is_openrouter else reply

    def _take(self, chunk: Json, draft: Draft, progress: openai_format.Progress) -> None:
        if error := chunk.get("error"):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            status = int(code) if code.isdecimal() and 400 <= int(code) < 600 else 500
            raise errors.refusal(self._endpoint, status, json.dumps(chunk), {}, midway=True)
        progress.add(chunk.get("choices"))
        text = draft.add(chunk)
        if text and progress.request.on_text:
            progress.request.on_text(text)
