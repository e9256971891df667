"""A run's system prompts. Each is built once, since providers cache only the very same bytes."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from experts.agent.prompt import system_prompt
from experts.errors import ModelUnavailable, UserError
from experts.models.options import is_agent
from experts.models.registry import Models
from experts.roles.role import Role
from experts.rules.prompt import rules_for
from navigator.config.settings import Settings
from navigator.tasks.emitter import Events


class SystemPrompt(NamedTuple):
    text: str
    rules: str


class Prompts:
    def __init__(self, root: Path, settings: Settings, models: Models, events: Events) -> None:
        self._root, self._settings, self._models, self._events = root, settings, models, events
        self._built: dict[tuple[str, tuple[str, ...], int | None], SystemPrompt] = {}
        self._warned: set[str] = set()

    async def of(
        self, role: Role, teammates: list[Role], model: str | None = None, does_the_task: bool = True
    ) -> SystemPrompt:
        window = await self._window(role, model)
        key = (role.model_dump_json(), tuple(mate.slug for mate in teammates), window)
        if key not in self._built:
            rules = rules_for(self._root, role, window)
            self._built[key] = SystemPrompt(system_prompt(role, teammates, rules.text, does_the_task), rules.text)
            for warning in rules.warnings:
                self.warn_once(warning)
        return self._built[key]

    def forget(self) -> None:
        """Read the rules again. If they are the same, so are the bytes."""
        self._built.clear()

    def warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._events.warn(warning)

    async def _window(self, role: Role, model: str | None) -> int | None:
        """An agent's or a worker's model is not known here."""
        with suppress(UserError, ModelUnavailable):  # the turn itself reports a model that cannot be used
            if not self._settings.temporal and not is_agent(self._models.name_for(role.slug, model)):
                return (await self._models.get(role.slug, model)).window
        return self._settings.context_window
