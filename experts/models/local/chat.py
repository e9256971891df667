"""Turns messages into a model's tokens with its own chat template, and tokens back into text."""

import ctypes
import re
from pathlib import Path
from typing import Any

import jinja2
import llama_cpp as llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from experts.errors import ModelUnavailable
from experts.models.protocol import Json

_SEAM = "\ufdd0"  # a Unicode noncharacter: marks a place that no token may span


class Chat:
    def __init__(self, model: Any, path: Path) -> None:
        self.vocabulary: Any = llama.llama_model_get_vocab(model)
        self.size: int = llama.llama_vocab_n_tokens(self.vocabulary)
        self._path = path
        if not (template := llama.llama_model_chat_template(model, None)):
            raise ModelUnavailable(f"{path} has no chat template. Name an instruction-tuned model.")
        self._template = template.decode()
        self._start = llama.llama_vocab_bos(self.vocabulary)
        controls = (token for token in range(self.size) if llama.llama_vocab_is_control(self.vocabulary, token))
        self._controls = re.compile("|".join(re.escape(self._name(token)) for token in controls) or "(?!)")

    def tokens(self, messages: list[Json]) -> list[int]:
        # A file that quotes a control token, such as the end of a turn, must be read as the text that it is.
        plain = [
            {**message, "content": self._controls.sub(lambda hit: _SEAM.join(hit[0]), message.get("content") or "")}
            for message in messages
        ]
        tokens = [token for part in self._render(plain).split(_SEAM) for token in self._tokenize(part)]
        if llama.llama_vocab_get_add_bos(self.vocabulary) and tokens[:1] != [self._start]:
            tokens.insert(0, self._start)
        return tokens

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        size = llama.llama_token_to_piece(self.vocabulary, token, buffer, len(buffer), 0, False)
        return buffer.raw[: max(size, 0)]

    def _render(self, messages: list[Any]) -> str:
        end, start = self._name(llama.llama_vocab_eos(self.vocabulary)), self._name(self._start)
        try:
            return Jinja2ChatFormatter(self._template, end, start)(messages=messages, enable_thinking=False).prompt
        except (ValueError, TypeError, jinja2.TemplateError) as error:
            if len(messages) > 1 and messages[0]["role"] == "system":  # some templates have no such role
                system, first, *rest = messages
                return self._render([{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest])
            raise ModelUnavailable(f"The chat template of {self._path} fails ({error}). Name another model.") from error

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (len(data) + 8))()
        return tokens[: llama.llama_tokenize(self.vocabulary, data, len(data), tokens, len(tokens), False, True)]

    def _name(self, token: int) -> str:
        return llama.llama_vocab_get_text(self.vocabulary, token).decode(errors="replace") if token >= 0 else ""
