"""The system prompt: the role's own words, then what every role is told."""

from functools import cache
from pathlib import Path

from experts.roles.role import Role


@cache
def template(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def system_prompt(role: Role, teammates: list[Role], rules: str) -> str:
    parts = [role.prompt.strip()]
    if "report" in role.finishes:
        parts.append(template("conduct"))
    if role.finishes != ("report",):  # it hands out work, so it must know who does what
        parts.append("Experts:\n" + "\n".join(f"- {mate.slug}: {mate.description}" for mate in teammates))
    elif teammates:
        parts.append("Other roles, for next_role: " + ", ".join(mate.slug for mate in teammates) + ".")
    if role.triggers:
        reasons = "\n".join(f"- {slug}: {', '.join(names)}" for slug, names in role.triggers.items())
        parts.append(f"When you set next_role, name the reason in your message:\n{reasons}")
    if rules:
        parts.append(f"The project's rules:\n{rules}")
    return "\n\n".join(parts)
