"""The macOS sandbox. It has never been run on a Mac: only the start-up self-test checks it."""

import json
import shutil
from pathlib import Path

from experts.sandbox.policy import Confinement

_CLOSED = """
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (regex #"^/dev/(fd/|ttys)"))
(deny network*)
(deny appleevent-send)
(deny lsopen)
(deny mach-lookup (global-name "com.apple.SecurityServer"))
"""
_NETWORK = """
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
"""
_RULES = {
    "writable": "(allow file-read* file-write* (subpath {0}))",
    "read_only": "(deny file-write* (subpath {0}))",
    "hidden": "(deny file-read-data file-write* (subpath {0}))",
}


def find() -> str | None:
    return shutil.which("sandbox-exec", path="/usr/bin")


def wrap(program: str, box: Confinement) -> list[str]:
    """The words to put before a command. In a profile, the last rule that matches wins."""
    profile, env = ["(version 1)", "(allow default)"], []
    if box.temp:
        profile += [_CLOSED, _NETWORK if box.network else "", _rule("writable", box.temp)]
        env = [f"TMPDIR={box.temp}"]
    profile += [_rule(kind, path) for kind, path in box.rules()]
    return [program, "-p", "\n".join(profile), "/usr/bin/env", *env]


def _rule(kind: str, path: Path) -> str:
    return _RULES[kind].format(json.dumps(str(path), ensure_ascii=False))
