"""Converts a Llama or SmolLM3 safetensors folder to one quantised GGUF file, a tensor at a time."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from experts.errors import ModelUnavailable
from experts.models.protocol import Json

SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
SHARD = r"model(-\d+-of-\d+)?\.safetensors"
ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
MOST_8_BIT_WEIGHTS = 2_500_000_000  # a larger model gets 4 bits a weight, or a CPU would run it too slowly
_Kind = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path
    config: Json
    tokenizer: Json
    splitter: str  # llama.cpp's name for the rule that splits text into words
    rope: Json
    heads: int
    key_heads: int
    head_size: int


def describe(folder: Path, name: str) -> Source:
    """Read the model's settings, and refuse any that the conversion would get wrong."""
    with _as_conversion_error(name):
        config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] not in ARCHITECTURES:
            raise ValueError(f"its architecture is {config['model_type']}, not {' or '.join(ARCHITECTURES)}")
        if config.get("no_rope_layer_interval", 4) != 4:  # llama.cpp has SmolLM3's interval built in
            raise ValueError("its no_rope_layer_interval is not 4")
        rope = {"rope_theta": config.get("rope_theta", 10000), "rope_type": "default"}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        scaling = rope.get("type", rope["rope_type"])
        if scaling not in ("default", "llama3"):
            raise ValueError(f"it uses {scaling} position scaling")
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
        heads = config["num_attention_heads"]
        key_heads = config.get("num_key_value_heads") or heads
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        return Source(name, folder, config, tokenizer, _splitter(tokenizer), rope, heads, key_heads, head_size)


def write(source: Source, target: Path, advance: Callable[[int, int], None]) -> None:
    with _as_conversion_error(source.name), closing(gguf.GGUFWriter(target, source.config["model_type"])) as writer:
        tensors = _tensors(source)
        large = sum(math.prod(tensor.shape) for tensor in tensors.values()) > MOST_8_BIT_WEIGHTS
        kinds = {name: _kind(name, tensor, large) for name, tensor in tensors.items()}
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0 if large else gguf.LlamaFileType.MOSTLY_Q8_0)
        _add_shape(writer, source)
        _add_vocabulary(writer, source)
        factors = _rope_factors(source)
        if factors is not None:
            writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)
        for name, tensor in tensors.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kinds[name]))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kinds[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        if factors is not None:
            writer.write_tensor_data(factors)
        for done, (name, tensor) in enumerate(tensors.items(), 1):
            values = _values(tensor)
            if heads := {"attn_q": source.heads, "attn_k": source.key_heads}.get(name.split(".")[-2]):
                # Transformers rotates the two halves of a head; llama.cpp rotates neighbouring pairs.
                values = values.reshape(heads, 2, source.head_size // 2, -1).swapaxes(1, 2).reshape(values.shape)
            writer.write_tensor_data(gguf.quantize(values, kinds[name]))
            advance(done, len(tensors))
    with target.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def _as_conversion_error(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError) as error:
        reason = f"{error} is missing or unsupported" if isinstance(error, KeyError) else error
        raise ModelUnavailable(f"Cannot convert {name}: {reason}. Name a GGUF file or repository instead.") from error


def _splitter(tokenizer: Json) -> str:
    pre_tokenizer = tokenizer.get("pre_tokenizer") or {}
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    kinds = [step.get("type") for step in steps]
    if tokenizer["model"]["type"] == "BPE" and not tokenizer["model"].get("byte_fallback"):
        if kinds == ["ByteLevel"]:
            return "gpt-2"
        if kinds == ["Digits", "ByteLevel"]:
            return "smollm"
        if kinds == ["Split", "ByteLevel"] and r"?\p{L}+|\p{N}{1,3}|" in steps[0]["pattern"].get("Regex", ""):
            return "llama-bpe"
    raise ValueError("its tokenizer is not that of SmolLM, GPT-2 or Llama 3")


def _tensors(source: Source) -> dict[str, LocalTensor]:
    names = gguf.get_tensor_name_map(ARCHITECTURES[source.config["model_type"]], source.config["num_hidden_layers"])
    found = {}
    for shard in sorted(file for file in source.folder.iterdir() if re.fullmatch(SHARD, file.name)):
        for name, tensor in SafetensorsLocal(shard).tensors.items():
            if name.endswith(".inv_freq"):  # llama.cpp computes these
                continue
            known = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if not known:
                raise ValueError(f"the tensor {name} is not part of its architecture")
            found[known] = tensor
    if not found:
        raise ValueError("it has no model.safetensors")
    return found


def _kind(name: str, tensor: LocalTensor, large: bool) -> gguf.GGMLQuantizationType:
    if len(tensor.shape) != 2 or tensor.shape[1] % 32:  # only rows made of 32-weight blocks can be quantised
        return _Kind.F32
    # The embeddings and the output layer, which are outside the blocks, keep 8 bits.
    return _Kind.Q4_0 if large and name.startswith("blk.") else _Kind.Q8_0


def _values(tensor: LocalTensor) -> NDArray[np.float32]:
    raw = np.asarray(tensor.mmap_bytes())
    if tensor.dtype == "BF16":  # the upper half of a float32; numpy has no such type
        values = np.left_shift(raw.view("<u2"), 16, dtype=np.uint32).view(np.float32)
    else:
        values = raw.view({"F16": "<f2", "F32": "<f4"}[tensor.dtype])
    return np.asarray(values.reshape(tensor.shape), dtype=np.float32)


def _add_shape(writer: gguf.GGUFWriter, source: Source) -> None:
    config = source.config
    writer.add_name(source.name)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(source.heads)
    writer.add_head_count_kv(source.key_heads)
    writer.add_key_length(source.head_size)
    writer.add_value_length(source.head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(source.head_size)
    writer.add_rope_freq_base(source.rope["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Source) -> None:
    size = source.config["vocab_size"]
    tokens, kinds = [f"[PAD{index}]" for index in range(size)], [gguf.TokenType.UNUSED] * size
    for text, index in source.tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in source.tokenizer.get("added_tokens", []):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(source.splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(source.folder, load_merges=True, n_vocab=size)
    if source.config["model_type"] == "smollm3":  # it has Llama 3's tokenizer, but was trained without the start token
        special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)


def _rope_factors(source: Source) -> NDArray[Any] | None:
    """Llama 3.1 slows its long wavelengths by `factor`, keeps the short ones, and blends those between."""
    rope = source.rope
    if rope["rope_type"] != "llama3":
        return None
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, source.head_size, 2) / source.head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
    return np.asarray(1 / ((1 - kept) / rope["factor"] + kept), dtype=np.float32)
