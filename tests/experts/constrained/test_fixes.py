"""Finding the definitions that matter, and fixing one line of them at a time."""

import asyncio
import json

import pytest

from experts import turn
from experts.agent.expert import Equipment
from experts.assignment import Assignment
from experts.constrained import failures
from experts.constrained.fixes import edit_for, undoing
from experts.constrained.parts import Part
from experts.constrained.suspects import pages_of
from experts.tools.tool import Result
from tests.experts.constrained.test_expert import FILLER, GIVE_UP, Small, choice, code

DOCSTRING = f'    """{"Long. " * 30}"""\n'
PRICES = f"""\
def total(items):
{DOCSTRING}    if not items:
        return 0
    return taxed(sum(items))


if True:

    def taxed(net):
        rate = 2
        return net * rate
{FILLER}"""
CHECK = "from shop.prices import total\n\ndef helper(): ...\n\nassert total([1]) == 3\n"
RED = '`python3 check.py` exited with 1.\n  File "/copy/check.py", line 5, in <module>\nAssertionError: {}'


def fix(line, fixed):
    return json.dumps({"buggy_line": line, "fixed_line": fixed})


class Checked(Small):
    """The check passes once the rate is 3."""

    def work(self, goal, *replies, red=RED):
        async def run_check():
            text = self.bench.root.joinpath("shop/prices.py").read_text()
            return Result(red.format(4 if "rate = 4" in text else 2), failed="rate = 3" not in text)

        self.replies = list(replies)
        given = Assignment(access=self.bench.access, system="Work.", steps=self.steps, goal=goal, may_draft=True)
        equipment = Equipment(self, self.bench.shell, str, run_check=run_check)
        outcome = asyncio.run(turn.work(given, equipment, self.steps.append))
        assert not self.replies
        return outcome

    def allowed(self, number):
        return self.requests[number].reply_schema["properties"]["buggy_line"]["enum"]


@pytest.fixture
def prices(bench):
    bench.put("check.py", CHECK)
    return bench.put("shop/prices.py", PRICES)


@pytest.mark.parametrize(
    ("goal", "output", "names"),
    [
        ("total() is too low.", "", {"total", "taxed"}),
        ("La suma es baja.", RED, {"total", "taxed"}),
        ("It crashes.", '`make` failed.\n  File "/copy/shop/prices.py", line 12, in taxed', {"taxed"}),
        ("It crashes.", "`make` failed.\nshop/prices.py:12: TypeError", {"taxed"}),
        ("Fix helper().", RED, {"total", "taxed"}),
        ("Write a total rewrite of the README.", "", set()),
    ],
)
def test_suspects_come_from_names_tracebacks_and_callees_but_never_from_the_check(bench, prices, goal, output, names):
    assert {part.name for page in pages_of(goal, output, bench.guard) for part in page} == names


def test_each_wrong_fix_is_undone_and_the_next_try_differs(bench, prices):
    small = Checked(bench)
    replies = fix("return 0", "return 1"), fix("rate = 2", "rate = 4"), fix("rate = 2", "rate = 3")
    assert small.work("The rate is too low.", *replies).status == "Done"
    assert prices.read_text() == PRICES.replace("rate = 2", "rate = 3")
    assert "Long." not in small.heard(0) and "xxx" not in small.heard(0)
    assert small.heard(1) == small.heard(0) and small.allowed(1) == ["rate = 2"]
    assert small.heard(2).startswith(small.heard(0)) and "AssertionError: 4" in small.heard(2)
    assert sum(step.usage.tokens for step in small.steps if step.kind == "reply") == 21


def test_when_no_fix_passes_the_file_is_as_it_was_and_a_draft_follows(bench, prices):
    small = Checked(bench)
    outcome = small.work("It is low.", fix("return 0", "return 1"), *["No idea."] * 6, choice(), GIVE_UP)
    assert (outcome.status, prices.read_text()) == ("Failed", PRICES)
    assert "return 0" not in small.allowed(2)


def test_a_name_that_does_not_exist_yet_goes_straight_to_a_draft(bench, prices):
    red = f"{RED}\nImportError: cannot import name 'gross'"
    Checked(bench).work("Add gross.", choice("a new definition in shop/prices.py"), code("gross = 1"), red=red)
    assert prices.read_text() == PRICES + "\n\ngross = 1\n"


def test_a_draft_keeps_the_docstring_that_it_was_not_shown(bench, prices):
    small, new = Small(bench), "def total(\n    items,\n):\n    # Why.\n    return 5"
    small.work(
        "Fix total().", choice("total in shop/prices.py"), code('def total():\n    "Mine."\n    pass'), code(new)
    )
    assert prices.read_text().startswith(new.replace("):\n", f"):\n{DOCSTRING}") + "\n\n\nif True")
    assert "Long." not in small.heard(-1) and "the docstring of total" in small.heard(0)


@pytest.mark.parametrize("fixed", ["a = 1", "b = 3\nb += 1", "b = 3\n    b += 1"])
def test_a_fix_can_always_be_undone(fixed):
    before = "def f():\n    a = 1\n    b = 2\n"
    line = Part("f", "m.py", tuple(before.splitlines()), 2, 3)
    edit = edit_for(line, fixed)
    after, back = before.replace(edit["old"], edit["new"]), undoing(edit)
    assert after.split() == ["def", "f():", "a", "=", "1", *fixed.split()]
    assert after.count(back["old"]) == 1 and after.replace(back["old"], back["new"]) == before
    assert [edit_for(line, useless) for useless in ("b = 2", "", "b = (", "# rest unchanged")] == [None] * 4


def test_the_gist_of_a_failure_is_its_last_telling_lines():
    assert failures.gist_of(RED.format(2) + "\n-----\nRan 1 test in 0.1s\n") == "AssertionError: 2"
    assert failures.gist_of("Red.\n    x = 1\n>   assert x\nE   assert 0\n1 failed") == ">   assert x\nE   assert 0"
    assert len(failures.gist_of("line\n" * 9000)) <= failures.LONGEST_GIST
