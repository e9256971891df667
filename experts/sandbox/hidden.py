"""Finds the paths that commands must not read, although they lie in a folder that is lent."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from experts.git_queries import git_output
from experts.permissions.credentials import file_holds_login, is_users_credential
from experts.permissions.path_guard import STATE, PathGuard
from experts.permissions.walk import INSTALLED
from experts.secrets import is_secret_file

DEPENDENCIES = INSTALLED | {"site-packages"}  # they stay, though .rooignore often lists them: checks need them
_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass .vault-token .password-store
    .config/gcloud .config/gh .config/git/credentials .config/op .local/share/keyrings .cargo/credentials
    .cargo/credentials.toml .gem/credentials .terraform.d .cache/huggingface/token .cache/huggingface/stored_tokens
    .config/temporalio
    .claude .claude.json .codex .gemini .env .mozilla .config/google-chrome .config/chromium Library/Keychains
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .config/fish .bash_history .zsh_history
"""
_NAMES_A_SECRET = """
    SSH_AUTH_SOCK XDG_RUNTIME_DIR DOCKER_HOST GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE KUBECONFIG
    TEMPORAL_CONFIG_FILE TEMPORAL_TLS_CLIENT_KEY_PATH CLAUDE_CONFIG_DIR CODEX_HOME
"""


def in_home(home: Path) -> list[Path]:
    """The usual credentials, for when the workspace is the home folder or the user lends all of it."""
    return [home / name for name in _CREDENTIALS.split()]


def named_by_variables() -> list[Path]:
    values = (os.environ.get(name, "").removeprefix("unix://") for name in _NAMES_A_SECRET.split())
    return [Path(value) for value in values if value.startswith("/")]


def in_project(guard: PathGuard, top: Path, workspace: Path) -> Iterator[Path]:
    """What is hidden under `top`: by the guard in the workspace, and by its name in the rest of the repository."""
    prefix = "" if workspace == top else f"{workspace.relative_to(top).as_posix()}/"
    folders = deque([(str(top), "")])
    while folders:
        folder, above = folders.popleft()
        with suppress(OSError), os.scandir(folder) as scan:
            for entry in scan:
                name = above + entry.name
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112 - never raises
                if entry.name in DEPENDENCIES or name in (prefix + STATE, f"{prefix}.rooignore"):
                    continue
                if is_hidden(guard, prefix, name, is_folder):
                    if not os.path.lexists(f"{entry.path}/pyvenv.cfg"):
                        yield Path(entry.path)
                elif is_folder and not entry.is_symlink():
                    folders.append((entry.path, f"{name}/"))


def in_git_folder(git_dir: Path, files: Path, hidden: list[Path]) -> list[Path]:
    """What an inner repository's git folder would hand over: a login, or a hidden file that it tracks."""
    inside = [path.relative_to(files).as_posix() for path in hidden if files in path.parents and path.name != ".git"]
    options = (f"--git-dir={git_dir}", f"--work-tree={files}", "--literal-pathspecs")
    is_tracked = inside and git_output(files, *options, "ls-files", "-z", "--", *inside)
    content = [git_dir / "objects", git_dir / "lfs"] if is_tracked or any(map(files.is_relative_to, hidden)) else []
    return [*content, *filter(file_holds_login, [git_dir / "config"])]


def is_hidden(guard: PathGuard, prefix: str, name: str, is_folder: bool) -> bool:
    """`name` is relative to the top of the repository, and `prefix` leads from there to the workspace."""
    if name.startswith(prefix):
        return guard.hidden(name.removeprefix(prefix), is_folder) is not None
    leaf = name.rpartition("/")[2]
    if leaf == ".git" or is_folder:
        return leaf in (".git", STATE)
    return is_secret_file(leaf) or is_users_credential(guard.home.parents[prefix.count("/") - 1], name)
