"""The embedded model as a Model: prepares the weights, starts the server once, and sends it one call at a time."""

import asyncio
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from experts.errors import ContextOverflow, ModelUnavailable, RequestRejected
from experts.extras import install_command
from experts.models.endpoint import Endpoint
from experts.models.local.server import Server
from experts.models.options import ModelOptions
from experts.models.protocol import Json, Reply, Request, Usage
from experts.models.transports.errors import Transient
from experts.models.transports.openai_http import DirectModel

EXTRA = ("xllamacpp", "huggingface_hub", "gguf")
WINDOW = 16384  # a longer one takes gigabytes of memory
REPLY_TOKENS = 4096
LOOP_TOKENS = 256  # this many tokens of one repeating phrase end a reply: greedy decoding seldom leaves such a loop
STOP_SECONDS = 2  # how long a cancelled conversion gets to delete its draft; a stalled download is left behind

# Text that common chat templates act on: the control tokens that end a turn, and SmolLM3's switches.
_MARKER = re.compile(r"<[|｜][^\s<>]+>|</?s>|<\w+_of_turn>|\[/?INST]|/(?:no_)?think|/system_override")
_WORD_JOINER = "\u2060"  # invisible


class _Looping(Exception):
    """Raised from the text callback to end a reply that only repeats itself."""


@dataclass
class LocalModel:
    """`name` is `local` or `local/<repository or path>`. Every callback is called on the event loop."""

    name: str
    options: ModelOptions
    notify: Callable[[str], None]
    progress: Callable[[str, int, int | None], None] | None = None
    _server: Server | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def window(self) -> int | None:
        return self._server.window if self._server else self.options.context_window

    async def load(self) -> None:
        """Download, convert and open the model, as far as that has not been done."""
        async with self._lock:
            await self._running_server()

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.stop()

    async def complete(self, request: Request) -> Reply:
        if request.tools:
            raise ModelUnavailable('An embedded model has no native tool calls. Set tool_calls to "auto".')
        limit = request.max_tokens or self.options.max_output_tokens or REPLY_TOKENS
        request = replace(request, messages=list(map(escape_markers, request.messages)), max_tokens=limit)
        async with self._lock:
            server = await self._running_server()
            try:
                return await self._send(request, server)
            except ContextOverflow:
                raise ContextOverflow(f"The conversation does not fit a window of {server.window} tokens.") from None
            except Transient as error:
                if not await server.has_exited():  # decoding is greedy, so a retry would fail in the same way
                    raise RequestRejected(f"{error}. Try the task with another --model.") from None
                fix = "Free some memory or set a smaller context_window, then run `rooroo resume`."
                failure = server.failure("The embedded model stopped", fix)
                await self.close()
                raise failure from None

    async def _send(self, request: Request, server: Server) -> Reply:
        pieces: list[str] = []

        def on_text(piece: str) -> None:
            pieces.append(piece)
            if request.on_text:
                request.on_text(piece.replace(_WORD_JOINER, ""))
            if is_looping(pieces):
                raise _Looping

        client = DirectModel(Endpoint(self.name, "local", f"{server.url}/v1", server.key))
        try:
            reply = await client.complete(replace(request, on_text=on_text))
        except _Looping:
            # The server reports usage only at the end of a reply, so ask for one token after the cached prompt.
            counted = await client.complete(replace(request, max_tokens=1, on_text=None))
            usage = Usage(input_tokens=counted.usage.input_tokens, output_tokens=len(pieces))
            reply = Reply({"role": "assistant", "content": "".join(pieces)}, usage, stop="length")
        finally:
            await client.close()
        message = {"role": "assistant", "content": unescape_markers(reply.message["content"] or "")}
        return replace(reply, message=message, usage=reply.usage.model_copy(update={"usd": 0}))

    async def _running_server(self) -> Server:
        if self._server is None:
            if missing := [module for module in EXTRA if find_spec(module) is None]:
                raise ModelUnavailable(
                    f"The embedded model needs the local extra ({missing[0]} is not installed). "
                    f"Run: {install_command('local')}"
                )
            server = Server(await self._find_weights())
            try:
                await server.load(self.options.context_window or WINDOW)
            except BaseException:
                server.stop()
                raise
            self._server = server
        return self._server

    async def _find_weights(self) -> Path:
        """Runs in a daemon thread: with asyncio.to_thread, a stalled download would keep the process from exiting."""
        on_loop: Callable[..., object] = asyncio.get_running_loop().call_soon_threadsafe
        notify = partial(on_loop, self.notify)
        progress = partial(on_loop, self.progress) if self.progress else None
        source = self.name.removeprefix("local").removeprefix("/")
        stop = threading.Event()
        result: Future[Path] = Future()
        result.set_running_or_notify_cancel()

        def find() -> None:
            try:
                from experts.models.local.weights import Weights

                result.set_result(Weights(notify, progress, stop).find(source))
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=find, daemon=True)
        thread.start()
        try:
            return await asyncio.wrap_future(result)
        except asyncio.CancelledError:
            stop.set()
            thread.join(STOP_SECONDS)
            raise


def escape_markers(message: Json) -> Json:
    """Split each marker with an invisible character, so that a file which quotes one is read as plain text."""
    text = _MARKER.sub(lambda found: found[0][0] + _WORD_JOINER + found[0][1:], message.get("content") or "")
    return {**message, "content": text}


def unescape_markers(text: str) -> str:
    return re.sub(rf"(?<=[<\[/]){_WORD_JOINER}", "", text)


def is_looping(tokens: list[str]) -> bool:
    tail = tokens[-LOOP_TOKENS:]
    if len(tail) < LOOP_TOKENS:
        return False
    return any(tail[period:] == tail[:-period] for period in range(1, LOOP_TOKENS // 4 + 1))
