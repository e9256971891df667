"""Writes edits as a patch that `git apply` reads, without starting git."""

import base64
import difflib
import hashlib
import os
import re
import zlib

from navigator.workspace.git.files import LINK, Version


def render(path: str, old: Version | None, new: Version | None) -> bytes:
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        return render(path, old, None) + render(path, None, new)
    a, b = quote(f"a/{path}"), quote(f"b/{path}")
    head = b"diff --git %s %s\n" % (a, b)
    if old and new:
        head += f"old mode {old.mode}\nnew mode {new.mode}\n".encode() if old.mode != new.mode else b""
    elif side := old or new:
        head += f"{'deleted' if old else 'new'} file mode {side.mode}\n".encode()
    before, after = (side.data if side else b"" for side in (old, new))
    if before == after:
        return head
    if b"\0" in before[:8000] or b"\0" in after[:8000]:
        names = (blob_name(side.data) if side else "0" * 40 for side in (old, new))
        return head + f"index {'..'.join(names)}\nGIT binary patch\n".encode() + _literal(after) + _literal(before)
    end = b"\t\n" if " " in path else b"\n"
    head += b"--- " + (a + end if old else b"/dev/null\n") + b"+++ " + (b + end if new else b"/dev/null\n")
    lines = list(difflib.diff_bytes(difflib.unified_diff, _lines(before), _lines(after)))[2:]
    return head + b"".join(x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)


def blob_name(data: bytes, length: int = 40) -> str:
    """git's name for these bytes, in a repository whose names have this length."""
    return hashlib.new("sha1" if length == 40 else "sha256", b"blob %d\0" % len(data) + data).hexdigest()


def quote(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb'[\x00-\x1f\x7f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # splitlines() would also split at a lone carriage return


def _literal(data: bytes) -> bytes:
    packed = zlib.compress(data)
    rows = (packed[at : at + 52] for at in range(0, len(packed), 52))
    # A row opens with its length: A to Z for 1 to 26, then a to z.
    body = (b"%c%s\n" % (len(row) + (64 if len(row) <= 26 else 70), base64.b85encode(row, pad=True)) for row in rows)
    return b"literal %d\n%s\n" % (len(data), b"".join(body))
