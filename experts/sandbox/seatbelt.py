"""The macOS sandbox. It has never been run on a Mac: only the start-up self-test checks it."""

import json
import shutil
from pathlib import Path

from experts.sandbox.policy import Confinement
from experts.secrets import is_secret_file

TEMP_PARENT: str | None = "/tmp"  # the usual one leaves no room in a socket's 104-byte path
# macOS's own mktemp ignores TMPDIR, so the system's temp folders stay writable. Tests may start local servers.
_CLOSED = """
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (regex #"^/dev/(fd/|ttys)"))
(allow file-write* (subpath "/private/tmp") (regex #"^/private/var/folders/[^/]+/[^/]+/T(/|$)"))
(deny network*)
(allow network-bind (local ip))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny appleevent-send)
(deny lsopen)
"""
_OFFLINE = '(deny mach-lookup (global-name "com.apple.SecurityServer"))'  # the keychain, which TLS needs
_ONLINE = """
(allow network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
"""
_RULES = {
    "writable": "(allow file-read* file-write* (subpath {0}))",
    "read_only": "(deny file-write* (subpath {0}))",
    "hidden": "(deny file-read-data file-write* (subpath {0}))",
    "absent": "(deny file-read* file-write* (subpath {0}))",
    "sockets": "(allow network-bind (local unix-socket (subpath {0})))\n"
    "(allow network-outbound (remote unix-socket (subpath {0})))",
}


def find() -> str | None:
    return shutil.which("sandbox-exec", path="/usr/bin")


def wrap(program: str, box: Confinement) -> list[str]:
    """The words to put before a command. In a profile, the last rule that matches wins."""
    profile, env = ["(version 1)", "(allow default)"], []
    if box.temp:
        profile += [_CLOSED, _ONLINE if box.network else _OFFLINE, _rule("writable", box.temp)]
        profile += [_rule("sockets", path) for path in (box.temp, box.folder, *box.writable)]
        env = [f"TMPDIR={box.temp}"]
    for kind, path in box.rules():
        # A .env that can be seen but not read makes dotenv libraries raise. One that cannot be seen is skipped.
        profile.append(_rule("absent" if kind == "hidden" and is_secret_file(path.name) else kind, path))
    return [program, "-p", "\n".join(profile), "/usr/bin/env", *env]


def _rule(kind: str, path: Path) -> str:
    return _RULES[kind].format(json.dumps(str(path), ensure_ascii=False))
