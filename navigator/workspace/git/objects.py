"""Moves files between a folder, an index and git's trees."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

from experts.errors import StopRun, UserError
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Git, Object, join, split

PATCH_OPTIONS = ("-r", "-p", "--binary", "--full-index", "--no-renames")
PLAIN_INDEX = ("core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false")


class Blob(NamedTuple):
    mode: str
    sha: str


class Edit(NamedTuple):
    old: Blob | None
    new: Blob | None


_FOLDER = b"40000"  # its mode in a tree
_RAW = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0")


def edits(git: Git, old: str, new: str) -> dict[str, Edit]:
    return _parse(_diff(git, old, new, "-r", "--no-renames"))[0]


def edits_and_patch(git: Git, old: str, new: str, prefix: str) -> tuple[dict[str, Edit], bytes]:
    """What changed below `prefix`. The patch's paths leave the prefix out."""
    found, patch = _parse(_diff(git, old, new, *PATCH_OPTIONS, f"--relative={prefix}"))
    return {prefix + path: edit for path, edit in found.items()}, patch


def _diff(git: Git, old: str, new: str, *options: str) -> bytes:
    pair = f"{git.tree(old).sha} {git.tree(new).sha}\n".encode()
    end = f"end {os.urandom(16).hex()}\n".encode()  # git repeats both lines, before and after the difference
    command = ("diff-tree", "--stdin", "-z", "--raw", "--ignore-submodules=none", *options)
    answer = git.ask(*command, request=pair + end, is_whole=lambda answer: answer.endswith(end))
    if not answer.startswith(pair):
        raise UserError(f"git has lost {old} or {new} in {git.folder}.")
    return answer[len(pair) : -len(end)]


def _parse(output: bytes) -> tuple[dict[str, Edit], bytes]:
    found, at = {}, 0
    while match := _RAW.match(output, at):
        old_mode, new_mode, old, new, path = map(os.fsdecode, match.groups())
        found[path] = Edit(
            Blob(old_mode, old) if int(old_mode) else None, Blob(new_mode, new) if int(new_mode) else None
        )
        at = match.end()
    return found, output[at + 1 :]


def load(git: Git, blobs: Iterable[Blob | None]) -> dict[Blob | None, Version | None]:
    loaded: dict[Blob | None, Version | None] = {None: None}
    for blob in set(blobs):
        if blob and (found := git.find(blob.sha)):
            loaded[blob] = Version(blob.mode, found.data)
    return loaded


def store(git: Git, version: Version) -> Blob:
    return Blob(version.mode, _write(git, "blob", version.data))


def _write(git: Git, kind: str, data: bytes) -> str:
    """Have git name an object and store it."""
    with NamedTemporaryFile(prefix="rooroo-object-") as file:
        file.write(data)
        file.flush()
        # From 2.40 on, git would refuse a tree for what the user's history already holds, such as a linked .mailmap.
        unchecked = ["--literally"] if kind == "tree" else []
        command = ("hash-object", "-w", "-t", kind, *unchecked, "--no-filters", "--stdin-paths")
        answer = git.ask(*command, request=os.fsencode(file.name) + b"\n", is_whole=lambda answer: b"\n" in answer)
    return answer.decode().strip()


def scan(git: Git, *options: str) -> tuple[list[str], list[str]]:
    """The paths that differ from the index, and those that it lacks. A nested repository's name ends in a slash."""
    listing = split(git.run("ls-files", "-z", "-t", "--modified", "--others", *options))
    return [item[2:] for item in listing if item[0] != "?"], [item[2:] for item in listing if item[0] == "?"]


def stage(git: Git, paths: Iterable[str]) -> None:
    """Make the index agree with the folder on these paths."""
    gone: list[str] = []
    present: list[str] = []
    for path in paths:
        there = files.mode_of(git.folder / path) and not files.blocker(git.folder, path)
        (present if there else gone).append(path)
    if gone:
        git.run("update-index", "--force-remove", "-z", "--stdin", feed=join(gone))
    if present:
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=join(present))


def stage_what_fits(git: Git, paths: list[str]) -> dict[str, str]:
    """Like `stage`, but it goes on past a file that git cannot store. Returns what git said of each such file."""
    try:
        stage(git, paths)
    except StopRun:
        raise
    except UserError as error:
        if len(paths) == 1:
            git.run("update-index", "--force-write-index")  # raises if the fault is not the file's
            return {paths[0]: str(error).partition(f"{git.folder}: ")[2]}
        half = len(paths) // 2
        return stage_what_fits(git, paths[:half]) | stage_what_fits(git, paths[half:])
    return {}


