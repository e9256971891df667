import json
import os

import pytest

from experts import secrets
from experts.secrets import keyless_env, learn, mask


@pytest.fixture(autouse=True)
def nothing_learned(monkeypatch):
    monkeypatch.setattr(secrets, "_learned", {})


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "OPENAI_APIKEY", "npm_authToken"]
)
def test_a_key_is_masked_and_kept_from_commands(monkeypatch, name):
    monkeypatch.setenv(name, "dummy-0123456789")
    assert mask("a dummy-0123456789 b") == f"a [secret:{name}] b"
    assert name not in keyless_env()


@pytest.mark.parametrize("name", ["GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "KEYBOARD_LAYOUT"])
def test_other_variables_are_left_alone(monkeypatch, name):
    monkeypatch.setenv(name, "plain-0123456789")
    assert keyless_env()[name] == mask("plain-0123456789") == "plain-0123456789"


def test_rooroos_settings_are_kept_from_commands(monkeypatch):
    monkeypatch.setenv("ROOROO_MODEL", "openai/some-model-1")
    assert "ROOROO_MODEL" not in keyless_env()


@pytest.mark.parametrize("value", ["", "1", "true", "postgres", "changeme", "12345678", "/etc/app/key.pem", "${OTHER}"])
def test_ordinary_words_are_not_mangled(monkeypatch, value):
    monkeypatch.setenv("DB_PASSWORD", value)
    assert mask(f"use {value} here") == f"use {value} here"


def test_the_longer_of_two_overlapping_secrets_wins(monkeypatch):
    monkeypatch.setenv("A_KEY", "dummy-12345")
    monkeypatch.setenv("B_KEY", "dummy-12345-and-more")
    assert mask("dummy-12345-and-more") == "[secret:B_KEY]"


def test_env_files_are_learned(tmp_path):
    (tmp_path / ".env").write_text(
        "export DB_PASSWORD=hunter2hunter2 # old\r\nMODEL=some-model-4-20250101\n"
        "DATABASE_URL=postgres://app:pa55-word@db/app\nHOOK=a1b2c3d4e5f6g7h8i9j0k1\nQUOTE_KEY='say \"hi\" 42'\n"
        'PEM_KEY="-----BEGIN-----\nline1-of-key\nline2-of-key\n-----END-----"\n'
    )
    (tmp_path / ".env.local").write_text("WIDE_TOKEN=wide-0123456", encoding="utf-16")
    (tmp_path / ".env.example").write_text("API_KEY=your-key-here")
    os.mkfifo(tmp_path / ".env.pipe")
    learn(tmp_path)
    for value in ("hunter2hunter2", "pa55-word", "a1b2c3d4e5f6g7h8i9j0k1", "wide-0123456"):
        assert mask(value).startswith("[secret:")
    assert mask("line1-of-key\nline2-of-key") == "[secret:PEM_KEY]\n[secret:PEM_KEY]"
    assert json.loads(mask(json.dumps('say "hi" 42'))) == "[secret:QUOTE_KEY]"
    assert mask("some-model-4-20250101 your-key-here") == "some-model-4-20250101 your-key-here"


def test_replaced_values_and_shell_lines_are_learned_quietly(tmp_path, capsys, caplog):
    (tmp_path / ".envrc").write_text('A_KEY=first-0123\nA_KEY=second-0123\nuse nix\nexport B_KEY="third-0123"; ls\n')
    learn(tmp_path)
    assert mask("first-0123 second-0123 third-0123") == "[secret:A_KEY] [secret:A_KEY] [secret:B_KEY]"
    assert not capsys.readouterr().err and not caplog.records
