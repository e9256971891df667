"""Project settings that can reach the user's keys or their machine need their approval."""

import json
from collections.abc import Iterable

from experts.errors import UserError
from experts.tools.mcp.config import Server
from navigator.config.loader import Config, model_needs_trust
from navigator.config.trust import Trust, requested_settings
from navigator.store.task import Task


class NeedsTrust(UserError):
    """Raised before anything is written. A terminal asks, grants the `requests`, and starts again."""

    def __init__(self, requests: list[str]) -> None:
        self.requests = requests
        self.text = "This project asks for things that can reach your keys or your machine:\n"
        self.text += "".join(f"  {request}\n" for request in requests)
        super().__init__(f"{self.text}If you trust it, run the command again with --trust.")


def project_requests(config: Config, servers: dict[str, Server]) -> list[str]:
    settings = requested_settings(config)
    return settings + [f"{server.file}: {name} = {server.describe()}" for name, server in servers.items()]


def model_request(task: Task) -> str | None:
    """A queue entry's model needs the approval that it would need in the project's config."""
    name = task.entry.model
    return f"the queue: model = {json.dumps(name)}" if name and model_needs_trust(name) and not task.finished else None


def require(config: Config, servers: dict[str, Server], trust: Trust, tasks: Iterable[Task] = ()) -> None:
    requests = dict.fromkeys([*project_requests(config, servers), *filter(None, map(model_request, tasks))])
    unknown = [request for request in requests if not trust.knows(request)]
    if unknown and not config.settings.trust:
        raise NeedsTrust(unknown)
    trust.grant(unknown)
