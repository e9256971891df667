"""What a sandboxed command may write and what it cannot see, on any operating system."""

import glob
import hashlib
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from experts.errors import UserError
from experts.folders import user_folder
from experts.permissions.path_guard import HOME_FOLDERS, STATE, PathGuard
from experts.permissions.walk import INSTALLED
from experts.sandbox import git_folder
from experts.sandbox.view import Overlay, View
from experts.secrets import is_secret_file, learn_file

MOST_HIDDEN = 2000  # each is a mount, and bubblewrap takes 9,000 arguments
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
_CACHES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "YARN_CACHE_FOLDER", "GOCACHE", "CCACHE_DIR")
# Test tools write locks and scratch files in these, even when they download nothing.
_HOMES = ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "PRE_COMMIT_HOME", "CARGO_HOME", "GOPATH", "GRADLE_USER_HOME")
_IN_PROJECT = ("RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "CARGO_TARGET_DIR", "COVERAGE_FILE")


@dataclass
class Confinement:
    """All paths are real ones. Where two rules overlap, the deeper path wins, and then the stricter rule."""

    folder: Path
    temp: Path | None = None  # None leaves the rest of the machine open: only `read_only` applies
    network: bool = False
    writable: list[Path] = field(default_factory=list)
    read_only: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    needed: list[Path] = field(default_factory=list)  # stays readable even if it lies in the host's temp folder
    aliases: dict[Path, Path] = field(default_factory=dict)  # a place -> the folder to show there
    overlays: dict[Path, Overlay] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    secret_files: list[str] = field(default_factory=list)  # those hidden in the workspace, for advice
    outbox: str | None = None  # where the task's commands can leave artifacts

    def source(self, path: Path) -> Path:
        """What is mounted at this path."""
        place = next((place for place in (path, *path.parents) if place in self.aliases), None)
        return self.aliases[place] / path.relative_to(place) if place else path

    def rules(self) -> list[tuple[str, Path]]:
        """In the order in which to apply them."""
        kinds = {"writable": self.writable, "read_only": self.read_only}
        kinds |= {"overlay": list(self.overlays), "hidden": self.hidden}
        rules = dict.fromkeys((kind, path) for kind, paths in kinds.items() for path in paths)
        return sorted(rules, key=lambda rule: len(rule[1].parts))


def project_only(guard: PathGuard) -> Confinement:
    """Nothing is limited, except that the project cannot be changed."""
    return Confinement(guard.folder, network=True, read_only=[guard.folder, guard.home, *_git_folders(guard.folder)])


def download_cache(home: Path) -> Path:
    """Where package managers and compilers keep their caches, for all the sandboxed commands of a workspace."""
    return user_folder("cache") / "sandbox" / hashlib.sha256(os.fsencode(home)).hexdigest()[:16]


def confine(guard: PathGuard, temp: Path, *, edits: bool, network: bool, also_writable: list[str]) -> Confinement:
    folder, home = guard.folder, guard.home
    cache = download_cache(home)
    box = Confinement(folder, temp, network)
    box.writable = _real(home / os.path.expanduser(path) for path in also_writable)  # noqa: PTH111 - never raises
    (box.writable if edits else box.read_only).append(folder)
    with suppress(OSError):  # with a read-only home folder, tools do without a cache
        cache.mkdir(parents=True, exist_ok=True)
        box.writable.append(cache.resolve())
        box.env = {name: str(cache / name.lower()) for name in _CACHES + (() if edits else _IN_PROJECT)}
    if not network:
        box.env["UV_NO_SYNC"] = "1"  # or `uv run` tries to rebuild the project, which takes a download
    box.read_only += _git_folders(folder)
    _make_read_only(box, [folder / ".rooignore", *(home / name for name in HOME_FOLDERS)])
    if home != folder:
        box.read_only.append(home)
        _share_home_folders(box, home)
    _hide_project_secrets(box, guard)
    _hide_user_secrets(box)
    programs, libraries = _folders_in("PATH"), _folders_in("PYTHONPATH")
    box.needed = [*programs, *libraries, *_real(path / "python3" for path in programs), _user_home(), home]
    box.needed += [guard.access.folder, Path(sys.prefix), Path(sys.base_prefix), Path("/etc/resolv.conf").resolve()]
    return box


def exposed_paths(home: Path, patterns: list[str]) -> list[Path]:
    """The existing paths that the `expose` setting names."""
    expanded = (os.path.expanduser(pattern) for pattern in patterns)  # noqa: PTH111 - never raises
    names = (name for pattern in expanded for name in glob.glob(pattern, root_dir=home, include_hidden=True))  # noqa: PTH207
    return [Path(os.path.normpath(home / name)) for name in names]


def expose(box: Confinement, paths: list[Path], view: View | None) -> None:
    shown = _real(paths)
    if view and view.checkout:
        shown += [view.top / path.relative_to(view.checkout) for path in paths if view.checkout in path.parents]
    box.hidden = [path for path in box.hidden if not any(map(path.is_relative_to, shown))]
    box.read_only += shown
    box.secret_files = [name for name in box.secret_files if not any(path.match(name) for path in paths)]


def home_folders() -> list[Path]:
    """The user's home folder, and the homes of tools that are set to be elsewhere."""
    named = [Path(os.environ.get(name, "")) for name in _HOMES]
    folders = {path for path in _real(filter(Path.is_absolute, named)) if path.is_dir() and path.parent != path}
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))


def discard_writes(box: Confinement, folders: list[Path]) -> None:
    """Let the command write in these folders, in memory only, unless another rule covers them."""
    covered = box.writable + box.read_only + box.hidden
    box.overlays |= {path: Overlay([path]) for path in folders if not any(map(path.is_relative_to, covered))}


