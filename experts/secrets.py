"""Keeps known secret values out of prompts, logs and commands."""

import io
import json
import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from experts.text import decode

PLACEHOLDER = re.compile(r"\[secret:\w+\]")
NO_PLUGINS = ("PYDANTIC_DISABLE_PLUGINS", "__all__")  # for this process only

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PASSPHRASE|PAT|AUTH|CREDENTIALS?|COOKIE)(?:_|$)"
    r"|(?:API|ACCESS|SECRET|PRIVATE)KEY|(?:TOKEN|SECRETS?|PASSWORD|PASSWD|_PWD)(?:_|\d*$)",
    re.IGNORECASE,
)
_ONLY_LOOKS_SECRET = re.compile(r"SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+")
_ADDRESS_NAME = re.compile(r"URL|URI|DSN|PROXY|BASE|ENDPOINT", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}")
# Values such as "postgres", "changeme", "8080" or a path would be masked all over ordinary text.
_ORDINARY = re.compile(r".{0,7}|[A-Za-z][a-z]{0,15}|[A-Z]{0,15}|[\d.]{0,11}|-----.*|\$\{?\w+\}?|[~.]*/[\w./ -]*")
_ENV_FILE = re.compile(r"\.env(?:rc)?(?:[._-].*)?", re.IGNORECASE | re.DOTALL)
_ENV_SAMPLE = re.compile(r"[._-](?:example|sample|template|tmpl|dist|defaults?|schema)(?:\.\w+)?$", re.IGNORECASE)

_learned: dict[str, str] = {}  # value -> placeholder


def mask(text: str) -> str:
    """The text with each known secret value replaced by [secret:NAME]. Line numbers stay as they are."""
    if len(text) < 8:  # shorter than any value that is masked
        return text
    # os.environ decodes every variable on each pass, and this runs hundreds of times for a task.
    environment = tuple(os.environ._data.items())  # type: ignore[attr-defined]
    for value, placeholder in _known(environment, tuple(_learned.items())):
        text = text.replace(value, placeholder)
    return text


@lru_cache(maxsize=1)
def _known(environment: tuple[tuple[bytes, bytes], ...], learned: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Each secret and its placeholder, longest first."""
    known = dict(learned)
    for name, value in environment:
        if _may_hold_secret(os.fsdecode(name)):
            known.update(_secrets_in(os.fsdecode(name), os.fsdecode(value)))
    return sorted(known.items(), key=lambda secret: -len(secret[0]))


def learn(folder: Path) -> None:
    """From now on, also mask the secrets in this folder's .env files."""
    for path in folder.glob(".env*"):
        if is_secret_file(path.name):
            learn_file(path)


def learn_file(path: Path) -> None:
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            data = file.read(1_000_000)
    except OSError:
        return  # commands cannot read this file either, so they cannot print its secrets
    for name, value in _assignments(decode(data)[0]):
        for spelling in (value, value.replace("\\n", "\n")):
            _learned.update(_secrets_in(name, spelling, bool(_RANDOM_RUN.search(value))))


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    from dotenv.parser import parse_stream  # dotenv_values would drop all but the last value of a name

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value
        elif binding.error:  # such as `export KEY="value"; echo ready` in an .envrc
            yield from re.findall(r"""\b(\w++)\s*+=\s*+["']([^"'\n]+)""", binding.original.string)


def is_secret_file(name: str) -> bool:
    """True for .env, .envrc and .env.production; false for .env.example."""
    return bool(_ENV_FILE.fullmatch(name)) and not _ENV_SAMPLE.search(name)


def keyless_env() -> dict[str, str]:
    """This process's environment, without secrets or rooroo's own settings."""
    others = (pair for pair in os.environ.items() if pair != NO_PLUGINS and not pair[0].startswith("ROOROO_"))
    return {name: value for name, value in others if not _is_secret(name)}


@cache
def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ONLY_LOOKS_SECRET.fullmatch(name)


def _may_hold_secret(name: str) -> bool:
    return _is_secret(name) or bool(_ADDRESS_NAME.search(name))


def _secrets_in(name: str, value: str, looks_random: bool = False) -> dict[str, str]:
    placeholder = "[secret:{}]".format(re.sub(r"\W", "_", name))
    return dict.fromkeys(_spellings(value, whole=looks_random or _is_secret(name)), placeholder)


def _spellings(value: str, whole: bool) -> Iterator[str]:
    for part in _URL_PASSWORD.findall(value) + (value.splitlines() if whole else []):
        part = part.strip()
        is_base64 = part.startswith("/") and _RANDOM_RUN.search(part)
        if is_base64 or not _ORDINARY.fullmatch(part):
            yield part
            yield json.dumps(part)[1:-1]


def masked(value: Any) -> Any:
    """The value as plain JSON data, with no secret in it."""
    if isinstance(value, dict):
        return {mask(str(key)): masked(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [masked(inner) for inner in value]
    if hasattr(value, "model_dump"):
        return masked(value.model_dump(mode="json"))
    return value if value is None or isinstance(value, int | float) else mask(str(value))
