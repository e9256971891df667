"""Finds the files that a goal or a failed check is about. A small model would guess what they hold."""

import posixpath
import re
from pathlib import PurePosixPath

from experts.models.constrained import goals
from experts.models.constrained.history import History
from experts.models.constrained.rewrites import DEFINES, defined_names

MOST_FILES = 3
LARGEST_FILE = 3000  # bytes; larger ones could fill a small window before the model has acted
SEARCHED = 2000  # characters of a goal or a check's output in which names are looked for
_FILE_NAME = re.compile(r"[\w./-]+\.[A-Za-z]\w*")
_SUFFIXES = "py|js|ts|go|rs|sh|sql|html|css|md|txt|json|toml|ya?ml|ini|cfg|env"
_NAME_IN_CODE = re.compile(r"\b[A-Za-z]\w*(?=[(`])|\b[A-Za-z]\w*_\w+|\b[A-Za-z][a-z]+[A-Z]\w*")
_TEST = re.compile(r"(?<![a-z])(?:test|spec|check)s?(?![a-z])")
_CHECK = re.compile(r"check\.\w+")
_PYTHON_IMPORT = re.compile(r"^(?:from|import) \.?([\w.]+)", re.MULTILINE)


def of_the_goal(history: History) -> list[str]:
    """Those that it names, that define its names, or that share its words. Then imports, and users of what goes."""
    request, goal = history.request, history.request.goal[:SEARCHED]
    paths = named_in(goal, history)
    if not paths and (names := _NAME_IN_CODE.findall(goal)):
        paths = request.files_matching(rf"{DEFINES}(?:{'|'.join(names)})\b")
    alike = [path for path in request.files_about(goal) if not _TEST.search(path)]
    called = [path for path in alike if _is_called_by_name(path, goal) and _is_short(path, history)]
    paths = list(dict.fromkeys(paths + called))[: max(len(paths), MOST_FILES)]
    if not paths and not not_found(history, paths):
        paths = alike[:1]
    changing: set[str] = set()
    for path in paths[:MOST_FILES]:
        facts = request.file_facts(path)
        text = (facts and facts.short_text) or ""
        paths = [*paths, *_imported_by(path, text, history)]
        changing |= goals.may_go(set(defined_names(text)), goal)
    if changing:
        users = request.files_matching(rf"\b(?:{'|'.join(sorted(changing))})\b")
        paths += [path for path in users if not _CHECK.fullmatch(path)]
    return list(dict.fromkeys(paths))


def of_a_failed_check(history: History) -> list[str]:
    """The last file that its output names, since a traceback ends nearest the fault."""
    is_refused = history.calls and history.calls[-1].is_refused_done
    return named_in(history.calls[-1].result[-SEARCHED:], history)[-1:] if is_refused else []


def next_to_read(paths: list[str], history: History) -> str | None:
    for path in paths[:MOST_FILES]:
        facts = history.request.file_facts(path)
        if facts and facts.size <= LARGEST_FILE and not history.has_opened(path):
            return path
    return None


def named_in(text: str, history: History) -> list[str]:
    """Each name's longest ending that is a project file, since a check may print absolute paths."""
    paths = []
    for name in _FILE_NAME.findall(text):
        parts = posixpath.normpath(name).strip("/").split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        paths += [ending for ending in endings if history.request.file_facts(ending)][:1]
    return list(dict.fromkeys(paths))


def not_found(history: History, relevant: list[str]) -> list[str]:
    """The files that the goal names, and that exist neither at that path nor, as a relevant one, in a folder."""
    goal = history.request.goal[:SEARCHED]
    names = re.findall(rf"(?<![\w./-])([\w-][\w./-]*\.(?:{_SUFFIXES}))(?![\w(])", goal)
    found = set(map(posixpath.basename, relevant))
    return [name for name in dict.fromkeys(names) if name not in found and not named_in(name, history)]


def _is_called_by_name(path: str, goal: str) -> bool:
    """As in "the README", or "the theme file" for theme.json."""
    return PurePosixPath(path).stem.lower() in re.findall(r"\w+", goal.lower())


def _is_short(path: str, history: History) -> bool:
    facts = history.request.file_facts(path)
    return facts is not None and facts.short_text is not None


def _imported_by(path: str, text: str, history: History) -> list[str]:
    modules = [module.replace(".", "/") + ".py" for module in _PYTHON_IMPORT.findall(text)]
    places = [posixpath.join(folder, module) for module in modules for folder in (posixpath.dirname(path), "")]
    return [place for place in places if history.request.file_facts(place)]
