"""Gathers the settings from flags, variables and config files, and remembers where each came from."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import starmap
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from experts.errors import UserError
from experts.folders import user_folder
from experts.models.options import DEFAULT_USD, OUTPUT_LIMITS, UNKNOWN_PRICE, Price
from experts.permissions.globs import split_commas
from experts.text import printable, suggest
from navigator.config.settings import Settings
from navigator.config.toml_file import error_at, read_toml

PROJECT_FILE = ".rooroo/config.toml"

KEYS = {info.alias or name: name for name, info in Settings.model_fields.items()}  # each with its attribute
_HARMLESS = {"team", "jobs", "check_jobs", "json", "transport", "tool_calls", "context_window", "handoff_tokens"}
_HARMLESS |= {"memory_bytes", "retry_seconds", "stall_seconds", "signoff"}
_SAFE_WHEN_OFF = {"allow_commands", "network", "sandbox_readable", "sandbox_writable", "expose", "pass_env", "agents"}
_SAFE_WHEN_OFF |= {"model_options", "yes", "allow_red", "soft_budget"}
_LIMITS = {"max_usd", "max_tokens", "deadline", "max_steps", "command_timeout", "max_output_tokens"}


@dataclass(frozen=True)
class Config:
    settings: Settings
    sources: dict[str, str]  # key -> "--flag", "ROOROO_VARIABLE", "FILE line N" or "default"
    needs_trust: dict[str, object]  # the project's values in effect that the user must approve first
    warnings: list[str]


@dataclass(frozen=True)
class _Given:
    """One value and where it was set."""

    key: str
    value: Any
    source: str


def load_config(root: Path, flags: dict[str, object], environ: Mapping[str, str] = os.environ) -> Config:
    user_file = user_folder("config") / "config.toml"
    user = _checked(_from_file(user_file, str(user_file)))
    project = _checked(_from_file(root / PROJECT_FILE, PROJECT_FILE))
    variables, flagged = _checked(_from_variables(environ)), _checked(_from_flags(flags))
    invocation = variables + flagged
    for given in project:
        if given.key == "trust":
            raise UserError(f"{given.source}: a project cannot trust itself. Delete the line and pass --trust.")

    values, sources = _merged(user + project + invocation)
    own = _merged(user + invocation)[0]  # the values as they would be without the project's file
    needs_trust = {}
    for given in project:
        in_effect = _part_in_effect(given, invocation)
        if in_effect is not None and _needs_trust(given.key, in_effect, own):
            needs_trust[given.key] = in_effect
    warnings = [
        f"{sources[key]}: {key} holds a no-break space, which a shell takes for a letter. Retype it."
        for key in ("verify", "setup", "services", "allow_commands")
        if "\\xa0" in repr(values.get(key))
    ]
    settings = Settings.model_validate(values)
    if not own.get("max_tokens") and "max_tokens" not in needs_trust:
        settings.keep_default_cap()
    layers = [_merged(layer)[0] for layer in (flagged, variables, project, user)]
    if (beside := next((layer for layer in layers if "api_base" in layer), {})).get("model"):
        settings.tie_api_base(Settings.model_validate(beside))
    return Config(settings, sources, needs_trust, [*warnings, *_misspelt_variables(environ)])


def _merged(givens: list[_Given]) -> tuple[dict[str, Any], dict[str, str]]:
    """Later values override earlier ones. Tables merge by name."""
    values: dict[str, Any] = {}
    sources = dict.fromkeys(KEYS, "default")
    for given in givens:
        if isinstance(given.value, dict) and given.key in values:
            values[given.key] = values[given.key] | given.value
            sources[given.key] = f"{given.source}, over {sources[given.key]}"
        else:
            values[given.key], sources[given.key] = given.value, given.source
    return values, sources


def _part_in_effect(given: _Given, above: list[_Given]) -> Any:
    """What is left of a value after the layers above it. None if they replace it."""
    overrides = [other.value for other in above if other.key == given.key]
    if isinstance(given.value, dict):
        return {name: value for name, value in given.value.items() if not any(name in table for table in overrides)}
    if overrides:
        return None
    return "" if given.value is None else given.value


def _needs_trust(key: str, value: Any, own: dict[str, Any]) -> bool:
    """Whether a project's value gives access to the user's keys or machine, or loosens a guard or a limit."""
    if key in _HARMLESS:
        return False
    if key in _SAFE_WHEN_OFF:
        return bool(value)
    if key in _LIMITS:
        limit = own.get(key, _default_limit(key, own))
        return limit is not None and (value == "" or bool(value > limit))
    usual = own.get(key, Settings.model_fields[key].get_default(call_default_factory=True))
    match key:
        case "commands":
            return bool(value != "deny")
        case "verify":  # an empty one switches off the project's own test command
            return bool(value or own.get(key, True))
        case "tests":
            return _matches_less(value, usual)
        case "protect":
            return bool(usual) and _matches_less(value, usual)
        case "isolation":
            return bool(value == "inplace" != usual)
        case "poll_seconds":  # it spends the user's rate limit at GitHub
            return bool(value < usual)
        case "prices":  # a low price would let the run spend more than max_usd
            if own.get("max_usd"):
                return bool(value)
            return _default_limit("max_usd", own) is not None and any(starmap(_is_below_usual, value.items()))
        case "proof":
            strictness = {"hold": 1, "require": 2}
            return strictness.get(value, 0) < strictness.get(usual, 0)
        case "review" | "examine" | "confirm_handoff":
            return bool(usual and not value)
        case "model" | "escalate_to" | "models" | "fallback_models":
            names = _models_in({key: value}) or [""] * (key == "model")  # with none, the user's keys choose one
            chosen = {name.partition("/")[0] for name in _models_in(own)} if own.get("model") else None
            return any(model_needs_trust(name) or (chosen and name.partition("/")[0] not in chosen) for name in names)
    # To switch off the user's own branch or server is no safer than to name one.
    return bool(value or usual)


def _matches_less(globs: list[str], own: list[str]) -> bool:
    """Whether these patterns drop or reorder one of the user's, or make an exception that the user has not."""
    return own != [glob for glob in globs if glob in own or glob.lstrip().startswith("!")]


