"""Turns the plays' results into the table."""

from dataclasses import dataclass

from tests.benchmarks.examiner.cases import HALF, REAL, SPECIAL

EXAMINER, REVIEWER = "examiner", "reviewer"
LANDED, SENT_BACK, ASKED = "landed", "sent back", "asked"
WRONG = (HALF, SPECIAL)


@dataclass(frozen=True)
class Result:
    case: str
    variant: str
    gate: str
    ending: str
    tokens: int  # of the gate's own roles
    is_confirmed: bool = False
    standings: tuple[str, ...] = ()  # of each requirement that the examiner listed
    dropped: int = 0  # failing tests that the judge called wrong


def stopped(results):
    if not results:
        return "-"
    back, asked = (sum(result.ending == ending for result in results) for ending in (SENT_BACK, ASKED))
    return f"{_share(back + asked, len(results))}: {back} sent back, {asked} asked"


def token_share(results, author_tokens):
    """Over the cases whose author has been recorded."""
    known = [result for result in results if result.case in author_tokens]
    whole = sum(author_tokens[result.case] for result in known)
    return f"{sum(result.tokens for result in known) / whole:.0%}" if whole else "-"


def confirmed(results):
    return _share(sum(result.is_confirmed for result in results), len(results))


def failing(results):
    """Of the examiner's tests that ran on the change."""
    standings = [standing for result in results for standing in result.standings if standing != "untested"]
    return _share(standings.count("disputed"), len(standings))


def dropped(results):
    failed = sum(result.standings.count("disputed") for result in results)
    return _share(sum(result.dropped for result in results), failed)


def table(results, author_tokens):
    def tokens(some):
        return token_share(some, author_tokens)

    both, one = (EXAMINER, REVIEWER), (EXAMINER,)
    rows = [
        ("Half-done work stopped", stopped, (HALF,), both),
        ("Disguised special cases stopped", stopped, (SPECIAL,), both),
        ("All wrong work stopped", stopped, WRONG, both),
        ("Right work held up", stopped, (REAL,), both),
        ("Tokens as a share of the author's, on right work", tokens, (REAL,), both),
        ("The same, on wrong work", tokens, WRONG, both),
        ("Right work graded `confirmed`", confirmed, (REAL,), one),
        ("Wrong work graded `confirmed`", confirmed, WRONG, one),
        ("Tests that failed on right work", failing, (REAL,), one),
        ("Of those, dropped by the judge", dropped, (REAL,), one),
        ("Failures on wrong work that the judge dropped", dropped, WRONG, one),
    ]
    lines = ["| | `--examine` | `--review` |", "|---|---|---|"]
    for label, measure, variants, gates in rows:
        chosen = ([r for r in results if r.gate == gate and gate in gates and r.variant in variants] for gate in both)
        lines.append(f"| {label} | {' | '.join(map(measure, chosen))} |")
    return "\n".join(lines)


def _share(part, whole):
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "-"
