"""Writes one file's edit as a patch that `git apply` reads."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from navigator.workspace.git.files import LINK, MOST_MEGABYTES, Version
from navigator.workspace.git.repo import Git, environment


def render(path: str, old: Version | None, new: Version | None) -> bytes:
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        return render(path, old, None) + render(path, None, new)
    a, b = _quote(f"a/{path}"), _quote(f"b/{path}")
    head = b"diff --git %s %s\n" % (a, b)
    if old and new:
        head += f"old mode {old.mode}\nnew mode {new.mode}\n".encode() if old.mode != new.mode else b""
    elif side := old or new:
        head += f"{'deleted' if old else 'new'} file mode {side.mode}\n".encode()
    before, after = (side.data if side else b"" for side in (old, new))
    if before == after:
        return head
    if max(len(before), len(after)) > MOST_MEGABYTES * 1_000_000:
        return head + b"Binary files %s and %s differ\n" % (a, b)
    diff = _diff(old, new)
    if b"\0" in before[:8000] or b"\0" in after[:8000]:
        return head + re.sub(rb"(?s)\A.*?\n(index \w+\.\.\w+)[^\n]*", rb"\1", diff)
    end = b"\t\n" if " " in path else b"\n"
    head += b"--- " + (a + end if old else b"/dev/null\n") + b"+++ " + (b + end if new else b"/dev/null\n")
    return head + diff[diff.index(b"\n@@ ") + 1 :]


def _quote(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped


def _diff(old: Version | None, new: Version | None) -> bytes:
    """git's own, which names two temporary files."""
    with TemporaryDirectory(prefix="rooroo-diff-") as folder:
        for name, side in (("old", old), ("new", new)):
            Path(folder, name).write_bytes(side.data if side else b"")
        git = Git(Path(folder), environment()).using(
            "core.attributesFile=", GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_DIR=os.devnull
        )
        names = ("old" if old else os.devnull, "new" if new else os.devnull)
        return git.attempt("diff", "--no-index", "--binary", *names).stdout
