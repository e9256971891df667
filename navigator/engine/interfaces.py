"""What the engine needs from the terminal."""

from typing import Protocol

from navigator.store.activity import Event


class User(Protocol):
    """The person who answers. A headless run has none."""

    async def ask(self, task_id: str, question: str) -> str | None:
        """None if they leave it for later."""

    async def choose(self, task_id: str, text: str, choices: list[str]) -> str:
        """One of the choices. The last is the safe one, taken when input ends."""

    async def approve(self, task_id: str, what: str) -> bool: ...

    async def edit(self, text: str) -> str:
        """The text after they have changed it in their editor."""


class Listener(Protocol):
    """Shows the run as it happens."""

    def show(self, event: Event) -> None: ...

    def stream(self, task_id: str, text: str) -> None:
        """A piece of a model's reply; empty while the next reply is awaited. It is not logged."""
