"""The tests of one run of a command, by how they ended."""

from typing import Literal

from pydantic import BaseModel

Outcome = Literal["passed", "failed", "skipped"]
UNNAMED = ""  # stands for each test that the runner only counted


class Results(BaseModel):
    """A name reads `file::group::test[parameters]`, with the parts that the runner knows. It can occur twice."""

    passed: list[str] = []
    failed: list[str] = []
    skipped: list[str] = []  # expected failures too
    unfinished: bool = False  # a runner started, and never reached its end

    def add(self, name: str, outcome: Outcome) -> None:
        {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}[outcome].append(name)


def joined(parts: list[Results]) -> Results:
    return Results(
        passed=[name for part in parts for name in part.passed],
        failed=[name for part in parts for name in part.failed],
        skipped=[name for part in parts for name in part.skipped],
        unfinished=any(part.unfinished for part in parts),
    )
