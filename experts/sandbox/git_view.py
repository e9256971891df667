"""Gives each sandboxed command a git folder of its own, which hands over no login and no hidden file."""

import os
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from experts.git_queries import git_output
from experts.paths import is_below, is_in
from experts.permissions.credentials import file_holds_login
from experts.permissions.path_guard import HOME_FOLDERS, PathGuard
from experts.sandbox import folder_content, git_config, git_folder, hidden, policy
from experts.sandbox.confinement import Confinement
from experts.sandbox.folder_content import File, write_file
from experts.sandbox.git_folder import GitFolders
from experts.sandbox.history import History, items
from experts.sandbox.view import View

_ALTERNATES = "objects/info/alternates"
_NAMES_A_FILE = ("core.excludesfile", "core.attributesfile", "core.hookspath", "init.templatedir")


def lend_user_config(box: Confinement, entries: list[str], is_expert: bool) -> None:
    """`entries` come from `user_config`."""
    policy.put_in_home(box, ".gitconfig", git_config.rewrite(entries, with_filters=not is_expert))
    box.env["GIT_CONFIG_NOSYSTEM"] = "1"
    _lend_named_files(box, entries)


def _lend_named_files(box: Confinement, entries: list[str]) -> None:
    named = [value for name, _, value in (entry.partition("\n") for entry in entries) if name in _NAMES_A_FILE]
    box.lend(filter(Path.is_absolute, (Path(os.path.expanduser(value)) for value in named)))  # noqa: PTH111


def user_config(folder: Path) -> list[str]:
    """The system's and the user's settings, as they apply in this folder. Blocks."""
    listing = git_output(folder, "config", "--list", "--show-scope", "-z")
    return [entry for scope, entry in zip(listing[::2], listing[1::2], strict=False) if scope in ("system", "global")]


def repository(guard: PathGuard, view: View | None) -> GitFolders | None:
    """The repository whose objects the command's git reads."""
    git = view.git if view else git_folder.find(guard.home)
    if git is None or not (git.common / "objects").is_dir() or not shutil.which("git"):
        return None
    is_shown = (view.top / ".git").is_dir() if view else git.top == policy.project_top(guard.home)
    return git if is_shown else None


def lend_in_place(box: Confinement, git: GitFolders, history: History, is_expert: bool) -> None:
    """With no mounts, the user's own folder has no room for another .git. So parts of the real one are hidden."""
    box.read_only += policy.git_folders(git.top)
    box.lend(_stores(git.common / "objects"))
    box.hidden += filter(file_holds_login, [git.common / "config"])
    box.hidden += _hidden_in_submodules(box, git)
    box.hidden += [git.common / "objects", git.common / "lfs"] if history.store else []
    box.hidden += [git.common / "git-crypt"] if is_expert else []


def lend(
    box: Confinement, git: GitFolders, history: History, view: View | None, private: Path, is_expert: bool
) -> None:
    """Make the command's git folder, and show it as the project's. Only a check or a hook may write in it."""
    top, own = (view.top, view.layers.git(is_expert)) if view else (git.top, private / "git")
    if view:
        folder_content.write(own, folder_content.read(top / ".git"))
    else:
        git_folder.create(git, own)
    covered = view.place if view else top  # what lies there is out of the command's sight
    if git.common != Path(os.path.realpath(covered / ".git")):
        box.hidden.append(git.common)

    def show(path: Path) -> Path:
        """Lend a part of the real git folder, and return where the command finds it."""
        seen = Path(f"{private}/real{path}") if is_in(path, covered) else path
        if path.exists():
            box.aliases[seen] = path
            box.read_only.append(seen)
        return seen

    config = _settings_in((own / "config").read_bytes())
    if any(entry.startswith("include") for entry in config):
        config = items(own, "config", "--list", "-z", "--includes", f"--file={own / 'config'}")
    write_file(own / "config", File(os.fsencode(git_config.rewrite(config, with_filters=not is_expert))))
    _lend_named_files(box, config)
    _mark_unchanged(box, history, own, top)
    stores = [history.store] if history.store else _stores(own / "objects")[1:]
    if history.store:
        source = top / ".git" if view else git.own
        shutil.rmtree(own / "objects")
        (own / "objects/info").mkdir(parents=True)
        (own / _ALTERNATES).write_bytes(os.fsencode(history.store) + b"\n")
        history.top_up(source, own / "objects")
    else:
        show(git.common / "lfs/objects")
    write_file(own / _ALTERNATES, File(b"".join(os.fsencode(show(store)) + b"\n" for store in stores)))
    for link in [entry for entry in own.iterdir() if entry.is_symlink()]:  # such as git-crypt's keys
        link.unlink()
        if not is_expert:
            link.symlink_to(show(git.common / link.name))
    if (git.own / "modules").is_dir() and not (view and view.moved):
        _lend_submodules(box, git, top, own)
    if view and view.moved and not is_expert:
        show(git.common / "hooks")
    _put_in_place(box, own, top, is_expert)


