"""Writes one file's edit as a patch that `git apply` reads. Only a binary file needs git."""

import difflib
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from navigator.workspace.git.files import LINK, Version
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
    if b"\0" in before[:8000] or b"\0" in after[:8000]:
        return head + _binary(old, new)
    end = b"\t\n" if " " in path else b"\n"
    head += b"--- " + (a + end if old else b"/dev/null\n") + b"+++ " + (b + end if new else b"/dev/null\n")
    lines = list(difflib.diff_bytes(difflib.unified_diff, _lines(before), _lines(after)))[2:]
    return head + b"".join(x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)


def _quote(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # splitlines() would also split at a lone carriage return


def _binary(old: Version | None, new: Version | None) -> bytes:
    if not shutil.which("git"):
        return b"Binary files differ\n"
    with TemporaryDirectory(prefix="rooroo-diff-") as folder:
        for name, side in (("old", old), ("new", new)):
            Path(folder, name).write_bytes(side.data if side else b"")
        options = ("--no-index", "--binary", "--no-color", "--no-ext-diff", "--no-textconv")
        names = ("old" if old else os.devnull, "new" if new else os.devnull)
        diff = Git(Path(folder), environment()).attempt("diff", *options, *names).stdout
    return re.sub(rb"(?s)\A.*?\n(index \w+\.\.\w+)[^\n]*", rb"\1", diff)  # without git's names and modes
