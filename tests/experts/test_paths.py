from itertools import product
from pathlib import Path

from experts import paths

SOME = [Path(name) for name in ("/", "/a", "/a/b", "/a/b/c", "/a/bc", "/a b", "/ab/a")]


def test_it_agrees_with_pathlib():
    for path, folder in product(SOME, SOME):
        is_in = path.is_relative_to(folder)
        assert paths.is_in(path, folder) == paths.is_in_any(path, [Path("/z"), folder]) == is_in
        assert paths.is_below(path, folder) == (folder in path.parents)
        assert paths.name_in(folder, path) == (str(path.relative_to(folder)) if is_in else None)
        assert paths.upwards(path) == (path, *path.parents)
        if is_in:
            assert paths.rebased(path, folder, Path("/new")) == "/new" / path.relative_to(folder)
    assert not paths.is_in_any(Path("/"), [])
