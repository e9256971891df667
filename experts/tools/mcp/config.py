"""The MCP servers that a project names in .roo/mcp.json."""

import json
import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from experts.envelope import Strings
from experts.errors import UserError
from experts.roles import project_files
from experts.roles.parsing import parse_json, settings, validated
from experts.text import suggest

SERVERS_FILE = ".roo/mcp.json"
_VARIABLE = re.compile(r"\$\{(?:env:([^}]+)|workspaceFolder)\}")
_HTTP = ("http", "streamablehttp", "streamable_http")  # other editors' names for streamable-http


class Server(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "streamable-http", "sse"]
    command: str = ""
    args: list[str] = []
    cwd: str = ""
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    timeout: float = Field(60, gt=0, le=3600)  # seconds, to start and for each call
    always_allow: Strings = Field([], alias="alwaysAllow")
    disabled_tools: Strings = Field([], alias="disabledTools")

    def describe(self) -> str:
        """Everything that the user is asked to trust. Variables stay unexpanded, so it shows none of their secrets."""
        return json.dumps(self.model_dump(by_alias=True, exclude_defaults=True), sort_keys=True)

    def expanded(self, root: Path) -> "Server":
        def value(variable: re.Match[str]) -> str:
            if variable[1] and variable[1] not in os.environ:
                raise UserError(f"it needs the environment variable {variable[1]}, which is not set")
            return os.environ[variable[1]] if variable[1] else str(root)

        def expand(item: Any) -> Any:
            if isinstance(item, dict):
                return {key: expand(text) for key, text in item.items()}
            return list(map(expand, item)) if isinstance(item, list) else _VARIABLE.sub(value, item)

        keys = ("command", "args", "cwd", "env", "url", "headers")
        return self.model_copy(update={key: expand(getattr(self, key)) for key in keys})

    def unexpand(self, text: str) -> str:
        """Puts variables' names back in an error, which may quote a URL or a token."""
        for variable in _VARIABLE.finditer(self.describe()):
            if len(value := os.environ.get(variable[1] or "", "")) >= 6:
                text = text.replace(value, variable[0])
        return text


def read_servers(root: Path) -> dict[str, Server]:
    """The servers that are not disabled, by name."""
    path = root / SERVERS_FILE
    if not path.exists() or not (text := project_files.read(root, path)).strip():
        return {}
    data = settings(parse_json(text, SERVERS_FILE), SERVERS_FILE)
    if data and "mcpServers" not in data:
        raise UserError(f'{SERVERS_FILE}: put the servers under "mcpServers".')
    servers = {}
    for name, entry in settings(data.get("mcpServers", {}), f"{SERVERS_FILE}: mcpServers").items():
        place = f"{SERVERS_FILE}, server {name!r}"
        fields = settings(entry, place)
        if not validated(_Switch, fields, place).disabled:
            servers[name] = _server(fields, place)
    return servers


class _Switch(BaseModel):
    disabled: bool = False


def _server(fields: dict[str, Any], place: str) -> Server:
    # Unknown keys are allowed, since editors add their own. Near misses are not: a misspelt disabledTools is unsafe.
    known = [*(field.alias or name for name, field in Server.model_fields.items()), "disabled"]
    for key in fields.keys() - known:
        if close := suggest(key, [name for name in known if abs(len(name) - len(key)) < 3]):
            raise UserError(f"{place}: unknown key `{key}`.{close}")
    if bool(fields.get("command")) == bool(fields.get("url")):
        raise UserError(f"{place}: give either a `command` or a `url`.")
    address = str(fields.get("url", "")).split("?")[0].rstrip("/")
    guess = "stdio" if not address else "sse" if address.endswith("/sse") else "streamable-http"
    kind = str(fields.get("type") or guess).strip().lower()
    env = settings(fields.get("env", {}), f"{place}: `env`")
    env |= {key: json.dumps(value) for key, value in env.items() if isinstance(value, bool)}
    kind = "streamable-http" if kind in _HTTP else kind
    server = validated(Server, {**fields, "env": env, "type": kind}, place)
    if (server.type == "stdio") != bool(server.command):
        raise UserError(f"{place}: a server of type {server.type} needs a `{'url' if server.command else 'command'}`.")
    return server
