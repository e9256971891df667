import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from experts.envelope import Envelope, Plan
from experts.errors import Mistake
from experts.text import clip
from experts.tools.tool import parse, schema_of
from tests.experts.bench import role


def test_a_schema_is_flat_and_plain():
    schema = schema_of("submit_plan", Plan)
    assert not any(word in json.dumps(schema) for word in ("$ref", "anyOf", "title", "default", "null", "maxItems"))
    assert schema["function"]["description"] == "Hand in the plan."
    task = schema["function"]["parameters"]["properties"]["tasks"]["items"]
    assert task["required"] == ["id", "expert", "goal"] and task["properties"]["verify"]["type"] == "string"


def test_a_field_may_be_called_title():
    class Page(BaseModel):
        title: str

    assert schema_of("page", Page)["function"]["parameters"]["properties"] == {"title": {"type": "string"}}


def test_bad_arguments_are_named():
    with pytest.raises(Mistake, match=r"status: Input should be 'Done'"):
        parse(Envelope, {"status": "Nearly"})


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(), max_size=200), st.integers(0, 150))
def test_clip_is_bounded_in_bytes(text, limit):
    assert len(clip(text, limit).encode()) <= limit


def test_clip_keeps_both_ends():
    clipped = clip("start" + "語" * 50_000 + "end")
    assert clipped.startswith("start語") and clipped.endswith("語end") and "left out" in clipped


def test_a_role_gets_the_tools_of_its_groups(bench):
    assert len(bench.tools) == 7
    bench.policy(commands="deny")
    assert "run_command" not in bench.tools
    bench.grant(role=role(groups=("read",)))
    assert set(bench.tools) == {"read_file", "list_files", "search_files", "write_file", "edit_file"}
    bench.grant(role=role(groups=(), finishes=("triage",)))
    assert not bench.tools


def test_an_unknown_argument_is_pointed_out_and_stops_a_change(bench):
    path = bench.put("a", "kept\n")
    assert bench.call("read_file", path="a", offset=9).text.startswith("kept\n[Unknown argument: offset. The argu")
    for tool, arguments in {"write_file": {"path": "a", "content": ""}, "run_command": {"command": "rm a"}}.items():
        with pytest.raises(Mistake, match=r"Nothing was done\. Unknown argument: append"):
            bench.call(tool, append=True, **arguments)
    assert path.read_text() == "kept\n"


@pytest.mark.parametrize(("allowed", "asked"), [(600, 0.1), (0.1, 600), (0.1, 0)])
def test_a_command_has_the_lower_of_its_own_and_the_users_time_limit(bench, allowed, asked):
    bench.policy(commands="allow", command_timeout=allowed)
    result = bench.call("run_command", command="sleep 600", timeout=asked)
    assert result.failed and "Timed out after 0.1 s" in result.text


def test_a_command_that_lacked_the_network_says_so(bench):
    bench.policy()
    if not asyncio.run(bench.shell.sandboxed()):
        pytest.skip("no sandbox")
    assert bench.call("run_command", command="echo Could not resolve host; false").needs_network
    assert not bench.call("run_command", command="false").needs_network
