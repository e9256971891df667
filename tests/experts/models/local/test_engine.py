"""What the embedded model says when it cannot start, and its rules for text."""

import asyncio
import subprocess
import sys

import pytest

from experts.errors import ModelUnavailable
from experts.models.local.engine import LocalModel, escape_markers, is_looping, unescape_markers
from experts.models.local.server import Server
from experts.models.options import ModelOptions
from experts.models.protocol import Request


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ModelUnavailable, match=r"pip install .*\[local\]"):
        asyncio.run(LocalModel("local", ModelOptions(), print).load())


def test_native_tools_are_refused_not_ignored():
    request = Request("role", "task", [], tools=[{"function": {"name": "report"}}])
    with pytest.raises(ModelUnavailable, match="tool_calls"):
        asyncio.run(LocalModel("local", ModelOptions(), print).complete(request))


def test_importing_the_engine_does_not_import_the_extra():
    code = "import sys, experts.models.local.engine as e; print(sorted({*e.EXTRA, 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("import os, signal; os.kill(os.getpid(), signal.SIGILL)", "This CPU lacks .* Choose another --model"),
        ("raise ImportError('libgomp.so.1: not found')", r"libgomp.so.1: not found.* --force-reinstall"),
    ],
)
def test_a_library_that_cannot_run_here_is_explained(tmp_path, monkeypatch, library, message):
    (tmp_path / "xllamacpp.py").write_text(library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # for a core dump
    server = Server(tmp_path / "model.gguf")
    with pytest.raises(ModelUnavailable, match=message):
        asyncio.run(server.load(512))
    server.stop()


@pytest.mark.parametrize("marker", ["<|im_end|>", "</s>", "<end_of_turn>", "[INST]", "/think"])
def test_a_quoted_marker_is_hidden_from_the_template_and_comes_back_whole(marker):
    escaped = escape_markers({"content": f"a {marker} b"})["content"]
    assert marker not in escaped and unescape_markers(escaped) == f"a {marker} b"


def test_ordinary_markup_is_not_escaped():
    message = {"role": "user", "content": "<p>a <| b</p> [x] src/thing.py"}
    assert escape_markers(message) == message


def test_a_repeating_phrase_is_a_loop_and_a_similar_one_is_not():
    assert is_looping(list("x" + "abc" * 100))
    assert not is_looping([token for line in range(100) for token in ("a", "b", str(line))])
