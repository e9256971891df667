"""Reads a failed check's output."""

import re

LONGEST_GIST = 400  # characters
_FRAME = re.compile(r'^ *File "(.+\.py)", line (\d+)|^(\S+\.py):(\d+):', re.MULTILINE)  # Python's, and pytest's
_NOISE = re.compile(r' *File ".*|Traceback .*|[\s^~=_.-]*|Ran \d+ tests? in .*|FAILED \(.*')
_MISSING = re.compile(r"(?:cannot import name|has no attribute|No module named|NameError: name) '(?:\w+\.)*(\w+)'")


def frames_in(output: str) -> list[tuple[str, int]]:
    """Each path as the traceback gives it, with a line that counts from 0. The innermost is last."""
    return [(found[1] or found[3], int(found[2] or found[4]) - 1) for found in _FRAME.finditer(output)]


def missing_names(output: str) -> set[str]:
    return set(_MISSING.findall(output))


def gist_of(output: str) -> str:
    """The last lines that say what went wrong."""
    lines = [line for line in output.splitlines() if not _NOISE.fullmatch(line)]
    marked_by_pytest = [line for line in lines if line.startswith(("E  ", ">  "))]
    text = "\n".join(line.strip()[: LONGEST_GIST // 2] for line in marked_by_pytest or lines[1:] or lines)
    return text if len(text) <= LONGEST_GIST else text[-LONGEST_GIST:].partition("\n")[2]
