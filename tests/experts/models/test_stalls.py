import asyncio

import pytest

from experts.errors import ModelUnavailable
from experts.models.endpoint import Endpoint
from experts.models.protocol import Reply, Usage
from experts.models.stalls import StallTimer
from experts.models.transports.errors import Stalled
from tests.experts.models.servers import Answer, chunk, request, sse


class Silent:
    """Sends its first content after `seconds`."""

    seconds = 600

    async def complete(self, request):
        request.on_progress()
        await asyncio.sleep(self.seconds)
        request.on_progress()
        return Reply({}, Usage())


def stall_of(timer, task):
    with pytest.raises(Stalled) as caught:
        asyncio.run(timer.complete(request(task=task)))
    return float(str(caught.value).partition("content for ")[2].split()[0])


def test_a_task_gets_twice_the_time_after_each_stall_up_to_a_bound():
    timer = StallTimer(Silent(), Endpoint("openai/m", "openai"), 0.01)
    assert [stall_of(timer, task) for task in "AAAAAB"] == [0.01, 0.02, 0.04, 0.08, 0.08, 0.01]


def test_a_model_that_was_slow_and_answered_gets_more_time():
    model = Silent()
    timer = StallTimer(model, Endpoint("openai/m", "openai"), 0.4)
    model.seconds = 0.25
    asyncio.run(timer.complete(request()))
    model.seconds = 600
    assert stall_of(timer, "B") >= 0.5


@pytest.mark.parametrize("delta", [{"reasoning_content": "Hm"}, {"tool_calls": [{"function": {"arguments": "1"}}]}])
def test_thinking_and_arguments_are_content(direct, server, delta):
    direct.options["stall_seconds"] = 0.6
    server.play(sse(*[chunk(**delta)] * 40, chunk("stop", content="Yes."), gap=0.02))
    assert direct.ask().message["content"] == "Yes." and not direct.notices


@pytest.mark.parametrize(
    "delta",
    [
        {"content": " "},
        {"tool_calls": [{"index": 0, "type": "function", "function": {"arguments": ""}}]},
        {"reasoning_details": [{"type": "reasoning.text", "text": ""}]},
    ],
)
def test_blank_pieces_are_heartbeats(direct, server, delta):
    direct.options["stall_seconds"] = 0.2
    server.play(sse(*[chunk(**delta)] * 200, chunk("stop", content="Late."), gap=0.02), Answer())
    assert direct.ask().message["content"] == "Hello there"


def test_a_server_that_always_stalls_is_tried_with_more_time_and_then_given_up(direct, server):
    direct.options |= {"stall_seconds": 0.03, "retry_seconds": 0}
    server.play(Answer(delay=600))
    with pytest.raises(ModelUnavailable, match=r"no content for 0.12 s \(stall_seconds\)"):
        direct.ask()
