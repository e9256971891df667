"""Keeps known secrets out of work that is stored or sent before it has been judged."""

import os
import re
from collections.abc import Callable

from experts.secrets import found_in, mask_bytes
from navigator.workspace.git import objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Git

_FILE_PATCH = re.compile(rb"(?ms)^index (\w+)\.\..*?(?=^diff --git |\Z)")


def masked_tree(git: Git, base: str, tree: str) -> str:
    """The tree with a mask in place of each secret that it adds. The gate for secrets refuses that too."""
    edits = {path: edit for path, edit in objects.edits(git, base, tree).items() if edit.new}
    versions = objects.load(git, (blob for edit in edits.values() for blob in edit))
    changed = {}
    for path, edit in edits.items():
        old, new = versions.get(edit.old), versions.get(edit.new)
        if new and (data := mask_bytes(new.data, unless_in=old.data if old else b"")) != new.data:
            changed[path] = objects.store(git, Version(new.mode, data))
    return objects.tree_with(git, tree, changed) if changed else tree


def masked_patch(git: Git, base: str, tree: str, patch: bytes, prefix: str) -> bytes:
    """The patch from base to tree, with no secret in it.

    A secret that was already in one of the user's files is named by its place there, for `restored` to put back.
    """
    if b"\nGIT binary patch\n" not in patch and mask_bytes(patch) == patch:
        return patch

    def point_to_old(text: bytes, blob: str) -> bytes:
        for spelling, name in list(found_in(os.fsdecode(text))):
            secret = os.fsencode(spelling)
            start = git.attempt("cat-file", "blob", blob).stdout.find(secret)
            if start >= 0:
                text = text.replace(secret, f"[secret:{name}:{blob[:8]}:{start}:{start + len(secret)}]".encode())
        return text

    if (masked := masked_tree(git, base, tree)) != tree:
        patch = objects.edits_and_patch(git, base, masked, prefix)[1]
    return _for_each_file(patch, point_to_old) if mask_bytes(patch) != patch else patch


def restored(git: Git, patch: bytes) -> bytes:
    """A patch from `masked_patch`, as git can apply it."""

    def copy_from_old(text: bytes, blob: str) -> bytes:
        def secret(place: re.Match[bytes]) -> bytes:
            return git.attempt("cat-file", "blob", blob).stdout[int(place[1]) : int(place[2])]

        return re.sub(rb"\[secret:\w+:%s:(\d{1,12}):(\d{1,12})\]" % blob[:8].encode(), secret, text)

    return _for_each_file(patch, copy_from_old) if b"[secret:" in patch else patch


def _for_each_file(patch: bytes, change: Callable[[bytes, str], bytes]) -> bytes:
    """`change` gets one file's part of the patch, and the name of its old blob."""
    return _FILE_PATCH.sub(lambda part: change(part[0], part[1].decode()), patch)
