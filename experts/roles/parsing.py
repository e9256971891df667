"""Reads the YAML, JSON and front matter that roles and teams are written in."""

import json
import re
from collections import Counter
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from experts.errors import UserError
from experts.text import suggest

Schema = TypeVar("Schema", bound=BaseModel)
_JSON_START = re.compile(r'\s*(//|/\*|(\[\s*)?\{\s*["/])')
# Both patterns match strings first, so that text inside a string is never removed.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(_STRING + r"|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])")
_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^[ \t]*(?:---|\.\.\.)[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


def parse(text: str, place: str) -> Any:
    """YAML or JSON. Plain YAML scalars stay text, so a keyword such as `no` or `404` is not converted."""
    if _JSON_START.match(text):  # YAML would refuse its tabs and escaped emoji
        return parse_json(text, place)
    import yaml

    try:
        return yaml.load(text, _loader())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise UserError(f"{place} line {line + 1}: {error.problem}. {_yaml_fix(text, line)}") from None
    except RecursionError:
        raise UserError(f"{place}: nested too deep.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{place}: {str(error).splitlines()[0]}.") from None


def parse_json(text: str, place: str) -> Any:
    """JSON as editors allow it in settings files: with comments and trailing commas."""
    for extra in (_JSON_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise UserError(f"{place} line {error.lineno}: {error.msg}. Check the commas and quotes there.") from None
    except RecursionError:
        raise UserError(f"{place}: nested too deep.") from None
    except ValueError as error:
        raise UserError(f"{place}: {error}.") from None


def front_matter(text: str, place: str) -> tuple[dict[str, Any], str]:
    """A Markdown file's settings and its body."""
    if not (found := _FRONT_MATTER.match(text)):
        raise UserError(f"{place}: begin the file with its settings between two `---` lines, then write the prompt.")
    return settings(parse(found[1], place) or {}, place), found[2].strip()


def settings(data: Any, place: str) -> dict[str, Any]:
    """The data as a mapping, without the keys whose value is null."""
    if not isinstance(data, dict):
        raise UserError(f"{place}: expected `key: value` settings.")
    return {str(key): value for key, value in data.items() if value is not None}


def validated(schema: type[Schema], data: Any, place: str) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as errors:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        raise UserError(f"{place}: unknown key `{key}`.{suggest(key, schema.model_fields) or ' Remove it.'}")
    if error["type"] == "missing":
        raise UserError(f"{place}: `{key}` is missing. Add it.")
    found = f", not {error['input'][:60]!r}" if isinstance(error["input"], str) else ""
    raise UserError(f"{place}: `{key}`: {error['msg'].replace('tuple', 'list')}{found}.")


def _yaml_fix(text: str, line: int) -> str:
    """Advice for a syntax error. PyYAML's messages do not mention invisible characters."""
    nearby = "".join(text.split("\n")[max(0, line - 1) : line + 1])
    for mark, name in (("\t", "tab"), ("\xa0", "no-break space")):
        if mark in nearby:
            return f"Replace each {name} there, or on the line before, with plain spaces."
    return "Remove the ``` lines." if "```" in nearby else "Check the indentation and quotes there."


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"`{key}` is set twice in one block. Keep one")
    return dict(pairs)


@cache
def _loader() -> Any:
    import yaml
    from yaml.composer import Composer

    # libyaml's own composer crashes the process on deep nesting, where Python's raises RecursionError.
    bases: Any = (Composer, yaml.CSafeLoader) if yaml.__with_libyaml__ else (yaml.SafeLoader,)

    class Loader(*bases):  # type: ignore[misc]
        def __init__(self, text: str) -> None:
            bases[-1].__init__(self, text)
            self.anchors: dict[str, Any] = {}

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
            return super().construct_mapping(node, deep)

    Loader.yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    return Loader
