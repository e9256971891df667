import os
import re

from experts.roles.role import Role
from experts.roles.rules import MAX_RULES_BYTES, rules_for

CODE = Role(slug="flow-code", name="Code", prompt="Code.", rules_as=("code",))


def test_rules_come_in_order_and_newer_places_hide_older_ones(root, put):
    used = [".roo/rules-flow-code/z/A.md", ".roo/rules-flow-code/b.md", ".clinerules-code", "AGENTS.md", ".roorules"]
    used += [".rooroo/rules/x.md"]
    unused = [".roorules-flow-code", ".clinerules", ".roo/rules-ask/a.md", ".roo/rules/a.bak", ".rooroo/rules/x.md~"]
    for name in used + unused:
        put(name, f"<{name}>")
    assert re.findall("<(.*)>", rules_for(root, CODE)) == used


def test_claude_md_stands_in_for_agents_md(root, put):
    put("CLAUDE.md", "Use tabs.")
    assert rules_for(root, CODE) == "# Rules from CLAUDE.md\nUse tabs."
    put("AGENTS.md", "Use spaces.")
    assert rules_for(root, CODE) == "# Rules from AGENTS.md\nUse spaces."


def test_an_empty_place_does_not_hide_the_next(root, put):
    put("AGENTS.md", " \n")
    put("CLAUDE.md", "Use tabs.")
    put(".roo/rules/empty.md", "")
    put(".roorules", "Be brief.")
    assert rules_for(root, CODE) == "# Rules from CLAUDE.md\nUse tabs.\n\n# Rules from .roorules\nBe brief."


def test_no_rules_add_nothing(root):
    assert rules_for(root, CODE) == ""


def test_links_reach_neither_secrets_nor_the_outside(root, put):
    folder = put(".roo/rules/own.md", "Own.".encode("utf-16")).parent
    (folder / "shared.md").symlink_to(put("docs/style.md", "Shared."))
    (folder / "a.md").symlink_to(put(".env.local", "SECRET"))
    (folder / "b.md").symlink_to(put(".git/config", "SECRET"))
    (folder / "outside").symlink_to(put("../outside/c.md", "SECRET").parent)
    (root / "AGENTS.md").symlink_to(root / "../outside/c.md")
    (folder / "again").symlink_to(folder)
    (folder / "loop.md").symlink_to(folder / "loop.md")
    os.mkfifo(folder / "pipe.md")
    assert [line for line in rules_for(root, CODE).split("\n") if line[:1] not in "#"] == ["Own.", "Shared."]


def test_long_rules_are_cut_and_the_rest_is_named(root, put):
    put("AGENTS.md", "é" * 100_000)
    put(".roorules", "Last.")
    rules = rules_for(root, CODE)
    assert len(rules.encode()) < MAX_RULES_BYTES + 200 and rules.endswith("AGENTS.md, .roorules.)")


def test_copies_and_binaries_are_left_out(root, put):
    put("AGENTS.md", "Be brief.\n")
    put(".clinerules", "Be brief.\r\n")
    put(".rooroo/rules/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert rules_for(root, CODE) == "# Rules from AGENTS.md\nBe brief."
