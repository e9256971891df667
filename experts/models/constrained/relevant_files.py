"""Finds the files that a goal or a failed check is about. A small model would guess what they hold."""

import posixpath
import re

from experts.models.constrained.history import History
from experts.models.constrained.rewrites import DEFINES, defined_names

MOST_FILES = 3
LARGEST_FILE = 3000  # bytes; larger ones could fill a small window before the model has acted
SEARCHED = 2000  # characters of a goal or a check's output in which names are looked for
_FILE_NAME = re.compile(r"[\w./-]+\.[A-Za-z]\w*")
_NAME_IN_CODE = re.compile(r"\b[A-Za-z]\w*(?=[(`])|\b[A-Za-z]\w*_\w+|\b[A-Za-z][a-z]+[A-Z]\w*")
_CHANGES_CALLERS = re.compile(r"\b(?:renam|mov)(?:e|ing)\b", re.IGNORECASE)
_PYTHON_IMPORT = re.compile(r"^(?:from|import) \.?([\w.]+)", re.MULTILINE)


def of_the_goal(history: History) -> list[str]:
    """Those that it names, or else that define what it names. Then their imports, and the users of a name to change."""
    request, goal = history.request, history.request.goal[:SEARCHED]
    paths = named_in(goal, history)
    if not paths and (names := _NAME_IN_CODE.findall(goal)):
        paths = request.files_matching(rf"{DEFINES}(?:{'|'.join(names)})\b")
    changing: set[str] = set()
    for path in paths[:MOST_FILES]:
        facts = request.file_facts(path)
        text = (facts and facts.short_text) or ""
        paths = [*paths, *_imported_by(path, text, history)]
        changing |= set(defined_names(text)).intersection(re.findall(r"\w+", goal))
    if changing and _CHANGES_CALLERS.search(goal):
        paths += request.files_matching(rf"\b(?:{'|'.join(sorted(changing))})\b")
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


def not_found(history: History) -> list[str]:
    """The files that the goal names, and that do not exist at that path."""
    goal = history.request.goal[:SEARCHED]
    names = re.findall(r"(?<![\w./-])([\w-][\w./-]*\.(?:py|js|ts|go|rs|sh|md|txt|json|toml|ya?ml))(?![\w(])", goal)
    return [name for name in dict.fromkeys(names) if not named_in(name, history)]


def _imported_by(path: str, text: str, history: History) -> list[str]:
    modules = [module.replace(".", "/") + ".py" for module in _PYTHON_IMPORT.findall(text)]
    places = [posixpath.join(folder, module) for module in modules for folder in (posixpath.dirname(path), "")]
    return [place for place in places if history.request.file_facts(place)]