def _models_in(values: dict[str, Any]) -> list[str]:
    names = [values.get("model"), values.get("escalate_to"), *values.get("models", {}).values()]
    return [name for name in (*names, *values.get("fallback_models", ())) if name]


def _is_below_usual(model: str, price: dict[str, float | None]) -> bool:
    """Whether any rate is below the model's listed one, or below what an unlisted model's tokens count as."""
    from experts.models.prices import look_up

    usual = look_up(model).price(0) or Price(input=UNKNOWN_PRICE, output=UNKNOWN_PRICE)
    # The table's rates are per token, so they are not exact once they have been multiplied.
    return any(rate is not None and rate < round(getattr(usual, name) or 0, 6) for name, rate in price.items())


def _default_limit(key: str, own: dict[str, Any]) -> float | None:
    """The default cap, where the user has not set one. It also bounds what more steps or time can cost."""
    if "max_usd" in own or own.get("max_tokens"):
        return None
    return {"max_usd": DEFAULT_USD, "max_tokens": DEFAULT_USD / UNKNOWN_PRICE * 1e6}.get(key)


def model_needs_trust(name: str) -> bool:
    """Whether using this model loads a file, starts a program, or calls a server that the name gives."""
    return name.startswith(("local/", "agent/")) or "://" in name


def _checked(givens: Iterator[_Given]) -> list[_Given]:
    """Validate one layer's values. A bad value is an error even if another layer overrides it."""
    checked: dict[str, _Given] = {}
    for given in givens:
        key = _key(given.key)
        if key not in KEYS:
            about_keys = "Keys are read from the provider's own variable, or for api_base from ROOROO_API_KEY."
            hint = about_keys if key.endswith("api_key") else ""
            hint = hint or suggest(key, KEYS).strip() or "`rooroo doctor` lists the settings."
            raise error_at(given.source, f"{given.key[:60]!r} is not a setting. {hint}")
        if key in checked:
            raise error_at(given.source, f"{key} is already set by {checked[key].source}. Keep one.")
        try:
            value = Settings.model_validate({key: given.value}).model_dump(include={KEYS[key]})[KEYS[key]]
        except ValidationError as error:
            raise error_at(given.source, _explain(error)) from None
        checked[key] = _Given(key, value, given.source)
    return list(checked.values())


