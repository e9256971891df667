import asyncio

import pytest

from experts.errors import ModelUnavailable, UserError
from experts.models.budget import Budget
from experts.models.options import ModelOptions
from experts.models.protocol import Reply, Usage
from experts.models.registry import Models
from experts.models.tool_calls import NoToolCalls, WithoutTools
from experts.models.transports import litellm, ollama
from tests.experts.models.servers import TOOL, Answer, Client, Raw, request


def pool(**options):
    return Models(ModelOptions(**options), Budget(), print)


def play_ollama(server, monkeypatch, installed):
    def answer(seen):
        if seen.path == "/api/tags":
            return Raw({"models": [{"name": name} for name in installed]})
        return Raw({"capabilities": installed[seen.body["model"]]}) if seen.path == "/api/show" else Answer()

    server.play(answer)
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")


def test_with_nothing_to_use_the_fixes_are_listed(server):
    with pytest.raises(ModelUnavailable, match=r"(?s)export ANTHROPIC_API_KEY=.*ollama pull.*ROOROO_MODEL=local"):
        Client().prepare()


def test_a_key_chooses_its_provider_and_litellm_is_not_waited_for(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    monkeypatch.setenv("GOOGLE_API_KEY", "k")
    started = []
    monkeypatch.setattr(litellm, "start_import", lambda: started.append(True))
    assert Client().prepare() == "gemini/gemini-pro-latest (chosen because GOOGLE_API_KEY is set)" and started


def test_a_running_ollama_is_used_with_a_model_that_calls_tools(server, monkeypatch):
    play_ollama(server, monkeypatch, {"e": ["embedding"], "chat": ["completion"], "good:8b": ["completion", "tools"]})
    client = Client()
    client.budget = Budget(max_usd=1)
    assert client.ask().usage.usd == 0
    assert "good:8b" in client.phrase and "Ollama" in client.phrase
    assert (server.seen[-1].path, server.seen[-1].body["model"]) == ("/v1/chat/completions", "good:8b")


def test_an_ollama_model_without_tools_is_constrained(server, monkeypatch):
    play_ollama(server, monkeypatch, {"chat": ["completion"]})
    models = pool()
    asyncio.run(models.prepare())
    assert isinstance(asyncio.run(models.get("r")), WithoutTools)


@pytest.mark.parametrize("prefix", ["ollama", "ollama_chat"])
def test_an_ollama_name_gets_native_tool_calls_or_the_constrained_mode(server, monkeypatch, prefix):
    play_ollama(server, monkeypatch, {"good": ["completion", "tools"], "chat": ["completion"]})
    assert Client(model=f"{prefix}/good").ask(tools=[TOOL]).usage.usd == 0
    seen = server.seen[-1]
    assert (seen.path, seen.body["model"]) == ("/v1/chat/completions", "good") and "tools" in seen.body
    with pytest.raises(NoToolCalls):
        Client(model=f"{prefix}/chat").ask(tools=[TOOL])


def test_ollama_gets_its_key_when_asked_what_a_model_can_do(server, monkeypatch):
    play_ollama(server, monkeypatch, {"chat": ["completion"]})
    monkeypatch.setenv("OLLAMA_API_KEY", "open-sesame")
    Client(model="ollama/chat").prepare()
    assert [(seen.path, seen.headers["Authorization"]) for seen in server.seen] == [("/api/show", "Bearer open-sesame")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"1": {"temperature": 0}}, "name in quotes"),
        ({"model": "other"}, "rooroo sets model itself"),
        ({"extra_body": {"max_tokens": 9}}, "rooroo sets max_tokens itself"),
        ({"max_tokens": "many"}, "whole number"),
        ({"extra_headers": "X-A: b"}, "must be tables"),
        ({"extra_headers": {"X-A": "b\nX-C: d"}}, "one line of ASCII"),
        ({"extra_headers": {"X-A": 1}}, "in quotes"),
    ],
)
def test_model_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        ModelOptions(model_options={"openai/m": options})


def test_an_empty_ollama_says_what_to_pull(server, monkeypatch):
    play_ollama(server, monkeypatch, {"e": ["embedding"]})
    with pytest.raises(ModelUnavailable, match=r"no chat model.*ollama pull"):
        Client().prepare()


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":99", "http://127.0.0.1:99"),
        ("https://box.invalid/", "https://box.invalid"),
    ],
)
def test_forms_of_ollama_host(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert ollama.address() == url


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"model": "claude-sonnet-4-6", "api_base": None}, ModelUnavailable, "export ANTHROPIC_API_KEY"),
        ({"models": {"planner": "gemini/g"}}, ModelUnavailable, "export GEMINI_API_KEY"),
        ({"model": None}, ModelUnavailable, "--model openai/NAME"),
        ({"api_base": "localhost:8000"}, UserError, "--api-base"),
        ({"api_base": "http://localhost:port"}, UserError, "--api-base"),
        ({"model": "anthropic/c", "transport": "direct"}, UserError, "--transport"),
    ],
)
def test_a_bad_set_up_is_found_before_any_call(direct, server, options, error, words):
    direct.options |= options
    with pytest.raises(error, match=words):
        direct.prepare()
    assert not server.seen


def test_a_key_that_cannot_be_a_header_is_named_but_not_shown(direct, monkeypatch):
    monkeypatch.setenv("ROOROO_API_KEY", "“secret”")
    with pytest.raises(ModelUnavailable, match="ROOROO_API_KEY holds") as caught:
        direct.prepare()
    assert "secret" not in str(caught.value)


def test_a_dollar_cap_needs_a_price_for_every_model(direct):
    assert direct.ask().usage.usd is None
    direct.budget = Budget(max_usd=1)
    direct.options |= {"models": {"planner": "openai/other"}, "prices": {"openai/scripted": {"input": 1, "output": 5}}}
    with pytest.raises(UserError, match="price for openai/other"):
        direct.prepare()
    del direct.options["models"]
    assert direct.ask().usage.usd == pytest.approx(0.0002)


def test_a_name_beats_the_roles_model_which_beats_the_default(direct, server):
    direct.options |= {"models": {"Developer": "openai/coder"}, "context_window": 9000}

    async def work(models):
        assert await models.get("rooroo-developer") is await models.get("other", "openai/coder")
        assert (await models.get("other")).window == 9000
        for choice in [("rooroo-developer", "openai/named"), ("rooroo-developer",), ("rooroo-planner",)]:
            await (await models.get(*choice)).complete(request())

    direct.run(work)
    assert [seen.body["model"] for seen in server.seen] == ["named", "coder", "scripted"]


def test_the_local_model_is_loaded_constrained_and_free(server, monkeypatch):
    class Embedded:
        window = None

        def __init__(self, *arguments):
            pass

        async def load(self):
            self.window = 4096

        async def close(self):
            pass

        async def complete(self, request):
            return Reply({"role": "assistant", "content": "Hi."}, Usage(input_tokens=9))

    monkeypatch.setattr("experts.models.local.engine.LocalModel", Embedded)

    async def work(models):
        assert isinstance(await models.get("r"), WithoutTools) and (await models.get("r")).window
        return await (await models.get("r")).complete(request())

    assert Client(model="local").run(work).usage == Usage(input_tokens=9, usd=0)


def test_warming_imports_litellm_only_if_it_will_be_used(direct, monkeypatch):
    started = []
    monkeypatch.setattr(litellm, "start_import", lambda: started.append(True))
    for options in ({}, {"model": "local"}, direct.options):
        pool(**options).warm()
    assert not started
    pool(**direct.options, transport="litellm").warm()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    pool().warm()
    assert len(started) == 2
