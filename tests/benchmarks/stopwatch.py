"""Runs one command and prints what it cost, with every process that descends from it. Needs Linux.

It is a small process of its own because a child's peak memory starts from its parent's.
"""

import ctypes
import json
import os
import re
import resource
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36


def resident(pid: str) -> int:
    return int(Path("/proc", pid, "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def share(pid: str) -> int:
    """A page that several processes map, such as one of libc, is divided among them."""
    found = re.search(r"^Pss: +(\d+) kB", Path("/proc", pid, "smaps_rollup").read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def bytes_below(pid: str, own_command: bytes) -> int:
    total = 0
    with suppress(OSError):  # processes end while they are looked at
        for thread in Path("/proc", pid, "task").iterdir():
            for child in (thread / "children").read_text().split():
                # Until it has started its program, a child shows its parent's memory.
                if Path("/proc", child, "cmdline").read_bytes() != own_command:
                    total += share(child)
                total += bytes_below(child, own_command)
    return total


def watch(pid: str, samples: list[int]) -> None:
    with suppress(OSError):  # it has ended
        while True:
            time.sleep(SAMPLE_SECONDS)
            samples.append(resident(pid) + bytes_below(pid, Path("/proc", pid, "cmdline").read_bytes()))


def processes_so_far() -> int:
    """Threads too, and those of the whole machine."""
    return int(re.search(r"^processes (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[1])


def main(command: list[str]) -> None:
    # A process counts only once it has been waited for, and bubblewrap, for one, does not wait. So adopt the orphans.
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    samples, statuses, before, started = [0], {}, processes_so_far(), time.monotonic()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    threading.Thread(target=watch, args=(str(pid), samples), daemon=True).start()
    with suppress(ChildProcessError):
        while True:
            statuses.update([os.wait()])
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The kernel knows the exact peak of the largest process, but not of the processes together.
    peak = max(used.ru_maxrss * 1024, *samples)
    cost = {"cpu": used.ru_utime + used.ru_stime, "memory": peak, "processes": processes_so_far() - before}
    print(json.dumps({"started": started, **cost}))
    sys.exit(os.waitstatus_to_exitcode(statuses[pid]))


if __name__ == "__main__":
    main(sys.argv[1:])