def _key(written: str) -> str:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", written.strip()).lower()
    return "json" if key == "json_output" else key


def _explain(error: ValidationError) -> str:
    first = error.errors()[-1]  # a misspelt key gives two errors, and the last one names the misspelling
    where, value = ".".join(map(str, first["loc"])), first["input"]
    if isinstance(value, dict) and first["type"] != "missing" and len(first["loc"]) > 1:
        return f'{where} is a table. Put a name that has a dot in quotes, as in "gpt-4.1".'
    if first["type"] == "extra_forbidden" and first["loc"][0] == "agents":
        return f"{where}: an agent has only command, home, env and hooks. Other settings go above the first table."
    if first["type"] in ("missing", "extra_forbidden"):
        return f"{where}: a price has an input and an output, in dollars per million tokens."
    problem = re.sub(r"^(Value error, |Input )", "", first["msg"]).split(", unable to")[0]
    if first["type"] == "string_type":
        problem = "should be text in quotes"
    elif first["type"] == "list_type":
        problem = 'should be a list such as ["one", "two"]'
    elif first["type"].startswith("bool"):
        problem = "should be true or false"
    # Never echo an address or a table: either may hold a password.
    is_private = where == "api_base" or isinstance(value, dict) or "@" in repr(value)
    shown = "" if is_private else f", not {repr(value)[:60]}"
    return f"{where} {problem}{shown}."


def _from_flags(flags: dict[str, object]) -> Iterator[_Given]:
    for name, value in flags.items():
        if value is not None and value not in ([], ()):  # a repeatable flag that was not given is empty
            yield _Given(name, value, "--" + _key(name).replace("_", "-"))


def _from_variables(environ: Mapping[str, str]) -> Iterator[_Given]:
    for key, name in KEYS.items():
        variable = f"ROOROO_{key.upper()}"
        if not (text := environ.get(variable, "").strip()):
            continue
        shape = get_origin(Settings.model_fields[name].annotation)
        parts = [part for line in text.split("\n") for part in split_commas(line)]
        if shape in (list, dict) and re.match(r'\{|\[\s*["\]]', text):
            try:
                yield _Given(key, json.loads(text), variable)
            except (ValueError, RecursionError) as error:
                raise error_at(variable, f"not valid JSON: {error}.") from None
        elif shape is dict and all("=" in part for part in parts):
            pairs = (part.split("=", 1) for part in parts)
            yield _Given(key, {left.strip(): right.strip() for left, right in pairs}, variable)
        else:
            yield _Given(key, parts if shape is list else text, variable)


def _misspelt_variables(environ: Mapping[str, str]) -> Iterator[str]:
    """Warn only about near misses, since users' scripts have ROOROO_ variables of their own."""
    for variable in environ:
        key = variable.removeprefix("ROOROO_").lower()
        unknown = variable.startswith("ROOROO_") and key not in KEYS
        if unknown and (close := get_close_matches(key, KEYS, n=1, cutoff=0.8)):
            yield f"{printable(variable)} is not a setting. Did you mean ROOROO_{close[0].upper()}?"


def _from_file(path: Path, name: str) -> Iterator[_Given]:
    for key, value, source in read_toml(path, name):
        # TOML puts every key below a [table] header in that table, where a setting would look like a role's name.
        for inner in _names_inside(_key(key), value):
            if _key(inner) in KEYS:
                raise error_at(source, f"{inner} stands inside [{key}]. Move it above the first table.")
        yield _Given(key, value, source)


def _names_inside(key: str, table: Any) -> list[str]:
    if key not in ("models", "prices", "model_options") or not isinstance(table, dict):
        return []
    if key != "model_options":
        return list(table)
    names = [name for options in table.values() if isinstance(options, dict) for name in options]
    return [name for name in names if name not in (*OUTPUT_LIMITS, "models")]  # providers have these options too
