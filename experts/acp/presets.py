"""What rooroo knows about each agent. No other module depends on an agent's name."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from experts.acp import providers
from experts.models.endpoint import PROVIDERS, address_variables
from experts.models.options import ModelOptions
from experts.models.protocol import Json
from experts.permissions.hosts import Host, host_of
from experts.secrets import learn_file


class AgentOptions(BaseModel):
    """An [agents.NAME] table of the config."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    command: list[str] = []
    home: str = ""  # the folder that holds its login and its sessions
    env: list[str] = []  # globs of the variables that it gets, beyond those of commands
    hooks: bool = False  # whether it loads the repository's config for it, which can run programs


class AgentSettings(ModelOptions):
    agents: dict[str, AgentOptions] = Field(default_factory=dict)
    """How to start each outside agent."""
    soft_budget: bool = False
    """Let an agent run under a cap that it may overshoot."""


class Agent(AgentOptions):
    name: str = ""
    package: str = ""  # on npm, at the tested version
    home_variable: str = ""
    settings_file: str = ""  # in its home; kept read-only, since hooks added there would run outside the sandbox
    login_files: tuple[str, ...] = ()  # in its home; its commands can read them, so their values are known secrets
    session_folders: tuple[str, ...] = ()  # in its home; they hold what it has read and written
    database_variable: str = ""  # moves the SQLite files in its home, which hold that too
    addresses: Callable[[Mapping[str, str], Json], list[str]] = providers.of_unknown
    mode: str = ""  # the session mode in which it asks rooroo for permission
    confined_mode: str = ""  # used instead in rooroo's sandbox, if the agent's own cannot start inside it
    variables: dict[str, str] = {}
    hooks_off: Json = {}  # the session's `_meta` that makes it ignore the repository's config
    hooks_folder: str = ""  # for an agent that has no such switch: the repository's folder to hide
    all_homes: list[Path] = []  # of every agent that rooroo knows or the config names

    @property
    def is_home_moved(self) -> bool:
        usual = (preset.home for preset in PRESETS.values() if preset.home_variable == self.home_variable)
        return bool(os.environ.get(self.home_variable)) or self.home not in usual

    @property
    def home_folder(self) -> Path | None:
        name = os.environ.get(self.home_variable) or self.home
        return Path(name).expanduser().resolve() if name else None

    @property
    def own_variables(self) -> dict[str, str]:
        """With a provider's key comes the address that the user has set for it."""
        names = {name for name in os.environ if any(fnmatchcase(name, glob) for glob in self.env)}
        keyed = [provider for provider, known in PROVIDERS.items() if names.intersection(known.key_variables)]
        names.update(name for provider in keyed for name in address_variables(provider))
        return {name: value for name, value in os.environ.items() if name in names}

    def learn_login(self) -> None:
        if home := self.home_folder:
            for name in self.login_files:
                learn_file(home / name)

    def hosts(self) -> list[Host]:
        """Those of its provider or its gateway."""
        hosts = []
        for address in self.addresses(self.own_variables, self._settings()):
            with suppress(ValueError):  # the agent cannot reach such an address either, and will say so
                hosts.append(host_of(address))
        return hosts

    def _settings(self) -> Json:
        """Empty if the file is missing or broken."""
        with suppress(OSError, ValueError):
            if self.home_folder and self.settings_file:
                text = (self.home_folder / self.settings_file).read_text("utf-8-sig")
                settings = tomllib.loads(text) if self.settings_file.endswith(".toml") else json.loads(text)
                return settings if isinstance(settings, dict) else {}
        return {}


_GOOGLE_PROJECT = ("GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION")
PRESETS = {
    "claude": Agent(
        command=["claude-agent-acp"],
        package="@agentclientprotocol/claude-agent-acp@0.101.0",
        home="~/.claude",
        home_variable="CLAUDE_CONFIG_DIR",
        settings_file="settings.json",
        env=["ANTHROPIC_*", "CLAUDE_CODE_*", "AWS_REGION", "CLOUD_ML_REGION"],
        login_files=(".credentials.json", "settings.json"),
        session_folders=("projects", "file-history"),
        addresses=providers.of_claude,
        mode="default",
        variables={"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false"},  # a model call after each turn, for nobody
        hooks_off={"claudeCode": {"options": {"settingSources": ["user"]}}},
    ),
    "codex": Agent(
        command=["codex-acp"],
        package="@agentclientprotocol/codex-acp@2.13.0",
        home="~/.codex",
        home_variable="CODEX_HOME",
        settings_file="config.toml",
        env=["OPENAI_API_KEY", "CODEX_*", "MODEL_PROVIDER"],
        login_files=("auth.json", ".env"),
        session_folders=("sessions",),
        database_variable="CODEX_SQLITE_HOME",
        addresses=providers.of_codex,
        mode="workspace-write",
        confined_mode="agent-full-access",
        hooks_folder=".codex",
    ),
    "gemini": Agent(
        command=["gemini", "--acp"],
        package="@google/gemini-cli@0.72.0",
        home="~/.gemini",
        settings_file="settings.json",
        env=[
            "GEMINI_*",
            "GOOGLE_API_KEY",
            "GOOGLE_*_BASE_URL",
            "GOOGLE_GENAI_*",
            "CODE_ASSIST_ENDPOINT",
            *_GOOGLE_PROJECT,
        ],
        login_files=("oauth_creds.json", ".env"),
        session_folders=("tmp",),
        addresses=providers.of_gemini,
        mode="default",
        variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # or it starts no MCP server, not even rooroo's
        hooks_folder=".gemini",
    ),
}


def configured(name: str, tables: dict[str, AgentOptions]) -> Agent:
    """The preset, changed by the config's table. A known program keeps its preset under another name too."""
    given = tables.get(name, AgentOptions())
    by_program = (preset for preset in PRESETS.values() if _starts(given.command, preset))
    preset = next(by_program, PRESETS.get(name, Agent()))
    changes = given.model_dump(exclude_defaults=True) | {"name": f"agent/{name}", "env": [*preset.env, *given.env]}
    return preset.model_copy(update=changes)


def _starts(command: list[str], preset: Agent) -> bool:
    """Whether the command names the preset's program, or its package, as with npx."""
    package = preset.package.rpartition("@")[0]
    return bool(command) and (Path(command[0]).name == preset.command[0] or any(package in word for word in command))
