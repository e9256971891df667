"""Runs the real git, without the user's GIT_* variables, hooks or prompts."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from experts.environment import keyless_env
from experts.errors import RunError, UserError
from experts.permissions.access import CommandPolicy
from experts.sandbox.git_folder import top_of
from navigator.config.trust import approved_settings
from navigator.workspace.git.batch import Batch, IsWhole
from navigator.workspace.isolation import is_cache, is_engine_path

T = TypeVar("T")
log = logging.getLogger(__name__)

# Every other GIT_* variable could point git at another repository or change what it prints.
_KEPT: tuple[str, ...] = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_LFS_")
_KEPT += ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")
_DISK_FAULT = re.compile("No space left|Disk quota|Read-only file system|Out of diskspace|File too large")
BYTE_FOR_BYTE = "* -text -eol -filter -ident -working-tree-encoding !conflict-marker-size\n"  # git attributes
_FILTER = re.compile(r"filter\..+\.(clean|smudge|process)")
# These run none of the project's code, and need the user's keys or the network.
_EXTENSION = re.compile(r"""["']?(/[^"';&|$`<>]*/)?git[- ](lfs|crypt|annex)["']?( [\w%=-]+)*""")
_FULL_NAME = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")  # it stands for the same object for ever
_PEOPLE = ("author", "committer")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "apply.ignoreWhitespace=no",
    "i18n.commitEncoding=UTF-8",
    "core.fsync=committed",
)


async def in_thread(step: Callable[..., T], *arguments: object) -> T:
    """Run a blocking step in a thread. Cancellation waits for it, so that cleaning up never races with it."""
    running = asyncio.get_running_loop().run_in_executor(None, step, *arguments)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        running.exception()  # mark any error as seen; the cancellation is what gets raised
        raise


def environment() -> dict[str, str]:
    env = {name: value for name, value in keyless_env().items() if not name.startswith("GIT_")}
    env |= {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    # _DISK_FAULT reads git's messages. LANGUAGE keeps them in English, and leaves filters the user's encoding.
    return env | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "C"}


def split(output: bytes) -> list[str]:
    return [os.fsdecode(item) for item in output.split(b"\0") if item]


def join(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


class Object(NamedTuple):
    sha: str
    data: bytes


@dataclass(frozen=True)
class Git:
    """git, bound to one folder and index. Calls block: make them through `in_thread`."""

    folder: Path
    env: Mapping[str, str] = field(repr=False)
    settings: tuple[str, ...] = _SETTINGS
    locks: tuple[int, ...] = ()  # git inherits these locks, so after a kill the next run waits for git to end
    _batches: dict[tuple[str, ...], Batch] = field(default_factory=dict, init=False, repr=False, compare=False)

    def using(self, *settings: str, folder: Path | None = None, lock: int | None = None, **env: str | Path) -> "Git":
        return Git(
            folder or self.folder,
            {**self.env, **{name: str(value) for name, value in env.items()}},
            self.settings + settings,
            self.locks if lock is None else (*self.locks, lock),
        )

    def attempt(self, *arguments: str, feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        started = time.monotonic()
        with self._start(arguments, self.locks) as process:
            output, errors = process.communicate(feed)
        result = subprocess.CompletedProcess(process.args, process.returncode, output, errors)
        details = {"arguments": arguments, "folder": str(self.folder), "exit_code": result.returncode}
        log.debug("git", extra=details | {"seconds": round(time.monotonic() - started, 3)})
        return result

    def run(self, *arguments: str, feed: bytes = b"") -> bytes:
        result = self.attempt(*arguments, feed=feed)
        if result.returncode:
            raise self.failure(arguments[0], result)
        return result.stdout

    def line(self, *arguments: str, feed: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, feed=feed)).removesuffix("\n")

    def succeeds(self, *arguments: str, feed: bytes = b"") -> bool:
        return self.attempt(*arguments, feed=feed).returncode == 0

    def ask(self, *arguments: str, request: bytes, is_whole: IsWhole) -> bytes:
        """Put one request to a batch command. Only this instance shares the process, and not those from `using`."""
        batch = self._batches.setdefault(arguments, Batch())
        result = batch.ask(partial(self._start, arguments, ()), request, is_whole)
        if result.returncode:
            raise self.failure(arguments[0], result)
        return result.stdout

    def find(self, name: str) -> Object | None:
        """The object that a name such as main^{tree} or COMMIT:PATH stands for now, if any."""
        if "\n" in name or name.endswith("\r"):
            return None
        answer = self.ask("cat-file", "--batch", request=os.fsencode(name) + b"\n", is_whole=_is_whole_object)
        header, _, data = answer.partition(b"\n")
        return Object(header.partition(b" ")[0].decode(), data[:-1]) if data else None

    def read(self, name: str) -> Object:
        if found := self.find(name):
            return found
        raise UserError(f"git has no object {name} in {self.folder}.")

    def tree(self, name: str) -> Object:
        """The tree of a commit, or the tree of that name."""
        return (self._read_once if _FULL_NAME.fullmatch(name) else self.read)(f"{name}^{{tree}}")

    @cached_property
    def _read_once(self) -> Callable[[str], Object]:
        return lru_cache(64)(self.read)

    def failure(self, command: str, result: subprocess.CompletedProcess[bytes]) -> UserError:
        words = " ".join(result.stderr.decode(errors="replace").split()) or f"exit status {result.returncode}"
        kind = RunError if _DISK_FAULT.search(words) else UserError
        return kind(f"git {command} failed in {self.folder}: {words}")

    def _start(self, arguments: tuple[str, ...], locks: tuple[int, ...]) -> subprocess.Popen[bytes]:
        options = [word for setting in self.settings for word in ("-c", setting)]
        try:
            return subprocess.Popen(
                ["git", *options, *arguments],
                executable=_program(self.env.get("PATH")),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.folder,
                env=self.env,
                pass_fds=locks,
                start_new_session=True,  # Ctrl-C must not stop git half-way, and git must not ask at the terminal
            )
        except OSError as error:
            raise UserError(f"Cannot run git in {self.folder}: {error}. Check that both exist.") from error


@lru_cache(maxsize=1)
def _program(search_path: str | None) -> str:
    """Each start would otherwise try every folder of PATH."""
    found = shutil.which("git", path=search_path) or ""
    return found if found.startswith("/") else "git"


def _is_whole_object(answer: bytearray) -> bool:
    """A line that ends in the size, and then that many bytes and a line break. Or a line that ends in "missing"."""
    end = answer.find(b"\n")
    size = answer[:end].rpartition(b" ")[2]
    return end >= 0 and (not size.isdigit() or len(answer) == end + int(size) + 2)


def create_store(git_dir: Path, object_format: str) -> None:
    """Make a repository of our own, which stores files byte for byte, with no filter."""
    for name in ("objects", "refs", "info"):
        (git_dir / name).mkdir(parents=True, exist_ok=True)
    core = "repositoryformatversion = 1\nautocrlf = false\nfileMode = true\nsplitIndex = false\ncompression = 1"
    (git_dir / "config").write_text(f"[core]\n{core}\n[extensions]\nobjectformat = {object_format}\n")
    (git_dir / "info/attributes").write_text(BYTE_FOR_BYTE)
    (git_dir / "HEAD").write_text("ref: refs/heads/none\n")


@dataclass(frozen=True)
class Head:
    ref: str  # "refs/heads/main", or "HEAD" when detached
    commit: str | None  # None on a branch with no commit yet
    tree: str | None = None  # the commit's, if it was read

    @property
    def name(self) -> str:
        return "a detached HEAD" if self.ref == "HEAD" else self.ref.removeprefix("refs/heads/")


@dataclass(frozen=True)
class Repo:
    """The user's checkout."""

    root: Path  # the workspace
    top: Path
    git_dir: Path
    common_dir: Path  # differs from git_dir when the checkout is itself a linked worktree
    git: Git
    _branches: dict[bytes, str] = field(default_factory=dict, init=False, repr=False, compare=False)  # by HEAD's text

    @classmethod
    def find(cls, root: Path, policy: CommandPolicy | None = None) -> "Repo | None":
        """`policy` confines git's filters. Without it, the settings that the user has approved do."""
        root = root.resolve()
        top = top_of(root)
        if not os.path.lexists(top / ".git") or not shutil.which("git"):
            return None
        git = Git(top, environment())
        found = git.using(LC_ALL="C").attempt("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir")
        if found.returncode:
            if b"not a git repository" in found.stderr or b"must be run in a work tree" in found.stderr:
                return None
            raise git.failure("rev-parse", found)
        shown, git_dir, common_dir = ((top / os.fsdecode(line)).resolve() for line in found.stdout.splitlines())
        if not root.is_relative_to(shown):
            return None
        repo = cls(root, shown, git_dir, common_dir, git.using(folder=shown))
        if repo.prefix and repo.git.succeeds("check-ignore", "-q", "--", f"./{repo.prefix[:-1]}"):
            return None
        # core.hooksPath does not switch off the hooks that the config defines.
        silenced = [f"{hook}.enabled=false" for hook in repo.configured_hooks]
        settings = [*silenced, *repo.confined_filters(policy)]
        return replace(repo, git=repo.git.using(*settings)) if settings else repo

    @cached_property
    def prefix(self) -> str:
        """What turns a workspace path into git's: "" or "some/folder/"."""
        return "" if self.root == self.top else f"{self.root.relative_to(self.top).as_posix()}/"

    @cached_property
    def config(self) -> dict[str, str]:
        """The user's own settings, with names in lower case."""
        listing = Git(self.top, self.git.env, ()).run("config", "-z", "--list")
        items = (item.partition("\n") for item in split(listing))
        return {name: value if has_value else "true" for name, has_value, value in items}

    @property
    def configured_hooks(self) -> list[str]:
        """The config's sections that define a hook, such as "hook.lint"."""
        return [name.removesuffix(".event") for name in self.config if fnmatchcase(name, "hook.*.event")]

    @cached_property
    def filters(self) -> dict[str, str]:
        """The commands of clean and smudge filters, by setting. Extensions of git, such as git-lfs, are left out."""
        commands = {name: value for name, value in self.config.items() if _FILTER.fullmatch(name) and value}
        return {
            name: line for name, line in commands.items() if not _EXTENSION.fullmatch(line) or f"{self.top}/" in line
        }

    def confined_filters(self, policy: CommandPolicy | None = None) -> list[str]:
        """The settings with which git runs those commands in the sandbox."""
        if not self.filters:
            return []
        from experts.sandbox import filter_runner

        return filter_runner.settings(self.filters, self.root, policy or approved_settings(self.root))

    @cached_property
    def filter_scripts(self) -> set[str]:
        """The checkout's files that a filter's command names."""
        commands = " ".join(self.filters.values()).replace(f"{self.top}/", "")
        words = (os.path.normpath(word).lstrip("/") for word in re.findall(r"[\w./-]+", commands))
        return {word for word in words if (self.top / word).is_file()}

    def enabled(self, setting: str, default: bool) -> bool:
        value = self.config.get(setting)
        return default if value is None else value.lower() not in ("", "false", "no", "off", "0")

    @property
    def object_format(self) -> str:
        return self.config.get("extensions.objectformat", "sha1")

    @cached_property
    def people(self) -> dict[str, str]:
        """The author and the committer, each as Name <address>. rooroo stands in where the user has set none."""
        git = self.git_with_identity
        return {who: git.line("var", f"GIT_{who.upper()}_IDENT").rsplit(" ", 2)[0] for who in _PEOPLE}

    @property
    def git_with_identity(self) -> Git:
        identity = {}
        for who in _PEOPLE:
            for part, fallback in (("name", "rooroo"), ("email", self.git.env.get("EMAIL") or "rooroo@localhost")):
                variable = f"GIT_{who}_{part}".upper()
                if not (
                    self.git.env.get(variable) or self.config.get(f"{who}.{part}") or self.config.get(f"user.{part}")
                ):
                    identity[variable] = fallback
        return self.git.using(**identity)  # type: ignore[arg-type]

    def head(self) -> Head:
        ref = self._checked_out()
        commit = self.resolve(ref)
        return Head(ref, commit, commit and self.tree_of(commit))

    def _checked_out(self) -> str:
        """No batch command names the branch. So git is asked again unless the file HEAD holds a name that it gave."""
        with suppress(OSError, KeyError):
            return self._branches[(self.git_dir / "HEAD").read_bytes()]
        found = self.git.attempt("symbolic-ref", "--quiet", "HEAD")
        if found.returncode not in (0, 1):
            raise self.git.failure("symbolic-ref", found)
        ref = os.fsdecode(found.stdout).removesuffix("\n") or "HEAD"
        self._branches[b"ref: " + found.stdout] = ref
        return ref

    def resolve(self, ref: str) -> str | None:
        """The commit that a ref names, if it exists."""
        found = self.git.find(f"{ref}^{{commit}}")
        return found.sha if found else None

    def tree_of(self, commit: str) -> str:
        return self.git.tree(commit).sha

    def contains(self, commit: str, tip: str = "HEAD") -> bool:
        """Whether the commit is in the history of `tip`."""
        return self.git.succeeds("merge-base", "--is-ancestor", "--end-of-options", commit, tip)

    async def uncommitted(self) -> list[str]:
        """The workspace's staged, edited and untracked files."""
        options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        listing = await in_thread(self.git.using(folder=self.root).run, "status", *options, "--", ".")
        found = ((item[:2], item[3:].removeprefix(self.prefix)) for item in split(listing))
        return sorted(
            {path for mark, path in found if not is_engine_path(path) and not (mark == "??" and is_cache(path))}
        )
