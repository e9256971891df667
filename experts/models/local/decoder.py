"""Greedy decoding on llama.cpp's C API. Its Llama class cannot stop mid-prompt, and mutes the process as it loads."""

import codecs
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from pathlib import Path

import llama_cpp as llama
import numpy as np

from experts.errors import ContextOverflow, ModelUnavailable
from experts.models.local.chat import Chat
from experts.models.local.grammar import Grammar
from experts.models.protocol import Json, Reply, Usage

WINDOW = 16384  # a longer one costs a laptop gigabytes of memory
BATCH = 512
LEAST_ROOM = 256  # a reply with less room than this would only be cut off
RUT = 256  # this many tokens of one repeating phrase end a reply: greedy decoding seldom finds its way out

_complaints: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if b"error" in text or b"failed" in text:
        _complaints[3:] = [text.decode(errors="replace").strip()]


def _failure(what: str, fix: str) -> ModelUnavailable:
    return ModelUnavailable(f"{what} ({_complaints[0] if _complaints else 'llama.cpp gave no reason'}). {fix}")


class Decoder:
    """One loaded model and the tokens that it has read. For one thread at a time."""

    def __init__(self, path: Path, window: int | None, stop: threading.Event) -> None:
        llama.llama_log_set(_log, None)
        llama.llama_backend_init()
        _complaints.clear()
        held = ExitStack()
        weakref.finalize(self, held.close)

        loading = llama.llama_model_default_params()
        loading.n_gpu_layers = 999  # all of them, if this build has a GPU
        loading.progress_callback = llama.llama_progress_callback(lambda done, _: not stop.is_set())
        if not (model := llama.llama_model_load_from_file(os.fsencode(path), loading)):
            raise _failure(f"Cannot load {path}", "Name a GGUF chat model; delete this file if it is damaged.")
        held.callback(llama.llama_model_free, model)
        self._chat = Chat(model, path)

        self.window = window or min(llama.llama_model_n_ctx_train(model), WINDOW)
        running = llama.llama_context_default_params()
        running.n_ctx, running.n_batch = self.window, BATCH
        running.n_threads = running.n_threads_batch = _threads()
        if not (context := llama.llama_init_from_model(model, running)):
            raise _failure(f"No room for a window of {self.window} tokens", "Set a smaller context_window.")
        held.callback(llama.llama_free, context)
        self._context = context
        self._read: list[int] = []  # the tokens in llama.cpp's key-value cache

    def reply(
        self,
        messages: list[Json],
        schema: Json | None,
        limit: int,
        on_text: Callable[[str], None],
        stop: threading.Event,
    ) -> Reply:
        prompt, vocabulary = self._chat.tokens(messages), self._chat.vocabulary
        room = self.window - len(prompt)
        if room < min(limit, LEAST_ROOM):
            raise ContextOverflow(f"{len(prompt)} tokens leave no room for a reply in a window of {self.window}.")
        # Held here because llama.cpp keeps only the pointer.
        self._abort = llama.ggml_abort_callback(lambda _: stop.is_set())
        llama.llama_set_abort_callback(self._context, self._abort, None)

        written: list[int] = []
        text, ended, unread = "", False, self._rewind(prompt)
        characters = codecs.getincrementaldecoder("utf-8")("replace")  # a token may end inside a character
        with ExitStack() as held:
            grammar = held.enter_context(closing(Grammar(vocabulary, schema))) if schema else None
            while len(written) < min(limit, room) and not in_a_rut(written):
                self._feed(unread, stop)
                scores = llama.llama_get_logits_ith(self._context, -1)
                logits = np.ctypeslib.as_array(scores, (self._chat.size,))
                token = grammar.pick(logits) if grammar else int(logits.argmax())
                written.append(token)
                if ended := llama.llama_vocab_is_eog(vocabulary, token):
                    break
                if piece := characters.decode(self._chat.piece(token)):
                    text += piece
                    on_text(piece)
                unread = [token]
        usage = Usage(input_tokens=len(prompt), output_tokens=len(written), usd=0)
        return Reply({"role": "assistant", "content": text}, usage, truncated=not ended)

    def _rewind(self, prompt: list[int]) -> list[int]:
        """Forget all but the start shared with the prompt. Returns the rest: one token at least, for fresh logits."""
        shared = 0
        while shared < min(len(self._read), len(prompt) - 1) and self._read[shared] == prompt[shared]:
            shared += 1
        memory = llama.llama_get_memory(self._context)
        if not llama.llama_memory_seq_rm(memory, 0, shared, -1):  # a recurrent model cannot forget in part
            llama.llama_memory_clear(memory, True)
            shared = 0
        del self._read[shared:]
        return prompt[shared:]

    def _feed(self, tokens: list[int], stop: threading.Event) -> None:
        for start in range(0, len(tokens), BATCH):
            batch = tokens[start : start + BATCH]
            array = (llama.llama_token * len(batch))(*batch)
            _complaints.clear()
            failed = llama.llama_decode(self._context, llama.llama_batch_get_one(array, len(batch)))
            if stop.is_set():
                raise CancelledError
            if failed:
                raise _failure("The embedded model stopped", "Free some memory, or set a smaller context_window.")
            self._read += batch


def in_a_rut(tokens: list[int]) -> bool:
    tail = tokens[-RUT:]
    return len(tail) == RUT and any(tail[period:] == tail[:-period] for period in range(1, RUT // 4 + 1))


def _threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # On a larger machine, half are hyperthreads or efficiency cores, which hold the others back.
    return min(cores, max(4, cores // 2))
