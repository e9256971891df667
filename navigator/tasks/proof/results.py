"""Judges the tests of one run of a check, and compares those of two runs."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from experts.results.outcomes import UNNAMED, Results
from experts.text import some_of

# unittest names each subtest that fails, and none that passes. Its names, unlike pytest's, hold no file.
_SUBTEST = re.compile(r"[\w.]+(?<!\.py)::\w+\[[(\[].*[)\]]\]", re.S)


@dataclass
class Losses:
    """The earlier tests that no longer run."""

    gone: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    skipped_while_red: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.gone or self.skipped or self.skipped_while_red)


def hidden_fault(tests: Results) -> str | None:
    """Why a run that exits 0 has not passed, in words that can follow its command."""
    passed = set(tests.passed) - {UNNAMED}  # a command may try its failed tests again
    if not passed.issuperset(tests.failed):
        return "exits 0, but reports a failure"
    return "exits 0 before its test runner has finished" if tests.unfinished else None


def ran_no_test(tests: Results | None) -> bool:
    return tests is not None and not tests.passed and not tests.failed


def named_failures(tests: Results | None) -> list[str]:
    """All that failed, or nothing unless each failure can be told from any other."""
    if tests is None or tests.unfinished or UNNAMED in tests.failed:
        return []
    return tests.failed


def fails_only(tests: Results | None, known: Collection[str]) -> bool:
    failed = named_failures(tests)
    return bool(failed) and Counter(failed) <= Counter(known)


def turned_green(without: Results, with_change: Results) -> list[str]:
    """The tests that pass with the change, and fail or are absent without it."""
    if _has_unnamed(without, with_change):
        fixed = len(without.failed) - len(with_change.failed)
        added = _size(with_change) - _size(without)
        return [UNNAMED] * min(max(fixed, added), len(with_change.passed) - len(without.passed))
    red, still_red = set(without.failed), set(with_change.failed)
    known = set(map(_function, without.passed + without.skipped + with_change.failed))
    found = (name for name in with_change.passed if name in red or _function(name) not in known)
    return [name for name in found if name not in still_red]


def losses(before: Results, after: Results) -> Losses:
    """Cases are counted by function, since their ids may be numbered. A test that moves to another file is kept."""
    if _has_unnamed(before, after):
        return _counted_losses(before, after)
    ran = before.passed + [name for name in before.failed if not (_is_a_whole_file(name) or _SUBTEST.fullmatch(name))]
    ran += {_function(name) for name in before.failed if _SUBTEST.fullmatch(name)}
    old, new = _cases(ran), _cases(after.passed + after.failed)
    moved = Counter(_own_name(name) for name in (new - old).elements())
    skipped, red = _cases(after.skipped) - _cases(before.skipped), _cases(before.failed)
    found, holders = Losses(), {holder for name in new for holder in _holders(name)[:-1]}
    for name, count in (old - new).items():
        if any(holder in skipped for holder in _holders(name)):
            (found.skipped_while_red if name in red else found.skipped).append(name)
        elif moved[_own_name(name)] >= count:
            moved[_own_name(name)] -= count
        elif not (name in red and name in holders):  # it loads now
            found.gone.append(name)
    return found


def listed(names: Iterable[str]) -> str:
    """For a message."""
    counts = Counter(names)
    unnamed = counts.pop(UNNAMED, 0)
    return some_of([*counts, *([f"{unnamed} unnamed test{'s' * (unnamed > 1)}"] if unnamed else [])])


def _counted_losses(before: Results, after: Results) -> Losses:
    skipped = [UNNAMED] * (len(after.skipped) - len(before.skipped))
    gone = [UNNAMED] * (_size(before) - _size(after))
    if len(after.passed + after.failed) >= len(before.passed + before.failed):
        skipped = []  # for all that is known, those are new
    return Losses(gone, skipped_while_red=skipped) if before.failed else Losses(gone, skipped)


def _has_unnamed(*runs: Results) -> bool:
    return any(UNNAMED in run.passed or UNNAMED in run.failed for run in runs)


def _size(tests: Results) -> int:
    return len(tests.passed) + len(tests.failed) + len(tests.skipped)


def _cases(names: Iterable[str]) -> Counter[str]:
    return Counter(map(_function, names))


def _function(name: str) -> str:
    return name.partition("[")[0] if name.endswith("]") and not name.startswith("[") else name


def _holders(name: str) -> list[str]:
    """A test's file, its groups and, last, itself."""
    return list(accumulate(name.split("::"), "{}::{}".format))


def _own_name(function: str) -> str:
    return function.rpartition("::")[2]


def _is_a_whole_file(name: str) -> bool:
    """How unittest names a module or a class that could not be set up."""
    return name.startswith(("unittest.loader.", "setUp", "tearDown"))
