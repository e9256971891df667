"""Runs one command and prints what it cost, its child processes included.

It is a small process of its own because a child's peak memory starts from its parent's.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 0.05


def resident(pid: str) -> int:
    return int(Path("/proc", pid, "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def bytes_below(pid: str, own_command: bytes) -> int:
    total = 0
    with suppress(OSError):  # processes end while they are looked at
        for thread in Path("/proc", pid, "task").iterdir():
            for child in (thread / "children").read_text().split():
                # Until it has started its program, a child shows its parent's memory.
                if Path("/proc", child, "cmdline").read_bytes() != own_command:
                    total += resident(child)
                total += bytes_below(child, own_command)
    return total


def watch(pid: str, samples: list[int]) -> None:
    with suppress(OSError):  # only Linux has /proc
        while True:
            time.sleep(SAMPLE_SECONDS)
            samples.append(resident(pid) + bytes_below(pid, Path("/proc", pid, "cmdline").read_bytes()))


def main(command: list[str]) -> None:
    samples, started = [0], time.monotonic()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    threading.Thread(target=watch, args=(str(pid), samples), daemon=True).start()
    _, status, used = os.wait4(pid, 0)
    # The kernel knows the exact peak of the largest process, but not of the processes together.
    peak = max(used.ru_maxrss * (1 if sys.platform == "darwin" else 1024), *samples)
    cost = {"wall": time.monotonic() - started, "cpu": used.ru_utime + used.ru_stime, "memory": peak}
    print(json.dumps({"started": started, **cost}))
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main(sys.argv[1:])
