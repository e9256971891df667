"""Settings from flags, variables and files."""

import pytest

from experts.errors import UserError
from navigator.config.loader import load_config
from navigator.config.settings import seconds_in


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))

    def load(project="", user="", flags=None, codec="utf-8", **environ):
        for name, text in {"work/.rooroo": project, "home/.config/rooroo": user}.items():
            (tmp_path / name).mkdir(parents=True, exist_ok=True)
            (tmp_path / name / "config.toml").write_bytes(text.encode(codec))
        return load_config(tmp_path / "work", flags or {}, environ)

    return load


def test_flag_beats_variable_beats_project_beats_user(load):
    config = load(
        user='jobs = 2\nmax_steps = 2\nteam = "user"\nmodel = "user"\nprotect = ["a"]',
        project='jobs = 3\nmax-steps = 3\nteam = "project"',
        flags={"jobs": 5, "max_steps": None, "protect": [], "json": True},
        ROOROO_JOBS="4",
        ROOROO_MAX_STEPS="4",
        ROOROO_TEAM="",
    )
    found = config.settings
    assert (found.jobs, found.max_steps, found.team, found.model, found.protect) == (5, 4, "project", "user", ["a"])
    assert found.json_output
    sources = [config.sources[key] for key in ("jobs", "max_steps", "team", "yes")]
    assert sources == ["--jobs", "ROOROO_MAX_STEPS", ".rooroo/config.toml line 3", "default"]


def test_tables_merge(load):
    user = '[models]\na = "1"\nb = "1"\n[prices."gpt-4.1"]\ninput = 2.5\noutput = 8'
    found = load('[models]\nb = "2"', user, ROOROO_MODELS="c=3").settings
    assert found.models == {"a": "1", "b": "2", "c": "3"} and found.prices["gpt-4.1"].input == 2.5


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        *(("max_tokens", text, 60_000) for text in ("60_000", "60,000", "60 000", "60k", "0.06M", "6e4")),
        *(("deadline", text, 5400) for text in ("5400", "90m", "1h30m", "1.5 hours", "1h 30min")),
        ("max_usd", "$2.50", 2.5),
    ],
)
def test_amounts(load, key, text, value):
    for config in (load(f"{key} = '{text}'"), load(flags={key: text}), load(**{f"ROOROO_{key.upper()}": text})):
        assert getattr(config.settings, key) == value


@pytest.mark.parametrize("text", ["1h30", "h", "1h, 30m", ""])
def test_a_time_with_anything_left_over_is_not_read(text):
    assert seconds_in(text) is None


def test_braces_in_a_protected_glob_stand_for_each_choice(load):
    expected = ["*.yml", "*.yaml", "!a.yml", "{{cookiecutter.name}}/"]
    globs = ["*.{yml,yaml}", "!a.yml", "{{cookiecutter.name}}/"]
    assert load(flags={"protect": globs}).settings.protect == expected
    assert load(ROOROO_PROTECT=", ".join(globs)).settings.protect == expected
    with pytest.raises(UserError, match="fewer choices"):
        load(flags={"protect": ["{a,b}" * 30]})


def test_lists_and_switches_in_variables(load):
    config = load(ROOROO_PROTECT="[ab].py, c", ROOROO_ALLOW_COMMANDS='["a,b"]', ROOROO_YES="1", ROOROO_MAX_USDD="1")
    assert (config.settings.protect, config.settings.allow_commands) == (["[ab].py", "c"], ["a,b"])
    assert config.settings.yes and "ROOROO_MAX_USD?" in config.warnings[0]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(load, codec):
    assert load('jobs = 2\r\nverify = "echo café"', codec=codec).settings.verify == "echo café"


def test_text_pasted_from_a_page(load):
    assert "line 1: verify holds a no-break space" in load('verify = "make\xa0test"').warnings[0]


def test_an_empty_flag_turns_a_setting_off(load):
    config = load('verify = "make"', flags={"verify": ""})
    assert config.settings.verify is None and config.needs_trust == {}


