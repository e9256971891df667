import json
import os
import subprocess

import pytest

from experts import secrets
from experts.environment import keyless_env
from experts.secrets import added_secrets, learn, mask


@pytest.fixture(autouse=True)
def nothing_learned(monkeypatch):
    monkeypatch.setattr(secrets, "_learned", {})
    monkeypatch.setattr(secrets, "_project", None)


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


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("AUTH_URL", "https://login.example.com:8443/v2/oauth2/access_token_exchange", None),
        ("AUTH_HOST", "login.example.com:8443", None),
        ("AUTH_URL", "https://login.example.com/?code=abc123", "[secret:AUTH_URL]"),
        ("CHAT_WEBHOOK", "https://example.com/hooks/T01/a1b2c3d4e5f6g7h8i9", "[secret:CHAT_WEBHOOK]"),
        ("DB", "postgres://app:pa55-word@db/app", "postgres://app:[secret:DB]@db/app"),
        ("MIRROR", "https://ghp_a1b2c3d4e5f6g7h8i9j0@example.com/r", "https://[secret:MIRROR]@example.com/r"),
        ("DB_PASSWORD", "correct.horse.battery", "[secret:DB_PASSWORD]"),
    ],
)
def test_an_address_is_secret_only_for_its_login_or_token(monkeypatch, name, value, shown):
    monkeypatch.setenv(name, value)
    assert mask(value) == (shown or value)


def test_only_committed_source_that_experts_can_read_makes_a_value_public(tmp_path):
    project = tmp_path / "app"
    files = {
        ".env": "A_KEY=session_id\nB_KEY=in-env-01\nC_KEY=ignored-01\nD_KEY=queued-01\nE_KEY=edited-01\n",
        "app.py": "def load(session_id): ...",
        ".rooignore": "private/",
        "private/keys.yml": "ignored-01",
        ".rooroo/queue.jsonl": "queued-01",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    commit = "git init -q && git add -Af && git -c user.name=a -c user.email=a@example.com commit -qm start"
    subprocess.run(commit, shell=True, cwd=tmp_path, check=True)
    (project / "app.py").write_text("edited-01")
    learn(project)
    shown = mask("session_id in-env-01 ignored-01 queued-01 edited-01")
    assert shown == "session_id [secret:B_KEY] [secret:C_KEY] [secret:D_KEY] [secret:E_KEY]"


def test_a_secret_that_was_there_before_is_not_the_edits_doing(monkeypatch):
    monkeypatch.setenv("A_KEY", "first-0123")
    monkeypatch.setenv("B_KEY", "second-0123")
    assert added_secrets("a = first-0123", "a = first-0123\nb = second-0123") == ["B_KEY"]


def test_a_login_file_is_learned_and_artifacts_are_masked_without_following_links(tmp_path):
    (tmp_path / "auth.json").write_text('{"tokens": {"refreshToken": "rt-0123456789", "account": "acct-0123456789"}}')
    secrets.learn_file(tmp_path / "auth.json")
    (tmp_path / "out/deep").mkdir(parents=True)
    (tmp_path / "out/deep/log").write_bytes(b"\xff rt-0123456789 acct-0123456789")
    (tmp_path / "out/link").symlink_to(tmp_path / "auth.json")
    os.mkfifo(tmp_path / "out/pipe")
    secrets.mask_files(tmp_path / "out")
    assert (tmp_path / "out/deep/log").read_bytes() == b"\xff [secret:refreshToken] acct-0123456789"
    assert "rt-0123456789" in (tmp_path / "auth.json").read_text()
