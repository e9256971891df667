"""Chooses what an expert sees of the bank, within a budget of bytes."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from navigator.memory.index import Found, Index
from navigator.memory.passages import Tier

_FOOTER = 300  # bytes kept for saying what was left out
_MISSES = 20  # stop after this many passages that do not fit


def select(index: Index, goal: str, budget: int) -> str:
    sizes = index.sizes()
    related = index.related(goal, limit=max(200, budget // 80))

    def newest(tier: Tier) -> Iterator[Found]:
        # Alternate between files, and between dated and undated text, so that no one kind fills the share.
        return _round_robin(index.newest(tier, file, dated) for file in sizes for dated in (True, False))

    shares = [
        (0.20, _round_robin(index.in_order(Tier.BRIEF, file) for file in sizes)),
        (0.10, newest(Tier.FOCUS)),
        (0.25, _round_robin([(found for found in related if found.tier == Tier.ANSWER), newest(Tier.ANSWER)])),
        (0.25, (found for found in related if found.tier != Tier.UNDONE)),
        (0.20, newest(Tier.ENTRY)),
    ]
    choice = _Choice(budget - _FOOTER)
    for share, candidates in shares:
        choice.take(candidates, share * choice.budget)
    choice.take(_round_robin(candidates for _, candidates in shares), choice.budget)
    text = choice.text()
    footer = _footer(sizes - Counter(found.file for found in chain(choice.taken, choice.repeats)))
    return "\n\n".join(filter(None, [text, footer])) if len(footer.encode()) <= budget else ""


def render(passages: Iterable[Found]) -> str:
    groups = groupby(passages, _title)
    return "\n\n".join("\n".join([title, *(found.text for found in group)]) for title, group in groups)


class _Choice:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.taken: set[Found] = set()
        self.repeats: set[Found] = set()  # text already taken from another file, such as a copy of the brief
        self._texts: dict[str, str] = {}
        self._titles: set[tuple[int, str]] = set()
        self._spent = 0

    def take(self, candidates: Iterator[Found], share: float) -> None:
        until, misses = self._spent + share, 0
        while self._spent < until and misses < _MISSES and (found := next(candidates, None)):
            if found in self.taken:
                continue
            if self._texts.get(found.text, found.file) != found.file:
                self.repeats.add(found)
                continue
            title = (found.tier, _title(found))
            cost = len(found.text.encode()) + 1 + (0 if title in self._titles else len(title[1].encode()) + 2)
            if self._spent + cost > self.budget:
                misses += 1
                continue
            self._spent += cost
            self.taken.add(found)
            self._texts[found.text] = found.file
            self._titles.add(title)

    def text(self) -> str:
        """In file order, but grouped by title, since take() counted each title's bytes only once."""
        groups: dict[tuple[int, str], list[Found]] = {}
        for found in sorted(self.taken, key=lambda found: (found.tier, found)):
            groups.setdefault((found.tier, _title(found)), []).append(found)
        return render(chain.from_iterable(groups.values()))


def _title(found: Found) -> str:
    return f"## {found.file}: {found.heading}" if found.heading else f"## {found.file}"


def _footer(left: Counter[str]) -> str:
    if not left:
        return ""
    most = ", ".join(f"{count} in {file}" for file, count in left.most_common(4))
    if len(left) > 4:
        most += ", ..."
    footer = f"Entries left out: {left.total()} ({most}). search_memory reaches them."
    return footer if len(footer.encode()) <= _FOOTER - 2 else footer.replace(f" ({most})", "")


def _round_robin(sources: Iterable[Iterator[Found]]) -> Iterator[Found]:
    waiting = deque(sources)
    while waiting:
        source = waiting.popleft()
        if found := next(source, None):
            yield found
            waiting.append(source)
