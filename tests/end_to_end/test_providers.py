"""A run against a provider that enforces its rules, fails for one task, or goes down."""

from tests.harness.model import Turn, call, done, question, write
from tests.harness.project import task


def test_a_question_new_rules_and_a_handoff_break_none_of_the_providers_rules(project, model):
    project.write("big.txt", "".join(f"line {n} of a long file\n" for n in range(700)))
    project.queue(task("A"))
    handoff = call("handoff", status="Read big.txt.")
    model.on("A", write("a.txt"), question("Go on?"), call("read_file", path="big.txt"), handoff, done("a.txt"))
    project.run("batch", code=3)
    project.write("AGENTS.md", "A rule that came later.\n")
    project.run("answer", "A", "Yes.")
    assert "handed off" in project.run("batch", "--handoff-tokens", 3000).err
    assert model.complaints == []


def test_a_500_that_only_one_task_gets_does_not_starve_the_queue(project, model):
    project.env["ROOROO_RETRY_SECONDS"] = "0.1"
    project.queue(task("A"), task("B"), task("C"))
    model.on("*", lambda heard: Turn(status=500) if heard.task in "AB" else done())
    assert project.run("batch", "--json", code=5).statuses == {"A": "pending", "B": "pending", "C": "done"}


def test_a_fallback_with_options_of_its_own_takes_over_and_is_reported(project, model):
    config = 'fallback_models = ["openai/spare"]\nretry_seconds = 0.1\nmodel_options."openai/spare".temperature = 0.2\n'
    project.write(".rooroo/config.toml", config)
    project.queue(task("A"))
    model.on("A", lambda heard: done() if heard.body.get("temperature") == 0.2 else Turn(status=503))
    assert "Falling back to openai/spare" in " ".join(project.run("batch", "--trust").err.split())


def test_a_setting_below_a_models_options_is_not_sent_to_the_provider_in_silence(project):
    project.write(".rooroo/config.toml", '[model_options."openai/fake"]\nmax_tokens = 900\nmax_usd = 5\n')
    assert "max_usd stands inside [model_options]" in " ".join(project.run("check", code=2).err.split())
