"""Finds the text that an edit replaces. Bytes outside the match are never changed."""

import difflib
import re
import unicodedata
from collections import Counter
from itertools import pairwise

from experts.errors import Mistake
from experts.file_text import LINE_END, Text, flatten, lines_of
from experts.secrets import PLACEHOLDER, mask
from experts.text import clip
from experts.tools.reading import LARGEST_FILE

_COMMENT = re.compile(r"(?:#|//|/\*|\{/\*|<!--|--|;|%|\*|[\[(]|\.\.\.|…)")
_ELISION = re.compile(
    r"\b(?:rest|remainder) of (?:the |your |this )?(?:\w+ )?(?:file|code|class|function|method|module|implementation)"
    r"|\b(?:rest|remaining|existing|previous|original|other|everything else)\b.{0,50}"
    r"\b(?:unchanged|the same|as before|omitted|as is|(?:goes?|code) here)\b"
    r"|(?:\.\.\.|…)\W*(?:existing|rest|remaining|previous|original|unchanged|same|other)\b"
    r"|^\W*(?:keep )?(?:existing code|unchanged|same as before)\W*$|\bomitted for brevity",
    re.IGNORECASE,
)
_LOOK_ALIKE = re.compile(r"[^ -~]")
_PUNCTUATION = dict(zip("‘’“”‐–—−", "''\"\"----", strict=True))


def edited(text: Text, old: str, new: str) -> tuple[str, int]:
    """The file's content after the edit, and the line at which the edit starts."""
    flat, old, new = flatten(text.content), flatten(old), flatten(new)
    match = _exact(flat, old, new) or _loose(flat, old, new)
    if not match:
        raise Mistake(_why_no_match(flat, old))
    start, end, new = match
    refuse_placeholders(flat[start:end], new)
    before, after = text.content[: _offset(text.content, flat, start)], text.content[_offset(text.content, flat, end) :]
    return before + text.in_own_endings(new) + after, flat.count("\n", 0, start) + 1


def replaced_everywhere(text: Text, old: str, new: str) -> tuple[str, int]:
    """The file's content with every exact match replaced, and the number of matches."""
    refuse_placeholders(old, new)
    any_line_end = r"(?:\r\n|(?<!\r)\n|\r(?!\n))"
    parts = re.split(any_line_end.join(map(re.escape, flatten(old).split("\n"))), text.content)
    count = len(parts) - 1
    if count * len(new) > LARGEST_FILE:
        raise Mistake(f"Replacing {count} matches would make the file too large.")
    return text.in_own_endings(new).join(parts), count


def refuse_placeholders(before: str, after: str) -> None:
    """Refuse a secret's mask, or a comment such as "rest unchanged", in place of real text."""
    if masks := Counter(PLACEHOLDER.findall(after)) - Counter(PLACEHOLDER.findall(before)):
        raise Mistake(f"{next(iter(masks))} masks a real value, and cannot be written. Use edit_file around it.")
    had, has = (Counter(filter(None, map(str.strip, lines_of(text)))) for text in (before, after))
    lost = (had - has).total()
    if lost >= 2 or (lost and has.total() <= had.total()):
        for line in has - had:
            is_reworded_comment = lost == 1 and _COMMENT.match(next(iter(had - has)))
            if len(line) < 120 and _COMMENT.match(line) and _ELISION.search(line) and not is_reworded_comment:
                raise Mistake(
                    f"Nothing was written: `{line}` would replace real code. "
                    "Write the text in full, or change only the lines that differ with edit_file."
                )


def _exact(flat: str, old: str, new: str) -> tuple[int, int, str] | None:
    """The start and end of the one exact match, and the text that replaces it."""
    if not (starts := _first_matches(flat, old)):
        return None
    _refuse_several([flat.count("\n", 0, start) for start in starts])
    start = starts[0]
    lead = flat[flat.rfind("\n", 0, start) + 1 : start]
    # A match that begins inside the indentation means that the model indents less than the file does.
    if lead.isspace() and old[0] in " \t" and (loose := _loose(flat, old, new)):
        return loose
    return start, start + len(old), new


def _loose(flat: str, old: str, new: str) -> tuple[int, int, str] | None:
    """Match whole lines, whatever their indentation and trailing space."""
    if not old.strip():
        return None
    lines, wanted = flat.split("\n"), old.split("\n")
    filled = [at for at, line in enumerate(wanted) if line.strip()]
    above, below = filled[0], len(wanted) - 1 - filled[-1]
    # `new` loses as many blank lines at each end as `old` does.
    new = re.sub(rf"\A(?:[ \t]*\n){{,{above}}}", "", new)
    new = re.sub(rf"\A(?:[ \t]*\n){{,{below}}}", "", new[::-1])[::-1]
    wanted, ends_line = wanted[above : filled[-1] + 1], below > 0
    bare, wanted_bare = ("\n".join(["", *map(str.strip, some), ""]) for some in (lines, wanted))
    found = [bare.count("\n", 0, start) for start in _first_matches(bare, wanted_bare)]
    if not found:
        return None
    _refuse_several(found)
    real = lines[found[0] : found[0] + len(wanted)]
    pairs = [(_indent(theirs), _indent(ours)) for theirs, ours in zip(wanted, real, strict=True) if ours.strip()]
    if len(set(pairs)) > len(dict(pairs)):
        return None  # the model has the nesting wrong, so there is no telling where its new lines belong
    start = sum(len(line) + 1 for line in lines[: found[0]])
    end = start + len("\n".join(real)) + (ends_line and not new)
    return start, min(end, len(flat)), _reindented(new.split("\n"), wanted, dict(pairs), lines)


