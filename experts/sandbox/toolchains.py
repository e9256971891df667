"""Finds what commands need of this machine: the system's folders, toolchains and package caches."""

import glob
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from experts.paths import is_in, is_in_any, upwards
from experts.permissions.credentials import file_holds_login, is_credential
from experts.permissions.walk import INSTALLED
from experts.secrets import is_secret_file

_LINUX = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys /snap /nix/store /nix/var/nix/profiles /gnu/store
    /run/current-system /var/lib/dpkg /var/lib/rpm /var/lib/gems /var/lib/texmf /var/lib/ghc /var/cache/fontconfig
"""
_MACOS = """
    /usr /bin /sbin /etc /Applications /System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Apple
    /Library/Developer /Library/Frameworks /Library/Java /Library/Fonts /Library/Preferences /Library/Ruby /nix/store
    /var/db/timezone /var/db/dyld /var/db/xcode_select_link /var/select
"""
SYSTEM = (_MACOS if sys.platform == "darwin" else _LINUX).split()
_SYSTEM_LINKS = ("/etc/resolv.conf", "/etc/localtime")  # they may lead out of the system's folders
_SYSTEM_SETTINGS = """
    /etc/environment /etc/gitconfig /etc/pip.conf /etc/npmrc /etc/profile.d/* /etc/default/* /etc/apt/auth.conf*
    /etc/apt/auth.conf.d/* /etc/apt/apt.conf.d/* /etc/maven/settings.xml /etc/uv/uv.toml /usr/local/etc/npmrc
"""
# Each variable that names a home, where it is by default, and what the common languages keep in it.
HOMES = {
    "HOME": (
        "",
        """
        .pyenv .virtualenvs .conda/envs .conda/pkgs .pixi/envs .rye .local/lib .local/pipx .python-version
        .nvm .fnm .volta .nodenv .bun .deno .npm/_npx .yarn/berry .yarn/releases .pnpm-store .node-gyp .rustup
        .sdkman/candidates .jdks .m2/repository .m2/wrapper .ivy2/cache .ivy2/local .sbt/boot .konan sdk/go*
        .rbenv .rvm .rubies .gem/ruby .gem/specs .dotnet .nuget/packages .asdf .tool-versions .ghcup .cabal/store
        .cabal/packages .stack .opam .julia/packages .julia/artifacts .julia/compiled .julia/juliaup .mix
        .hex/packages .pub-cache/hosted .pub-cache/git .conan2/p R/*-library perl5 .luarocks
        .npmrc .yarnrc .yarnrc.yml .condarc .pip/pip.conf .m2/settings.xml .m2/toolchains.xml .bundle/config .gemrc
        Library/Caches/pypoetry/virtualenvs Library/Caches/ms-playwright Library/Caches/Coursier Library/pnpm
        Library/Python Library/Java Library/Android/sdk
        """,
    ),
    "XDG_CACHE_HOME": (
        ".cache",
        """
        pypoetry/virtualenvs node/corepack ms-playwright puppeteer Cypress deno coursier composer/files R/renv
        uv/archive-v0 uv/environments-v2
        """,
    ),
    "XDG_DATA_HOME": (
        ".local/share",
        "uv/python uv/tools pipx pypoetry virtualenvs hatch pdm mamba mise fnm pnpm gem/ruby",
    ),
    "XDG_CONFIG_HOME": (
        ".config",
        "pip/pip.conf uv/uv.toml pypoetry/config.toml go/env mise/config.toml nvm git/ignore",
    ),
    "XDG_STATE_HOME": (".local/state", "mise/trusted-configs"),
    "CARGO_HOME": (".cargo", "bin registry git config config.toml"),
    "GOPATH": ("go", "bin pkg"),
    "GRADLE_USER_HOME": (".gradle", "caches wrapper jdks gradle.properties"),
    "PRE_COMMIT_HOME": (".cache/pre-commit", "."),
}
_SETTINGS_INSIDE = ("pip.conf", ".condarc", "etc/npmrc", "conf/settings.xml", ".git/config", "upload/credentials.json")
# Where virtualenvwrapper, conda and rbenv have people export a project's keys.
_ACTIVATION_SCRIPTS = """
    bin/postactivate */bin/postactivate vars
    etc/conda/activate.d/env_vars.sh */etc/conda/activate.d/env_vars.sh envs/*/etc/conda/activate.d/env_vars.sh
"""
_NOT_TOOLS = {*HOMES, "PATH", "TMPDIR", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"}
_PROGRAM_FOLDERS = ("bin", "sbin", "condabin", "shims")
_INSTALLED_PARTS = ("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg", "conda-meta", "pkg/tool")


def homes(env: Mapping[str, str]) -> dict[str, Path]:
    """The folder that each variable in HOMES names, or stands for when it is not set."""
    home = Path("/nonexistent") / os.path.expanduser("~")  # noqa: PTH111 - never raises
    found = {}
    for name, (default, _) in HOMES.items():
        value = env.get(name, "").partition(os.pathsep)[0]
        found[name] = Path(value) if value.startswith("/") else home / default
    if "PRE_COMMIT_HOME" not in env:
        found["PRE_COMMIT_HOME"] = found["XDG_CACHE_HOME"] / "pre-commit"
    return found


class Toolchains:
    """`lent` holds paths as programs spell them, and `hidden` the real paths of the credentials inside those."""

    def __init__(self, env: Mapping[str, str], project: Path) -> None:
        self.lent: list[Path] = [Path(name) for name in (*SYSTEM, *_SYSTEM_LINKS)]
        self.hidden: list[Path] = []
        self._project = project
        self._system = [_real(name) for name in SYSTEM]
        self._seen: set[Path] = set()
        places = homes(env)
        personal = [*places.values(), places["HOME"] / ".local/share", Path(tempfile.gettempdir()), project]
        personal.remove(places["PRE_COMMIT_HOME"])
        self._too_wide = {above for path in map(_real, personal) for above in upwards(path)}
        self._add_system()
        for name, place in places.items():
            for pattern in HOMES[name][1].split():
                for path in _glob(place, pattern):
                    self._add(path)
        for entry in _paths_in(env.get("PATH", "")):
            self._add_programs(entry)
        for name in env.keys() - _NOT_TOOLS:
            for path in _paths_in(env[name].replace(" ", os.pathsep)) + _paths_in(env[name]):
                self._add_named(path)
        for settings in (*_glob(project, "*/pyvenv.cfg"), *_glob(project, "*/*/pyvenv.cfg")):
            self._add_environment(settings.parent)
        self.add_program(Path(sys.executable))

    def add_program(self, program: Path) -> None:
        """Lend a program with the installation that it belongs to."""
        for path in dict.fromkeys((program, _real(program))):
            packages = [above for above in upwards(path.parent) if above.name == "node_modules"]
            if packages:
                self._add(packages[-1])
            elif path.parent.name in _PROGRAM_FOLDERS:
                self._add_installation(path.parent.parent)
            else:
                self._add_installation(path.parent)
        is_program = os.path.isfile(program) and os.access(program, os.X_OK)  # noqa: PTH113 - never raises
        if is_program and program not in self.lent:
            self.lent.append(program)

    def _add_system(self) -> None:
        for folder in _glob(Path("/opt"), "*"):
            if folder.name == "homebrew" or not _is_project(folder):
                self._add(folder)
        sources = (folder for folder in _glob(Path("/usr/src"), "*") if not self._project.is_relative_to(folder))
        self.hidden += filter(_is_project, sources)
        self.hidden += _not_for_everyone(_real("/etc"))
        settings = (path for pattern in _SYSTEM_SETTINGS.split() for path in _glob(Path("/"), pattern))
        self.hidden += map(_real, filter(file_holds_login, settings))

    def _add_programs(self, folder: Path) -> None:
        """A folder on PATH, and whatever its links and scripts lead to."""
        is_system = is_in_any(_real(folder), self._system)
        self._add(folder)
        if folder.name == "shims":  # a version manager, which keeps its versions beside them
            self._add(folder.parent)
            return
        if folder.name in _PROGRAM_FOLDERS:
            self._add_installation(folder.parent)
        if is_in(_real(folder), self._project):
            return  # a task can write there, and must not choose what is lent
        for entry in _entries(folder):
            if entry.is_symlink():
                target = os.readlink(entry)  # noqa: PTH115 - /usr/bin has thousands
                if not is_system or (target.startswith("/") and not target.startswith(("/usr/", "/etc/", "/bin/"))):
                    self.add_program(Path(entry))
            elif not is_system and entry.is_file() and (line := re.match(r"#! ?(/\S+)", _start_of(Path(entry), 300))):
                self.add_program(Path(line[1]))

    def _add_installation(self, folder: Path) -> None:
        if folder in self._seen or _real(folder) in self._too_wide:
            return
        self._seen.add(folder)
        parts = [folder / name for name in _INSTALLED_PARTS if os.path.lexists(folder / name)]
        if parts and not _is_project(folder):
            self._add(folder)
        else:
            for part in parts:
                self._add(part)
        self._add_environment(folder)

    def _add_environment(self, folder: Path) -> None:
        """A Python environment's interpreter, and the packages that are installed in it as editable."""
        if base := re.search(r"(?m)^home *= *(/.*?)\s*$", _start_of(folder / "pyvenv.cfg", 4000)):
            self._add_installation(Path(base[1]).parent)
        for pattern in ("*.pth", "__editable__*finder.py"):
            for file in _glob(folder, f"lib/python*/site-packages/{pattern}"):
                for line, quoted in re.findall(r"(?m)^(/.+)$|: '(/[^']+)'", _start_of(file, 20_000)):
                    source = Path(line or quoted)
                    if any(_glob(source, "*.py")) or any(_glob(source, "*/__init__.py")):
                        self._add(source, is_source=True)

    def _add_named(self, path: Path) -> None:
        if os.access(path, os.X_OK) and path.is_file():
            self.add_program(path)
        else:
            has_projects = _is_project(path) or any(_glob(path, "*/.git"))  # as with PYTHONPATH=~/code
            self._add(path, is_source=has_projects and not os.path.lexists(path / "bin"))
            self._add_environment(path)

    def _add(self, path: Path, is_source: bool = False) -> None:
        real = _real(path)
        if path in self.lent or real in self._too_wide or is_in(real, self._project):
            return
        if os.path.isdir(real):  # noqa: PTH112 - never raises
            if not is_in_any(real, self._system):
                self.hidden += _credentials_in(real, 3 if is_source else 1)
                self.hidden += [real / ".git", *_glob(real, "*/.git")] if is_source else []
                scripts = (script for pattern in _ACTIVATION_SCRIPTS.split() for script in _glob(real, pattern))
                self.hidden += map(_real, filter(file_holds_login, scripts))
            self.hidden += filter(file_holds_login, (real / name for name in _SETTINGS_INSIDE))
            self.lent.append(path)
        elif os.path.isfile(real) and not (is_secret_file(real.name) or file_holds_login(real)):  # noqa: PTH113
            self.lent.append(path)


