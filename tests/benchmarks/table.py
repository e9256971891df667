"""The results as Markdown."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

_UNITS = {"s": (1, ",.2f"), "ms": (1e3, ",.1f"), "MB": (1e-6, ",.0f")}


@dataclass(frozen=True)
class Row:
    """With a peer, `limit` is on the ratio to it. The direct figure is the one judged, if there is one."""

    measure: str
    unit: str
    limit: float
    direct: float | None = None
    litellm: float | None = None
    peer: str = ""
    peer_figure: float = 1

    def cells(self) -> list[str]:
        judged = self.litellm if self.direct is None else self.direct
        against = f"{self.peer}: {shown(self.peer_figure, self.unit)}" if self.peer else ""
        target = f"{self.limit:.3g}×" if self.peer else shown(self.limit, self.unit)
        result = "met" if judged / self.peer_figure <= self.limit else "**missed**"
        if judged < 0 or self.peer_figure <= 0:  # a slope that the noise has drowned
            result = "**too noisy**"
        return [self.measure, self._cell(self.direct), self._cell(self.litellm), against, f"≤ {target}", result]

    def _cell(self, figure: float | None) -> str:
        if figure is None:
            return ""
        return shown(figure, self.unit) + (f" ({figure / self.peer_figure:.2f}×)" if self.peer else "")


def shown(figure: float, unit: str) -> str:
    factor, style = _UNITS.get(unit, (1, ",.0f"))
    return f"{figure * factor:{style}} {unit}"


def markdown(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *rows])


def targets(rows: list[Row]) -> str:
    head = ["Measure", "rooroo, direct", "rooroo, litellm", "Against", "Target", "Result"]
    return markdown(head, [row.cells() for row in rows])


def machine() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}. "
        f"Python {platform.python_version()}, git {git}, rooroo {version('rooroo')}."
    )
