"""A full-text index of the bank's passages. It is only a cache: the files are the truth."""

import re
import sqlite3
import time
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from navigator.memory.files import Folder, stamp
from navigator.memory.passages import Tier, blocks, passages

FILE_NAME = "memory-1.sqlite"  # a new number whenever the tables or the cutting of passages change
_TABLES = """
pragma synchronous = off;
create table if not exists files (file text primary key, stamp text);
create table if not exists blocks (block integer primary key, file text, digest text, place int, trail text, size int);
create index if not exists blocks_by_file on blocks (file);
create table if not exists passages (id integer primary key, block int, file text, tier int, heading text, at text,
    text text);
create index if not exists passages_by_block on passages (block);
create index if not exists passages_by_time on passages (tier, file, at);
create virtual table if not exists words using fts5 (body, tokenize = 'porter unicode61 remove_diacritics 2');
"""
_FOUND = "select passages.file, place, id, tier, heading, text from"
# Thai, Lao, Myanmar, Khmer, kana, Chinese and Hangul, where spaces do not part the words. Each letter is a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_MOST_TERMS = 64
_COMMON = 1500  # a term in more passages than this says little, and scoring them all takes too long
_MOST_SCORED = 4000


class Found(NamedTuple):
    """A passage in the index. These sort in the order of their files."""

    file: str
    place: int
    id: int
    tier: int
    heading: str
    text: str


class Index:
    def __init__(self, place: Path | None) -> None:
        """With no place, the index is in memory. The caller holds the bank's lock."""
        self._db = sqlite3.connect(place or ":memory:", check_same_thread=False)
        try:
            self._db.executescript(_TABLES)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def update(self, folder: Folder) -> None:
        with self._db:
            known = dict(self._db.execute("select file, stamp from files"))
            for path in folder.files():
                file = path.relative_to(folder.root).as_posix().encode(errors="replace").decode()
                try:
                    status = path.stat()
                    if known.get(file) != stamp(status):
                        # Within one tick of the disk's clock, a second edit could leave the same stamp.
                        settled = time.time() - status.st_ctime > 0.05
                        self._update_file(file, folder.read(path))
                        self._db.execute("replace into files values (?, ?)", (file, stamp(status) * settled))
                    known.pop(file, None)
                except OSError as error:
                    folder.unreadable(path, error)
            for file in known:
                self._update_file(file, b"")
                self._db.execute("delete from files where file = ?", (file,))

    def sizes(self) -> Counter[str]:
        """How many passages each file has to offer."""
        return +Counter(dict(self._db.execute("select file, sum(size) from blocks group by file order by file")))

    def in_order(self, tier: Tier, file: str) -> Iterator[Found]:
        return self._rows("tier = ? and passages.file = ? order by place, id", tier, file)

    def newest(self, tier: Tier, file: str, dated: bool) -> Iterator[Found]:
        when = "at > '' order by at desc," if dated else "at = '' order by"
        return self._rows(f"tier = ? and passages.file = ? and {when} place desc, id desc", tier, file)

    def matching(self, query: str, limit: int) -> list[Found]:
        """The best matches first, by BM25."""
        terms = _terms(query)
        return self._match(" OR ".join(terms), "rank, rowid desc", limit) if terms else []

    def related(self, goal: str, limit: int) -> list[Found]:
        """Like matching(), at a cost that does not grow with the bank: only the rarest terms are scored."""
        count = f"select count(*) from (select 1 from words where words match ? limit {_COMMON})"
        counts = {term: self._db.execute(count, (term,)).fetchone()[0] for term in _terms(goal)}
        rare, common, scored = list[str](), list[str](), 0
        for term in sorted(filter(counts.get, counts), key=counts.__getitem__):
            scored += counts[term]
            (rare if counts[term] < _COMMON and scored <= _MOST_SCORED else common).append(term)
        found = self._match(" OR ".join(rare), "rank, rowid desc", limit) if rare else []
        if common and len(found) < limit:
            found += self._match(" AND ".join(common), "rowid desc", limit - len(found))
        return found

    def _match(self, expression: str, order: str, limit: int) -> list[Found]:
        best = self._db.execute(
            f"select rowid from words where words match ? order by {order} limit ?", (expression, limit)
        )
        return [found for (number,) in best.fetchall() for found in self._rows("id = ?", number)]

    def _rows(self, condition: str, *values: object) -> Iterator[Found]:
        yield from map(
            Found._make, self._db.execute(f"{_FOUND} passages join blocks using (block) where {condition}", values)
        )

    def _update_file(self, file: str, text: bytes) -> None:
        """Index the blocks that are new, and drop those that are gone."""
        stored = self._db.execute("select digest, block, place, trail from blocks where file = ?", (file,))
        old = {digest: rest for digest, *rest in stored}
        trail, seen = "", Counter[str]()
        for place, block in enumerate(blocks(text)):
            digest = f"{len(block)} {zlib.crc32(block, zlib.crc32(trail.encode()))} "
            seen[digest] += 1
            digest += str(seen[digest])
            if digest in old:
                number, was, trail = old.pop(digest)
                if was != place:
                    self._db.execute("update blocks set place = ? where block = ?", (place, number))
            else:
                trail = self._add_block(file, digest, place, block.decode(errors="replace"), trail)
        for number, *_ in old.values():
            self._db.execute("delete from words where rowid in (select id from passages where block = ?)", (number,))
            self._db.execute("delete from passages where block = ?", (number,))
            self._db.execute("delete from blocks where block = ?", (number,))

    def _add_block(self, file: str, digest: str, place: int, block: str, trail: str) -> str:
        headings = trail.split("\n") if trail else []
        found = list(passages(file, block, headings))
        trail, size = "\n".join(headings), sum(passage.tier != Tier.UNDONE for passage in found)
        add = self._db.execute
        number = add("insert into blocks values (null, ?, ?, ?, ?, ?)", (file, digest, place, trail, size)).lastrowid
        for passage in found:
            row = add("insert into passages values (null, ?, ?, ?, ?, ?, ?)", (number, file, *passage)).lastrowid
            add("insert into words (rowid, body) values (?, ?)", (row, _spaced(f"{passage.heading} {passage.text}")))
        return trail


def _spaced(text: str) -> str:
    return text if text.isascii() else re.sub(f"([{_UNSPACED}])", r" \1 ", unicodedata.normalize("NFKC", text))


def _terms(query: str) -> list[str]:
    """The query's words, quoted so that none is read as syntax. Unspaced scripts are searched by pairs of letters."""
    query = unicodedata.normalize("NFKC", query[:20_000]).lower()
    letters = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in query)
    terms = []
    for run, word in re.findall(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)", letters):
        terms += [" ".join(pair) for pair in pairwise(run)] or [run or word]
    # Of too many, keep the longest, which tend to be the rarest.
    return [f'"{term}"' for term in sorted(dict.fromkeys(terms), key=len, reverse=True)[:_MOST_TERMS]]
