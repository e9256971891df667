"""Keeps one of git's batch commands running, since starting git costs fifty times as much as asking it."""

import os
import selectors
import subprocess
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

# Seconds. git reads its settings and attributes once, and its memory only grows. Nobody has to close it, either.
LIFETIME = 5.0
MOST_REQUESTS = 200  # an older `hash-object --literally` closes no file, and macOS lets a process open 256

IsWhole = Callable[[bytearray], bool]


class Batch:
    """It starts when it is asked, and ends after LIFETIME or with this process. It must hold no lock."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._requests = 0  # that this process has been given

    def ask(
        self, start: Callable[[], subprocess.Popen[bytes]], request: bytes, is_whole: IsWhole
    ) -> subprocess.CompletedProcess[bytes]:
        """The exit status is 0 if git has answered."""
        with self._turn:
            if self._process and self._requests == MOST_REQUESTS:
                _end(self._process)
            if self._process is None or self._process.poll() is not None:
                self._process, self._requests = start(), 0
                timer = threading.Timer(LIFETIME, self._retire, [weakref.finalize(self, _end, self._process)])
                timer.daemon = True
                timer.start()
            self._requests += 1
            try:
                return _exchange(self._process, request, is_whole)
            except BaseException:  # the rest of this answer must not be taken for the next
                _end(self._process)
                raise

    def _retire(self, end: Callable[[], None]) -> None:
        with self._turn:
            end()


def _exchange(
    process: subprocess.Popen[bytes], request: bytes, is_whole: IsWhole
) -> subprocess.CompletedProcess[bytes]:
    assert process.stdin and process.stdout and process.stderr
    answer, errors = bytearray(), bytearray()
    with selectors.PollSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, answer)
        pipes.register(process.stderr, selectors.EVENT_READ, errors)
        with suppress(BrokenPipeError):
            process.stdin.write(request)
        while pipes.get_map() and not is_whole(answer):
            for pipe, _ in pipes.select():
                if chunk := os.read(pipe.fd, 65_536):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fd)
    status = 0 if is_whole(answer) else process.wait() or 1
    return subprocess.CompletedProcess(process.args, status, bytes(answer), bytes(errors))


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
