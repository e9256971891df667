"""A tool as the model sees it: a schema, checked arguments and a bounded result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from experts.errors import Mistake
from experts.models.protocol import Json, ToolUse
from experts.steps import Effect
from experts.text import clip

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False
    edited: bool = False  # it may have changed files


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json], Awaitable[Result]]
    effect: Effect = "execute"
    use: ToolUse | None = None

    @property
    def schema(self) -> Json:
        return _function(self.name, self.description, self.parameters)


@cache
def schema_of(name: str, model: type[BaseModel]) -> Json:
    """The model as a function schema, in the subset that every provider takes. It is shared: do not change it."""
    full = model.model_json_schema()
    parameters = _compact(full, full.get("$defs", {}))
    return _function(name, parameters.pop("description", ""), parameters)


def parse(model: type[Model], arguments: Json) -> Model:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:5]
        ]
        names = ", ".join(name + ("" if field.is_required() else "?") for name, field in model.model_fields.items())
        raise Mistake(clip(f"Bad arguments. {'; '.join(problems)}. The arguments are: {names}.", 2000)) from None


def _function(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _compact(node: Json, definitions: Json) -> Json:
    node = dict(node)
    if choices := [choice for choice in node.pop("anyOf", []) if choice.get("type") != "null"]:
        node = choices[0] | node
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    if "const" in node:
        node["enum"] = [node["const"]]
    # Bounds are left to `parse`: a grammar spells out every repeat of maxItems.
    kept = {key: node[key] for key in ("type", "enum") if key in node}
    if "description" in node:
        kept["description"] = " ".join(node["description"].split())
    if "items" in node:
        kept["items"] = _compact(node["items"], definitions)
    if "properties" in node:
        kept["properties"] = {name: _compact(field, definitions) for name, field in node["properties"].items()}
    if "required" in node:
        kept["required"] = node["required"]
    return kept
