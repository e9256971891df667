"""The command that adds an extra to this installation."""

import json
import shlex
import sys
from urllib.parse import unquote, urlsplit


def install_command(extra: str) -> str:
    """Uses the original source, because a package called rooroo on an index may be someone else's."""
    from importlib.metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="rooroo"))
    origin = json.loads(next(filter(None, records), "{}"))
    if "dir_info" in origin:
        folder = f"{unquote(urlsplit(origin['url']).path)}[{extra}]"
        words = ["-e", folder] if origin["dir_info"].get("editable") else [folder]
    elif vcs := origin.get("vcs_info"):
        url = origin["url"].replace("file:///", "file://localhost/")  # older pips need a host here
        words = [f"rooroo[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif origin:
        words = [f"rooroo[{extra}] @ {origin['url']}"]
    else:
        words = [f"YOUR-CLONE[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *words])
