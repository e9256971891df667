"""Finds roles and teams by name: the built-in ones, and the project's own."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from experts.errors import UserError
from experts.roles import project_files
from experts.roles.role import Role
from experts.roles.role_file import read_role
from experts.roles.roomodes import from_mode, modes_in
from experts.roles.team import Team
from experts.roles.team_file import read_team
from experts.text import suggest

DEFAULT_TEAM = "rooroo"
_HERE = Path(__file__).parent


class _Defined(NamedTuple):
    role: Role | UserError  # a broken role keeps its name, so a built-in with more rights never replaces it
    source: str


class Catalog:
    """Built-in roles, then `.roomodes`, then `.rooroo/roles/`: a later one replaces an earlier one of the same slug."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._teams: dict[str, Team] = {}
        self._warnings: list[str] = []
        self._modes_error: UserError | None = None

    def role(self, name: str, team: Team | None = None) -> Role:
        slug = self._slug(name, team)
        role = self._definition(slug).role
        if isinstance(role, UserError):
            raise UserError(f"The role {slug} is broken. {role}")
        return role

    def team(self, name: str) -> Team:
        name = name.strip().lower()
        if name not in self._teams:
            self._teams[name] = self._read_team(name)
        return self._teams[name]

    def team_of(self, slug: str) -> Team | None:
        """The team that the role comes with, else the first of the project's teams that lists it."""
        if path := _built_in_files().get(slug.lower()):
            return self.team(path.parent.name)
        return next((team for team in self._own_teams if slug.lower() in map(str.lower, team.roles)), None)

    def members(self, team: Team) -> list[Role]:
        """The roles that can take the team's work: its own, and the project's roles that are in no team."""
        return [*map(self.role, team.roles), *(role for role in self._teamless if role.slug not in team.roles)]

    def source(self, slug: str) -> str:
        return self._definition(self._slug(slug, None)).source

    @cached_property
    def roles(self) -> list[Role]:
        roles = {slug: _built_in(slug) for slug in _built_in_files() if slug not in self._own}
        return [*roles.values(), *(role for role, _ in self._own.values() if isinstance(role, Role))]

    @property
    def warnings(self) -> list[str]:
        broken = [f"Skipped a role. {role}" for role, _ in self._own.values() if isinstance(role, UserError)]
        _ = self._own_teams  # loading the teams adds a warning for each broken one
        if any(self.root.glob(".roo/system-prompt-*")):
            broken.append("Ignoring .roo/system-prompt-*: those files describe another program's tools.")
        return [*self._warnings, *broken]

    def _definition(self, slug: str) -> _Defined:
        return self._own.get(slug.lower()) or _Defined(_built_in(slug), "built-in")

    def _slug(self, name: str, team: Team | None) -> str:
        """Resolve a role's name. Slugs are tried before display names, which need role files to be read."""
        if exact := self._slugs.get(name.strip().lower()):
            return exact
        key = _key(name)
        for candidate in (key, f"{team.name.lower()}-{key}" if team else key):
            if candidate in self._slugs:
                return self._slugs[candidate]
        # The team's own roles come first: in the requirements team, "Developer" means dev.
        teammates = [slug for slug in team.roles if slug.lower() in self._slugs] if team else []
        if len(found := [slug for slug in teammates if key in self._aliases(slug)]) == 1:
            return found[0]
        if f"{DEFAULT_TEAM}-{key}" in self._slugs:
            return self._slugs[f"{DEFAULT_TEAM}-{key}"]
        found = [slug for slug in self._slugs.values() if key and key in self._aliases(slug)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(f"The role {name!r} could be {' or '.join(found)}. Name one in full.")
        short = [slug.removeprefix(f"{DEFAULT_TEAM}-") for slug in self._slugs.values()]
        fix = suggest(name, [*self._slugs.values(), *short]) or " See `rooroo roles list`."
        if self._modes_error:
            fix = f" It may be a custom mode that could not be read. {self._modes_error}"
        raise UserError(f"Unknown role {name[:100]!r}.{fix}")

    def _aliases(self, slug: str) -> set[str]:
        role = self._definition(slug).role
        names = {_key(role.name)} if isinstance(role, Role) else set()
        if path := _built_in_files().get(slug.lower()):
            names.add(slug.removeprefix(f"{path.parent.name}-"))
        return names

    @cached_property
    def _slugs(self) -> dict[str, str]:
        own = {key: role.slug if isinstance(role, Role) else key for key, (role, _) in self._own.items()}
        return own | {slug: slug for slug in _built_in_files()}

    @cached_property
    def _own(self) -> dict[str, _Defined]:
        own = self._modes()
        for key, path in self._files("roles", (".md",)).items():
            if key != "readme":
                place, earlier = str(path.relative_to(self.root)), own[key].role if key in own else None
                base = earlier if isinstance(earlier, Role) else _built_in_or_none(key)
                own[key] = _define(place, self._read_role, path, place, base)
        return own

    def _read_role(self, path: Path, place: str, base: Role | None) -> Role:
        return read_role(path.stem, project_files.read(self.root, path), place, base)

    def _modes(self) -> dict[str, _Defined]:
        path = self.root / ".roomodes"
        own: dict[str, _Defined] = {}
        kept = []
        try:
            modes = modes_in(project_files.read(self.root, path), path.name) if path.exists() else []
        except UserError as error:
            self._modes_error = error
            self._warnings.append(f"Skipped every custom mode. {error}")
            return own
        for number, mode in enumerate(modes, 1):
            slug = mode.get("slug") if isinstance(mode, dict) else None
            key = slug.strip().lower() if isinstance(slug, str) else ""
            place, base = f"{path.name}, mode {repr(key[:100]) if key else number}", _built_in_or_none(key)
            defined = _define(path.name, from_mode, mode, place, base)
            if not key:
                self._modes_error = UserError(defined.role)
                self._warnings.append(f"Skipped a role. {defined.role}")
            elif key in own:
                self._warnings.append(f"{place} is defined twice. Using the first.")
            elif base and base.finishes[0] != "report":
                # An editor's navigator or planner mode edits the queue itself, which no role may do here.
                if defined.role != base:
                    kept.append(key)
            else:
                own[key] = defined
        if kept:
            self._warnings.append(f"Using the built-in {' and '.join(kept)}, not the version in {path.name}.")
        return own

    @cached_property
    def _teamless(self) -> list[Role]:
        own = [role for role, _ in self._own.values() if isinstance(role, Role) and "report" in role.finishes]
        return [role for role in own if role.slug not in _built_in_files() and not self.team_of(role.slug)]

    @cached_property
    def _team_files(self) -> dict[str, Path]:
        built_in = {path.parent.name: path.with_name("team.yaml") for path in _built_in_files().values()}
        return built_in | self._files("teams", (".yaml", ".yml"))

    @cached_property
    def _own_teams(self) -> list[Team]:
        teams = []
        for name in self._files("teams", (".yaml", ".yml")):
            try:
                teams.append(self.team(name))
            except UserError as error:
                self._warnings.append(f"Skipped a team. {error}")
        return teams

    def _read_team(self, name: str) -> Team:
        if not (path := self._team_files.get(name)):
            fix = suggest(name, self._team_files) or f" The teams are {', '.join(self._team_files)}."
            raise UserError(f"Unknown team {name[:100]!r}.{fix}")
        if path.parent.parent == _HERE:
            return self._built_in_team(name)
        place = str(path.relative_to(self.root))
        team = read_team(name, project_files.read(self.root, path), place, self._slug)
        for job, slug, tool in (("planner", team.planner, "submit_plan"), ("triage", team.triage, "triage")):
            if tool not in self.role(slug).finishes:
                raise UserError(f"{place}: {slug} cannot be the `{job}`. Add {tool} to that role's `finishes`.")
        if name == DEFAULT_TEAM:  # every other team falls back on this one's pipelines
            return team.model_copy(update={"pipelines": self._built_in_team(name).pipelines | team.pipelines})
        return team

    def _built_in_team(self, name: str) -> Team:
        return read_team(name, (_HERE / name / "team.yaml").read_text("utf-8"), f"team {name}", self._slug)

    def _files(self, folder: str, suffixes: tuple[str, ...]) -> dict[str, Path]:
        paths = sorted(self.root.glob(f".rooroo/{folder}/[!.]*"))
        return {path.stem.lower(): path for path in paths if path.suffix.lower() in suffixes}


def only_makes_the_change(role: Role) -> bool:
    """Whether its prompt is the built-in developer's or documenter's, which ask for nothing beyond the goal."""
    return role.slug in ("rooroo-developer", "rooroo-documenter") and role.prompt == _built_in(role.slug).prompt


def may_change_code(role: Role) -> bool:
    """Only the built-in roles' patterns are known to keep a role to documents, tests or notes."""
    if "edit" not in role.groups or not role.writes:
        return role.edits_freely
    return bool(set(role.writes).difference(*(_built_in(slug).writes or () for slug in _built_in_files())))


def _define(source: str, read: Callable[..., Role], *arguments: object) -> _Defined:
    try:
        role = read(*arguments)
    except UserError as error:
        return _Defined(error, source)
    if role.slug.lower() in _built_in_files():  # teams refer to it in lower case
        role = role.model_copy(update={"slug": role.slug.lower()})
    return _Defined(role, source)


def _key(name: str) -> str:
    """A name without its case, emoji or spacing."""
    return "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower()))


@cache
def _built_in_files() -> dict[str, Path]:
    paths = sorted(_HERE.glob("*/*.md"), key=lambda path: (path.parent.name != DEFAULT_TEAM, path))
    return {path.stem: path for path in paths}


@cache
def _built_in(slug: str) -> Role:
    return read_role(slug, _built_in_files()[slug].read_text("utf-8"), f"role {slug}")


def _built_in_or_none(slug: str) -> Role | None:
    return _built_in(slug) if slug in _built_in_files() else None
