"""Builds the system prompt, and packs it with the tools for the transcript."""

import base64
import json
import zlib
from functools import cache, lru_cache
from pathlib import Path

from experts.models.protocol import Json
from experts.roles.role import Role
from experts.secrets import mask
from experts.steps import Prompt


@cache
def template(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def system_prompt(role: Role, teammates: list[Role], rules: str, does_the_task: bool = True) -> str:
    """For an examiner or a judge, Done and Failed do not mean what the rules of conduct say."""
    parts = [role.prompt.strip()]
    if "report" in role.finishes and does_the_task:
        parts.append(template("conduct"))
    if role.finishes != ("report",) and teammates:  # it hands out work, so it must know who does what
        parts.append("Experts:\n" + "\n".join(f"- {mate.slug}: {mate.description}" for mate in teammates))
    elif teammates:
        parts.append("Other roles, for next_role: " + ", ".join(mate.slug for mate in teammates) + ".")
    if role.triggers:
        reasons = "\n".join(f"- {slug}: {', '.join(names)}" for slug, names in role.triggers.items())
        parts.append(f"When you set next_role, name the reason in your message:\n{reasons}")
    if rules:
        parts.append(rules_section(rules))
    return "\n\n".join(parts)


def rules_section(rules: str) -> str:
    return rules and f"The project's rules:\n{rules}"


def pack(system: str, schemas: list[Json]) -> Prompt:
    return Prompt(system=mask(system), tools=_encoded(json.dumps(schemas)))


@lru_cache(maxsize=32)
def unpack_tools(encoded: str) -> list[Json]:
    """The result is shared: do not change it."""
    return list(json.loads(zlib.decompress(base64.b64decode(encoded))))


@lru_cache(maxsize=32)
def _encoded(schemas: str) -> str:
    """As plain text, a tool whose name holds a weak password would be renamed when the transcript is masked."""
    masked = json.dumps(json.loads(schemas, object_hook=_without_secrets))
    return base64.b64encode(zlib.compress(masked.encode())).decode()


def _without_secrets(node: Json) -> Json:
    return node | {key: mask(node[key]) for key in ("description", "default") if isinstance(node.get(key), str)}
