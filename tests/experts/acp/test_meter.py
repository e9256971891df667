import pytest

from experts.models.budget import Budget

schema = pytest.importorskip("acp.schema", reason="needs the agents extra")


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
    from experts.acp.meter import Meter

    usage = Meter(Budget()).settle(schema.Usage.model_construct(total_tokens=100, **parts))
    assert (usage.input_tokens, usage.output_tokens) == counted
