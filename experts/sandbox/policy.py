"""Decides what a sandboxed command is lent, on any operating system."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from experts.errors import UserError
from experts.folders import private_folder, user_folder
from experts.paths import is_below, is_in, is_in_any, rebased
from experts.permissions.access import CommandPolicy
from experts.permissions.credentials import file_holds_login, is_credential
from experts.permissions.path_guard import EXAM, HOME_FOLDERS, PathGuard
from experts.sandbox import git_folder, hidden, toolchains
from experts.sandbox.confinement import Confinement
from experts.sandbox.view import Overlay, View
from experts.secrets import is_secret_file, learn_file

MOST_HIDDEN = 2000  # each is a mount, and bubblewrap takes 9,000 arguments
_TOX_BUILDS_A_WHEEL = "testenv.package=wheel;env_run_base.package=wheel;tool.tox.env_run_base.package=wheel"
_SOCKET_FOLDERS = ("/tmp", "/run", "/var/tmp")


def project_only(guard: PathGuard) -> Confinement:
    """Nothing is limited, except that the project cannot be changed."""
    return Confinement(guard.folder, network=True, read_only=[guard.folder, guard.home, *git_folders(guard.folder)])


def project_top(home: Path) -> Path:
    """The top of the workspace's repository, unless that is a repository of the user's whole home folder."""
    top = git_folder.top_of(home)
    return home if is_in(_user_home(), top) else top


def machine_rules(found: toolchains.Toolchains) -> Confinement:
    """The system and the toolchains, and for each home folder the name of a new one. They hold for every command."""
    box = Confinement(Path("/"))
    box.lend(found.lent)
    box.hidden += found.hidden
    places = toolchains.homes(os.environ)
    box.reach(places.values())
    real = {Path(os.path.realpath(place)) for place in places.values()} - {Path("/"), *box.readable}
    box.homes = {place: Path(str(n)) for n, place in enumerate(sorted(real)) if real.isdisjoint(place.parents)}
    return box


def lend_machine(box: Confinement, machine: Confinement, private: Path) -> None:
    """`machine` comes from `machine_rules`. The new home folders lie under `private`."""
    box.readable += machine.readable
    box.hidden += machine.hidden
    box.links |= machine.links
    box.homes = {place: private / name for place, name in machine.homes.items()}


def lend_settings(box: Confinement, settings: CommandPolicy, home: Path) -> None:
    """What the user has listed. Inside a folder that is named whole, the usual credentials stay hidden."""
    readable = box.reach(exposed_paths(home, settings.sandbox_readable))
    writable = box.reach(home / os.path.expanduser(path) for path in settings.sandbox_writable)  # noqa: PTH111
    open_anyway = [*writable, project_top(home)]
    box.read_only += [path for path in readable if not is_in_any(path, open_anyway)]
    box.readable += readable
    box.writable += writable
    box.readable = [path for path in box.readable if not is_in_any(path, writable)]
    secrets = hidden.named_by_variables()
    if is_in_any(_user_home(), [*readable, *open_anyway]):
        secrets += hidden.in_home(_user_home()) + list(filter(file_holds_login, [_user_home() / ".gitconfig"]))
    if Path("/") in readable:
        secrets += map(Path, _SOCKET_FOLDERS)
    named = {*readable, *writable, box.folder}
    own = [private_folder(kind) for kind in ("config", "state", "cache")] if is_in(_user_home(), home) else []
    secrets += [*own, user_folder("config"), user_folder("state"), user_folder("cache")]
    box.hidden = [path for path in box.hidden + _real(secrets) if path not in named]


def lend_project(box: Confinement, guard: PathGuard, view: View | None, *, edits: bool) -> None:
    folder, home = guard.folder, guard.home
    (box.writable if edits else box.read_only).append(folder)
    box.reach([guard.access.folder, guard.access.home])
    if not box.network:
        overrides = filter(None, [_TOX_BUILDS_A_WHEEL, os.environ.get("TOX_OVERRIDE")])
        # Both would rebuild the project in a new environment, which takes a download.
        box.env |= {"UV_NO_SYNC": "1", "TOX_OVERRIDE": ";".join(overrides)}
    _make_read_only(box, [folder / ".git", folder / ".rooignore", *(home / name for name in HOME_FOLDERS)])
    tops = {project_top(home): home} | ({view.top: folder} if view else {})
    box.read_only += [top for top in tops if top != folder]
    if home != folder and not guard.access.is_blind:
        _share_home_folders(box, home)
    withheld = HOME_FOLDERS if guard.access.is_blind else [guard.task_folder + EXAM]
    box.hidden += _real(home / name for name in withheld)
    _hide_project_secrets(box, guard, tops)


def exposed_paths(home: Path, patterns: list[str]) -> list[Path]:
    """The existing paths that a setting such as `expose` names."""
    expanded = (os.path.expanduser(pattern) for pattern in patterns)  # noqa: PTH111 - never raises
    names = (name for pattern in expanded for name in glob.glob(pattern, root_dir=home, include_hidden=True))  # noqa: PTH207
    return [Path(os.path.normpath(home / name)) for name in names]


def expose(box: Confinement, paths: list[Path], view: View | None) -> None:
    shown = box.reach(paths)
    if view and view.checkout:
        shown += [rebased(path, view.checkout, view.top) for path in paths if is_below(path, view.checkout)]
    box.hidden = [path for path in box.hidden if not is_in_any(path, shown)]
    box.read_only += shown
    box.secret_files = [name for name in box.secret_files if not any(path.match(name) for path in paths)]


def folders_in_homes(box: Confinement) -> list[Path]:
    """The lent folders in which test tools write locks and scratch files, even when they download nothing."""
    lent = [path for path, kind in box.rules().items() if kind == "readable" and path.is_dir()]
    return [path for path in lent if is_in_any(path, box.homes)]


def discard_writes(box: Confinement, folders: list[Path]) -> None:
    """Let the command write in those of the folders that it could only read. The writes stay in memory."""
    rules = box.rules()
    box.overlays |= {path: Overlay([path]) for path in folders if rules.get(path) == "readable"}


def add_view(box: Confinement, view: View) -> None:
    """Add the rules for what the view has lent, and mount the copy at the checkout's path."""
    if view.place != view.top:
        _mount_at_checkout(box, view)
    box.overlays |= view.overlays
    box.aliases |= view.read_only
    box.read_only += view.read_only


