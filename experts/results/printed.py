"""Reads test results from what a runner printed: for go, cargo and TAP, and wherever a hook could not reach."""

import json
import re
from collections import Counter
from contextlib import suppress

from experts.results.outcomes import UNNAMED, Outcome, Results

_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(["ok", "pass", "passed", "passing", "xpassed"], "passed"),
    **dict.fromkeys(["fail", "failed", "failing", "failures", "error", "errors", "unexpected successes"], "failed"),
    **dict.fromkeys(["skip", "skipped", "ignored", "pending", "todo", "xfailed", "expected failures"], "skipped"),
}
# For each runner: the lines that count its tests, and those that name a failure.
_SUMMARIES = {
    "pytest": (
        r"^(?:=+ )?(\d+ \w+(?:, \d+ \w+)*|no tests ran) in [\d.]+s(?: \(.*\))?(?: =+)?$",
        r"^(?:FAILED|ERROR) (\S+\.\w+(?:::.+?)?)(?: - .*)?$",
    ),
    "jest": (r"^Tests: +(\d.{0,200} total)$", r"^  ● (?!Console$)(.+)$"),
    "vitest": (r"^ +Tests  (\d+ \w.{0,200} \(\d+\)|no tests)$", r"^ FAIL  (.+)$"),
    "mocha": (r"^  (\d+ passing \(\w+\)(?:\n  \d+ \w+)*)$", r"^  \d+\) (.+(?:\n {7,}\S.*)*):$"),
}


def read(output: str) -> list[Results]:
    found = [from_go(output), from_cargo(output), _from_tap(output), _from_unittest(output)]
    found += (_from_summary(output, *patterns) for patterns in _SUMMARIES.values())
    return [results for results in found if results]


def from_go(output: str) -> Results | None:
    results, tests, packages = Results(), list[tuple[str, str]](), 0
    for line in _go_lines(output):
        if test := re.match(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(", line):
            tests.append((test[2], test[1]))
        elif package := re.match(r"(ok  |FAIL|\?   )\t(\S+)", line):
            if package[1] == "ok  " and not tests and "[no tests to run]" not in line:
                return None  # without -v, only failures are named
            failed_parents = {name.rpartition("/")[0] for name, word in tests if word == "FAIL"}
            for name, word in tests:
                function, _, subtest = name.partition("/")
                if name not in failed_parents:
                    results.add(f"{package[2]}::{function}" + (f"[{subtest}]" if subtest else ""), _WORDS[word.lower()])
            if package[1] == "FAIL" and not failed_parents:
                results.add(package[2], "failed")  # it did not build, or it crashed
            tests, packages = [], packages + 1
    return results if packages else None


def _go_lines(output: str) -> list[str]:
    """With -json, the same lines come wrapped in events, and those of several packages are mixed."""
    by_package: dict[str, list[str]] = {}
    for line in re.findall(r'^\{"Time".*', output, re.M):
        with suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            if isinstance(event["Output"], str):
                by_package.setdefault(event["Package"], []).append(event["Output"])
    return ("".join(map("".join, by_package.values())) or output).splitlines()


def from_cargo(output: str) -> Results | None:
    starts = re.findall(r"^running \d+ tests?$", output, re.M)
    ends = re.findall(r"^test result: \w+\. (\d+ passed; \d+ failed; \d+ ignored)", output, re.M)
    if not starts:
        return None
    results = Results(unfinished=len(ends) < len(starts))
    output = re.sub(r" \(line \d+\)| - (?:should panic|compile(?: fail)?)(?= \.\.\.)", "", output)
    for name, word in re.findall(r"^test (.+?) \.\.\. (ok|ignored)\b", output, re.M):
        results.add(name, _WORDS[word])
    for names in re.findall(r"^failures:\n((?:    .+\n)+)\ntest result", output, re.M):
        results.failed += map(str.strip, names.splitlines())
    return _filled_up(results, _counts(" ".join(ends)))


def _from_tap(output: str) -> Results | None:
    if not re.search(r"^(TAP version \d+|1\.\.\d+)$", output, re.M):
        return None
    results, group = Results(), ""
    for line in output.splitlines():
        if test := re.match(r"\s*(not )?ok \d+(?: -)? ?(.*?)(?: # (?i:(skip|todo)|time=).*)?$", line):
            name = f"{group}[{test[2]}]" if group else test[2]
            results.add(name, "skipped" if test[3] else "failed" if test[1] else "passed")
        elif line.startswith("# SKIP "):
            results.add(line.removeprefix("# SKIP "), "skipped")
        elif line.startswith("# ") and output.find("# Subtest: ", 0, 2000) < 0 and "TAP version" in output[:2000]:
            group = line[2:]  # tape names a test in a comment, and then reports each of its assertions
    plans = re.findall(r"^1\.\.(\d+)$", output, re.M)
    if sum(map(int, plans)) > len(results.passed + results.failed + results.skipped) and "were not kept" in output:
        return None
    results.unfinished = not plans
    return results


def _from_unittest(output: str) -> Results | None:
    runs = re.findall(r"^Ran (\d+) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", output, re.M)
    if not runs:
        return None
    counts: Counter[Outcome] = Counter()
    for word, number in re.findall(r"(\w[a-z ]{1,30})=(\d+)", " ".join(details for _, details in runs)):
        counts[_WORDS.get(word, "failed")] += int(number)
    counts["passed"] = sum(int(number) for number, _ in runs) - counts.total()
    return _filled_up(Results(failed=re.findall(r"^={70}\n(?:FAIL|ERROR): (.+)", output, re.M)), counts)


def _from_summary(output: str, summary: str, failure: str) -> Results | None:
    if not (lines := re.findall(summary, output, re.M)):
        return None
    counts = _counts(" ".join(lines))
    names = {re.sub(r" [›>] |\n +", "::", name) for name in re.findall(failure, output, re.M)}
    return _filled_up(Results(failed=sorted(names) if counts["failed"] else []), counts)


def _counts(text: str) -> Counter[Outcome]:
    counts: Counter[Outcome] = Counter()
    for number, word in re.findall(r"(?<!\d)(\d+) (\w+)", text):
        if word in _WORDS:
            counts[_WORDS[word]] += int(number)
    return counts


def _filled_up(results: Results, counts: Counter[Outcome]) -> Results:
    """With the tests that were counted and not named."""
    results.passed += [UNNAMED] * (counts["passed"] - len(results.passed))
    results.failed += [UNNAMED] * (counts["failed"] - len(results.failed))
    results.skipped += [UNNAMED] * (counts["skipped"] - len(results.skipped))
    return results
