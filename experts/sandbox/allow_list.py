"""Which commands the user's allow-list covers."""

import re
import shlex

# Words, globs and quoted text: nothing with which a shell chains, redirects, substitutes or escapes.
_ONE_COMMAND = re.compile(r"""(?:[\w \t@%+=:,./*?\[\]~-]|'[^']*'|"[^"$`\\]*")*""")


def is_listed(command: str, allowed: list[str]) -> bool:
    """True if the command is an entry exactly, or is one simple command that starts with an entry's words."""
    command, words = command.strip(), _words(command.strip())
    prefixes = filter(None, map(_words, allowed))
    return command in filter(None, allowed) or any(words[: len(prefix)] == prefix for prefix in prefixes)


def _words(command: str) -> list[str]:
    return shlex.split(command) if _ONE_COMMAND.fullmatch(command) else []