def add_view(box: Confinement, view: View, *, may_write_git: bool) -> None:
    """Add the rules for what the view has lent, and mount the worktree at the checkout's path."""
    git = view.top / ".git"
    if git.is_dir() and may_write_git:
        box.read_only = [path for path in box.read_only if path != git]
        box.writable.append(git)
    elif (git / "lfs").is_dir():
        box.writable.append(git / "lfs")  # `git diff` stores a changed LFS file there
    if view.git:
        box.needed.append(view.git.common)
    if view.place != view.top:
        _mount_at_checkout(box, view)
    box.overlays |= view.overlays
    box.aliases |= view.read_only
    box.read_only += view.read_only


def _mount_at_checkout(box: Confinement, view: View) -> None:
    """Repeat each rule about the worktree at the checkout's path, in place of the checkout's own rules."""
    top, place = view.top, view.place
    lent = [*view.overlays, *view.read_only]
    in_lent = [path for path in box.hidden if any(map(path.is_relative_to, lent))]
    opened_by_user = [path for path in box.writable if place in path.parents]
    aliases = {place: top} | {path: path for path in in_lent + opened_by_user}
    for paths in (box.writable, box.read_only, box.hidden):
        twins = {place / path.relative_to(top): box.source(path) for path in paths if path.is_relative_to(top)}
        paths[:] = [*(path for path in paths if not path.is_relative_to(place)), *twins]
        aliases |= twins
    box.aliases |= aliases
    box.hidden += in_lent
    box.writable += opened_by_user
    box.needed.append(top)
    box.folder = place / box.folder.relative_to(top)
    if place not in box.writable:
        box.read_only.append(place)


def _make_read_only(box: Confinement, paths: list[Path]) -> None:
    """Make paths read-only. Symlinks that leave the project are skipped: a rule would reveal their targets."""
    box.read_only += [path for path in _real(paths) if path.is_relative_to(box.folder)]


def _share_home_folders(box: Confinement, home: Path) -> None:
    for name in HOME_FOLDERS:
        place = box.folder / name
        if (home / name).is_dir() and not (home / name).is_symlink() and not place.is_symlink():
            with suppress(OSError):
                place.mkdir(exist_ok=True)  # git does not see an empty folder
                box.aliases[place] = home / name
                box.read_only.append(place)


def _hide_project_secrets(box: Confinement, guard: PathGuard) -> None:
    found = [path for root in {guard.folder, guard.home} for path in _hidden_by_guard(guard, root)]
    top = git_folder.top_of(guard.home)
    for above in guard.home.parents:
        if above.is_relative_to(top):
            found += [path for path in above.glob(".env*") if is_secret_file(path.name) and path.is_file()]
    if len(found) > MOST_HIDDEN:
        raise UserError(
            f"The sandbox would have to hide {len(found)} separate paths, and can hide {MOST_HIDDEN}. "
            "Name folders instead of single files in .rooignore, or pass --commands allow."
        )
    for path in found:
        if is_secret_file(path.name):
            learn_file(path)
            if path.is_relative_to(guard.home):
                box.secret_files.append(path.relative_to(guard.home).as_posix())
        if path.name.lower() == ".git":
            _make_read_only(box, [path])
        else:
            box.hidden += [real for real in _real([path]) if not box.folder.is_relative_to(real)]
    for place, source in box.aliases.items():
        box.hidden += [place / path.relative_to(source) for path in box.hidden if path.is_relative_to(source)]


def _hidden_by_guard(guard: PathGuard, root: Path) -> Iterator[Path]:
    """All that the guard hides. Installed dependencies stay, though .rooignore often lists them: checks need them."""
    folders = deque([(str(root), "")])
    while folders:
        folder, prefix = folders.popleft()
        with suppress(OSError), os.scandir(folder) as scan:
            for entry in scan:
                name, is_folder = prefix + entry.name, os.path.isdir(entry)  # noqa: PTH112 - never raises
                if name in (STATE, ".rooignore") or entry.name in INSTALLED or entry.name == "site-packages":
                    continue
                if guard.hidden(name, is_folder):
                    if not os.path.lexists(f"{entry.path}/pyvenv.cfg"):
                        yield Path(entry.path)
                elif is_folder and not entry.is_symlink():
                    folders.append((entry.path, f"{name}/"))


def _hide_user_secrets(box: Confinement) -> None:
    config, state, cache = user_folder("config"), user_folder("state"), user_folder("cache")
    for path in map(Path.resolve, (config, state, cache)):
        around = [root for root in box.writable if path.is_relative_to(root)]
        if around:
            # For a workspace that is the home folder: make each parent a mount point, which cannot be renamed.
            with suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
            box.writable += [above for above in path.parents if above.is_relative_to(around[0]) and above.exists()]
    named = [os.environ.get(name, "").removeprefix("unix://") for name in _NAMES_A_SECRET.split()]
    secrets = [config, state, *(_user_home() / name for name in _CREDENTIALS.split()), *map(Path, named)]
    box.hidden += [path for path in _real(filter(Path.is_absolute, secrets)) if path != box.folder]
    box.read_only += _real([cache])


def _git_folders(folder: Path) -> list[Path]:
    """The nearest .git, and for a worktree or submodule, the folders that it points to."""
    git = git_folder.find(folder)
    if git is None:
        return []
    dot_git = git.top / ".git"
    link_file = [dot_git] if dot_git.is_file() and not dot_git.is_symlink() else []
    return link_file + [path for path in (git.own, git.common) if os.path.lexists(path / "HEAD")]


def _folders_in(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry.startswith("/")]


def _user_home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 - never raises


def _real(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)]
