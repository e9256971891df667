"""What the examiner and the reviewer stop, of right and wrong work. Run: python -m tests.benchmarks.examiner

Needs pip and npm. The releases are downloaded once, into a cache outside the repository. Models' replies are replayed.
To record, give --record and one --role at a time: the judge after the examiner, and the others in any order.
"""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks.environments import CACHE
from tests.benchmarks.examiner.cases import VARIANTS, load_cases
from tests.benchmarks.examiner.plays import AUTHOR, JUDGE, Unplayable, play, record_author, validate
from tests.benchmarks.examiner.recordings import AUTHOR_TOKENS, Recording, ask_server
from tests.benchmarks.examiner.scores import EXAMINER, REVIEWER, table


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="matches 'case variant'")
    parser.add_argument("--jobs", type=int, default=1, help="how many plays run at once")
    parser.add_argument("--cache", type=Path, default=CACHE / "releases")
    parser.add_argument("--validate", action="store_true", help="check the cases themselves, with no model")
    parser.add_argument("--record", metavar="URL", help="an OpenAI-compatible server, for replies that are missing")
    parser.add_argument("--role", choices=(EXAMINER, JUDGE, REVIEWER, AUTHOR), help="the role that it plays")
    parser.add_argument("--model", default="model", help="the model's name on that server")
    options = parser.parse_args()
    if bool(options.record) != bool(options.role):
        parser.error("--record and --role go together")
    return options


def jobs_for(options, cache):
    """Each play, by its name."""
    server = partial(ask_server, options.record, options.model)
    gates = {None: (EXAMINER, REVIEWER), JUDGE: (EXAMINER,)}.get(options.role, (options.role,))
    for case in load_cases():
        variants = [variant for variant in VARIANTS if re.search(options.only, f"{case.name} {variant}")]
        # The author and the examiner never see a variant, so one conversation serves for all.
        for variant in variants[:1] if options.role in (AUTHOR, EXAMINER) else variants:
            name = f"{case.name} {variant}"
            if options.validate:
                yield name, partial(validate, case, variant, cache)
            elif options.role == AUTHOR:
                yield case.name, partial(record_author, case, cache, server)
            else:
                for gate in gates:
                    yield f"{name}, {gate}", partial(play, case, variant, gate, cache, {options.role: server})


def run(name, job):
    """None if it could not be played."""
    try:
        result = job()
    except (Unplayable, AssertionError) as error:  # the harness asserts that rooroo printed no traceback
        print(f"{name}: NOT PLAYED: {error}", file=sys.stderr)
        return None
    print(f"{name}: {getattr(result, 'ending', result)}", file=sys.stderr)
    return result


def main():
    options = parse_options()
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda job: run(*job), jobs_for(options, cache)))
    if not results:
        sys.exit("No case matches --only.")
    if not (options.validate or options.record):
        recorded = {case.name: Recording(case.name, cache).read() for case in load_cases()}
        authors = {name: entries[AUTHOR_TOKENS] for name, entries in recorded.items() if AUTHOR_TOKENS in entries}
        print(table(list(filter(None, results)), authors))
    if None in results:
        sys.exit(f"{results.count(None)} of {len(results)} plays could not be played to the end.")


if __name__ == "__main__":
    main()
