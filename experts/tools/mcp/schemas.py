"""Rewrites the parts of an MCP tool's JSON schema that make providers refuse the whole request."""

from typing import Any

from experts.models.protocol import Json

_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINERS, "enum", "const", "not")


def portable(schema: Json) -> Json:
    """The schema as one plain object, with `items` in every array. The server checks the rest."""
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    properties = _dict(schema.get("properties"))
    definitions = _dict(schema.get("$defs") or schema.get("definitions"))
    for combiner in _COMBINERS:
        for branch in _list(schema.get(combiner)):
            part = _dict(branch)
            if "$ref" in part:
                part = _dict(definitions.get(str(part["$ref"]).rpartition("/")[2]))
            properties = _merged(properties, _dict(part.get("properties")))
            if combiner == "allOf" and part.get("required"):
                top["required"] = list(dict.fromkeys([*_list(top.get("required")), *_list(part["required"])]))
    return dict(_with_items(top | {"type": "object", "properties": properties}))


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