@lru_cache(maxsize=4)
def _settings_in(config: bytes) -> list[str]:
    """Without those of the files that it includes."""
    return items(Path("/nonexistent"), "config", "--list", "-z", "--file=-", feed=config)


def _lend_submodules(box: Confinement, git: GitFolders, top: Path, own: Path) -> None:
    """Their git folders name their files by relative paths, so they are shown where they really are."""
    real = git.own / "modules"
    seen = top / real.relative_to(git.top) if real.is_relative_to(git.top) else real
    (own / "modules").mkdir(exist_ok=True)
    box.aliases[seen] = real
    box.read_only.append(seen)
    if parts := _hidden_in_submodules(box, git):
        box.hidden += [seen / path.relative_to(real) for path in parts]
        with (own / "config").open("a") as config:
            config.write("[diff]\n\tignoreSubmodules = dirty\n")  # git cannot look inside them now


def _put_in_place(box: Confinement, own: Path, top: Path, is_expert: bool) -> None:
    place = Path(os.path.realpath(top / ".git"))
    box.reach([top / ".git"])
    box.read_only = [path for path in box.read_only if path != place]
    if place.is_file():  # the user's checkout is a linked worktree or a submodule
        own.with_name("git-link").write_bytes(b"gitdir: " + os.fsencode(own) + b"\n")
        box.aliases[place] = own.with_name("git-link")
        box.read_only.append(place)
        place = own
    box.aliases[place] = own
    (box.read_only if is_expert else box.writable).append(place)
    (own / "lfs").mkdir(exist_ok=True)
    box.writable.append(place / "lfs")  # `git diff` stores a changed LFS file there


def _mark_unchanged(box: Confinement, history: History, own: Path, top: Path) -> None:
    """A hidden file is empty or absent, and the memory bank is the user's own. git would take either for an edit."""
    shared = [path.relative_to(top) for path in box.aliases if path.name in HOME_FOLDERS and is_below(path, top)]
    (own / "info").mkdir(exist_ok=True)
    with (own / "info/exclude").open("ab") as file:
        file.writelines(b"\n/" + os.fsencode(path) + b"\n" for path in shared)
    changed = tuple(f"{path.relative_to(top)}/" for path in box.hidden if is_below(path, top))
    changed += tuple(f"{path}/" for path in shared if any((top / path).iterdir()))  # else it has no tracked file
    if not changed and not history.store:
        return
    names = [name for name in items(own, "ls-files", "-z") if f"{name}/".startswith(changed) or name in history.tracked]
    if names:
        feed = b"".join(os.fsencode(name) + b"\0" for name in names)
        items(own, "update-index", "--skip-worktree", "-z", "--stdin", feed=feed)


def _stores(objects: Path) -> list[Path]:
    """A folder of objects, and all that it borrows from."""
    found = [objects]
    for store in found:
        with suppress(OSError):
            lines = os.fsdecode((store / "info/alternates").read_bytes()).splitlines()
            borrowed = [Path(os.path.realpath(store / line)) for line in lines if line and not line.startswith("#")]
            found += [path for path in borrowed if path not in found]
    return found


def _hidden_in_submodules(box: Confinement, git: GitFolders) -> list[Path]:
    in_project, found = [path for path in box.hidden if is_below(path, git.top)], []
    for folder, names, files in os.walk(git.own / "modules"):
        if "HEAD" in files:
            place = git_output(git.top, "config", "-z", f"--file={folder}/config", "core.worktree") or ["."]
            found += hidden.in_git_folder(Path(folder), Path(folder, place[0]).resolve(), in_project)
            names[:] = {"modules"}.intersection(names)
    return found
