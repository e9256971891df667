"""Picks the likeliest token that keeps a reply within its JSON schema."""

import copy
import ctypes
from typing import Any

import llama_cpp as llama
import numpy as np
from llama_cpp.llama_grammar import PRIMITIVE_RULES, SchemaConverter
from numpy.typing import NDArray

from experts.errors import RequestRejected
from experts.models.protocol import Json

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class _Rules(SchemaConverter):
    """The stock converter, mended: it nests counts deeper than llama.cpp allows, and admits text that is not JSON."""

    def visit(self, schema: Json, name: str) -> Any:
        rule = self._counted(schema, name)
        return self._add_rule(name or "root", rule) if rule else super().visit(schema, name)  # type: ignore[no-untyped-call]

    def _counted(self, schema: Json, name: str) -> str | None:
        if schema.get("type") == "string" and "maxLength" in schema:
            char = self._add_rule("char", PRIMITIVE_RULES["char"].content)
            return rf'"\"" {char}{{{schema.get("minLength", 0)},{schema["maxLength"]}}} "\"" space'
        if schema.get("minItems") and "maxItems" in schema and "items" in schema:
            item = self.visit(schema["items"], f"{name}-item")
            return f'"[" space {item} ("," space {item}){{{schema["minItems"] - 1},{schema["maxItems"] - 1}}} "]" space'
        return None

    def _format_literal(self, literal: str) -> Any:
        return super()._format_literal(literal.replace("\\", "\\\\"))  # type: ignore[no-untyped-call]

    def _add_rule(self, name: str, rule: str) -> Any:
        if name == "char":
            rule = rule.replace(r'[^"\\]', r'[^"\\\x00-\x1F]')
        return super()._add_rule(name, rule)  # type: ignore[no-untyped-call]


class Grammar:
    def __init__(self, vocabulary: Any, schema: Json) -> None:
        rules: Any = _Rules(prop_order={}, allow_fetch=False, dotall=False, raw_pattern=False)  # type: ignore[no-untyped-call]
        try:
            rules.visit(rules.resolve_refs(copy.deepcopy(schema), "reply"), "")
        except (AssertionError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise RequestRejected(f"The embedded model cannot follow this JSON schema: {error}") from error
        self._sampler = llama.llama_sampler_init_grammar(vocabulary, rules.format_grammar().encode(), b"root")
        if not self._sampler:
            raise RequestRejected("The embedded model cannot follow this JSON schema: llama.cpp refuses its grammar.")

    def pick(self, logits: NDArray[np.float32]) -> int:
        # Testing the whole vocabulary costs as much as running a small model, and the favourite usually fits.
        token = self._best(np.array([logits.argmax()]), logits)
        if token is None:
            token = self._best(np.arange(len(logits)), logits)
        if token is None:
            raise RequestRejected("The embedded model cannot follow this JSON schema: no reply fits it.")
        llama.llama_sampler_accept(self._sampler, token)
        return token

    def close(self) -> None:
        llama.llama_sampler_free(self._sampler)

    def _best(self, tokens: NDArray[Any], logits: NDArray[np.float32]) -> int | None:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        array = llama.llama_token_data_array(
            candidates.ctypes.data_as(llama.llama_token_data_p), len(tokens), -1, False
        )
        llama.llama_sampler_apply(self._sampler, ctypes.byref(array))
        best = candidates[candidates["logit"].argmax()]
        return int(best["id"]) if best["logit"] > -np.inf else None
