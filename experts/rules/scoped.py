"""The rules in .claude/rules, each of which may hold only for the paths that its front matter names."""

from experts.permissions.globs import Globs, expand_braces, split_commas
from experts.rules.files import Reader, RulesFile, settings_of


def scoped_rules(reader: Reader) -> list[tuple[RulesFile, Globs]]:
    """A file with no patterns holds everywhere."""
    files = (file for file in reader.files_in(reader.root / ".claude/rules") if file.name.lower().endswith(".md"))
    return [(file, _patterns(file)) for file in files]


def _patterns(file: RulesFile) -> Globs:
    written = settings_of(file).get("paths", [])
    texts = (one for one in (written if isinstance(written, list) else [written]) if isinstance(one, str))
    try:
        return expand_braces(glob.removeprefix("./") for text in texts for glob in split_commas(text))
    except ValueError:
        return ()
