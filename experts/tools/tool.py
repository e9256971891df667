"""A tool as the model sees it: a schema, checked arguments and a bounded result."""

import errno
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from experts.errors import Mistake
from experts.models.images import Image
from experts.models.protocol import Json
from experts.secrets import mask
from experts.steps import Effect
from experts.text import clip

Args = TypeVar("Args", bound=BaseModel)

MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class StopWork(Exception):
    """Raised inside a tool, it stops the expert instead of becoming a tool error."""


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False
    edited: bool = False  # the call may have changed files
    needs_network: bool = False
    checksum: int | None = None  # of the file at the call's path, if the expert has seen this version of it
    image: Image | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json], Awaitable[Result]]
    effect: Effect = "execute"

    @property
    def schema(self) -> Json:
        return _function(self.name, self.description, self.parameters)


def define(name: str, effect: Effect, model: type[Args], act: Callable[[Args], Awaitable[Result]]) -> Tool:
    """A built-in tool. The pydantic model gives its description and checks its arguments."""

    async def run(arguments: Json) -> Result:
        try:
            call = parse(model, arguments)
        except Mistake as mistake:
            raise Mistake(f"{mistake} {list_arguments(model)}") from None
        unknown = _unknown_arguments(model, arguments)
        if unknown and effect in ("edit", "execute"):  # ignoring `append` or `cwd` could destroy work
            raise Mistake(f"Nothing was done. {unknown}")
        try:
            result = await act(call)
        except OSError as error:
            if error.errno in MACHINE_FAULTS:
                raise
            raise Mistake(_explain(error, getattr(call, "path", name))) from None
        text = f"{result.text.rstrip()}\n[{unknown}]" if unknown else result.text
        return replace(result, text=clip(mask(text)))

    function = schema_of(name, model)["function"]
    return Tool(name, function["description"], function["parameters"], run, effect)


@cache
def schema_of(name: str, model: type[BaseModel]) -> Json:
    """The model as a function schema, in the subset that every provider takes. It is shared: do not change it."""
    full = model.model_json_schema()
    parameters = _compact(full, full.get("$defs", {}))
    return _function(name, parameters.pop("description", ""), parameters)


def parse(model: type[Args], arguments: Json) -> Args:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:5]
        ]
        raise Mistake(clip(mask(f"Bad arguments. {'; '.join(problems)}."), 2000)) from None


def _unknown_arguments(model: type[BaseModel], arguments: Json) -> str:
    unknown = [name for name, value in arguments.items() if name not in model.model_fields and value not in (None, "")]
    return f"Unknown argument: {', '.join(unknown)[:200]}. {list_arguments(model)}" if unknown else ""


def list_arguments(model: type[BaseModel]) -> str:
    names = (name if field.is_required() else f"{name}?" for name, field in model.model_fields.items())
    return f"The arguments are: {', '.join(names)}."


def _explain(error: OSError, subject: str) -> str:
    if error.errno == errno.ENOENT:
        return f"{subject} does not exist. See what does with list_files."
    if error.errno in (errno.ENOTDIR, errno.EEXIST):
        return f"A part of {subject} is a file, not a folder."
    return f"{subject}: {error.strerror or error}."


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
