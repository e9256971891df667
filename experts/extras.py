"""The command that adds an extra to this very installation."""

import json
import shlex
import sys
from urllib.parse import unquote, urlsplit


def install_command(extra: str) -> str:
    """Never by the name alone: rooroo is on no package index, where that name may be somebody else's."""
    from importlib.metadata import distributions

    recorded = next(filter(None, (found.read_text("direct_url.json") for found in distributions(name="rooroo"))), "{}")
    origin = json.loads(recorded)
    if "dir_info" in origin:
        words = ["-e"] * bool(origin["dir_info"].get("editable")) + [
            f"{unquote(urlsplit(origin['url']).path)}[{extra}]"
        ]
    elif vcs := origin.get("vcs_info"):
        url = origin["url"].replace("file:///", "file://localhost/")  # older pips need a host here
        words = [f"rooroo[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif origin:
        words = [f"rooroo[{extra}] @ {origin['url']}"]
    else:
        words = [f"YOUR-CLONE[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *words])