def _first_matches(text: str, part: str) -> list[int]:
    """Where they start. Enough of them for `_refuse_several`."""
    starts: list[int] = []
    while len(starts) < 6 and (start := text.find(part, starts[-1] + 1 if starts else 0)) >= 0:
        starts.append(start)
    return starts


def _reindented(new: list[str], old: list[str], known: dict[str, str], file: list[str]) -> str:
    theirs, ours = _step(old) or _step(new), _step(file)
    scale = ours / theirs if ours and theirs else 1
    uses_tabs = "\t" in ("".join(known.values()) or "".join(line[:1] for line in file))

    def indent_for(given: str) -> str:
        if given in known:
            return known[given]
        near = min(known, key=lambda indent: abs(_width(indent) - _width(given)))
        width = max(0, _width(known[near]) + round((_width(given) - _width(near)) * scale))
        return "\t" * (width // 4) + " " * (width % 4) if uses_tabs else " " * width

    return "\n".join(indent_for(_indent(line)) + line.lstrip(" \t") if line.strip() else "" for line in new)


def _step(lines: list[str]) -> int:
    """The usual width of one level of indentation, or 0."""
    widths = [_width(_indent(line)) for line in lines if line.strip()]
    steps = Counter(abs(b - a) for a, b in pairwise(widths) if abs(b - a) > 1)
    return min(steps, key=lambda step: (-steps[step], step), default=0)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))


def _refuse_several(lines: list[int]) -> None:
    if len(lines) > 1:
        places = ", ".join(str(line + 1) for line in lines[:5]) + (", ..." if len(lines) > 5 else "")
        raise Mistake(f"`old` matches more than once, at lines {places}. Add nearby lines, or set replace_all.")


def _why_no_match(flat: str, old: str) -> str:
    if masked := PLACEHOLDER.search(old):
        return f"{masked[0]} masks a real value. Choose an `old` that leaves it out."
    lines, wanted = lines_of(mask(flat)), lines_of(old)
    start = _nearest([line.strip()[:200] for line in lines], [line.strip()[:200] for line in wanted])
    first, last = max(start - 2, 0), min(max(start, 0) + min(len(wanted), 40) + 2, len(lines))
    nearest = clip("\n".join(lines[first:last]), 4000)
    advice = _invisible_difference(lines, wanted) or "Copy it exactly."
    return f"`old` is not in the file. {advice} The nearest lines are {first + 1}-{last}:\n{nearest}"


def _invisible_difference(lines: list[str], wanted: list[str]) -> str:
    """Names the characters, if the file holds something that only looks the same as `old`."""
    looks, needle = "\n".join(map(_as_it_looks, lines)), "\n".join(map(_as_it_looks, wanted)).strip()
    if not needle or (at := looks.find(needle)) < 0:
        return ""
    first = looks.count("\n", 0, at)
    given = "\n".join(wanted).strip().split("\n")
    for number, (real, typed) in enumerate(zip(lines[first:], given, strict=False), first + 1):
        if typed.strip(" \t") in real:
            continue
        for where, text, other in ((f"Line {number}", real, typed), ("`old`", typed, real)):
            odd = [char for char in dict.fromkeys(text.strip(" \t")) if _is_odd(char) and char not in other]
            if odd:
                names = ", ".join(f"U+{ord(char):04X} {unicodedata.name(char, repr(char))}" for char in odd[:5])
                shown = "".join(f"<U+{ord(char):04X}>" if char in odd else char for char in text[:300])
                return f"{where} has {names}: `{shown}`. Match that exactly, or choose an `old` without it."
    return ""


def _as_it_looks(line: str) -> str:
    if not line.isascii() or not line.isprintable():
        line = _LOOK_ALIKE.sub(lambda found: _plain(found[0]), unicodedata.normalize("NFKD", line))
    return " ".join(line.split())


def _plain(char: str) -> str:
    if char.isspace():
        return " "
    return "" if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Mn") else _PUNCTUATION.get(char, char)


def _is_odd(char: str) -> bool:
    return char != " " and _as_it_looks(char) != char


def _nearest(lines: list[str], wanted: list[str]) -> int:
    """Each line that the file shares with `old` votes for where `old` would start."""
    places = {line: place for place, line in enumerate(wanted) if line}
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        if line in places:
            votes[number - places[line]] += len(line)
    if votes:
        return votes.most_common(1)[0][0]
    longest = max(places, key=len, default="")
    words = set(re.findall(r"\w+", longest))
    likely = sorted(lines, key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))[:200]
    close = difflib.get_close_matches(longest, likely, n=1, cutoff=0.3)
    return lines.index(close[0]) - places.get(longest, 0) if close else 0


def _offset(content: str, flat: str, at: int) -> int:
    """Convert an offset in `flat` to one in `content`, whose line endings may be two characters long."""
    if len(content) == len(flat):
        return at
    endings = LINE_END.findall(content)[: flat.count("\n", 0, at)]
    return at + endings.count("\r\n")
