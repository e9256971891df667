"""This process's environment variables, as the programs that rooroo starts may see them."""

import os
import re
from functools import cache

NO_PLUGINS = ("PYDANTIC_DISABLE_PLUGINS", "__all__")  # for this process only
# By these, a git hook points git at its repository.
REPOSITORY_VARIABLE = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX"
    r"|NAMESPACE|QUARANTINE_PATH|SHALLOW_FILE|GRAFT_FILE|IMPLICIT_WORK_TREE|CONFIG)"
)

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PASSPHRASE|PAT|AUTH|CREDENTIALS?|COOKIE)(?:_|$)"
    r"|(?:API|ACCESS|SECRET|PRIVATE)KEY|(?:TOKEN|SECRETS?|PASSWORD|PASSWD|_PWD)(?:_|\d*$)",
    re.IGNORECASE,
)
_ONLY_LOOKS_SECRET = re.compile(r"SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+|\w*_PASS_ENV")


def keyless_env() -> dict[str, str]:
    """Without secrets or rooroo's own settings."""
    others = (pair for pair in os.environ.items() if pair != NO_PLUGINS and not pair[0].startswith("ROOROO_"))
    return {name: value for name, value in others if not is_secret_name(name)}


def git_env() -> dict[str, str]:
    """Also without the variables that would point git at another repository."""
    return {name: value for name, value in keyless_env().items() if not REPOSITORY_VARIABLE.fullmatch(name)}


@cache
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ONLY_LOOKS_SECRET.fullmatch(name)
