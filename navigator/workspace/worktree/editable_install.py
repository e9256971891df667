"""Spots an editable install, through which a check in a worktree would import the main checkout instead."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit


def explain(root: Path, top: Path) -> str | None:
    """Reads files only: the project's own interpreter is not trusted to run."""
    prefixes = [Path(python).parent.parent for name in ("python", "python3") if (python := shutil.which(name))]
    prefixes += [folder / name for folder in (root, top) for name in (".venv", "venv")]
    prefixes += [
        Path(os.environ[name]) / below
        for name, below in (("VIRTUAL_ENV", ""), ("HOME", ".local"))
        if name in os.environ
    ]
    for prefix in dict.fromkeys(prefixes):
        for packages in prefix.glob("lib/python*/*-packages"):
            for record, target in _targets(packages):
                if target.is_relative_to(top) and not target.is_relative_to(prefix.resolve()):
                    return (
                        f"{record} is an editable install of {target}. With that Python, a check in a worktree may "
                        "import your checkout and not the task's work. Give each worktree an environment of its own "
                        'with the config\'s `setup` (such as "python -m venv .venv && .venv/bin/pip install -e ."), '
                        "or start the check with PYTHONPATH=src, or use --isolation inplace."
                    )
    return None


def _targets(packages: Path) -> Iterator[tuple[Path, Path]]:
    for record in packages.glob("*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                yield record.parent, Path(unquote(urlsplit(origin["url"]).path)).resolve()
    for record in (*packages.glob("*.pth"), *packages.glob("*.egg-link")):
        with suppress(OSError, ValueError):
            yield from ((record, Path(x).resolve()) for x in record.read_text().splitlines() if x.startswith("/"))
