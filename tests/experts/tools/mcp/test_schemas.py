import copy

import pytest

from experts.tools.mcp.schemas import portable
from tests.experts.models.servers import TOOL
from tests.harness.provider_rules import invalid_schema

TEXT, LIST = {"type": "string"}, {"type": "array"}
ANY_LIST = {"type": "array", "items": {}}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({}, {}),
        ({"properties": {"a": TEXT}, "anyOf": [{"required": ["a"]}], "not": {}}, {"properties": {"a": TEXT}}),
        (
            {"oneOf": [{"properties": {"do": {"const": n}, n: TEXT}, "required": [n]} for n in "ab"]},
            {"properties": {"do": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "a": TEXT, "b": TEXT}},
        ),
        (
            {"allOf": [{"$ref": "#/$defs/A"}], "$defs": {"A": {"properties": {"a": TEXT}, "required": ["a"]}}},
            {
                "properties": {"a": TEXT},
                "required": ["a"],
                "$defs": {"A": {"properties": {"a": TEXT}, "required": ["a"]}},
            },
        ),
        (
            {"properties": {"a": {"anyOf": [LIST]}, "type": LIST | {"items": LIST}}},
            {"properties": {"a": {"anyOf": [ANY_LIST]}, "type": LIST | {"items": ANY_LIST}}},
        ),
        ({"properties": {"a": True}, "oneOf": [True, 3], "allOf": "x"}, {"properties": {"a": True}}),
    ],
)
def test_a_schema_that_providers_refuse_is_rewritten(schema, expected):
    before = copy.deepcopy(schema)
    fixed = portable(schema)
    assert fixed == {"type": "object", "properties": {}} | expected and schema == before
    assert invalid_schema([schema]) and not invalid_schema([fixed])


def test_a_plain_schema_stays_as_it_is():
    schema = TOOL["function"]["parameters"]
    assert portable(schema) == schema
