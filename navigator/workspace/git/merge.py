"""Has git merge two edits of a tree or of one file."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from navigator.workspace.git import files, objects
from navigator.workspace.git.files import OURS, THEIRS, Version
from navigator.workspace.git.objects import Blob
from navigator.workspace.git.repo import Git, Repo, create_store, environment, split


def trees(repo: Repo, base: str, tip: str, work: str) -> tuple[str, list[str]]:
    """The tree with the changes from `base` to `work` on top of `tip`, and the paths that conflict.

    Each conflict leaves a file with markers in the tree.
    """
    ours, theirs = (objects.edits(repo.git, base, side) for side in (tip, work))
    if not (_meet(ours, theirs) or _meet(theirs, ours)):  # so there is nothing to merge
        return objects.tree_with(repo.git, tip, {path: edit.new for path, edit in theirs.items()}), []
    with TemporaryDirectory(prefix="rooroo-merge-") as name:
        git = _merged_in(Path(name), repo, base, tip, work)
        conflicts: dict[str, dict[str, Blob]] = {}
        listed: dict[str, Blob | None] = {}
        for item in split(git.run("ls-files", "-z", "--unmerged")):
            about, _, listed_path = item.partition("\t")
            mode, sha, stage = about.split()
            listed[listed_path] = None
            path = re.sub(f"~({OURS}|{THEIRS})$", "", listed_path)  # newer gits move a file aside under this name
            conflicts.setdefault(path, {})[stage] = Blob(mode, sha)
        objects.put(git, listed, tip)
        for path, stages in conflicts.items():
            objects.put(git, _marked(git, path, stages.get("2"), stages.get("3")), tip)
        return git.line("write-tree"), sorted(conflicts)


def file(
    base: Version | None, ours: Version | None, theirs: Version | None, *options: str
) -> tuple[Version | None, bool]:
    """Both edits of one file, and whether they merged cleanly. If not: text with conflict markers, or else None."""
    if base == ours:
        return theirs, True
    if theirs in (base, ours):
        return ours, True
    if not (ours and theirs and ours.is_text and theirs.is_text):
        return None, False
    with TemporaryDirectory(prefix="rooroo-merge-") as folder:
        for name, side in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(side.data if side else b"")
        labels = (*options, "-L", "your folder", "-L", "before", "-L", THEIRS)
        merged = Git(Path(folder), environment()).attempt("merge-file", "-p", *labels, "ours", "base", "theirs")
    if not 0 <= merged.returncode < 128:  # up to 127, it counts the conflicts
        return None, False
    mode = theirs.mode if base and base.mode == ours.mode else ours.mode
    return Version(mode, merged.stdout), merged.returncode == 0


def _meet(paths: Collection[str], others: Collection[str]) -> bool:
    """Whether any of the paths is one of the others, or inside one."""
    return any(path in others or objects.below(path, others) for path in paths)


def _merged_in(folder: Path, repo: Repo, base: str, tip: str, work: str) -> Git:
    """Run merge-recursive, which every git has, in an empty folder. Returns git, bound to the result.

    The user's config is left out, so that no merge driver or filter runs on unchecked work.
    """
    create_store(folder / "git", repo.object_format)
    git = repo.git.using(
        "merge.directoryRenames=false",
        folder=folder / "files",
        GIT_DIR=folder / "git",
        GIT_WORK_TREE=folder / "files",
        GIT_OBJECT_DIRECTORY=repo.common_dir / "objects",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
    )
    git = git.using(**{f"GITHEAD_{tip}": OURS, f"GITHEAD_{work}": THEIRS})  # type: ignore[arg-type]
    git.folder.mkdir()
    git.run("read-tree", tip)
    attributes = git.run("ls-files", "-z", "--", ":(glob)**/.gitattributes")  # for merge=union and merge=binary
    git.run("checkout-index", "-u", "-z", "--stdin", feed=attributes)
    result = git.attempt("merge-recursive", base, "--", tip, work)
    if result.returncode not in (0, 1):
        raise git.failure("merge-recursive", result)
    return git


def _marked(git: Git, path: str, ours: Blob | None, theirs: Blob | None) -> dict[str, Blob | None]:
    """The files that present one conflict to the expert."""
    sides = [side for side in (ours, theirs) if side]
    merged = files.read(git.folder, path)
    if not sides:
        return {}
    if ours and theirs and merged and files.has_markers(merged):
        return {path: objects.store(git, merged)}
    is_folder = bool(git.run("ls-files", "--", f":(literal){path}/"))
    versions = objects.load(git, [side for side in sides if side.mode != files.SUBMODULE])
    kept = versions.get(sides[0])
    if len(sides) == 1 and kept and kept.is_text and not is_folder:
        text = files.marked(kept.data, None) if ours else files.marked(None, kept.data)
        return {path: objects.store(git, Version(kept.mode, text))}
    our_place, their_place = f"{path}.tip" if is_folder else path, f"{path}.task"
    our_note = f"The branch's version is {our_place}." if ours else f"The branch has no file {path}."
    their_note = f"This task's version is {their_place}." if theirs else f"This task has no file {path}."
    advice = "They cannot be merged as text. Put the right one in place, then delete the other and this note."
    note = Version(files.PLAIN, files.marked(os.fsencode(our_note), os.fsencode(f"{their_note}\n{advice}")))
    return {our_place: ours, their_place: theirs, f"{path}.conflict": objects.store(git, note)}
