"""Keeps known secret values out of prompts, logs and commands."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any

from experts.environment import is_secret_name
from experts.git_queries import git_output
from experts.text import decode

PLACEHOLDER = re.compile(r"\[secret:\w+\]")

_HOLDS_SECRET_NAME = re.compile(r"WEBHOOK|CONNECTION_?STRING", re.IGNORECASE)  # masked, but `notify` may need them
_HOST_NAME = re.compile(r"(?:HOST|HOSTNAME|DOMAIN|SERVER|ADDR|ADDRESS|URL|URI|ENDPOINT)S?$", re.IGNORECASE)
_URL_LOGIN = re.compile(r"://(?:[^\s/:@]*:([^\s/]+)|([^\s/:@]{20,}))@")  # a password, or a token in place of a user
# No login and no query. A long part of the path with a digit in it may be a token, as in a webhook.
_PLAIN_ADDRESS = re.compile(r"(?:[a-z][\w+:]*://)?[\w.-]+(?::\d+)?(?:/(?>[a-z._-]+(?![^/])|[\w.-]{0,15}))*")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}")
# Values such as "postgres", "changeme", "8080" or a path would be masked all over ordinary text.
_ORDINARY = re.compile(r".{0,7}|[A-Za-z][a-z]{0,15}|[A-Z]{0,15}|[\d.]{0,11}|-----.*|\$\{?\w+\}?|[~.]*/[\w./ -]*")
_ENV_FILE = re.compile(r"\.env(?:rc)?(?:[._-].*)?", re.IGNORECASE | re.DOTALL)
_ENV_SAMPLE = re.compile(r"[._-](?:example|sample|template|tmpl|dist|defaults?|schema)(?:\.\w+)?$", re.IGNORECASE)

_JSON_PAIR = re.compile(r'"(\w+)"\s*:\s*"([^"\\]+)"')
_PLAIN_FILE = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
_LARGEST_MASKED = 50_000_000  # bytes

_learned: dict[str, str] = {}  # value -> the name that it was set under
_own: dict[str, str] = {}  # those of them that rooroo has made itself
_project: Path | None = None


def mask(text: str) -> str:
    """The text with each known secret value replaced by [secret:NAME]. Line numbers stay as they are."""
    for spelling, name in found_in(text):
        text = text.replace(spelling, f"[secret:{name}]")
    return text


def mask_bytes(data: bytes, unless_in: bytes = b"") -> bytes:
    """Like `mask`, for a file's content. The secrets that an earlier version of it held can be left."""
    for spelling, name in found_in(os.fsdecode(data)):
        if (secret := os.fsencode(spelling)) not in unless_in:
            data = data.replace(secret, f"[secret:{name}]".encode())
    return data


def mask_files(folder: Path) -> None:
    """Mask each file below a folder. It follows no symlink, since a command has written there."""
    for _, _, names, parent in os.fwalk(folder):
        for name in names:
            with suppress(OSError), open(os.open(name, _PLAIN_FILE, dir_fd=parent), "r+b") as file:  # noqa: PTH123
                status = os.fstat(file.fileno())
                data = file.read() if S_ISREG(status.st_mode) and status.st_size <= _LARGEST_MASKED else b""
                if (clean := mask_bytes(data)) != data:
                    file.seek(0)
                    file.truncate(file.write(clean))


def added_secrets(before: str, after: str) -> list[str]:
    """The names of the known secrets that an edit has put in a text."""
    return sorted({name for spelling, name in found_in(after) if spelling not in before})


def found_in(text: str) -> Iterator[tuple[str, str]]:
    """Each secret as the text spells it, and its name. The longest comes first."""
    if len(text) < 8:  # shorter than any value that is masked
        return
    # os.environ decodes every variable on each pass, and this runs hundreds of times for a task.
    environment = tuple(os.environ._data.items())  # type: ignore[attr-defined]
    for spelling, value, name in _known(environment, tuple(_learned.items())):
        if spelling in text and not (_project and _stands_in_source(_project, value)):
            yield spelling, name


@lru_cache(maxsize=1)
def _known(
    environment: tuple[tuple[bytes, bytes], ...], learned: tuple[tuple[str, str], ...]
) -> list[tuple[str, str, str]]:
    known = dict(learned)
    for name, value in environment:
        known.update(_secrets_in(os.fsdecode(name), os.fsdecode(value)))
    spelled = {(text, value, name) for value, name in known.items() for text in (value, json.dumps(value)[1:-1])}
    return sorted(spelled, key=lambda secret: (-len(secret[0]), secret))


@cache
def _stands_in_source(project: Path, value: str) -> bool:
    """Whether a file that experts may read holds the value. Only committed text counts, which no task can edit."""
    holders = git_output(project, "grep", "-lzIF", "-f", "-", "HEAD", feed=value, timeout=30)
    names = {name.removeprefix("HEAD:") for name in holders}
    if names and (project / ".rooignore").is_file():
        names -= set(git_output(project, "ls-files", "-zci", "--exclude-per-directory=.rooignore"))
    return any(not name.startswith(".rooroo/") and not is_secret_file(Path(name).name) for name in names)


def learn(project: Path) -> None:
    """From now on, also mask the secrets in this project's .env files, and nothing that stands in its source."""
    global _project
    _project = project
    for path in project.glob(".env*"):
        if is_secret_file(path.name):
            learn_file(path)


def keep(name: str, value: str) -> None:
    """From now on, also mask this secret of rooroo's own."""
    _learned[value] = _own[value] = name


def without_own(text: str) -> str:
    """Masks only those, for a text that must otherwise stay as it was typed."""
    for value, name in _own.items():
        text = text.replace(value, f"[secret:{name}]")
    return text


def learn_file(path: Path) -> None:
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            data = file.read(1_000_000)
    except OSError:
        return  # commands cannot read this file either, so they cannot print its secrets
    if path.suffix == ".json":
        for name, value in _JSON_PAIR.findall(decode(data)[0]):
            _learned.update(_secrets_in(name, value))
        return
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


def _secrets_in(name: str, value: str, looks_random: bool = False) -> dict[str, str]:
    parts = [password or token for password, token in _URL_LOGIN.findall(value)]
    if looks_random or is_secret_name(name) or _HOLDS_SECRET_NAME.search(name):
        parts += [line.strip() for line in value.splitlines() if not _is_plain_address(name, line.strip())]
    return dict.fromkeys((part for part in parts if not _is_ordinary(part)), re.sub(r"\W", "_", name))


def _is_plain_address(name: str, value: str) -> bool:
    return bool(("://" in value or _HOST_NAME.search(name)) and _PLAIN_ADDRESS.fullmatch(value))


def _is_ordinary(value: str) -> bool:
    is_base64 = value.startswith("/") and _RANDOM_RUN.search(value)
    return bool(_ORDINARY.fullmatch(value)) and not is_base64


def masked(value: Any) -> Any:
    """The value as plain JSON data, with no secret in it."""
    if isinstance(value, dict):
        return {mask(str(key)): masked(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [masked(inner) for inner in value]
    if hasattr(value, "model_dump"):
        return masked(value.model_dump(mode="json"))
    return value if value is None or isinstance(value, int | float) else mask(str(value))
