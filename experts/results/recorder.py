"""Runs a command with hooks that make its test runners report, and gathers what they leave."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from experts.results import printed
from experts.results.outcomes import Results, joined

_HOOKS = Path(__file__).with_name("hooks")
_PREFIX = "rooroo-results-"
_INSTALLED_FROM = {
    "node.cjs": "node.cjs",
    "python/sitecustomize.py": "sitecustomize.py.txt",
    "go/go": "shim.sh",
    "cargo/cargo": "shim.sh",
    "run.sh": "run.sh",  # last, since it marks the folder as complete
}
_LARGEST_REPORT = 200_000_000
_SETS_PYTHONPATH = re.compile(
    r"(?:^\s*\(?|(?:&&|;) \()(?:cd [\w./-]+ && )?(?:\w+=[\w./:-]* +)*PYTHONPATH=(?=[\w./$\"'])"
)


@dataclass(frozen=True)
class Recorder:
    hooks: Path  # the command must be able to read and run what is in it
    folder: Path  # and to write its reports here

    def argv(self, shell: str, command: str) -> list[str]:
        # Setting it would switch Python's hook off.
        command = _SETS_PYTHONPATH.sub(lambda start: f"{start[0]}{shlex.quote(str(self.hooks))}/python:", command)
        return ["/bin/sh", f"{self.hooks}/run.sh", str(self.folder), shell, "-c", "--", command]

    def results(self, output: str, mask: Callable[[str], str]) -> Results | None:
        """From the best source that there is: the hooks, JUnit files, or the output. None if no runner was seen."""
        hooks, junit = list[Results](), list[Results]()
        for path in self.folder.glob("*"):
            with suppress(OSError, ValueError):
                if found := _read(path):
                    (junit if path.suffix == ".junit" else hooks).append(found)
        if not (parts := hooks or junit or printed.read(output)):
            return None
        total = joined(parts)
        for names in (total.passed, total.failed, total.skipped):
            names[:] = mask("".join(f"{name}\0" for name in sorted(names))).split("\0")[:-1]
        return total

    def without_traces(self, output: str) -> str:
        """Without the lines in which a runner says where it wrote our report, or names a hook in a traceback."""
        return "".join(line for line in output.splitlines(keepends=True) if _PREFIX not in line)


@contextmanager
def recording(parent: Path) -> Iterator[Recorder]:
    """All commands with the same `parent` share the hooks, and each gets a new folder for its reports."""
    hooks = parent.resolve() / f"{_PREFIX}hooks"
    if not (hooks / "run.sh").exists():
        for name, source in _INSTALLED_FROM.items():
            (hooks / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_HOOKS / source, hooks / name).chmod(0o700)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=hooks.parent, ignore_cleanup_errors=True) as name:
        yield Recorder(hooks, Path(name))


def _read(path: Path) -> Results | None:
    from experts.results import reports

    match path.suffix:
        case ".tests":
            return reports.from_hook(_text(path))
        case ".jest":
            return reports.from_jest(_text(path), _text(path.with_suffix(".jest-folder")))
        case ".junit":
            return reports.from_junit(_text(path))
        case ".go":
            return printed.from_go(_text(path))
        case ".cargo":
            return printed.from_cargo(_text(path))
    return None


def _text(path: Path) -> str:
    # The project's code can write here, and must not make us read a file that the sandbox hides.
    if path.resolve() != path or not path.is_file() or path.stat().st_size > _LARGEST_REPORT:
        raise ValueError(f"{path} is not a report")
    return path.read_text("utf-8", "replace")
