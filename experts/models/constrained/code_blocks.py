"""Shows files to a model as code blocks, and finds the files in its reply."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

ALIKE = 0.5  # the share of its text that a block with no path must have in common with a file


def block(path: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{path}\n{fence}\n{text.rstrip()}\n{fence}"


def files_in(reply: str, texts: Mapping[str, str]) -> dict[str, str]:
    """The text after each line that gives a path. `texts` holds the files that were asked for, as they are now."""
    paths = "|".join(map(re.escape, texts))
    if not any(path in text.partition("\n")[0] for path, text in texts.items()):
        reply = re.sub(rf"(?m)^(```.*\n)(?:#|//)? ?({paths})\n", _with_the_path_first, reply)
    heading = (
        rf"^[#*` ]*(?:File: )?({paths})[^\w\n]*\n"
        rf"|^[A-Z\d*#].*?(?<![\w-])({paths})(?![\w/]).*[:*`]\n+(?= *```)"  # words that lead in to the block
        r"|^[#*` ]*(?:File: )?([\w./-]+\.\w+)[*`: ]*\n+(?=```)"
    )
    # The last line of a block can look like a heading. But a file that was asked for may follow an unclosed block.
    headings = [found for found in re.finditer(heading, reply, re.MULTILINE) if found[1] or _is_outside_blocks(found)]
    starts = [*(found.start() for found in headings), len(reply)]
    sections = {
        found[found.lastindex or 0]: reply[found.end() : end] for found, end in zip(headings, starts[1:], strict=True)
    }
    files = {path: _text_in(path, section) for path, section in sections.items()}
    return _unlabelled(reply[: starts[0]], texts, is_all=not files) | files


def _with_the_path_first(fence_and_path: re.Match[str]) -> str:
    """Some models give the path as the block's first line."""
    return fence_and_path.expand(r"\2\n\1") if _is_outside_blocks(fence_and_path) else fence_and_path[0]


def _is_outside_blocks(found: re.Match[str]) -> bool:
    return len(re.findall("^ *```", found.string[: found.start()], re.MULTILINE)) % 2 == 0


def _unlabelled(section: str, texts: Mapping[str, str], is_all: bool) -> dict[str, str]:
    """A text with no path is for the sole file that was asked for, or else for the one that it is most like."""
    found = {path: _text_in(path, section) for path in texts}
    if len(texts) == 1:
        return found if is_all else {}
    matchers = {path: SequenceMatcher(None, texts[path], found[path], autojunk=False) for path in texts}
    likeness = {path: match.real_quick_ratio() >= ALIKE and match.ratio() for path, match in matchers.items()}
    path = max(texts, key=likeness.__getitem__)
    return {path: found[path]} if found[path] and likeness[path] >= ALIKE else {}


def _text_in(path: str, section: str) -> str:
    if path.endswith(".md"):
        return _markdown_in(section)
    code = re.search(r"^( *)(`{3,})[^`\n]*\n(.*?)^\1\2[ \t]*$", section, re.MULTILINE | re.DOTALL)
    return re.sub(f"(?m)^{code[1]}", "", code[3]) if code else ""


def _markdown_in(section: str) -> str:
    """Markdown holds blocks of its own, and models often leave out the fence around it, or only the closing one."""
    section = section.strip() + "\n"
    opening = re.search(
        r"(?:\A|^(?=`+(?:md|markdown)$))(`{3,})(?:md|markdown|(?:plain)?te?xt)?\n", section, re.MULTILINE
    )
    if not opening:
        return section if section.startswith("#") else ""
    rest = section[opening.end() :]
    fences = list(re.finditer(rf"^{opening[1]}.*$", rest, re.MULTILINE))
    while len(fences) > 1 and not fences[1][0].strip("` "):  # these two are an inner block's
        del fences[:2]
    return rest[: fences[0].start()] if fences else rest
