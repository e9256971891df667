"""Finds the source files from which an ignored path was generated, whatever that path is called."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

_COMPILED = (".c", ".cc", ".cpp", ".pyx", ".rs", ".ts", ".tsx", ".y", ".l", ".scss", ".proto")
_SCRIPTS = (".js", ".mjs", ".cjs", ".jsx", ".mts", ".cts", ".vue", ".svelte", ".coffee", ".py", ".rb", ".php", ".lua")
_CODE = (*_COMPILED, *_SCRIPTS, ".sh", ".css", ".less", ".go", ".h", ".hpp", ".java", ".kt", ".scala", ".erl", ".ex")
_OUTPUT = (*_CODE, ".map", ".class", ".beam", ".o", ".so", ".wasm")
_PATH = re.compile(rb"(?<![\w.-])[\w.-]++(?:/[\w.-]++)++")
_WORD = re.compile(rb"[A-Za-z_]\w{2,}")
_MOST_FILES, _MOST_BYTES = 5000, 20_000_000  # in one ignored path. A larger one is taken for a dependency, or for data
_MOST_NAMESAKES = 10  # that are compared with one file


def sources_beside(top: Path, ignored: list[str]) -> dict[str, list[str]]:
    """For each of these files, the neighbours that it may be made from, as `a.js` is from `a.ts`."""
    neighbours = cache(lambda folder: set(os.listdir(top / folder)))  # noqa: PTH208 - only the names are needed
    known, found = set(ignored), {}
    for name in ignored:
        folder, slash, file = name.rpartition("/")
        with suppress(OSError):
            beside = neighbours(folder).intersection(_stem(file) + suffix for suffix in _COMPILED)
            sources = [source for leaf in beside if (source := folder + slash + leaf) not in known]
            if sources and (top / name).is_file():
                found[name] = sources
    return found


def sources_elsewhere(top: Path, ignored: Mapping[str, Path], project_files: Iterable[str]) -> dict[str, list[str]]:
    """For each path whose code is mostly made from the project's files, those files. `ignored` says where each is."""
    outputs = {name: files for name, content in ignored.items() if (files := _code_in(name, content))}
    if not outputs:
        return {}
    project, found = _Project(top, project_files), {}
    for name, files in outputs.items():
        sources = [made_from for file, path in files.items() if (made_from := project.sources_of(file, _read(path)))]
        if 2 * len(sources) > len(files):
            found[name] = sorted(set().union(*sources))
    return found


class _Project:
    def __init__(self, top: Path, files: Iterable[str]) -> None:
        self._words = cache(lambda name: set(_WORD.findall(_read(top / name))))
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in files:
            if name.endswith(_CODE):
                for ending in _endings(name.rpartition(".")[0]):
                    self._by_ending[ending].append(name)

    def sources_of(self, output: str, data: bytes) -> set[str]:
        """Output has its source's name or, as a bundle does, holds its path. And it has most of the source's words."""
        folder, slash, file = output.rpartition("/")
        named = (os.fsdecode(path) for path in set(_PATH.findall(data)))
        stems = [path.rpartition(".")[0] for path in (output, *named) if path.endswith(_CODE)]
        candidates = {name for stem in (*stems, folder + slash + _stem(file)) for name in self._namesakes(stem)}
        words = set(_WORD.findall(data)) if candidates else set()
        return {name for name in candidates if 2 * len(self._words(name) & words) > len(self._words(name))}

    def _namesakes(self, stem: str) -> list[str]:
        """Those that share the most folders with it."""
        return next(filter(None, map(self._by_ending.get, _endings(stem))), [])[:_MOST_NAMESAKES]


def _code_in(name: str, content: Path) -> dict[str, str]:
    """Where each file is, by its name in the project."""
    below = (f"{folder}/{file}" for folder, _, files in os.walk(content) for file in files)
    paths = list(islice(below, _MOST_FILES + 1)) or [str(content)]
    code = {file: path for path in paths if (file := name + path.removeprefix(str(content))).endswith(_OUTPUT)}
    with suppress(OSError):
        if len(paths) <= _MOST_FILES and sum(os.lstat(path).st_size for path in code.values()) <= _MOST_BYTES:
            return code
    return {}


def _read(path: str | Path) -> bytes:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(_MOST_BYTES)
    return b""


def _endings(path: str) -> Iterator[str]:
    """The path, and then the same without one more folder each time."""
    while path:
        yield path
        path = path.partition("/")[2]


def _stem(file: str) -> str:
    return re.sub(r"_pb2(_grpc)?$", "", file.partition(".")[0])
