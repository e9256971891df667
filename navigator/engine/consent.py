"""Asks the user to approve project settings that can reach their keys or their machine."""

import json

from experts.errors import UserError
from experts.tools.mcp.config import Server
from navigator.config.loader import Config
from navigator.config.trust import Trust
from navigator.engine.interfaces import User


def wishes(config: Config, servers: dict[str, Server]) -> list[str]:
    settings = [
        f".rooroo/config.toml: {key} = {json.dumps(value, default=str)}" for key, value in config.needs_trust.items()
    ]
    return settings + [f".roo/mcp.json: {name} = {server.describe()}" for name, server in servers.items()]


async def require(config: Config, servers: dict[str, Server], trust: Trust, user: User | None) -> None:
    unknown = [request for request in wishes(config, servers) if not trust.knows(request)]
    if unknown and not config.settings.trust:
        text = "This project asks for things that can reach your keys or your machine:\n"
        text += "".join(f"  {request}\n" for request in unknown)
        if user is None:
            raise UserError(f"{text}If you trust it, run the command again with --trust.")
        if await user.choose("", f"{text}Trust these?", ["yes", "no"]) != "yes":
            raise UserError("Nothing was run. Take those settings out of the project, or approve them with --trust.")
    trust.grant(unknown)
