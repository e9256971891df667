"""Recognises the files in which people keep keys and logins."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from experts.git_queries import git_output

_NAME = re.compile(
    r"""
      .+\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|ovpn|tfvars|tfvars\.json|tfstate|tfstate\.backup)
    | [._]netrc | \.(npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|dev\.vars|vault[_-](token|pass)\w*|s3cfg|boto)
    | id_(rsa|dsa|ecdsa|ed25519)[\w-]* | kubeconfig | (auth|tokens?)\.(json|toml|txt) | \.?token | local\.settings\.json
    | (.*[._-])?(credentials|secrets?)([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|csv|txt|xml|properties)
    | \.?(credentials|secrets) | .*(service[_-]?account|firebase-adminsdk).*\.json
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PUBLIC = re.compile(r"(?:^|[._-])(?:example|sample|template|schema|cacerts?|ca-bundle)[._-]", re.IGNORECASE)
_KEY_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets"}
_DEPENDENCIES = {"node_modules", "site-packages", "vendor", ".venv", ".tox", ".terraform"}
_LOGIN = re.compile(
    r"""
      (?<!ssh)://[^\s/@]+@ | ://[^\s/@:]*:(?!\d+/)[^\s@]+@ | ^[\w.-]+:[^\s/@]+@[\w.-]+
    | [?&](key|sig|signature)= | PRIVATE\ KEY | \bBearer\ \S
    | (password|passwd|passphrase|secret|tokens?|_auth|authident|authorization|(api|access|private)[_-]?key
      |[._](key|pass)|(?-i:[a-z]Pass))
      ["']?\ *([=:]\ *(?!true\b|false\b)\S|>[^<\s])
    | \b_(auth|authToken|password)"?\ +[^\s=] | <httpHeaders> | ^BUNDLE_(?!MIRROR)\w+__(COM|DEV|IO|NET|ORG):
    | ^BUNDLE_\w+:\ *["']?[^\s:/"']+:[^\s/] | ://\S{1,500}/(t/[\w-]{20}|(?=[a-z]{0,19}\d)[a-z\d]{20})
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)  # Maven's own settings.xml has sample passwords in comments


def holds_login(text: str) -> bool:
    """Whether a setting, or a file of settings, has a password or a token in it."""
    return bool(_LOGIN.search(text))


def file_holds_login(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return holds_login(_COMMENT.sub("", stream.read(100_000).decode(errors="replace")))
    return False


def is_credential(name: str) -> bool:
    """Judged by the path alone. What an installed package ships, such as its certificates, is public."""
    *folders, file = name.split("/")
    has_the_name = (_NAME.fullmatch(file) and not _PUBLIC.search(file)) or not _KEY_FOLDERS.isdisjoint(folders)
    return bool(has_the_name) and _DEPENDENCIES.isdisjoint(folders)


def is_users_credential(home: Path, name: str) -> bool:
    """Whether the workspace holds such a file that git does not track. A tracked one is a setting or a test's data."""
    if not is_credential(name) or not os.path.lexists(home / name):
        return False
    index_time = 0
    with suppress(OSError):
        index_time = _index(home).stat().st_mtime_ns
    return name not in _tracked_credentials(home, index_time)


@lru_cache(maxsize=8)
def _index(home: Path) -> Path:
    return home / ("".join(git_output(home, "rev-parse", "--git-path", "index")).rstrip("\n") or ".git/index")


@lru_cache(maxsize=8)
def _tracked_credentials(home: Path, index_time: int) -> frozenset[str]:
    return frozenset(filter(is_credential, git_output(home, "ls-files", "-z", "--recurse-submodules")))
