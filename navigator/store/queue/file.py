"""The workspace's queue file, which rooroo shares with its own other processes and with people's editors."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from experts import disk
from experts.errors import UserError
from experts.text import decode
from navigator.store.queue.aliases import to_written
from navigator.store.queue.entry import Entry
from navigator.store.queue.reader import MAX_QUEUE_BYTES, ParsedQueue, read_layout, read_queue
from navigator.store.queue.rewrite import added_lines, with_lines, without

LOCK_SECONDS = 60
_SAMPLE_BYTES = 16_384  # how much of its end an append reads

Stamp = tuple[int, ...]  # size first; changes whenever the file does
_MISSING: Stamp = (0,)


class Queue:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Holds an append's place and bytes while it is under way, so that one cut short can be completed.
        self._intent = path.with_name(f"{path.name}.appending")
        self._seen: Stamp | None = None

    def read(self) -> ParsedQueue:
        """Takes no lock and writes nothing."""
        try:
            data, self._seen = self._snapshot()
        except OSError as error:
            self._seen = self._stamp()
            return ParsedQueue(errors=[f"{self.path} cannot be read: {error.strerror}. Mend it or move it away."])
        return read_queue(data, self.path.name)

    def news(self) -> ParsedQueue | None:
        """The whole reading if anyone else has changed the file since the last one."""
        return None if self._stamp() == self._seen else self.read()

    def append(self, entries: Iterable[Entry]) -> None:
        """Add all of the entries, durably, or none."""
        written = [to_written(entry) for entry in entries]
        if not written:
            return
        escaped = [json.dumps(keys) for keys in written]
        if errors := read_queue("\n".join(escaped).encode(), "Cannot queue this:").errors:
            raise UserError(errors[0])
        readable = [json.dumps(keys, ensure_ascii=False) for keys in written]
        with self._locked():
            before = self._stamp()
            if before[0] + sum(map(len, escaped)) + 2 * len(escaped) + 2 > MAX_QUEUE_BYTES:
                raise UserError(f"{self.path} would pass {MAX_QUEUE_BYTES // 1_000_000} MB. Run or split it first.")
            tail = self._tail(before[0])
            if b"\0" in tail or tail.startswith((b"\xff\xfe", b"\xfe\xff")) or tail.rstrip().endswith(b"]"):
                size = self._rewrite_with(escaped, readable)
            else:
                # Escapes are right in every encoding, so they serve where this one is not known to be UTF-8.
                text, codec = decode(tail)
                is_utf8 = codec.startswith("utf-8") and (len(tail) == before[0] or not tail.isascii())
                size = self._extend(before[0], added_lines(text, readable if is_utf8 else escaped).encode())
            after = self._stamp()
            if before == self._seen and after[0] == size:
                self._seen = after

    def remove(self, ids: set[str]) -> None:
        """Take these entries out. A damaged queue is left for its author to mend."""
        if not ids or self._stamp() == _MISSING:
            return
        with self._locked():
            for _ in range(5):
                try:
                    data, stamp = self._snapshot()
                except OSError:
                    return
                layout = read_layout(data, self.path.name)
                if layout.reading.errors or (text := without(layout, ids)) == layout.text:
                    return
                if self._stamp() == stamp:  # else an editor, which takes no lock, has saved meanwhile
                    disk.replace(self.path.resolve(), text.encode(layout.codec))
                    return

    def _extend(self, size: int, data: bytes) -> int:
        disk.replace(self._intent, b"%d\n%b" % (size, data))
        try:
            disk.append(self.path, data)
        except OSError:
            self._intent.unlink()  # the append was taken back
            raise
        if not size:
            disk.sync_folder(self.path.parent)
        self._intent.unlink()
        return size + len(data)

    def _rewrite_with(self, escaped: list[str], readable: list[str]) -> int:
        layout = read_layout(self._snapshot()[0], self.path.name)
        if layout.reading.errors:
            raise UserError(f"Nothing was queued. {layout.reading.errors[0]}")
        data = with_lines(layout, readable if layout.codec.startswith("utf") else escaped).encode(layout.codec)
        disk.replace(self.path.resolve(), data)
        return len(data)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            # A cloned project could otherwise aim rooroo's writes at any file of the user's.
            if self.path.is_symlink() and not self.path.resolve().is_relative_to(self.path.parent.parent.resolve()):
                raise UserError(f"{self.path} is a link out of the workspace. Run that file with `rooroo batch FILE`.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # The default polling lets one writer starve for seconds.
            with FileLock(f"{self.path}.lock").acquire(timeout=LOCK_SECONDS, poll_interval=0.001):
                if self._intent.exists():
                    if rest := self._unwritten(self._bytes()):
                        disk.append(self.path, rest)
                    self._intent.unlink()
                yield
        except Timeout:
            raise UserError(f"Another rooroo has held {self.path} for {LOCK_SECONDS} s. Resume or end it.") from None
        except OSError as error:
            raise UserError(f"{self.path} cannot be written: {error.strerror}. It is unchanged.") from error

    def _snapshot(self) -> tuple[bytes, Stamp]:
        """The file's bytes at one moment, with any append under way completed."""
        for _ in range(20):
            stamp = self._stamp()
            data = self._bytes()
            data += self._unwritten(data)
            if self._stamp() == stamp:
                break
        return data, stamp

    def _unwritten(self, data: bytes) -> bytes:
        """The rest of an append that has begun but not ended."""
        if not self._intent.is_file():
            return b""
        try:
            place, _, intended = self._intent.read_bytes().partition(b"\n")
            begun = data[int(place) :]
        except (FileNotFoundError, ValueError):
            return b""
        return intended[len(begun) :] if begun and intended.startswith(begun) else b""

    def _bytes(self, start: int = 0) -> bytes:
        try:
            if not stat.S_ISREG(self.path.stat().st_mode):
                raise OSError(0, "it is not a regular file")
            with self.path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                file.seek(start)
                return file.read(min(size, MAX_QUEUE_BYTES + 1))
        except FileNotFoundError:
            return b""

    def _tail(self, size: int) -> bytes:
        if size <= _SAMPLE_BYTES:
            return self._bytes()
        return self._bytes(size - _SAMPLE_BYTES).lstrip(bytes(range(0x80, 0xC0)))  # not from mid-character

    def _stamp(self) -> Stamp:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return _MISSING
        except OSError as error:
            return (0, error.errno or 0)
        return (status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
