"""Installs each peer in a virtual environment of its own, once."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rooroo-benchmarks")

REQUIREMENTS = {
    "langgraph": ["langgraph>=1.3,<2", "langgraph-checkpoint-sqlite>=3.1,<4", "langchain-openai>=1.8,<2"],
    "pydantic-ai": ["pydantic-ai-slim[openai]>=2.82,<3"],
    "mini-swe-agent": ["mini-swe-agent>=2.4,<3"],
}


def programs_of(peer: str, cache: Path) -> Path:
    """The environment's bin folder. It is made again if the requirements change or an install was cut short."""
    folder = cache / f"{peer}-py{sysconfig.get_python_version()}"
    stamp, wanted = folder / "requirements.txt", "\n".join(REQUIREMENTS[peer])
    if not (stamp.exists() and stamp.read_text() == wanted and (folder / "bin/python").exists()):
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        for command in _install_commands(folder, REQUIREMENTS[peer]):
            ran = subprocess.run(command, capture_output=True, text=True)
            if ran.returncode:
                sys.exit(f"{peer} could not be installed:\n{ran.stdout[-1500:]}{ran.stderr[-1500:]}")
        stamp.write_text(wanted)
    return folder / "bin"


def versions_of(peer: str, cache: Path) -> str:
    names = [requirement.translate(str.maketrans("[=>", "   ")).split()[0] for requirement in REQUIREMENTS[peer]]
    script = "import sys, importlib.metadata as m; print(*(f'{n} {m.version(n)}' for n in sys.argv[1:]), sep=', ')"
    return subprocess.check_output([programs_of(peer, cache) / "python", "-c", script, *names], text=True).strip()


def _install_commands(folder: Path, requirements: list[str]) -> list[list]:
    python, create = folder / "bin/python", [sys.executable, "-m", "venv", "--clear", folder]
    if uv := shutil.which("uv"):
        return [[*create, "--without-pip"], [uv, "pip", "install", "--python", python, *requirements]]
    return [create, [python, "-m", "pip", "install", *requirements]]
