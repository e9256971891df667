"""Rewrites the parts of a tool's JSON schema that make providers refuse the whole request. MCP servers write them."""

from typing import Any

from experts.models.protocol import Json

_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINERS, "enum", "const", "not")


def portable(tool: Json) -> Json:
    """The tool with one plain object for its parameters, and `items` in every array. The server checks the rest."""
    schema = tool["function"].get("parameters") or {}
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    properties = _dict(schema.get("properties"))
    for combiner in _COMBINERS:
        for branch in _list(schema.get(combiner)):
            part = _resolved(_dict(branch), schema)
            properties = _merged(properties, _dict(part.get("properties")))
            if combiner == "allOf" and part.get("required"):
                top["required"] = list(dict.fromkeys([*_list(top.get("required")), *_list(part["required"])]))
    parameters = _with_items(top | {"type": "object", "properties": properties})
    return tool | {"function": tool["function"] | {"parameters": parameters}}


def _resolved(part: Json, root: Json) -> Json:
    if "$ref" not in part:
        return part
    definitions = _dict(root.get("$defs") or root.get("definitions"))
    return _dict(definitions.get(str(part["$ref"]).rpartition("/")[2]))


def _merged(properties: Json, more: Json) -> Json:
    """A property that two branches define differently, such as an `action`, may take either form."""
    merged = dict(properties)
    for name, schema in more.items():
        if name not in merged or merged[name] == schema:
            merged[name] = schema
        else:
            earlier = _list(_dict(merged[name]).get("anyOf")) or [merged[name]]
            merged[name] = {"anyOf": [*earlier, schema]}
    return merged


def _with_items(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    fixed = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions"):
            fixed[key] = {name: _with_items(inner) for name, inner in _dict(value).items()}
        elif key in (*_COMBINERS, "prefixItems"):
            fixed[key] = [_with_items(inner) for inner in _list(value)]
        elif key in ("items", "additionalProperties"):
            fixed[key] = _with_items(value)
    if "array" in (_list(schema.get("type")) or [schema.get("type")]):
        fixed.setdefault("items", {})
    return fixed


def _dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