def put(git: Git, blobs: Mapping[str, Blob | None], like: str) -> None:
    """Set or drop index entries. `like` is any object name, which shows how long this repository's names are."""
    dropped = [f"0 {'0' * len(like)}\t{path}" for path, blob in blobs.items() if blob is None]
    added = [f"{blob.mode} {blob.sha}\t{path}" for path, blob in blobs.items() if blob]
    git.run("update-index", "--add", "--replace", "-z", "--index-info", feed=join(dropped + added))


@contextmanager
def spare_index(git: Git) -> Iterator[Git]:
    """The same git, with an empty index that is deleted afterwards."""
    with TemporaryDirectory(prefix="rooroo-index-") as folder:
        yield git.using(*PLAIN_INDEX, GIT_INDEX_FILE=Path(folder, "index"))


def tree_with(git: Git, commit: str, blobs: Mapping[str, Blob | None]) -> str:
    """The commit's tree, with these files set or dropped. A file replaces a folder in its way, and the reverse."""
    old = git.tree(commit)
    return (_edited_tree(git, old, blobs) or empty_tree(git)) if blobs else old.sha


def empty_tree(git: Git) -> str:
    return _write(git, "tree", b"")


def _edited_tree(git: Git, old: Object | None, blobs: Mapping[str, Blob | None]) -> str | None:
    """None if nothing is left. It costs no process and no index. `mktree` would not sync what it writes."""
    listing = re.findall(rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % (len(old.sha) // 2), old.data) if old else []
    entries = {name: (mode, sha) for mode, name, sha in listing}
    folders: dict[bytes, dict[str, Blob | None]] = {}
    for path, blob in blobs.items():
        first, _, rest = path.partition("/")
        name = os.fsencode(first)
        if rest:
            folders.setdefault(name, {})[rest] = blob
        elif blob:
            entries[name] = blob.mode.encode(), bytes.fromhex(blob.sha)
        elif name in entries and entries[name][0] != _FOLDER:
            del entries[name]
    for name, inside in folders.items():
        folder = git.tree(entries.pop(name)[1].hex()) if name in entries and entries[name][0] == _FOLDER else None
        if tree := _edited_tree(git, folder, inside):
            entries[name] = _FOLDER, bytes.fromhex(tree)
    in_order = sorted(entries.items(), key=lambda entry: entry[0] + b"/" if entry[1][0] == _FOLDER else entry[0])
    data = b"".join(b"%s %s\0%s" % (mode, name, sha) for name, (mode, sha) in in_order)
    return _write(git, "tree", data) if data else None


def tree_with_versions(git: Git, commit: str, versions: Mapping[str, Version | None], prefix: str = "") -> str:
    """The same for files that git does not hold yet. Their paths are below `prefix`."""
    return tree_with(git, commit, {prefix + path: one and store(git, one) for path, one in versions.items()})


def patched(git: Git, tree: str, patch: bytes, prefix: str = "") -> str | None:
    """The tree with the patch applied below `prefix`. None if it neither applies nor is already applied."""
    with spare_index(git) as git:
        git.run("read-tree", tree)
        apply = ("apply", "--cached", "--whitespace=nowarn", f"--directory={prefix}")
        applied = git.succeeds(*apply, feed=patch) or git.succeeds(*apply, "--check", "-R", feed=patch)
        return git.line("write-tree") if applied else None


def below(path: str, others: Container[str]) -> list[str]:
    """Those of `others` that are folders on the way to this path."""
    return [folder for folder in files.folders_above(path) if folder in others]


def same_tree(git: Git, one: str, other: str) -> bool:
    return one == other or git.tree(one).sha == git.tree(other).sha


def write_commit(git: Git, tree: str, parents: list[str], people: list[str], message: bytes) -> str:
    """`people` are the lines that name its author and its committer."""
    header = [f"tree {tree}", *(f"parent {parent}" for parent in parents), *people]
    return _write(git, "commit", os.fsencode("\n".join(header)) + b"\n\n" + message)


def fixed_commit(git: Git, tree: str, parent: str | None, message: str, *merged: str) -> str:
    """A commit that never lands, and whose name depends on nothing but these."""
    people = [f"{role} rooroo <rooroo@localhost> 1 +0000" for role in ("author", "committer")]
    return write_commit(git, tree, [parent, *merged] if parent else [], people, f"{message}\n".encode())


def empty_commit(git: Git) -> str:
    """Work needs a base, so this stands in for the tip of a branch with no commit yet."""
    return fixed_commit(git, empty_tree(git), None, "Nothing yet")
