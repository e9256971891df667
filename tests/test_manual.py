"""The manual is held against the product."""

import re
import shlex
import subprocess
import tomllib

import pytest
import typer

from experts.roles.catalog import Catalog
from navigator.cli.main import build_app
from navigator.config.layout import write_text
from navigator.config.loader import load_config
from tests.harness.lists import read_list
from tests.harness.model import call, done, question, write
from tests.manual import DOCS, regenerated

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
FIX = call("edit_file", path="grades.py", old="//", new="/")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shell(project, script):
    ran = subprocess.run(["bash", "-ec", script], cwd=ROOT, env=project.env, input="", capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@each_page
def test_generated_parts_have_not_drifted(page):
    assert regenerated(page.read_text()) == page.read_text(), "run `python -m tests.manual`"


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_roles_and_teams_of_the_examples_load(tmp_path):
    page = DOCS / "teams.md"
    examples = {"roles/translator.md": blocks(page, "markdown")[0], "teams/welsh.yaml": blocks(page, "yaml")[0]}
    for name, text in examples.items():
        write_text(tmp_path / ".rooroo" / name, text)
    assert [stage.role for stage in Catalog(tmp_path).team("welsh").pipelines["goal"]] == [
        "rooroo-developer",
        "translator",
    ]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


@each_page
def test_every_command_and_flag_that_a_page_types_exists(page):
    typed = re.findall(r"`rooroo ([a-z][^`\[]*)`", page.read_text())
    typed += [
        line for block in blocks(page, "sh") for line in re.findall(r"rooroo ([a-z].*)", block.replace("\\\n", ""))
    ]
    root = typer.main.get_command(build_app())
    for line in typed:
        command, words = root, shlex.split(re.split(r" [|&]| # ", line)[0])
        while words and hasattr(command, "commands") and re.fullmatch(r"[a-z]+", words[0]):
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for parameter in command.params for name in parameter.opts)}
        assert hasattr(command, "commands") or {word for word in words if word.startswith("--")} <= known, line


@each_page
def test_config_and_queue_examples_load(page, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / ".rooroo").mkdir()
    for text in blocks(page, "toml"):
        (tmp_path / ".rooroo/config.toml").write_text(text)
        assert set(tomllib.loads(text)) <= set(load_config(tmp_path, {}, {}).sources)
    for text in blocks(page, "(?:json|markdown)") if page.name == "queue.md" else []:
        reading = read_list(text, "example")
        assert reading.entries and not reading.errors


def test_this_repositorys_own_config_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert "verify" in load_config(ROOT, {}, {}).needs_trust


def test_ci_calls_the_readmes_test_command():
    command = blocks(PAGES[0], "sh")[1].strip()
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] == command


def test_the_readmes_first_command_after_its_install_step(project, model):
    project.env["TMPDIR"] = str(project.base)
    model.on("*", FIX + done("grades.py"))
    script = (ROOT / blocks(PAGES[0], "sh")[0].strip()).read_text()
    out = shell(project, script[script.index("scratch=") :].replace(".venv/bin/", ""))
    assert "Changed: grades.py" in out and "proved" in out


def test_getting_started_from_top_to_bottom(project, model):
    model.on("rooroo-navigator", call("triage", route="simple"))
    model.on("median", question("What of an even count?"), write("median.py", "") + done())
    model.on("docs", write("README.md", "median()") + done())
    model.on("*", FIX + done())
    out = shell(project, "".join(blocks(DOCS / "getting-started.md", "sh")[1:]))
    project.root = project.home / "grades"
    assert "exit code 3" in out and project.landed() == ["median", "docs"]
    assert project.exists(".rooroo/report.html") and project.exists("memory-bank/progress.md")
