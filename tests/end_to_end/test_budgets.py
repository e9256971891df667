"""Budgets are hard, and stopping for one is resumable."""

import itertools

import pytest

from tests.harness.model import Turn, call, command, done, held, plan, write
from tests.harness.project import task


def spent(model):
    return sum(heard.tokens + 10 for heard in model.requests)


@pytest.mark.parametrize(("flag", "limit", "tokens"), [("--max-tokens", "30k", 30_000), ("--max-usd", "0.03", 30_000)])
def test_a_cap_holds_across_planning_and_parallel_jobs(project, model, flag, limit, tokens):
    project.write("../home/.config/rooroo/config.toml", 'prices."openai/fake" = {input = 1, output = 1}')
    numbers = itertools.count()
    model.on("rooroo-planner", plan("a", "b", "c"))
    model.on("rooroo-developer", lambda _: write(f"{next(numbers)}.txt", "x" * 1000))
    ended = project.run("run", "Go.", "--plan", "--jobs", 3, "--json", flag, limit, code=4)
    assert tokens / 2 < spent(model) <= tokens
    assert ended.json["usage"] == {"tokens": spent(model), "usd": pytest.approx(spent(model) / 1e6)}
    assert list(ended.statuses.values()) == ["done", "pending", "pending", "pending"]
    model.on("rooroo-developer", done())
    project.run("resume")
    assert len(model.heard("rooroo-planner")) == 1 and "x" * 1000 in model.requests[-1].text


@pytest.mark.parametrize("turn", [held(done()), command("sleep 600"), Turn(status=429, headers={"Retry-After": "200"})])
def test_the_deadline_cuts_whatever_is_under_way(project, model, turn):
    project.queue(task("A"), task("B"))
    model.on("*", turn)
    ended = project.run("batch", "--deadline", "0.6s", "--commands", "allow", "--json", code=4)
    assert ended.statuses == {"A": "pending", "B": "pending"} and not model.heard("B")


def test_an_unpriced_model_is_never_free(project, model):
    project.queue(task("A"))
    model.on("A", call("list_files"), done())
    assert "price" in project.run("batch", "--max-usd", 1, code=2).err and not model.requests
    assert "price unknown" in project.run("batch").out
