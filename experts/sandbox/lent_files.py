"""Shows the file tools what an expert's commands see: the private copy, with all that it is lent."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from experts.errors import Mistake
from experts.paths import name_in
from experts.permissions.files import Entry, Files
from experts.sandbox import copies
from experts.sandbox.untracked import folders_above
from experts.sandbox.view import View

_MOST_LINKS = 40


class LentFiles(Files):
    def __init__(self, view: View, task_id: str, lent: dict[str, list[Path]]) -> None:
        self._view, self._top, self._task_id, self._lent = view, view.top, task_id, lent
        self._has_layer = view.layers.belongs_to(task_id)
        self._leading_to_lent: dict[str, set[str]] = defaultdict(set)  # by folder, the names in it
        for name in lent:
            for path in (name, *folders_above(name)):
                folder, _, leaf = path.rpartition("/")
                self._leading_to_lent[folder].add(leaf)

    def real_path(self, path: Path) -> Path:
        """A lent symlink is followed from its place in the copy, so one into the project leads to the task's code."""
        if not path.is_relative_to(self._top):
            return super().real_path(path)
        real, parts, links = self._top, list(reversed(path.relative_to(self._top).parts)), 0
        while parts:
            part = parts.pop()
            real = real.parent if part == ".." else real / part
            if os.path.islink(source := self.source(real)):  # noqa: PTH114 - never raises
                if (links := links + 1) > _MOST_LINKS:
                    raise Mistake(f"{path.relative_to(self._top)} cannot be used: its symlinks form a loop.")
                target, checkout = source.readlink(), self._view.checkout
                if checkout and target.is_relative_to(checkout) and not target.is_relative_to(self._top):
                    target = self._top / target.relative_to(checkout)
                real = real.parent
                parts += reversed(target.parts)
        return real

    def is_lent(self, path: Path) -> bool:
        return self._lent_at(self._name(path) or "") is not None

    def source(self, path: Path) -> Path:
        name = self._name(path)
        if name is None:
            return path
        if self._lent_at(name):
            return next(iter(self._layers_of(name)), self._view.layers.folder / "nothing")
        if name in self._leading_to_lent and not os.path.lexists(path):
            return self._top  # a folder that exists only to hold what is lent, so any folder can stand for it
        return path

    def entries(self, folder: Path) -> Iterator[Entry]:
        name = self._name(folder)
        if name is not None and self._lent_at(name):
            layers, leaves = self._layers_of(name), set[str]()
            for layer in layers:
                leaves.update(path.name for path in layer.iterdir())
            for leaf in leaves:
                for source in _merged([layer / leaf for layer in layers])[:1]:
                    yield _entry(leaf, source)
            return
        leaves = self._leading_to_lent.get(name, set()) if name is not None else set()
        with suppress(FileNotFoundError):
            yield from (entry for entry in super().entries(folder) if entry.leaf not in leaves)
        for leaf in leaves:
            if os.path.lexists(source := self.source(folder / leaf)):
                yield _entry(leaf, source)

    @contextmanager
    def changing(self, path: Path) -> Iterator[None]:
        """A lent file is first copied into the private copy, where the change is made."""
        name = self._name(path) or ""
        lent = self._lent_at(name)
        if lent and (source := self.source(path)) != path:
            if path.parent.resolve() != path.parent:  # a command has put a folder in place of the copy's own symlink
                raise Mistake(f"{name} can be changed only with a command.")
            path.parent.mkdir(parents=True, exist_ok=True)
            copies.put_into(path.parent, path.name, source)
        yield
        self._view.layers.add_edited(self._task_id, name)
        if lent and lent != name and (layer := self._task_layer(lent)) and layer.is_dir() and not layer.is_symlink():
            copies.put_into(layer, name.removeprefix(f"{lent}/"), path)  # or commands would see their older version

    def _name(self, path: Path) -> str | None:
        name = name_in(self._top, path)
        return "" if name == "." else name

    def _lent_at(self, name: str) -> str | None:
        """The lent path that is or holds this one."""
        return next((path for path in (name, *folders_above(name)) if path in self._lent), None)

    def _task_layer(self, lent: str) -> Path | None:
        """What holds the writes of the task's commands to a lent path."""
        layers = self._view.layers
        if not self._has_layer:
            return None
        return layers.copy(lent) if layers.in_use(lent).exists() else layers.upper(lent, "expert")

    def _layers_of(self, name: str) -> list[Path]:
        """All that a lent path shows, uppermost first: one file, or the folders whose content is merged."""
        lent = self._lent_at(name) or name
        own, layer = self._top / lent, self._task_layer(lent)
        if own.is_symlink() or own.is_file():
            stack = [own]
        elif layer == self._view.layers.copy(lent):
            stack = [layer, own]
        else:
            stack = [*filter(None, [layer]), own, *reversed(self._lent[lent])]
        stack = _merged(stack)
        for part in name.split("/")[lent.count("/") + 1 :]:
            stack = _merged([folder / part for folder in stack if not folder.is_symlink()])
        return stack


def _entry(leaf: str, source: Path) -> Entry:
    is_link = source.is_symlink()
    return Entry(leaf, str(source), not is_link and source.is_dir(), is_link)


def _merged(stack: list[Path]) -> list[Path]:
    """Those that count, by the rules of an overlay."""
    folders: list[Path] = []
    for path in filter(os.path.lexists, stack):
        if copies.is_whiteout(path):
            break
        if path.is_symlink() or not path.is_dir():
            return folders or [path]
        folders.append(path)
        if copies.is_opaque(path):
            break
    return folders