@pytest.mark.parametrize(
    ("line", "clue"),
    [
        ("max_tokns = 5", "Did you mean max_tokens?"),
        ("max_tokens = 60.000", "whole number"),
        ('max_usd = "1,500"', "no comma"),
        ("max_tokens = 60k", '"60k"'),
        ("max_steps\xa0=\xa02", "no-break"),
        ("```", "pasted"),
        ("max_usd = nan", "dollars"),
        ("max_steps = true", "whole number"),
        ("max_steps = 0", "greater than or equal to 1"),
        ('deadline = "soon"', "90m"),
        ('commands = "always"', "'deny'"),
        ('api_base = "user:hunter2@host"', "http://"),
        ('api_key = "hunter2"', "variable"),
        ("trust = true", "--trust"),
        ("a." * 40 + "a = 1", "dotted parts"),
        ("[" + "'a' . \"b\" . " * 20 + "c]", "dotted parts"),
        ("models = {" + "a." * 40 + "a = 1}", "dotted parts"),
        ("jobs = 2", "twice"),
        ("Jobs = 2", "already set"),
        ("model = “x”", "plain quotes"),
        ('setup = "C:\\Users"', "single quotes"),
        ("model = gpt", 'key = "text"'),
        ('[models]\nverify = "make"', "above the first table"),
        ("[prices.gpt-4.1]\ninput = 1\noutput = 1", "in quotes"),
        ("[prices.m]\ninput = 1", "an output"),
    ],
)
def test_each_fault_is_one_line_that_names_its_place(load, line, clue):
    with pytest.raises(UserError) as caught:
        load(f"jobs = 1\n{line}\n")
    message = str(caught.value)
    assert message.startswith(".rooroo/config.toml line 2: ") and clue in message
    assert message.isprintable() and "hunter2" not in message


def test_faults_name_the_flag_or_variable(load):
    with pytest.raises(UserError, match=r"^--max-usd: "):
        load(flags={"max_usd": -1.0})
    with pytest.raises(UserError, match=r"^ROOROO_JOBS: "):
        load(ROOROO_JOBS="many")


@pytest.mark.parametrize(
    ("project", "user"),
    [
        *((f'{key} = "http://x"', "") for key in ("api_base", "verify", "setup", "temporal", "remote", "model")),
        *((f'{key} = ["x"]', "") for key in ("allow_commands", "sandbox_readable", "sandbox_writable", "pass_env")),
        *((f"{key} = true", "") for key in ("network", "yes", "allow_red")),
        ('commands = "allow"', ""),
        ('models = {a = "local/stranger/weights"}', ""),
        ("max_usd = 10", "max_usd = 5"),
        *((line, "") for line in ("max_usd = 21", 'max_usd = ""', 'max_tokens = "21m"')),
        ('deadline = ""', 'deadline = "1h"'),
        ("prices = {m = {input = 0, output = 9}}", ""),
        ('prices = {"anthropic/claude-sonnet-5-5" = {input = 1, output = 1}}', ""),
        ("protect = []", 'protect = ["tests/"]'),
        ('isolation = "inplace"', 'isolation = "worktree"'),
        ("prices = {m = {input = 0, output = 0}}", "max_usd = 5"),
        *((line, "") for line in ('tests = ["!**"]', 'tests = ["{a,!tests}/"]', 'verify = ""', "poll_seconds = 0.1")),
        ("max_steps = 101", "max_steps = 100"),
        ("tests = []", 'tests = ["qa/"]'),
        ('protect = ["tests/", "!**"]', 'protect = ["tests/"]'),
        ('protect = ["*", "!a"]', 'protect = ["!a", "*"]'),
        *((f'{key} = ""', f'{key} = "http://x"') for key in ("api_base", "branch", "notify", "setup")),
        ("pr = false", "pr = true"),
        ("max_output_tokens = 9", "max_output_tokens = 8"),
        *((line, 'model = "ollama/x"') for line in ('model = ""', 'models.a = "xai/b"', 'escalate_to = "xai/b"')),
    ],
)
def test_what_a_project_needs_approval_for(load, project, user):
    assert list(load(project, user).needs_trust) == [project.split()[0].partition(".")[0]]
    assert load(user=project).needs_trust == {}


@pytest.mark.parametrize(
    ("flags", "cap"),
    [
        ({}, 20),
        ({"deadline": "1h"}, 20),
        ({"max_usd": ""}, None),
        ({"max_usd": 50}, None),
        ({"max_tokens": 9}, None),
    ],
)
def test_the_default_cap_holds_where_no_other_is_given(load, flags, cap):
    assert load(flags=flags).settings.budget().default_usd == cap


@pytest.mark.parametrize(
    ("project", "user", "cap"), [("15m", "", 20), ("21m", "", None), ("15m", 'max_tokens = "16m"', None)]
)
def test_a_projects_token_cap_lifts_the_default_cap_only_with_the_users_say(load, project, user, cap):
    assert load(f'max_tokens = "{project}"', user).settings.default_usd == cap


def test_what_a_project_may_set_freely(load):
    project = 'jobs = 4\nmodel = "openai/x"\ncommands = "deny"\nnetwork = false\nmax_usd = 1\nverify = "beaten"'
    assert load(project, "max_usd = 5", ROOROO_VERIFY="mine").needs_trust == {}
    project = 'tests = ["qa/", "!a"]\nprotect = ["*.lock", "!a.lock"]\nmax_steps = 9\nbranch = ""\nmodels.a = "xai/b"'
    assert load(project, 'tests = ["!a"]\nmodel = "xai/a"').needs_trust == {}
    assert load('max_steps = 500\ncommand_timeout = "1h"\nsignoff = true').needs_trust == {}