def _credentials_in(folder: Path, depth: int) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            if depth > 1 and entry.name not in INSTALLED and entry.name != ".git" and folder.name != "site-packages":
                yield from _credentials_in(Path(entry), depth - 1)
        elif entry.is_symlink():
            continue
        elif entry.name.endswith(".pem"):  # most are certificates
            yield from filter(file_holds_login, [Path(entry)])
        elif is_secret_file(entry.name) or is_credential(f"{folder.name}/{entry.name}"):
            yield Path(entry)


def _not_for_everyone(folder: Path) -> Iterator[Path]:
    """What this user may read there and others may not, such as /etc/shadow for root."""
    for entry in _entries(folder):
        with suppress(OSError):
            if entry.is_symlink():
                continue
            if entry.stat().st_mode & stat.S_IROTH:
                yield from _not_for_everyone(Path(entry)) if entry.is_dir() else ()
            elif os.access(entry, os.R_OK):
                yield Path(entry)


def _is_project(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (".git", ".env"))


def _paths_in(value: str) -> list[Path]:
    return [Path(os.path.normpath(entry)) for entry in value.split(os.pathsep) if entry.startswith("/")]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as scan:
        return list(scan)
    return []


def _glob(folder: Path, pattern: str) -> Iterator[Path]:
    return (folder / name for name in glob.iglob(pattern, root_dir=folder, include_hidden=True))  # noqa: PTH207


def _start_of(file: Path, size: int) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return os.fsdecode(stream.read(size)).replace("\0", "\n")
    return ""


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