def hide_checkout(box: Confinement, view: View) -> None:
    """With no mounts, a script that names the checkout would test the user's code, and not the task's."""
    if view.checkout and view.checkout not in box.readable and not is_in(_user_home(), view.checkout):
        box.hidden.append(view.checkout)
        box.readable += view.originals


def put_in_home(box: Confinement, name: str, text: str) -> None:
    """Write a file in the folder that stands in for the user's home."""
    for place, private in box.homes.items():
        if is_in(_user_home(), place):
            folder = rebased(_user_home(), place, private)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(text))


def git_folders(folder: Path) -> list[Path]:
    """The nearest .git, and for a worktree or submodule, the folders that it points to."""
    git = git_folder.find(folder)
    if git is None:
        return []
    dot_git = git.top / ".git"
    link_file = [dot_git] if dot_git.is_file() and not dot_git.is_symlink() else []
    return link_file + [path for path in (git.own, git.common) if os.path.lexists(path / "HEAD")]


def _mount_at_checkout(box: Confinement, view: View) -> None:
    """Move each rule about the copy to the checkout's path, in place of the checkout's own rules."""
    top, place = view.top, view.place
    lent = [*view.overlays, *view.read_only]
    in_lent = [path for path in box.hidden if is_in_any(path, lent)]
    opened_by_user = [path for path in box.writable if is_below(path, place)]
    aliases = {place: top} | {path: path for path in in_lent + opened_by_user}
    for paths in (box.writable, box.read_only, box.hidden):
        moved = {rebased(path, top, place): box.source(path) for path in paths if is_in(path, top)}
        paths[:] = [*(path for path in paths if not is_in_any(path, (place, top))), *moved]
        aliases |= moved
    box.aliases |= aliases
    box.hidden += in_lent
    box.writable += opened_by_user
    box.folder = rebased(box.folder, top, place)


def _make_read_only(box: Confinement, paths: list[Path]) -> None:
    """Make paths read-only. Symlinks that leave the project are skipped: a rule would reveal their targets."""
    box.read_only += [path for path in _real(paths) if is_in(path, box.folder)]


def _share_home_folders(box: Confinement, home: Path) -> None:
    for name in HOME_FOLDERS:
        place = box.folder / name
        if (home / name).is_dir() and not (home / name).is_symlink() and not place.is_symlink():
            with suppress(OSError):
                place.mkdir(exist_ok=True)  # git does not see an empty folder
                box.aliases[place] = home / name
                box.read_only.append(place)


def _hide_project_secrets(box: Confinement, guard: PathGuard, tops: dict[Path, Path]) -> None:
    found = [path for top, workspace in tops.items() for path in hidden.in_project(guard, top, workspace)]
    if len(found) + len({path.parent for path in found} - tops.keys()) > MOST_HIDDEN:
        raise UserError(
            f"The sandbox would have to hide {len(found)} separate paths, and can hide {MOST_HIDDEN}. "
            "Name folders instead of single files in .rooignore, or pass --commands allow."
        )
    for path in found:
        if is_secret_file(path.name):
            learn_file(path)
        if (is_secret_file(path.name) or is_credential(path.name)) and is_in(path, guard.home):
            box.secret_files.append(path.relative_to(guard.home).as_posix())
        if path.name.lower() != ".git":
            box.hidden += [real for real in _real([path]) if not is_in(box.folder, real)]
        elif path.parent not in tops:  # another repository inside the project
            _make_read_only(box, [path])
            box.hidden += (
                hidden.in_git_folder(path, path.parent, found) if path.is_dir() and not path.is_symlink() else []
            )
    for place, source in box.aliases.items():
        box.hidden += [rebased(path, source, place) for path in box.hidden if is_in(path, source)]


def _user_home() -> Path:
    return _real_home(os.path.expanduser("~"))  # noqa: PTH111 - never raises


@lru_cache(maxsize=1)
def _real_home(home: str) -> Path:
    return Path(os.path.realpath(Path("/nonexistent") / home))


def _real(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)]
