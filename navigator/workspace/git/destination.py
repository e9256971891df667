"""Where commits go."""

from collections.abc import Mapping

from navigator.workspace.git import landing
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, Repo


class CheckedOut:
    """The branch that the user had checked out when the run started."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._head = repo.head()

    def tip(self) -> Head:
        """If the user has switched branch, the last tip that we saw. `advance` then says why the task has to wait."""
        head = self._repo.head()
        if head.ref == self._head.ref:
            self._head = head
        return self._head

    def advance(self, head: Head, new: str, edits: Mapping[str, Edit]) -> bool:
        """Move from `head` to its child `new`. False if the tip has moved. Raises CannotLand."""
        return landing.fast_forward(self._repo, head, new, edits)
