"""What one task may touch, as plain data."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from experts.permissions.hosts import Host, host_of, read_setting
from experts.roles.role import Role


class CommandPolicy(BaseModel):
    """The machine owner's choices about commands."""

    commands: Literal["auto", "ask", "allow", "deny"] = "auto"
    """Whether experts' commands run: `auto`, `ask`, `allow` or `deny`."""
    allow_commands: list[str] = []
    """Commands that run without asking, by their first words."""
    command_timeout: float = Field(600, gt=0)
    """Seconds for one command."""
    network: bool | list[str] = False
    """`true`, or the hosts that sandboxed commands may reach."""
    services: str = ""
    """A script that starts servers for each check and command."""
    expose: list[str] = []
    """Hidden files, such as `.env`, that checks may read."""
    pass_env: list[str] = []
    """More variables that commands get, as names or globs."""
    sandbox_readable: list[str] = []
    """More folders that sandboxed commands may read."""
    sandbox_writable: list[str] = []
    """More folders that sandboxed commands may write."""

    @property
    def hosts(self) -> list[Host]:
        return [host_of(entry) for entry in self.network] if isinstance(self.network, list) else []

    @field_validator("network", mode="before")
    @classmethod
    def _network(cls, value: object) -> bool | list[str]:
        return read_setting(value)


class Access(BaseModel):
    role: Role
    folder: Path  # where the task's edits go: the workspace itself, or its place in a worktree
    home: Path  # the workspace, which always holds .rooroo/ and memory-bank/
    task_id: str
    plan_id: str | None = None
    protect: list[str] = []  # gitignore-style globs that must not change
    others: list[Role] = []  # teammates, so that a refusal can name the role that is allowed
    is_blind: bool = False  # it must not learn of the task's work, so it gets neither .rooroo/ nor the memory bank
    is_examined: bool = False  # git's unreachable objects hold both the work and the examiner's tests, so it gets none
    fills_cache: bool = False  # only the user's commands and landed code run, so later checks may use what they cache

    @property
    def owner(self) -> str:
        """Whose leftovers its commands may find. A task's examiner shares none with its author."""
        return f"{self.task_id}/examiner" if self.is_blind else self.task_id
