"""One line of `rooroo doctor`'s report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "skipped", "warning", "problem"]  # a problem would stop a run
    text: str
    fix: str = ""  # empty if the text already says how to fix it
