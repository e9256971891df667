"""The embedded model as a Model: loads it once and runs its calls off the event loop, one at a time."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from experts.errors import ModelUnavailable
from experts.extras import install_command
from experts.models.options import ModelOptions
from experts.models.protocol import Reply, Request

if TYPE_CHECKING:
    from experts.models.local.decoder import Decoder

T = TypeVar("T")
EXTRA = ("llama_cpp", "huggingface_hub", "gguf")
REPLY_TOKENS = 4096
STOP_SECONDS = 2  # llama.cpp stops well within this; a stalled download is left behind


class LocalModel:
    """`name` is `local` or `local/<repository or path>`. Every callback is called on the event loop."""

    def __init__(
        self,
        name: str,
        options: ModelOptions,
        notify: Callable[[str], None],
        progress: Callable[[str, int, int | None], None] | None = None,
    ) -> None:
        self._source = name.removeprefix("local").removeprefix("/")
        self._options, self._notify, self._progress = options, notify, progress
        self._decoder: Decoder | None = None
        self._turn = asyncio.Lock()
        self._busy = threading.Lock()  # a cancelled call's thread may outlive its turn

    @property
    def window(self) -> int | None:
        return self._decoder.window if self._decoder else self._options.context_window

    async def load(self) -> None:
        """Download, convert and open the model, as far as that has not been done."""
        await self._loaded()

    async def complete(self, request: Request) -> Reply:
        if request.tools:
            raise ModelUnavailable('An embedded model has no native tool calls. Set tool_calls to "auto".')
        decoder = await self._loaded()
        limit = request.max_tokens or self._options.max_output_tokens or REPLY_TOKENS
        on_text = _on_loop(request.on_text or (lambda text: None))
        async with self._turn:
            return await self._in_thread(
                lambda stop: decoder.reply(request.messages, request.reply_schema, limit, on_text, stop)
            )

    async def _loaded(self) -> "Decoder":
        if missing := [module for module in EXTRA if find_spec(module) is None]:
            raise ModelUnavailable(
                f"The embedded model needs the local extra ({missing[0]} is not installed). "
                f"Run: {install_command('local')}"
            )
        notify, progress = _on_loop(self._notify), _on_loop(self._progress) if self._progress else None

        def open_model(stop: threading.Event) -> "Decoder":
            try:
                with _short_spins():
                    from experts.models.local.decoder import Decoder
                from experts.models.local.weights import Weights
            except (ImportError, RuntimeError, OSError) as error:  # such as a library built for another system
                raise ModelUnavailable(
                    f"The local extra is broken ({error}). Run: "
                    f"{install_command('local')} --force-reinstall --no-cache-dir"
                ) from error
            return Decoder(Weights(notify, progress, stop).find(self._source), self._options.context_window, stop)

        async with self._turn:
            if self._decoder is None:
                self._decoder = await self._in_thread(open_model)
            return self._decoder

    async def _in_thread(self, work: Callable[[threading.Event], T]) -> T:
        """Like asyncio.to_thread, but cancelling tells the work to stop, and exit does not wait for it."""
        stop = threading.Event()
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def run() -> None:
            with self._busy:
                try:
                    result.set_result(work(stop))
                except BaseException as error:
                    result.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            return await asyncio.wrap_future(result)
        except asyncio.CancelledError:
            stop.set()
            # Waiting here keeps the interpreter from shutting down under llama.cpp's feet.
            thread.join(STOP_SECONDS)
            raise


@contextmanager
def _short_spins() -> Iterator[None]:
    """OpenMP reads this as it loads. By default its threads spin for so long that on a busy machine they starve."""
    if "GOMP_SPINCOUNT" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]  # the user's commands must not inherit it


def _on_loop(callback: Callable[..., None]) -> Callable[..., None]:
    loop = asyncio.get_running_loop()

    def relay(*arguments: object) -> None:
        loop.call_soon_threadsafe(callback, *arguments)

    return relay
