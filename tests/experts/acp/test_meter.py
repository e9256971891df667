import pytest
from acp.schema import Usage as TurnUsage

from experts.acp.meter import Meter
from experts.models.budget import Budget


@pytest.mark.parametrize(
    ("parts", "counted"),
    [
        ({"input_tokens": 30, "output_tokens": 10}, (90, 10)),
        ({"input_tokens": None, "output_tokens": 10}, (90, 10)),
        ({"input_tokens": 30, "output_tokens": None}, (100, 0)),
        ({"input_tokens": None, "output_tokens": None}, (100, 0)),
    ],
)
def test_a_turns_total_is_counted_whichever_parts_the_agent_gives(parts, counted):
    usage = Meter(Budget()).settle(TurnUsage.model_construct(total_tokens=100, **parts))
    assert (usage.input_tokens, usage.output_tokens) == counted
