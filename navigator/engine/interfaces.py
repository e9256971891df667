"""The person at the terminal, as the engine sees them. A headless run has none."""

from typing import Protocol


class User(Protocol):
    async def ask(self, task_id: str, question: str) -> str | None:
        """None if they leave it for later."""

    async def choose(self, task_id: str, text: str, choices: list[str]) -> str:
        """One of the choices. The last is the safe one, taken when input ends."""

    async def approve(self, task_id: str, what: str) -> bool: ...

    async def edit(self, text: str) -> str:
        """The text after they have changed it in their editor."""
