"""Ollama's window: on a stand-in, and on the real program with SmolLM2-135M-Instruct."""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from experts.errors import ContextOverflow
from tests.experts.models.servers import Client, Raw, chunk, dead_address, request, sse

GOAL = {"role": "user", "content": "Rename the heron."}


def after_reading(text):
    return [GOAL, {"role": "assistant", "content": "I will read it."}, {"role": "user", "content": text}]


def play_ollama(server, window):
    def answer(seen):
        if seen.path == "/api/ps":
            return Raw({"models": [{"name": "other", "context_length": 9}, {"name": "scripted:latest", **window}]})
        return sse(chunk("stop", content="Yes.") | {"system_fingerprint": "fp_ollama"})

    server.play(answer)


def test_the_served_window_beats_the_setting_and_is_reported_once(direct, server):
    direct.options["context_window"] = 100_000
    play_ollama(server, {"context_length": 4096})

    async def work(models):
        for _ in range(2):
            await (await models.get("r")).complete(request())
        return (await models.get("r")).window

    assert direct.run(work) == 4096
    (notice,) = direct.notices
    assert "4,096" in notice and "OLLAMA_CONTEXT_LENGTH" in notice


def test_a_first_reply_to_a_prompt_that_was_cut_is_not_used(direct, server):
    play_ollama(server, {"context_length": 4096})
    with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
        direct.ask(messages=after_reading("word " * 5000))


def test_an_ollama_that_does_not_tell_its_window_still_works(direct, server):
    play_ollama(server, {})
    assert direct.ask().message["content"] == "Yes." and not direct.notices


def post(url, body):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, json.dumps(body).encode()) as response:
        return json.load(response)


@pytest.fixture
def real_ollama(tmp_path):
    """Serves the model as `tiny`, with a window of 512 tokens."""
    if os.environ.get("ROOROO_TEST_DOWNLOADS") != "1" or not shutil.which("ollama"):
        pytest.skip("needs ollama and ROOROO_TEST_DOWNLOADS=1")
    hub = pytest.importorskip("huggingface_hub")
    (tmp_path / "weights").mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        shutil.copy(hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name), tmp_path / "weights")
    (tmp_path / "Modelfile").write_text("FROM ./weights\n")
    with dead_address() as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_HOST": host}
    env |= {"OLLAMA_CONTEXT_LENGTH": "512", "OLLAMA_NO_CLOUD": "1"}
    with (tmp_path / "log").open("w") as log, subprocess.Popen(["ollama", "serve"], env=env, stderr=log) as serving:
        try:
            while subprocess.run(["ollama", "list"], env=env, capture_output=True).returncode:
                assert serving.poll() is None, (tmp_path / "log").read_text()
                time.sleep(0.2)
            subprocess.run(["ollama", "create", "tiny"], cwd=tmp_path, env=env, capture_output=True, check=True)
            yield f"http://{host}"
        finally:
            serving.terminate()


def test_no_prompt_that_the_real_ollama_would_cut_is_answered(real_ollama):
    def keeps_the_goal(messages):
        body = {"model": "tiny", "messages": messages, "_debug_render_only": True}
        return "heron" in post(f"{real_ollama}/v1/chat/completions", body)["_debug_info"]["rendered_template"]

    async def work(models):
        model, answered = await models.get("r"), []
        code, digits = Path(json.__file__).with_name("decoder.py").read_text()[5000:], " ".join(map(str, range(999)))
        for text in (code, digits, "日本語の説明。" * 999):
            for size in (100, 300, 500, 700, 1500, 2000, 4000):
                await model.complete(request(messages=[GOAL], max_tokens=1))
                with suppress(ContextOverflow):
                    await model.complete(request(messages=after_reading(text[:size]), max_tokens=1))
                    answered.append(text[:size])
        assert model.window == 512 and not keeps_the_goal(after_reading(code[:4000]))
        assert code[:700] in answered
        assert [text for text in answered if not keeps_the_goal(after_reading(text))] == []

    client = Client(model="ollama/tiny", api_base=real_ollama)
    client.run(work)
    assert "OLLAMA_CONTEXT_LENGTH" in client.notices[0]
